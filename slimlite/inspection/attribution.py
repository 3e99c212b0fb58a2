"""`saliency`: maps of where in each output a score comes from."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Sequence
from typing import Literal, NamedTuple, get_args

import numpy as np

from slimlite._types import Array
from slimlite.errors import suggest
from slimlite.graph import Operand, Operation, Tensor, ancestors
from slimlite.graph.sizes import show
from slimlite.inspection.entries import Feeds, OutputsLike, read_entries
from slimlite.inspection.geometry import fields, is_channels_first, is_plane
from slimlite.inspection.names import ByName
from slimlite.ops.core.gradients import filtered, gradients
from slimlite.ops.neural.activations import Relu, Relu6, relu
from slimlite.runtime import run
from slimlite.runtime.feeds import read_feeds
from slimlite.scoping import warn
from slimlite.scoping.calls import brief

__all__ = ["METHODS", "Method", "saliency"]

Method = Literal["gradcam", "gradient", "guided", "integrated"]
METHODS: tuple[Method, ...] = get_args(Method)

_FEWEST_POINTS, _MOST_POINTS = 17, 257
_AIMED_ERROR, _WARNED_ERROR = 0.005, 0.05


def saliency(
    score: Operand, outputs: OutputsLike, feeds: Feeds = None, method: Method = "gradcam"
) -> ByName[Array]:
    """For each output, a map of how much each of its positions matters to a score.

    >>> images = slim.placeholder("float32", [None, 2, 2, 1])
    >>> score = slim.math.reduce_sum(images[:, 0] ** 2, [1, 2])
    >>> saliency(score, {"x": images}, {images: np.full((1, 2, 2, 1), 3)}, "integrated")["x"]
    array([[[9., 9.],
            [0., 0.]]], dtype=float32)

    Args:
        score: A number for each example, such as `logits[:, 281]`.
        outputs: A mapping of named outputs, of which the input may be one; a collection's name; or
            a tensor, for every layer behind it. Those with no height and width are left out.
        feeds: Values for placeholders.
        method: "gradcam" sums the channels, each weighted by its mean gradient, and keeps what is
            positive. "gradient" is the largest absolute gradient among the channels, and "guided"
            is that with negative gradients stopped at each ReLU. "integrated" integrates the
            gradient as the output grows from zero. It is signed, and sums to the score's change.

    Returns:
        An unnormalized `[batch, height, width]` array for each output, at the output's own size.

    Raises:
        ValueError: If the score is not one float for each example, or depends on none of the
            outputs that have a height and a width.
    """
    if method not in METHODS:
        remedy = suggest(str(method), METHODS, 1) or f" There are {', '.join(METHODS)}."
        raise ValueError(f"There is no saliency method {method!r}.{remedy}")
    y = _checked(score)
    entries = read_entries(outputs)
    for each in entries:
        y.graph.as_graph_element(each.value)  # Raises for a tensor of another graph.
    ops = ancestors([y.op, *(each.value.op for each in entries)])
    found = fields(ops)
    images: dict[str, Tensor] = {
        name: x
        for name, x, _ in entries
        if x.dtype.is_floating and (len(x.sizes or ()) == 4 or is_plane(x, found))
    }
    with y.graph.as_default(), filtered(_guide if method == "guided" else None):
        slopes = gradients(y, list(images.values()), name="saliency")
    if all(each is None for each in slopes):
        raise ValueError(
            f"The score {y.name} has no gradient for any output with a height and a width. Give "
            "float layers that come before it, and a score that no argmax or cast to int made."
        )
    given = dict(read_feeds(y.graph, feeds))
    wanted = {name: (x, dx) for (name, x), dx in zip(images.items(), slopes)}
    connected = {name: dx for name, (_, dx) in wanted.items() if dx is not None}
    scores, values, slope_values = run([y, images, connected], given)
    maps: ByName[Array] = ByName()
    for name, (x, dx) in wanted.items():
        value = values[name]
        if np.size(scores) != len(value):
            raise ValueError(
                f"The score has shape {show(np.shape(scores))}, but {name} has {len(value)} "
                "examples. Give a number for each, as logits[:, 281] does."
            )
        last = _channels_last(value.ndim, is_channels_first(x, ops, found))
        slope = last(slope_values.get(name, np.zeros_like(value)))
        if method == "gradcam":
            weights = slope.mean((1, 2), keepdims=True)
            maps[name] = np.maximum((weights * last(value)).sum(-1), 0)
        elif method == "integrated" and dx is not None:
            maps[name] = _integrated(name, _sampler(y, x, dx, value, given, last))
        else:
            maps[name] = np.abs(slope).max(-1)
    return maps


def _checked(score: object) -> Tensor:
    if not isinstance(score, Operand):
        raise TypeError(f"score must be a tensor, such as logits[:, 281], not {brief(score)!r}.")
    y = score.graph_element()
    if not y.dtype.is_floating or any(size not in (1, None) for size in (y.sizes or ())[1:]):
        raise ValueError(
            f"score must be one float for each example, but it is {y.dtype}{show(y.sizes)}. Choose "
            "a class, as in logits[:, 281], or sum over what should count."
        )
    return y


def _guide(op: Operation, gradient: Tensor) -> Tensor:
    return relu(gradient) if type(op.definition) in (Relu, Relu6) else gradient


def _channels_last(rank: int, first: bool) -> Callable[[Array], Array]:
    return lambda x: x[..., None] if rank == 3 else np.moveaxis(x, 1, -1) if first else x


class _Point(NamedTuple):
    """The scores, and each position's share of their slopes, at `at` times an output's value."""

    at: float
    scores: Array
    shares: Array


def _sampler(
    y: Tensor,
    x: Tensor,
    dx: Tensor,
    value: Array,
    feeds: dict[Tensor, Array],
    last: Callable[[Array], Array],
) -> Callable[[float], _Point]:
    def sample(at: float) -> _Point:
        scores, slope = run([y, dx], {**feeds, x: at * value})
        return _Point(at, np.ravel(scores).astype(float), last(slope * value).sum(-1))

    return sample


def _integrated(name: str, sample: Callable[[float], _Point]) -> Array:
    """The trapezoid rule, with more points where it misses the change in the score by most."""
    points = [sample(float(at)) for at in np.linspace(0, 1, _FEWEST_POINTS)]
    while True:
        misses = np.array([_miss(a, b) for a, b in itertools.pairwise(points)])
        scale = np.maximum(np.ptp([each.scores for each in points], axis=0), 1e-30)
        error = np.max(np.abs(misses.sum(0)) / scale, initial=0)
        if not error > _AIMED_ERROR or len(points) >= _MOST_POINTS:
            break
        for place in sorted(np.argsort(-np.abs(misses / scale).max(1))[:8], reverse=True):
            points.insert(place + 1, sample((points[place].at + points[place + 1].at) / 2))
    if error > _WARNED_ERROR:
        warn(
            f"The integrated map of {name} misses the change in the score by {error:.0%}, after "
            f"{len(points)} runs. Is there dropout, rounding or a stop_gradient after it?"
        )
    return _area(points)


def _area(points: Sequence[_Point]) -> Array:
    parts: Iterable[Array] = (
        (a.shares + b.shares) * ((b.at - a.at) / 2) for a, b in itertools.pairwise(points)
    )
    return np.asarray(sum(parts))


def _miss(a: _Point, b: _Point) -> Array:
    return np.asarray(_area([a, b]).sum((1, 2), dtype=float) - (b.scores - a.scores))
