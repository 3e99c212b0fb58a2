"""List what slimlite lacks: of the names in Python files, or of the ops in a graph file."""

from __future__ import annotations

import argparse
import os
from collections.abc import Iterator
from pathlib import Path

from slimlite._paths import local_path

__all__ = ["configure", "main"]

_NOT_SOURCE = ("__MACOSX", "__pycache__", "node_modules", "site-packages")


def configure(parser: argparse.ArgumentParser) -> None:
    """Add the arguments."""
    parser.add_argument(
        "paths",
        nargs="+",
        type=local_path,
        metavar="PATH",
        help="a Python file, a folder of them, or a graph file",
    )


def _files(path: Path) -> Iterator[Path]:
    if not path.is_dir():
        path.stat()  # Raises if there is no such file.
        yield path
    seen = set()
    for folder, inner, names in os.walk(path, followlinks=True):
        if (real := os.path.realpath(folder)) in seen:  # Links can form a circle.
            inner.clear()
            continue
        seen.add(real)
        inner[:] = sorted(
            name
            for name in inner
            if not name.startswith(".")
            and name not in _NOT_SOURCE
            and not os.path.exists(os.path.join(folder, name, "pyvenv.cfg"))
        )
        for name in sorted(names):
            if name.lower().endswith((".py", ".ipynb")) and not name.startswith("."):
                yield Path(folder, name)


def _source(file: Path) -> bytes:
    if file.suffix.lower() == ".ipynb":
        raise ValueError("it is a notebook. Convert it with `jupyter nbconvert --to script`")
    source = file.read_bytes()
    if source.startswith((b"\xff\xfe", b"\xfe\xff")):
        raise ValueError("it is UTF-16, which Python cannot run. Save it as UTF-8")
    return source


def _reason(error: Exception) -> str:
    if isinstance(error, SyntaxError):
        where = f"line {error.lineno}: " if error.lineno else ""
        return f"it is not valid Python 3 ({where}{error.msg})"
    if isinstance(error, RecursionError):
        return "an expression in it is nested too deeply"
    return getattr(error, "strerror", None) or str(error)


def _shown(file: Path) -> str:
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in str(file))


def _counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"


def _is_graph(path: str) -> bool:
    is_saved_model = any(Path(path, f"saved_model.{x}").is_file() for x in ("pb", "pbtxt"))
    return is_saved_model or path.lower().endswith((".meta", ".pb", ".pbtxt", ".tflite"))


def _check_graph(path: str) -> int:
    """Print the ops that cannot run. The status is 1 if an output may need any."""
    from slimlite.graphdef.ops.unknown import Unknown
    from slimlite.inspection.tables import printable
    from slimlite.model.loading.opening import Opened
    from slimlite.model.loading.ports import serving_ops

    file = Opened(path)
    needed, groups = serving_ops(file), dict[tuple[str, str, bool], list[str]]()
    for op in file.graph.get_operations():
        if isinstance(op.definition, Unknown):
            groups.setdefault((op.type, op.definition.reason, op in needed), []).append(op.name)
    for (op_type, reason, matters), (first, *rest) in sorted(groups.items()):
        where = first + f" and {len(rest)} more" * bool(rest)
        remark = "" if matters else " No output needs it."
        print(printable(f"{_shown(Path(path))}: {where} ({op_type}): {reason}{remark}"))
    lacking = {op_type for op_type, _, matters in groups if matters}
    if lacking:
        print("\n- To do without a node, feed its output or a later tensor.\n")
    verdict = f"lacks {len(lacking)}" if lacking else "has all"
    nodes = _counted(len(file.imported.names), "node")
    print(f"Read {nodes}. slimlite {verdict} of the op types that the outputs need.")
    return int(bool(lacking))


def main(options: argparse.Namespace) -> int:
    """Print what is lacking. The status is 1 if any of it is used, or if no file could be read."""
    sources = [path for path in options.paths if not _is_graph(path)]
    statuses = [_check_graph(path) for path in options.paths if _is_graph(path)]
    return max([*statuses, _check_sources(sources)] if sources else statuses)


def _check_sources(paths: list[str]) -> int:
    from slimlite.compat.dropped import LIBRARIES, is_restored, replacement
    from slimlite.compat.importer.lacking import advice, spelt
    from slimlite.compat.scanning import scan

    files = list(dict.fromkeys(file for path in paths for file in _files(Path(path))))
    if not files:
        raise ValueError(f"There is no Python file in {', '.join(paths)}.")
    used: dict[str, None] = {}
    gone: dict[str, None] = {}
    skipped = 0
    for file in files:
        try:
            findings = scan(_source(file))
        except (OSError, RecursionError, SyntaxError, ValueError) as error:
            print(f"{_shown(file)}: skipped: {_reason(error)}")
            skipped += 1
            continue
        for line, path, only_imported in findings:
            remark = " (can be imported)" * only_imported
            remark += " (gone, but `slimlite run` puts it back)" * is_restored(path)
            print(f"{_shown(file)}:{line}: {spelt(path)}{remark}")
            if not remark:
                (gone if path.startswith(LIBRARIES) else used)[path] = None

    roots = set(map(Path, paths))
    for folder in sorted({folder for file in files for folder in file.parents}):
        if folder.is_symlink() and not roots.isdisjoint(folder.parents):
            print(f"{_shown(folder)}: a link to {_shown(folder.resolve())}, which was read too")

    remedies = [text for text in dict.fromkeys(map(advice, used)) if text]
    remedies += map(replacement, gone)
    if remedies:
        print("", *(f"- {text}" for text in remedies), "", sep="\n")
    read = _counted(len(files) - skipped, "file") + f", skipped {skipped}" * bool(skipped)
    if skipped == len(files):
        print(f"Read {read}.")
        return 1
    verdict = f"lacks {len(used)}" if used else "has all"
    others = f" NumPy and SciPy have dropped {_counted(len(gone), 'name')}." * bool(gone)
    print(f"Read {read}. slimlite {verdict} of the TensorFlow names used.{others}")
    return int(bool(used or gone))
