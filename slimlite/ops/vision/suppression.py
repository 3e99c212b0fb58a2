"""Non-maximum suppression: keeping the best of boxes that overlap."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from slimlite._types import Array
from slimlite.graph import DType, Operation, Spec, Tensor, TensorLike, dtypes, name_scope
from slimlite.graph.sizes import Size, Sizes, compatible, merge, with_rank
from slimlite.ops.base import Op, convert_to_tensor, declare, known_shape

__all__ = [
    "combined_non_max_suppression",
    "non_max_suppression",
    "non_max_suppression_overlaps",
    "non_max_suppression_padded",
    "non_max_suppression_with_scores",
]


def _overlaps_among(boxes: Array) -> Callable[[int, Array], Array]:
    """A function for one box's intersection over union with others. Corners come in any order."""
    (top, left), (bottom, right) = np.sort(boxes.T.reshape(2, 2, -1), 0)
    areas = (bottom - top) * (right - left)

    def overlaps(one: int, others: Array) -> Array:
        height = np.minimum(bottom[one], bottom[others]) - np.maximum(top[one], top[others])
        width = np.minimum(right[one], right[others]) - np.maximum(left[one], left[others])
        shared = height.clip(0) * width.clip(0)
        return np.where(shared > 0, shared / (areas[one] + areas[others] - shared), 0)

    return overlaps


def _suppress(
    overlaps: Callable[[int, Array], Array],
    scores: Array,
    most: Array,
    threshold: Array,
    least_score: Array | float = -math.inf,
    sigma: Any = 0,
) -> tuple[list[int], list[float]]:
    """The boxes to keep, best first, and their scores."""
    alive = np.flatnonzero(scores > least_score)
    scores, chosen, chosen_scores = scores[alive], list[int](), list[float]()
    while alive.size and len(chosen) < most:
        best = scores.argmax()
        chosen.append(alive[best])
        chosen_scores.append(scores[best])
        overlap = overlaps(alive[best], alive)
        if sigma > 0:
            scores = scores * np.exp(-0.5 / sigma * overlap * overlap)
        kept = (overlap < threshold) & (scores > least_score)
        kept[best] = False
        alive, scores = alive[kept], scores[kept]
    return chosen, chosen_scores


def _check_threshold(iou_threshold: Array) -> None:
    if not 0 <= iou_threshold <= 1:
        raise ValueError(f"iou_threshold must be in [0, 1], not {iou_threshold}.")


@declare(
    "NonMaxSuppressionV3(boxes: T, scores: T, max_output_size: int32, iou_threshold: T_threshold,"
    " score_threshold: T_threshold; T=float32, T_threshold=float32) -> selected_indices: int32",
    "NonMaxSuppressionV2(boxes: T, scores: T, max_output_size: int32, iou_threshold: T_threshold;"
    " T=float32, T_threshold=float32) -> selected_indices: int32",
)
class NonMaxSuppression(Op):
    """Takes boxes, scores, the most to keep and the thresholds. Gives the indices kept."""

    signature = "TTIA*"
    accepts = "f"
    several = True

    def output_dtype(self, *inputs: DType) -> list[DType]:
        return [dtypes.int32]

    def shape(self, boxes: Spec, scores: Spec, *limits: Spec) -> list[Sizes]:
        if not compatible(boxes.sizes, (*with_rank(scores.sizes, 1, "the scores"), 4)):
            raise ValueError("the boxes must have shape [count, 4], with a score for each.")
        return [(None,)]

    def compute(self, boxes: Array, scores: Array, *limits: Array) -> Sequence[ArrayLike]:
        _check_threshold(limits[1])
        return _suppress(_overlaps_among(boxes), scores, *limits)[:1]

    def gradient(self, op: Operation, *gradients: Tensor | None) -> list[Tensor]:
        return []


@declare(
    "NonMaxSuppression(boxes: float32, scores: float32, max_output_size: int32; "
    "iou_threshold=0.5) -> selected_indices: int32"
)
def _suppression_v1(boxes: Tensor, scores: Tensor, most: Tensor, iou_threshold: float) -> Tensor:
    return non_max_suppression(boxes, scores, most, iou_threshold)


