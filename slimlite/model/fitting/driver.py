"""`fit` on `slim.learning.train`.

That loop holds the weights and the optimizer, and resumes, saves and answers Ctrl-C. Each of its
feeds is a batch's gradients, which the replicas compute from the weights that the last step left.
So one process and many take the same steps.
"""

from __future__ import annotations

import collections
import contextlib
import dataclasses
import itertools
import logging
from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

from slimlite._types import Array
from slimlite.inspection.tables import counted
from slimlite.model.fitting.examples import Examples, Order, Part
from slimlite.model.fitting.objective import within
from slimlite.model.fitting.preparation import Setup
from slimlite.model.fitting.recipe import Request
from slimlite.model.fitting.replica import Totals
from slimlite.model.fitting.results import Epoch, Evaluation, History
from slimlite.model.fitting.scoring import Team, note_damage, with_next
from slimlite.model.tracing import Input
from slimlite.ops import assign_add, placeholder
from slimlite.runtime import Session, session_for
from slimlite.training.loops.terminal import above_bars
from slimlite.training.loops.train import train
from slimlite.training.optimizers import Optimizer
from slimlite.training.summary import events
from slimlite.variables import Saver, get_or_create_global_step

if TYPE_CHECKING:
    from slimlite.model.wrapper import Model

__all__ = ["Driver"]

_log = logging.getLogger("slimlite")

_SAVE_SECONDS = 60
_DECAY = 0.9
_CALIBRATION_BATCHES, _RECENT_BATCHES = 32, 8


@dataclasses.dataclass
class _Counted:
    """Feeds with a length, for the progress bar."""

    feeds: Iterator[Any]
    count: int

    def __iter__(self) -> Iterator[Any]:
        return self.feeds

    def __len__(self) -> int:
        return self.count


