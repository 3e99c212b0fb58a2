"""Everything that `fit` settles before its first step. It changes no model and writes no file."""

from __future__ import annotations

import numbers
import os
from typing import TYPE_CHECKING, Any, get_args

import numpy as np

from slimlite._paths import local_path
from slimlite.checkpoint import get_checkpoint_state
from slimlite.checkpoint.prefixes import steps_of
from slimlite.data.folders import ImageFolder
from slimlite.data.preprocessing import augmentations
from slimlite.graph import ancestors
from slimlite.inspection.auditing.layer_checks import relu_on_logits
from slimlite.inspection.auditing.subject import Subject
from slimlite.model.fitting.examples import Examples, Order, Stream, open_data
from slimlite.model.fitting.heads import head_scopes, named_scopes
from slimlite.model.fitting.objective import Objective, Task, within
from slimlite.model.fitting.recipe import Request, Start
from slimlite.model.fitting.scoring import check_classes, note_damage
from slimlite.model.methods import class_names
from slimlite.model.networks import Network
from slimlite.model.runs import FILE, Run, is_run, recorded
from slimlite.ops.stateful.random import Random
from slimlite.ops.stateful.variables import initializer_of
from slimlite.runtime import Session
from slimlite.scoping import warn

if TYPE_CHECKING:
    from slimlite.model.wrapper import Model

__all__ = ["Setup"]

_HELD_OUT = 0.2


class Setup:
    """The data, the network and the first weights of a call of `fit`.

    Attributes:
        logdir: The run folder, if any.
        resumed: What it says, if it has a checkpoint to go on from.
        data, held_out: What to train on, and what to evaluate on.
        objective: The network in training mode.
        weights: Those to start from, unless resuming.
        fresh: The scopes among them that have been started afresh.
        new_scopes: Those that the run began afresh, if it trains restored ones beside them.
    """

    def __init__(self, model: Model, request: Request) -> None:
        request.check()
        self.request = request
        self.logdir = None if request.logdir is None else local_path(request.logdir) or os.curdir
        self.resumed = _resumable(self.logdir)
        self._open_data(model)
        self._build(model)

    def _open_data(self, model: Model) -> None:
        request, resumed = self.request, self.resumed
        own = request.data.classes if isinstance(request.data, ImageFolder) else None
        named = None if request.classes is None else class_names(request.classes)
        self.classes = named or own or model.classes
        if named is None and own and sorted(own) == sorted(model.classes or ()):
            self.classes = model.classes
        way = request.preprocessing or model.preprocessing or (resumed and resumed.preprocessing)
        self.data = data = open_data(request.data, request.labels, way or None, self.classes)
        self.preprocessing = data.preprocessing or way or None
        self.augment = augmentations("crop" if request.augment is None else request.augment)
        if data.preprocessing is None:
            if self.augment and request.augment is not None:
                raise ValueError(
                    "augment is for pictures: an ImageFolder, or uint8 arrays with a preprocessing."
                )
            self.augment = ()
        self.share: float | None = None
        self.held_out: Examples | Stream | None = None
        self._hold_out(request.held_out if request.held_out is not None else _HELD_OUT * bool(own))
        if isinstance(self.data, Examples) and self.data.folder is not None:
            self._check_folder(self.data, self.data.folder)

    def _hold_out(self, given: Any) -> None:
        if not isinstance(given, numbers.Real):
            self.held_out = open_data(given, None, self.preprocessing, self.classes)
            if isinstance(self.held_out, Stream) and not self.held_out.repeats:
                raise ValueError("held_out is read after every epoch, so it cannot be a generator.")
            return
        self.share = float(given)
        if not 0 <= self.share < 1:
            raise ValueError(f"held_out must be a share from 0 to below 1, or data, not {given!r}.")
        if self.share and isinstance(self.data, Stream):
            raise ValueError("Batches cannot be split. Give held_out other data, and not a share.")
        if self.share and isinstance(self.data, Examples):
            self.data, held_out = self.data.split(self.share)
            self.held_out = held_out if len(held_out.places) else None

    def _check_folder(self, data: Examples, folder: ImageFolder) -> None:
        if self.logdir is not None:
            inner = os.path.relpath(os.path.realpath(self.logdir), os.path.realpath(folder.root))
            if not inner.startswith("."):
                raise ValueError(
                    f"logdir {self.logdir} lies in {folder.root}, where it would be taken for a "
                    "class. Choose a folder outside."
                )
        for label in np.unique(data.labels):
            for place in data.places[data.labels[data.places] == label]:
                batch = data.part(np.array([place]), Order(None)).read()
                note_damage(folder, batch.damaged)
                if len(batch.labels):
                    break
            else:
                raise ValueError(
                    f"The class {(self.classes or ())[label]!r} has no picture to train on that "
                    "can be read. Add some, or move that folder away."
                )

    def _network(self, model: Model) -> Network:
        """The model's function, for as many classes as there are."""
        network = Network.of(model.fn)
        count = network.parameters.get("num_classes")
        if count is not None and self.classes is not None:
            return network.given(num_classes=len(self.classes))
        if count is None or count.default is not count.empty or "num_classes" in network.keywords:
            return network
        if not isinstance(self.data, Examples) or self.request.loss is not None:
            raise TypeError(f"{network.__name__} needs num_classes. Give it as fit(classes=...).")
        labels = self.data.labels
        one_hot = labels.ndim == 2 and labels.shape[1] > 1
        return network.given(num_classes=labels.shape[1] if one_hot else int(labels.max()) + 1)

    def _build(self, model: Model) -> None:
        request, weights = self.request, model._weights
        task = Task.of(self._network(model), self.data.first(), weights.float_type(), request.loss)
        self.task = task._replace(seed=request.seed)
        whole = Objective(self.task, training=True)
        self._check_data(whole, weights.float_type())
        _warn_of_mistakes(Objective(self.task, training=False))
        scopes = self._choose_scopes(model, whole)
        self.task = self.task._replace(scopes=scopes)
        self.objective = whole if scopes is None else Objective(self.task, training=True)
        self.trained = self.objective.trained()
        if not self.trained:
            where = "" if scopes is None else f" in {', '.join(scopes) or 'its head'}"
            raise ValueError(f"The loss depends on no trainable variable of the model{where}.")

        self.start: Start = "scratch"
        if weights.source is not None and self.fresh is not None:
            all_new = all(within(each.op.name, self.fresh) for each in self.trained)
            self.start = "head" if all_new else "restored"
        self.new_scopes = sorted(self.fresh or ()) if self.start == "restored" else []
        if self.resumed is not None and self.resumed.training.get("start") in get_args(Start):
            self.start = self.resumed.training["start"]
            self.new_scopes = self.resumed.training.get("new_scopes") or []

        trace = self.objective.trace
        new = {name: x for name, x in trace.variables.items() if within(name, self.fresh)}
        with Session(graph=trace.graph) as session:
            session.run([initializer_of(each.op) for each in new.values()])
            self.weights = weights.replaced(dict(zip(new, session.peek(new.values()))))

    def _check_data(self, objective: Objective, floats: np.dtype[Any]) -> None:
        check_classes(objective, self.classes)
        if self.held_out is not None:
            task = self.task
            other = Task.of(task.network, self.held_out.first(), floats, task.loss)
            if (other.inputs, other.labels.sizes) != (task.inputs, task.labels.sizes):
                raise ValueError(
                    f"The held-out data is {other.types()}, but that to train on is {task.types()}."
                )
        for each in (self.data, self.held_out):
            if isinstance(each, Examples):
                objective.check_labels(each.labels)

    def _choose_scopes(self, model: Model, whole: Objective) -> tuple[str, ...] | None:
        """Settle `fresh`, and return the scopes to train."""
        request, weights, variables = self.request, model._weights, whole.trace.variables
        head = head_scopes(self.task, whole)
        fits = all(weights.has(k, x.sizes) for k, x in variables.items() if within(k, head))
        renamed = model.classes is not None and model.classes != self.classes
        has_weights = weights.source is not None or bool(weights.values)
        new_head = has_weights and bool(whole.count or self.classes) and (renamed or not fits)

        self.fresh: tuple[str, ...] | None = ()
        if request.new_scopes is not None:
            self.fresh = named_scopes("new_scopes", request.new_scopes, variables, head)
        if self.fresh is not None and new_head:
            self.fresh = tuple(dict.fromkeys([*self.fresh, *head]))

        scopes = self.fresh if new_head and weights.source is not None else None
        if request.trainable_scopes is not None:
            scopes = named_scopes("trainable_scopes", request.trainable_scopes, variables, head)
        elif self.resumed is not None:
            stored = self.resumed.training.get("trainable_scopes")
            scopes = None if stored is None else tuple(stored)
        for scope in self.fresh or ():
            if not within(scope, scopes) and self.resumed is None:
                raise ValueError(
                    f"{scope} starts afresh, so it must be trained. Add it to trainable_scopes."
                )
        return scopes

    def run_file(self, optimizer: str) -> Run | None:
        """What the run folder is to say.

        Raises:
            ValueError: If it holds a run that these arguments cannot go on with.
        """
        if self.logdir is None:
            return None
        training = {
            "start": self.start,
            "trainable_scopes": None if self.task.scopes is None else sorted(self.task.scopes),
            "new_scopes": self.new_scopes,
            "optimizer": optimizer,
            "batch_size": self.data.batch_size(self.request.batch_size),
            "held_out": self.share,
        }
        model = recorded(self.task.network)
        run = Run(self.logdir, model, self.classes, self.preprocessing, training)
        for key, before in _settings(self.resumed).items() if self.resumed else ():
            if before != (now := _settings(run).get(key)):
                raise ValueError(
                    f"{self.logdir} holds a run whose {key} is {before}, and not {now}. To resume "
                    "it, give what it was started with; to start anew, choose another logdir."
                )
        return run


