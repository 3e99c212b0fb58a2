"""`slimlite.json`, which makes a folder of checkpoints a model. See docs/fine_tuning.md."""

from __future__ import annotations

import ast
import dataclasses
import json
import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from slimlite._paths import PathLike, local_path
from slimlite.checkpoint.files import reading, replacing
from slimlite.errors import NotFoundError, UnimplementedError
from slimlite.model.files import FileFunction
from slimlite.model.networks import Bundled, Network

if TYPE_CHECKING:
    from slimlite.data.preprocessing import Preprocessing

__all__ = ["FILE", "VERSION", "Run", "is_run", "recorded"]

FILE, VERSION = "slimlite.json", 1

_MOST_BYTES = 16 << 20


def is_run(path: PathLike) -> bool:
    """Whether this is a run folder."""
    return os.path.isfile(os.path.join(local_path(path), FILE))


class Run(NamedTuple):
    """What a run folder says of its model.

    Attributes:
        model: What `recorded` gave.
        training: The settings that a resumed run goes on with.
    """

    folder: str
    model: Mapping[str, Any]
    classes: tuple[str, ...] | None
    preprocessing: Preprocessing | None
    training: Mapping[str, Any]

    @classmethod
    def read(cls, path: PathLike) -> Run:
        """Read a folder's file, and run nothing of it.

        Raises:
            NotFoundError: If this is no run folder.
            UnimplementedError: If the file is of a later version.
            DataLossError: If it is damaged.
        """
        folder = local_path(path)
        name = os.path.join(folder, FILE)
        if not is_run(folder):
            cause = f"it has no {FILE}" if os.path.isdir(folder) else "there is no such folder"
            raise NotFoundError(
                f"{folder} is not a run folder: {cause}. Give the logdir of `slimlite train` or "
                "Model.fit."
            )
        with reading(name) as file:
            if os.path.getsize(name) > _MOST_BYTES:
                raise ValueError(f"it is larger than {_MOST_BYTES >> 20} MB")
            try:
                return cls._parsed(folder, json.load(file))
            except (TypeError, SyntaxError, RecursionError) as error:
                raise ValueError(str(error)) from None

    @classmethod
    def _parsed(cls, folder: str, content: Any) -> Run:
        from slimlite.data.preprocessing import Preprocessing

        version = _field(content, "version", int)
        if version > VERSION:
            raise UnimplementedError(
                f"{os.path.join(folder, FILE)} is of version {version}, and this slimlite reads "
                f"versions up to {VERSION}. Upgrade slimlite to use it."
            )
        model = _field(content, "model", dict)
        _field(model, "net" if "net" in model else "function", str)
        for key in ("file", "source") if "source" in model else ():
            _field(model, key, str)
        _arguments(model)
        classes = _field(content, "classes", list | None)
        if not all(isinstance(name, str) for name in classes or ()):
            raise ValueError("its classes are not all names")
        settings = _field(content, "preprocessing", dict | None)
        return cls(
            folder,
            model,
            None if classes is None else tuple(classes),
            None if settings is None else Preprocessing(**settings),
            _field(content, "training", dict | None) or {},
        )

    def write(self) -> None:
        """Write the folder's file, whole or not at all."""
        content = {
            "version": VERSION,
            "model": self.model,
            "classes": self.classes,
            "preprocessing": self.preprocessing and dataclasses.asdict(self.preprocessing),
            "training": self.training,
        }
        text = json.dumps(content, indent=2, ensure_ascii=False)
        with replacing(os.path.join(self.folder, FILE)) as file:
            file.write(f"{text}\n".encode(errors="backslashreplace"))

    def network(self, fn: Callable[..., Any] | None = None) -> Network:
        """The model's function with its arguments. `fn` stands in for the one that is recorded."""
        model = self.model
        if fn is None and "net" in model:
            fn = Bundled(model["net"])
        elif fn is None and "source" in model:
            fn = FileFunction(Path(model["file"]), model["function"], model["source"])
        elif fn is None:
            raise ValueError(
                f"{self.folder} does not hold the code of its function, {model['function']}, which "
                "could not be imported from a file with plain values as arguments. In Python, give "
                f"it again: slim.Model.load({self.folder!r}, fn=...)."
            )
        return Network.of(fn).given(**_arguments(model))


def _field(content: Any, key: str, kind: Any) -> Any:
    if not isinstance(content, dict) or not isinstance(content.get(key), kind):
        raise ValueError(f"its {key!r} is missing or of the wrong kind")
    return content.get(key)


def _arguments(model: Mapping[str, Any]) -> dict[str, Any]:
    texts = _field(model, "arguments", dict | None) or {}
    return {name: ast.literal_eval(text) for name, text in texts.items()}


def recorded(network: Network) -> dict[str, Any]:
    """The "model" of a run's file. It has no code if the network could not be made from that."""
    from slimlite.nets import NETS

    function = network.function
    arguments = {name: repr(x) for name, x in network.keywords.items() if _is_literal(x)}
    if len(arguments) == len(network.keywords):
        for name, net in NETS.items():
            if function is net or function == Bundled(name):
                return {"net": name, "arguments": arguments}
        found = function if isinstance(function, FileFunction) else FileFunction.of(function)
        if found is not None:
            where = {"file": os.path.abspath(found.file), "source": found.text}
            return {"function": found.name, "arguments": arguments, **where}
    return {"function": network.__name__, "arguments": arguments}


def _is_literal(value: Any) -> bool:
    try:
        return type(ast.literal_eval(repr(value))) is type(value)
    except (ValueError, SyntaxError):
        return False