@declare(
    "NonMaxSuppressionV5(boxes: T, scores: T, max_output_size: int32, iou_threshold: T, "
    "score_threshold: T, soft_nms_sigma: T; T=float32, pad_to_max_output_size=False) -> "
    "selected_indices: int32, selected_scores: T, valid_outputs: int32"
)
class NonMaxSuppressionV5(NonMaxSuppression):
    """Takes the soft sigma too. Gives the indices kept, their scores and their number."""

    pad_to_max_output_size: bool

    def output_dtype(self, *inputs: DType) -> list[DType]:
        return [dtypes.int32, inputs[1], dtypes.int32]

    def shape(self, boxes: Spec, scores: Spec, *limits: Spec) -> list[Sizes]:
        (sizes,) = super().shape(boxes, scores)
        sizes = with_rank(known_shape(limits[0]), 1) if self.pad_to_max_output_size else sizes
        return [sizes, sizes, ()]

    def compute(self, boxes: Array, scores: Array, *limits: Array) -> Sequence[ArrayLike]:
        _check_threshold(limits[1])
        kept, values = _suppress(_overlaps_among(boxes), scores, *limits)
        zeros = [0] * (limits[0].item() - len(kept)) if self.pad_to_max_output_size else []
        return [[*kept, *zeros], [*values, *zeros], len(kept)]


@declare(
    "NonMaxSuppressionV4(boxes: T, scores: T, max_output_size: int32, iou_threshold: T_threshold,"
    " score_threshold: T_threshold; T=float32, T_threshold=float32, pad_to_max_output_size=False)"
    " -> selected_indices: int32, valid_outputs: int32"
)
class NonMaxSuppressionV4(NonMaxSuppressionV5):
    def output_dtype(self, *inputs: DType) -> list[DType]:
        return super().output_dtype(*inputs)[::2]

    def shape(self, boxes: Spec, scores: Spec, *limits: Spec) -> list[Sizes]:
        return super().shape(boxes, scores, *limits)[::2]

    def compute(self, boxes: Array, scores: Array, *limits: Array) -> Sequence[ArrayLike]:
        return super().compute(boxes, scores, *limits)[::2]


@declare(
    "NonMaxSuppressionWithOverlaps(overlaps: float32, scores: float32, max_output_size: int32, "
    "overlap_threshold: float32, score_threshold: float32) -> selected_indices: int32"
)
class NonMaxSuppressionWithOverlaps(NonMaxSuppression):
    def shape(self, overlaps: Spec, scores: Spec, *_: Spec) -> list[Sizes]:
        merge(overlaps.sizes, with_rank(scores.sizes, 1, "the scores") * 2)
        return [(None,)]

    def compute(self, overlaps: Array, scores: Array, *limits: Array) -> Sequence[ArrayLike]:
        return _suppress(lambda one, others: overlaps[others, one], scores, *limits)[:1]


def _thresholds(scores: TensorLike, *values: TensorLike) -> list[Tensor]:
    dtype = convert_to_tensor(scores).dtype
    return [convert_to_tensor(each, dtype_hint=dtype) for each in values]


def non_max_suppression_with_scores(
    boxes: TensorLike,
    scores: TensorLike,
    max_output_size: TensorLike,
    iou_threshold: TensorLike = 0.5,
    score_threshold: TensorLike = -math.inf,
    soft_nms_sigma: TensorLike = 0.0,
    name: str | None = None,
) -> tuple[Tensor, Tensor]:
    """`non_max_suppression` and the scores kept, which overlaps lower if the sigma is positive."""
    with name_scope(name, "non_max_suppression_with_scores", [boxes, scores]):
        limits = (
            max_output_size,
            *_thresholds(scores, iou_threshold, score_threshold, soft_nms_sigma),
        )
        indices, kept, _ = NonMaxSuppressionV5(False).build(boxes, scores, *limits).outputs
        return indices, kept


def non_max_suppression(
    boxes: TensorLike,
    scores: TensorLike,
    max_output_size: TensorLike,
    iou_threshold: TensorLike = 0.5,
    score_threshold: TensorLike = -math.inf,
    name: str | None = None,
) -> Tensor:
    """The indices of the best boxes, leaving out each that overlaps a better one too much."""
    with name_scope(name, "non_max_suppression", [boxes, scores]):
        limits = max_output_size, *_thresholds(scores, iou_threshold, score_threshold)
        return NonMaxSuppression()(boxes, scores, *limits)