def _warn_of_mistakes(inference: Objective) -> None:
    """Those that would show only as poor predictions, once training is over."""
    for finding in relu_on_logits(Subject(inference.loss, None)):
        warn(f"{finding.layer}: {finding.problem} {finding.remedy}")
    inference.trace.warn_of_training_mode()
    for op in ancestors([inference.loss.op]):
        if isinstance(op.definition, Random) and not op.guard:
            warn(
                f"{op.name}, built at {op.site}, is random in inference too, so predictions will "
                "vary. Give the function a parameter named is_training, and have dropout follow it."
            )
            return


def _settings(run: Run) -> dict[str, Any]:
    """What cannot change while a run goes on."""
    return {
        "model": run.model.get("net") or run.model.get("function"),
        "list of classes": run.classes,
        "list of arguments": run.model.get("arguments") or {},
        "preprocessing": run.preprocessing,
        **run.training,
    }


def _resumable(logdir: str | None) -> Run | None:
    if logdir is None or not os.path.exists(logdir):
        return None
    if not os.path.isdir(logdir):
        raise ValueError(f"logdir must be a folder, but {logdir} is a file.")
    if not (get_checkpoint_state(logdir) or steps_of(os.path.join(logdir, "model.ckpt"))):
        return None
    if not is_run(logdir):
        raise ValueError(
            f"{logdir} holds a checkpoint but no {FILE}, so it is not a run that can be resumed. "
            "Choose another logdir; to start from those weights, restore them (--checkpoint)."
        )
    return Run.read(logdir)
