"""Train a classifier on a folder of pictures, with one folder in it for each class."""

from __future__ import annotations

import argparse
import contextlib
import dataclasses
import logging
import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from slimlite._paths import local_path
from slimlite.cli import models
from slimlite.cli.sources import Source, find_model
from slimlite.data.preprocessing import SCALINGS, Preprocessing

if TYPE_CHECKING:
    from slimlite.data.folders import ImageFolder
    from slimlite.model import Model

__all__ = ["configure", "main"]

_PASSED_ON = (
    "epochs steps batch_size optimizer learning_rate schedule trainable_scopes new_scopes augment "
    "seed logdir workers scheduler"
)


def configure(parser: argparse.ArgumentParser) -> None:
    """Add MODEL, FOLDER and a flag for each argument of `Model.fit`."""
    add = parser.add_argument
    add("model", metavar="MODEL", help="a bundled net (resnet18), file.py:function or a run folder")
    add("folder", metavar="FOLDER", type=local_path, help="the pictures, as FOLDER/CLASS/a.jpg")
    add("--logdir", default="run", metavar="RUN", help="the run folder to write or resume (run)")

    group = parser.add_argument_group("the model")
    start = group.add_mutually_exclusive_group().add_argument
    start("--pretrained", action="store_true", help="start from ImageNet weights")
    start("--checkpoint", metavar="PATH", help="start from these weights")
    add = group.add_argument
    add(
        "--trainable-scopes",
        metavar="A,B",
        help="the scopes to train, or head or all (a new head on given weights, or else all)",
    )
    add("--new-scopes", metavar="A,B", help="scopes to start afresh, besides a new head")
    models.add_keywords(group)

    add = parser.add_argument_group("the pictures").add_argument
    add("--size", type=models.size, metavar="H[xW]", help="the input's size (the net's own)")
    add("--channels", type=int, choices=[1, 3, 4], help="grey, RGB or RGBA")
    add("--scale", choices=list(SCALINGS), help="what is done to pixel values (the net's own)")
    add("--augment", metavar="A,B", help="any of crop, flip and color, or none (crop)")
    add("--held-out", metavar="SHARE", help="the share to evaluate on, or another folder (0.2)")

    add = parser.add_argument_group("the steps").add_argument
    add(
        "--epochs", type=int, metavar="N", help="passes over the pictures (3 to 50, by their count)"
    )
    add("--steps", type=int, metavar="N", help="steps, instead of --epochs")
    add("--batch-size", type=int, metavar="N", help="pictures in a step, over all workers (32)")
    add("--optimizer", default="adam", metavar="NAME", help="adam, momentum, sgd, rmsprop, ...")
    add("--learning-rate", type=float, metavar="RATE", help="the highest rate")
    add("--schedule", choices=["cosine", "constant"], help="how the rate changes (cosine)")
    add("--seed", type=int, default=0, metavar="N", help="for weights, order and augmentation (0)")

    where = parser.add_argument_group("Dask").add_mutually_exclusive_group().add_argument
    where("--workers", type=int, metavar="N", help="train on a local cluster of N processes")
    where("--scheduler", metavar="ADDRESS", help="train on the cluster with this scheduler")


def _model(options: argparse.Namespace, source: Source) -> Model:
    from slimlite.model import Model
    from slimlite.model.hub import pretrained
    from slimlite.model.networks import MODE_PARAMETERS, Bundled, Network
    from slimlite.model.runs import Run, is_run

    keywords = dict(options.keywords)
    for name in keywords.keys() & {"num_classes", *MODE_PARAMETERS}:
        raise ValueError(f"Training sets {name} itself, so --arg cannot.")
    if options.pretrained:
        model = pretrained(options.model)
    elif source.run is not None:
        model = Model.load(source.run.folder)
    else:
        model = Model(source.portable or Bundled(source.name))
    network = Network.of(model.fn).given(**keywords)
    own = network.parameters.keys() & {"num_classes", *MODE_PARAMETERS}
    models.check_callable(source, dict.fromkeys(own) | keywords)
    model._become(network, model._weights, None)
    if options.checkpoint is None:
        return model
    if is_run(options.checkpoint):
        run = Run.read(options.checkpoint)
        model.classes, model.preprocessing = run.classes, run.preprocessing
    return model.restore(options.checkpoint)


def _preprocessing(
    options: argparse.Namespace, source: Source, model: Model, folder: ImageFolder
) -> Preprocessing | None:
    """The flags, over what the weights or the net expect, over what suits the pictures."""
    flags = {"size": options.size, "channels": options.channels, "scaling": options.scale}
    changes: dict[str, Any] = {name: value for name, value in flags.items() if value is not None}
    if model.preprocessing is not None:
        return dataclasses.replace(model.preprocessing, **changes)
    if source.file is None and source.run is None:
        changes = {"channels": 3, "scaling": source.scaling} | changes
    if source.default_size:
        changes = {"size": source.default_size} | changes
    return dataclasses.replace(folder.own_preprocessing(), **changes) if changes else None


@contextlib.contextmanager
def _logged() -> Iterator[None]:
    """Show what training logs, on standard error."""
    log, handler = logging.getLogger("slimlite"), _Lines()
    level, propagate = log.level, log.propagate
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    log.propagate = False
    try:
        yield
    finally:
        log.removeHandler(handler)
        log.setLevel(level)
        log.propagate = propagate


class _Lines(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        from slimlite.inspection.tables import printable
        from slimlite.training.loops.terminal import above_bars

        with above_bars():
            print(printable(record.getMessage()), file=sys.stderr)


def main(options: argparse.Namespace) -> int:
    """Train, and print the accuracy by class."""
    from slimlite.data.folders import ImageFolder
    from slimlite.inspection.tables import printed

    with _logged():
        source, folder = find_model(options.model), ImageFolder(options.folder)
        held_out: float | ImageFolder | None
        try:
            held_out = None if options.held_out is None else float(options.held_out)
        except ValueError:
            held_out = ImageFolder(options.held_out)
        model = _model(options, source)
        history = model.fit(
            folder,
            held_out=held_out,
            preprocessing=_preprocessing(options, source, model, folder),
            **{name: getattr(options, name) for name in _PASSED_ON.split()},
        )
    print(printed(history.closing_tables()))
    return 0
