"""The text of the `checkpoint` state file.

It is protobuf's text format, but people edit it in Notepad and paste Windows paths into it, which
protobuf's own parser refuses or reads as escapes.
"""

from __future__ import annotations

import json
import os
import re
from collections.abc import Sequence

from slimlite.checkpoint import files

__all__ = ["format_state", "is_state_file", "read_state", "readings"]

_LATEST, _HISTORY = "model_checkpoint_path", "all_model_checkpoint_paths"
_LARGEST = 1 << 26
_FIELD = re.compile(
    r"""\s*(?P<key>\w+)\s*:\s*
    (?: "(?P<double>(?:[^"\\]|\\.)*)"
      | '(?P<single>(?:[^'\\]|\\.)*)'
      | [\u201c\u201d\udc93](?P<curly>[^\u201c\u201d\udc94]*)[\u201c\u201d\udc94]
      | (?P<bare>[^\s"'\u201c\#](?:[^"\#]*[^\s"\#])?)
      | $
    )\s*[,;]?""",
    re.VERBOSE,
)
_ESCAPE = re.compile(rb"""\\(?:[abfnrtv\\"']|[0-3][0-7]{2}|[0-7]{1,2}|x[0-9a-fA-F]{2})""")
_UNMISTAKABLE = re.compile(rb"""\\(?:[\\"']|[23][0-7][0-7]|0[0-3][0-7]|177|x[0-9a-fA-F]{2})""")


def _decode(data: bytes, errors: str) -> str:
    return data.decode(json.detect_encoding(data), errors)


def readings(value: str) -> list[str]:
    r"""Return what a value may mean: with its escapes undone, and as a path pasted from Windows.

    >>> readings(r"\303\251"), readings(r"runs\test"), readings(r"runs\model")
    (['é'], ['runs\test', 'runs\\test'], ['runs\\model'])
    """
    data = value.encode(errors="surrogateescape")
    if b"\\" in _ESCAPE.sub(b"", data) or re.match(r"[A-Za-z]:\\[^\\]", value):
        return [value]
    undone = _ESCAPE.sub(lambda match: match[0].decode("unicode_escape").encode("latin-1"), data)
    may_be_pasted = b"\\" in _UNMISTAKABLE.sub(b"", data)
    found = [undone.decode(errors="surrogateescape"), *[value] * may_be_pasted]
    return [each for each in found if "\0" not in each] or [value]


def is_state_file(path: str) -> bool:
    """Tell a state file, under any name, from a V1 checkpoint."""
    with files.reading(path) as file:
        return _LATEST in _decode(file.read(4096), "replace")


def read_state(path: str) -> tuple[str, list[str]]:
    """Return the latest path and all the paths, as they are written. See `readings`."""
    fields: dict[str, list[str]] = {_LATEST: [], _HISTORY: []}
    with files.reading(path) as file:
        if os.path.getsize(path) > _LARGEST:
            raise ValueError("it is too large to be a state file")
        text = _decode(file.read(), "surrogateescape").replace("\ufeff", "").rstrip("\x1a")
        for number, line in enumerate(re.split(r"\r\n|\r|\n", text), 1):
            position = 0
            while match := _FIELD.match(line, position):
                value = match["double"] or match["single"] or match["curly"] or match["bare"] or ""
                fields.setdefault(match["key"], []).append(value)
                position = match.end()
            rest = line[position:].strip()
            if rest and not rest.startswith("#"):
                raise ValueError(f'line {number} is {line[:80]!r}, not like {_LATEST}: "NAME"')
        if not fields[_LATEST] or not fields[_LATEST][-1]:
            raise ValueError(f'it has no line like {_LATEST}: "NAME"')
        if any("\0" in value for value in fields[_LATEST] + fields[_HISTORY]):
            raise ValueError("a path in it holds a null byte")
    return fields[_LATEST][-1], [value for value in fields[_HISTORY] if value]


def format_state(latest: str, history: Sequence[str]) -> bytes:
    r"""Return the contents of a state file, in ASCII as TensorFlow writes it.

    >>> print(format_state("é-2", ["é-2"]).decode(), end="")
    model_checkpoint_path: "\303\251-2"
    all_model_checkpoint_paths: "\303\251-2"
    """
    from google.protobuf import text_encoding

    lines = []
    for key, path in [(_LATEST, latest), *((_HISTORY, path) for path in history)]:
        escaped = text_encoding.CEscape(path.encode(errors="surrogateescape"), as_utf8=False)
        lines.append(f'{key}: "{escaped}"\n')
    return "".join(lines).encode()
