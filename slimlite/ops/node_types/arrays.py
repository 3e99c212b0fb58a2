"""Older forms of the ops that move elements, and the helpers of their gradients."""

from __future__ import annotations

from collections.abc import Sequence

from slimlite.graph import DType, Operation, Tensor
from slimlite.graph.sizes import Sizes
from slimlite.ops.arithmetic import elementwise
from slimlite.ops.arrays import filling, indexing, joining, reshaping, scattering, selection
from slimlite.ops.base import constant_value, declare
from slimlite.ops.core import sources

__all__: list[str] = []


@declare(
    "Snapshot(input: T) -> output: T",
    "GuaranteeConst(input: T) -> output: T",
    "DeepCopy(x: T) -> y: T",
)
def _same(x: Tensor) -> Tensor:
    return x


@declare("PreventGradient(input: T; message='') -> output: T")
class PreventGradient(sources.Identity):
    message: str

    def gradient(self, op: Operation, dy: Tensor) -> list[Tensor]:
        raise LookupError(f"{op.name} has no gradient: {self.message}")


@declare("Concat(concat_dim: int32, values: N*T) -> output: T")
def _concat(axis: Tensor, values: Sequence[Tensor]) -> Tensor:
    return joining.concat(list(values), axis)


@declare("ConcatOffset(concat_dim: int32, shape: N*int32) -> offset: N*int32")
def _concat_offset(axis: Tensor, shapes: Sequence[Tensor]) -> list[Tensor]:
    rank = sources.size(shapes[0])
    along = filling.one_hot(axis % rank, rank, dtype="int32")
    offsets = [filling.zeros_like(shapes[0])]
    for shape in shapes[:-1]:
        offsets.append(offsets[-1] + shape * along)
    return offsets


@declare("ParallelConcat(values: N*T; shape: shape) -> output: T")
def _parallel_concat(values: Sequence[Tensor], shape: Sizes) -> Tensor:
    return sources.ensure_shape(joining.concat(list(values), 0), shape)


@declare(
    "Gather(params: Tparams, indices: Tindices; hint validate_indices=True) -> output: Tparams"
)
def _gather(params: Tensor, indices: Tensor) -> Tensor:
    return indexing.gather(params, indices)


@declare("Reverse(tensor: T, dims: bool) -> output: T")
def _reverse(x: Tensor, dims: Tensor) -> Tensor:
    flags = constant_value(dims)
    if flags is None:
        return reshaping.reverse(x, reshaping.reshape(selection.where(dims), [-1]))
    return reshaping.reverse(x, flags.nonzero()[0].tolist())


@declare("ConjugateTranspose(x: T, perm: Tperm; Tperm=int32) -> y: T")
def _conjugate_transpose(x: Tensor, perm: Tensor) -> Tensor:
    return reshaping.transpose(x, perm, conjugate=True)


@declare("DataFormatVecPermute(x: T; T=int32, src_format='NHWC', dst_format='NCHW') -> y: T")
def _permute_format(x: Tensor, src_format: str, dst_format: str) -> Tensor:
    return indexing.gather(x, [src_format.index(letter) for letter in dst_format])


@declare("Empty(shape: int32; hint init=False) -> output: dtype")
def _empty(shape: Tensor, dtype: DType) -> Tensor:
    return filling.zeros(shape, dtype)


@declare("InplaceUpdate(x: T, i: int32, v: T) -> y: T")
def _update_rows(x: Tensor, rows: Tensor, values: Tensor) -> Tensor:
    return scattering.tensor_scatter_nd_update(x, _wrapped(rows, x), values)


@declare("InplaceAdd(x: T, i: int32, v: T) -> y: T")
def _add_to_rows(x: Tensor, rows: Tensor, values: Tensor) -> Tensor:
    return scattering.tensor_scatter_nd_add(x, _wrapped(rows, x), values)


def _wrapped(rows: Tensor, x: Tensor) -> Tensor:
    return elementwise.floormod(rows, sources.size_along(x, 0))[:, None]
