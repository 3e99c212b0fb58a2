"""Masking, rolling and repeating: gathers at computed indices."""

from __future__ import annotations

import numpy as np

from slimlite.graph import Tensor, TensorLike, control_dependencies, name_scope
from slimlite.graph.sizes import normalize_axis
from slimlite.ops.arithmetic import cumulative, elementwise, norms, ordering, reductions
from slimlite.ops.arrays import filling, indexing, joining, reshaping, scattering, selection
from slimlite.ops.arrays.partitioning import dynamic_partition, dynamic_stitch
from slimlite.ops.base import convert_to_tensor, convert_together, declare, either, static_ints
from slimlite.ops.core import sources
from slimlite.ops.flow import checks, dependencies

__all__ = [
    "boolean_mask",
    "dynamic_partition",
    "dynamic_stitch",
    "embedding_lookup",
    "repeat",
    "reverse_sequence",
    "roll",
]


def boolean_mask(
    tensor: TensorLike, mask: TensorLike, name: str | None = "boolean_mask", axis: int | None = None
) -> Tensor:
    """`tensor[mask]` as in NumPy: the axes that the mask covers, from `axis` on, become one."""
    with name_scope(name, "boolean_mask", [tensor, mask]):
        x, mask = convert_to_tensor(tensor), convert_to_tensor(mask)
        if not mask.sizes:
            raise ValueError(f"The mask must have a known rank above 0, not shape {mask.shape}.")
        (first,) = static_ints(axis or 0, "axis")
        first = first if x.sizes is None else normalize_axis(first, len(x.sizes))
        end, sizes = first + len(mask.sizes), sources.shape(x)
        x.shape[first:end].assert_is_compatible_with(mask.shape)
        if len(mask.sizes) > 1:
            joined = [reductions.reduce_prod(sizes[first:end])]
            x = reshaping.reshape(x, joining.concat([sizes[:first], joined, sizes[end:]], 0))
        places = selection.where(reshaping.reshape(mask, [-1]))[:, 0]
        return indexing.gather(x, places, axis=first)


@declare("Roll(input: T, shift: Tshift, axis: Taxis) -> output: T")
def roll(input: TensorLike, shift: TensorLike, axis: TensorLike, name: str | None = None) -> Tensor:
    """Shift elements along axes. Those that pass the end come back at the start."""
    axes = static_ints(axis, "axis")
    with name_scope(name, "Roll", [input, shift]) as scope:
        x = convert_to_tensor(input)
        shifts = joining.unstack(reshaping.reshape(sources.to_int32(shift), [-1]), len(axes))
        for steps, along in zip(shifts, axes):
            size = sources.size_along(x, along)
            places = (filling.range_(size) - steps) % elementwise.maximum(size, 1)
            x = indexing.gather(x, places, axis=along)
        return sources.identity(x, name=scope)


def repeat(
    input: TensorLike, repeats: TensorLike, axis: int | None = None, name: str | None = None
) -> Tensor:
    """Repeat each slice along an axis, or each element, a number of times or its own number."""
    with name_scope(name, "Repeat", [input, repeats]):
        x = reshaping.reshape(input, [-1]) if axis is None else convert_to_tensor(input)
        x = reshaping.reshape(x, [1]) if x.sizes == () else x
        size, repeats = sources.size_along(x, axis or 0), sources.to_int32(repeats)
        ends = cumulative.cumsum(filling.broadcast_to(repeats, [size]))
        length = repeats * size if repeats.sizes == () else reductions.reduce_sum(ends[-1:])
        with control_dependencies([checks.assert_non_negative(repeats)]):
            places = ordering.searchsorted(ends, filling.range_(length), "right")
        return indexing.gather(x, places, axis=axis)


@declare(
    "ReverseSequence(input: T, seq_lengths: Tlen; seq_dim: int, batch_dim=0, Tlen=int64) -> "
    "output: T"
)
def reverse_sequence(
    input: TensorLike,
    seq_lengths: TensorLike,
    seq_axis: int | None = None,
    batch_axis: int | None = None,
    name: str | None = None,
    seq_dim: int | None = None,
    batch_dim: int | None = None,
) -> Tensor:
    """Reverse the first `seq_lengths[i]` steps of each batch item `i`."""
    (seq_axis,) = static_ints(either(seq_axis, seq_dim, "seq_axis", "seq_dim"), "seq_axis")
    batch_axis = either(batch_axis, batch_dim, "batch_axis", "batch_dim") or 0
    with name_scope(name, "ReverseSequence", [input, seq_lengths]) as scope:
        x = convert_to_tensor(input)
        lengths = sources.to_int32(sources.of_rank(seq_lengths, 1, "seq_lengths"))[:, None]
        rank = len(sources.sizes_of(x))
        order = [normalize_axis(batch_axis, rank), normalize_axis(seq_axis, rank)]
        order += [axis for axis in range(rank) if axis not in order]
        x.shape[order[0]].assert_is_compatible_with(lengths.shape[0])
        lengths = dependencies.with_dependencies([checks.assert_non_negative(lengths)], lengths)
        steps = filling.range_(sources.size_along(x, seq_axis))
        places = selection.where_v2(steps < lengths, lengths - 1 - steps, steps)
        turned = scattering.gather_nd(
            reshaping.transpose(x, order), places[..., None], batch_dims=1
        )
        return reshaping.transpose(turned, np.argsort(order), name=scope)


def embedding_lookup(
    params: TensorLike,
    ids: TensorLike,
    partition_strategy: str = "mod",
    name: str | None = None,
    validate_indices: bool = True,
    max_norm: TensorLike = None,
) -> Tensor:
    """The rows of a table, or of one split into a list of shards, clipped to `max_norm`.

    The "mod" strategy deals rows out to the shards in turn; "div" gives each a run of them.
    """
    if partition_strategy not in ("mod", "div"):
        raise ValueError(f"partition_strategy is 'mod' or 'div', not {partition_strategy!r}.")
    shards = list(params) if isinstance(params, list | tuple) else [params]
    with name_scope(name, "embedding_lookup", [*shards, ids]):
        shards, ids = convert_together(shards), convert_to_tensor(ids)
        if len(shards) > 1 and partition_strategy == "mod":
            lengths = sources.cast([sources.size_along(each, 0) for each in shards], ids.dtype)
            starts = cumulative.cumsum(lengths, exclusive=True)
            ids = indexing.gather(starts, ids % len(shards)) + ids // len(shards)
        rows = indexing.gather(shards[0] if len(shards) == 1 else joining.concat(shards, 0), ids)
        if max_norm is not None:
            rows = norms.clip_by_norm(
                rows, max_norm, range(1 - len(sources.sizes_of(shards[0])), 0)
            )
        return sources.identity(rows)