class Driver:
    """One call of `fit`."""

    def __init__(self, model: Model, request: Request) -> None:
        self._model, self._request = model, request
        self._setup = setup = Setup(model, request)
        self._trace = setup.objective.trace
        self._per_epoch = setup.data.steps(request.batch_size)
        self._epochs = request.total_epochs(setup.start, self._per_epoch)
        if (self._epochs or 1) > 1 and not setup.data.repeats:
            raise ValueError(
                f"A generator can be read only once, and not for {self._epochs} epochs. Give a "
                "list of batches, or have it go on for ever and give steps=."
            )
        self._total = request.steps or (self._epochs or 0) * (self._per_epoch or 0) or None
        self._factor = request.factor(self._total)
        with self._trace.graph.as_default():
            optimizer = self._build_step()
        self._rate = request.highest_rate(setup.start, optimizer)
        self._boost = request.highest_rate("head", optimizer) / self._rate
        self._run_file = setup.run_file(optimizer.get_name())
        self._history, self._stack = History(), contextlib.ExitStack()
        self._team: Team | None = None
        self._writer: Any = None
        self._step = 0
        self._epoch, self._so_far = 0, Totals()
        self._recent: collections.deque[Part] = collections.deque(maxlen=_RECENT_BATCHES)

    def _build_step(self) -> Optimizer:
        names = self._setup.objective.gradients()
        trained = [each for each in self._setup.trained if each.op.name in names]
        self._global_step = get_or_create_global_step()
        self._rate_input = placeholder("float32", [], "learning_rate")
        self._boost_input = placeholder("float32", [], "boost")
        self._gradients = {x.op.name: placeholder(x.dtype, x.shape, "gradient") for x in trained}
        optimizer = self._request.make_optimizer(self._rate_input)
        old, new = list[Any](), list[Any]()
        scopes = () if optimizer is self._request.optimizer else self._setup.new_scopes
        for pair in zip(self._gradients.values(), trained):
            (new if within(pair[1].op.name, scopes) else old).append(pair)
        self._apply = [optimizer.apply_gradients(old, self._global_step)]
        if new:  # At the rate that suits restored weights, a new head would hardly move.
            quicker = self._request.make_optimizer(self._rate_input * self._boost_input)
            self._apply.append(quicker.apply_gradients(new))
        self._skip = assign_add(self._global_step, 1)
        self._saver = Saver(max_to_keep=1)
        return optimizer

    def run(self) -> History:
        """Train, and leave the model with the weights of the last step that ended well."""
        setup, request, graph = self._setup, self._request, self._trace.graph
        own = session_for(graph)  # The loop starts from its values, and hands the last ones back.
        with self._stack as stack:
            stack.callback(own.close)
            setup.weights.load(self._trace, own)
            own.load({self._global_step: 0})
            self._client = None
            if request.workers or request.scheduler is not None:
                from slimlite.parallel.connecting import connected

                self._client = stack.enter_context(connected(request.workers, request.scheduler))
            if setup.logdir is not None:
                self._writer = stack.enter_context(events.FileWriter(setup.logdir, graph))
            try:
                train(
                    self._apply,
                    setup.logdir,
                    self._take_step,
                    {},
                    graph=graph,
                    number_of_steps=self._total if setup.resumed else None,
                    summary_op=None,
                    summary_writer=self._writer,
                    saver=self._saver if setup.logdir else None,
                    save_interval_secs=_SAVE_SECONDS,
                    session_wrapper=self._watch,
                    feeds=self._begin,
                )
            finally:
                if own.run(self._global_step):
                    self._leave_weights(own)
            self._session = own
            self._end_epoch()
        return self._history

    def _leave_weights(self, session: Session) -> None:
        setup, model = self._setup, self._model
        weights = setup.weights.updated(self._trace, session)
        weights = dataclasses.replace(weights, source=setup.logdir or "training", unclaimed={})
        example = tuple(Input(dtype, (1, *sizes[1:])) for dtype, sizes in setup.task.inputs)
        model._become(setup.task.network, weights, example)
        model.classes, model.preprocessing = setup.classes, setup.preprocessing

    def _watch(self, session: Session) -> Session:
        self._session = session
        return session

    def _values(self) -> dict[str, Array]:
        variables = self._trace.variables
        return dict(zip(variables, self._session.peek(variables.values())))

    def _replicas(self) -> Team:
        """They are made on first use, from the weights as the loop has restored them."""
        if self._team is None:
            self._team = Team(self._setup.task, self._values(), self._client)
            self._stack.callback(self._team.close)
        return self._team

    # Between steps

    def _begin(self, first: int) -> Iterable[Mapping[Any, Any]]:
        self._step = first
        if self._total is not None and first >= self._total:
            _log.warning(
                "%s has had its %s already. To train further, ask for more epochs or steps.",
                self._setup.logdir,
                counted(first, "step"),
            )
            return []
        if self._run_file is not None:
            self._run_file.write()
        self._announce()
        return (
            self._feeds() if self._total is None else _Counted(self._feeds(), self._total - first)
        )

    def _announce(self) -> None:
        setup = self._setup
        if isinstance(setup.data, Examples):
            held = len(setup.held_out.places) if isinstance(setup.held_out, Examples) else 0
            _log.info(
                "Training on %s%s, with %s held out, for %s.",
                counted(len(setup.data.places), "picture" if setup.data.folder else "example"),
                f" in {len(setup.classes)} classes" if setup.classes else "",
                f"{held:,}" if held else "none",
                counted(self._total or 0, "step"),
            )
        scopes = setup.task.scopes
        _log.info(
            "%s, in %s, are trained%s.",
            counted(sum(x.shape.num_elements() or 0 for x in setup.trained), "weight"),
            "every layer" if scopes is None else ", ".join(scopes),
            f"; {', '.join(setup.fresh)} starts afresh"
            if setup.fresh and not setup.resumed
            else "",
        )

    def _parts(self) -> Iterator[tuple[int, Part]]:
        """The batches from the present step on, each with its epoch."""
        data, request, skip = self._setup.data, self._request, self._step
        for epoch in range(self._epochs) if self._epochs else itertools.count():
            order = Order(request.batch_size, request.seed, epoch, self._setup.augment)
            if isinstance(data, Examples):
                yield from ((epoch, part) for part in data.parts(order, skip))
                skip = max(skip - data.steps(order.batch_size), 0)
                continue
            count = 0
            for count, part in enumerate(data.parts(order), 1):
                if count > skip:
                    yield epoch, part
            skip = max(skip - count, 0)
            if not count or not data.repeats:
                return

    def _feeds(self) -> Iterator[Mapping[Any, Any]]:
        left, empty = None if self._total is None else self._total - self._step, 0
        for (epoch, part), following in with_next(itertools.islice(self._parts(), left)):
            if epoch != self._epoch and self._so_far.examples:
                self._end_epoch()
            self._epoch, self._is_last = epoch, following is None
            if not isinstance(self._setup.data, Examples):
                self._recent.append(part)
            decay = min(self._step / (self._step + 1), _DECAY)  # At first, the plain mean.
            then = following[1] if following else None
            self._batch = self._replicas().run("gradients", self._values(), part, then, decay)
            self._note(self._batch)
            empty = 0 if self._batch.examples else empty + 1
            if empty == 2 * (self._per_epoch or 0) > 0:  # So many steps span a whole epoch.
                raise FileNotFoundError("None of the pictures can be read any more.")
            self._rate_now = self._rate * self._factor(self._step)
            feeds = {self._gradients[name]: x for name, x in self._batch.gradients.items()}
            yield {self._rate_input: self._rate_now, self._boost_input: self._boost, **feeds}
        if self._total is not None and self._step < self._total:
            _log.warning("The data ran out after %d of %d steps.", self._step, self._total)

    def _note(self, totals: Totals) -> None:
        note_damage(self._setup.data.folder, totals.damaged)
        self._history.damaged.update(totals.damaged)

    def _end_epoch(self) -> None:
        setup, history = self._setup, self._history
        if setup.held_out is not None:
            size = self._request.batch_size if isinstance(setup.held_out, Examples) else None
            totals = self._replicas().score(self._values(), setup.held_out, size)
            history.damaged.update(totals.damaged)
            history.held_out = Evaluation(totals, setup.classes) if totals.examples else None
        if not self._so_far.examples:
            return
        training, self._so_far = Evaluation(self._so_far, setup.classes), Totals()
        history.epochs.append(Epoch(self._epoch + 1, self._step, training, history.held_out))
        held = ""
        if history.held_out is not None:
            held = f"; held out: {history.held_out.summary()}"
            self._plot("held_out", history.held_out)
        with above_bars():
            of = f"/{self._epochs}" if self._epochs else ""
            _log.info("Epoch %d%s: %s%s", self._epoch + 1, of, training.summary(), held)

    def _plot(self, group: str, result: Evaluation, **others: float) -> None:
        if self._writer is not None:
            named = {"loss": result.loss, "accuracy": result.accuracy, **others}.items()
            values = [{"tag": f"{group}/{k}", "simple_value": x} for k, x in named if x is not None]
            self._writer.add_summary(events.Summary(value=values), self._step)

    # Within a step, which Ctrl-C waits for

    def _take_step(self, session: Session, *_: Any) -> tuple[float | None, bool]:
        batch = self._batch
        self._set(batch.state)  # First, since an update op may also have changed a trained weight.
        session.run(self._apply if batch.examples else self._skip)  # All may have been damaged.
        self._step += 1
        if batch.examples:
            own_rate = isinstance(self._request.optimizer, Optimizer)
            rate = {} if own_rate else {"learning_rate": self._rate_now}
            self._plot("training", Evaluation(batch, None), **rate)
            self._so_far = Totals.of([self._so_far, batch._replace(gradients={}, state={})])
        if self._is_last:
            self._calibrate()
        return batch.loss if batch.examples else None, False

    def _set(self, state: Mapping[str, Array]) -> None:
        self._session.load({self._trace.variables[k]: x for k, x in state.items()}, copy=False)

    def _calibrate(self) -> None:
        """Give each trained batch norm the mean statistics of the final weights.

        The moving averages lag behind the weights, and have seen only augmented pictures.
        """
        if not self._setup.objective.has_statistics:
            return
        data, request, seen = self._setup.data, self._request, 0
        parts: Iterable[Part] = self._recent
        if isinstance(data, Examples):
            parts = data.parts(Order(request.batch_size, request.seed))
        for part, following in with_next(itertools.islice(parts, _CALIBRATION_BATCHES)):
            decay = seen / (seen + len(part.labels))
            totals = self._replicas().run("statistics", self._values(), part, following, decay)
            self._set(totals.state)
            self._note(totals)
            seen += totals.examples