def non_max_suppression_padded(
    boxes: TensorLike,
    scores: TensorLike,
    max_output_size: TensorLike,
    iou_threshold: TensorLike = 0.5,
    score_threshold: TensorLike = -math.inf,
    pad_to_max_output_size: bool = False,
    name: str | None = None,
) -> tuple[Tensor, Tensor]:
    """`non_max_suppression`, perhaps padded with zeros, and the number of boxes kept."""
    with name_scope(name, "non_max_suppression_padded", [boxes, scores]):
        limits = max_output_size, *_thresholds(scores, iou_threshold, score_threshold)
        op = NonMaxSuppressionV4(bool(pad_to_max_output_size))
        indices, valid = op.build(boxes, scores, *limits).outputs
        return indices, valid


def non_max_suppression_overlaps(
    overlaps: TensorLike,
    scores: TensorLike,
    max_output_size: TensorLike,
    overlap_threshold: TensorLike = 0.5,
    score_threshold: TensorLike = -math.inf,
    name: str | None = None,
) -> Tensor:
    """`non_max_suppression` from a matrix of how much each box overlaps each other."""
    with name_scope(name, "non_max_suppression_overlaps", [overlaps, scores]):
        limits = max_output_size, *_thresholds(scores, overlap_threshold, score_threshold)
        return NonMaxSuppressionWithOverlaps()(overlaps, scores, *limits)


class Detections(NamedTuple):
    nmsed_boxes: Tensor
    nmsed_scores: Tensor
    nmsed_classes: Tensor
    valid_detections: Tensor


@declare(
    "CombinedNonMaxSuppression(boxes: float32, scores: float32, max_output_size_per_class: int32,"
    " max_total_size: int32, iou_threshold: float32, score_threshold: float32; "
    "pad_per_class=False, clip_boxes=True) -> nmsed_boxes: float32, nmsed_scores: float32, "
    "nmsed_classes: float32, valid_detections: int32"
)
class CombinedNonMaxSuppression(NonMaxSuppression):
    pad_per_class: bool
    clip_boxes: bool
    signature = "TTIITT"

    def output_dtype(self, *inputs: DType) -> list[DType]:
        return [inputs[0]] * 3 + [dtypes.int32]

    def _length(self, classes: Size, per_class: Size, total: Size) -> Size:
        if not self.pad_per_class or total is None:
            return total
        return None if classes is None or per_class is None else min(total, classes * per_class)

    def shape(self, boxes: Spec, scores: Spec, *limits: Spec) -> list[Sizes]:
        batch, number, classes = with_rank(scores.sizes, 3, "the scores")
        if not any(compatible(boxes.sizes, (batch, number, q, 4)) for q in (1, classes)):
            raise ValueError("the boxes must have shape [batch, count, 1 or classes, 4].")
        length = self._length(classes, *(with_rank(known_shape(n), 1)[0] for n in limits[:2]))
        return [(batch, length, 4), (batch, length), (batch, length), (batch,)]

    def compute(self, boxes: Array, scores: Array, *limits: Array) -> Any:
        per_class, total, threshold, least_score = limits
        _check_threshold(threshold)
        length = self._length(scores.shape[2], per_class.item(), total.item()) or 0
        table, valid = np.zeros((len(boxes), length, 6), boxes.dtype), []
        above = np.nextafter(threshold, 2, dtype=threshold.dtype)  # Here an equal overlap survives.
        for item, rows in enumerate(table):
            found = []
            for label, column in enumerate(scores[item].T):
                own = boxes[item, :, label % boxes.shape[2]]
                kept = _suppress(_overlaps_among(own), column, per_class, above, least_score)
                found += [(*own[index], score, label) for index, score in zip(*kept)]
            best = sorted(found, key=lambda row: -row[4])[:length]
            rows[: len(best)] = np.reshape(best, (-1, 6))
            valid.append(len(best))
        corners = table[..., :4].clip(0, 1) if self.clip_boxes else table[..., :4]
        return corners, table[..., 4], table[..., 5], valid


def combined_non_max_suppression(
    boxes: TensorLike,
    scores: TensorLike,
    max_output_size_per_class: TensorLike,
    max_total_size: TensorLike,
    iou_threshold: TensorLike = 0.5,
    score_threshold: TensorLike = -math.inf,
    pad_per_class: bool = False,
    clip_boxes: bool = True,
    name: str | None = None,
) -> Detections:
    """`non_max_suppression` for each class of each image, then the best of all, zero-padded."""
    with name_scope(name, "combined_non_max_suppression", [boxes, scores]):
        limits = max_output_size_per_class, max_total_size, iou_threshold, score_threshold
        op = CombinedNonMaxSuppression(bool(pad_per_class), bool(clip_boxes))
        return Detections(*op.build(boxes, scores, *limits).outputs)
