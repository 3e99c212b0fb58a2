"""Passes that give single nodes, and training batch norms, their backend kernels."""

from __future__ import annotations

from slimlite.graph import dtypes
from slimlite.graph.definition import fields_of
from slimlite.ops.arithmetic.elementwise import Mul, SquaredDifference
from slimlite.ops.arithmetic.reductions import Mean
from slimlite.ops.arrays.joining import ConcatV2
from slimlite.ops.arrays.padding import MirrorPad
from slimlite.ops.neural.activations import Relu, ReluGrad
from slimlite.ops.neural.normalization import FusedBatchNormGradV3, FusedBatchNormV3
from slimlite.ops.neural.windows import Sliding
from slimlite.runtime.fused.base import Fused
from slimlite.runtime.fused.batch_norm import BatchNorm, BatchNormGrad
from slimlite.runtime.fused.between import Concat, Gate, ImageMean, Mirror
from slimlite.runtime.fused.conv3d import VOLUMES, Volume
from slimlite.runtime.fused.layer import Layer
from slimlite.runtime.fused.pointwise import Pointwise, suits
from slimlite.runtime.fused.single import Single, image_inputs
from slimlite.runtime.fused.update import Update, has_native_rule
from slimlite.runtime.nodes import Node
from slimlite.runtime.passes.matching import Matcher
from slimlite.runtime.program import Program

__all__ = ["choose_kernels", "fuse_batch_norms"]


def fuse_batch_norms(program: Program) -> Program:
    """Join each batch norm in training mode to the ReLU after it, and their gradients likewise."""
    found = Matcher(program)

    def match(node: Node) -> Fused | None:
        op = node.definition
        if type(op) is FusedBatchNormV3 and op.is_training and found.is_float32(node.outputs[0], 4):
            after = found.only_reader(node.outputs[0], node.guard)
            parts = [node, after] if after and after.kind in (Relu,) else [node]
            return BatchNorm(parts, op)
        if (
            type(op) is FusedBatchNormGradV3
            and op.is_training
            and found.is_float32(node.outputs[0], 4)
        ):
            before = found.producer.get(node.inputs[0])
            if before and before.kind in (ReluGrad,) and found.is_free(before, node.guard):
                if found.only_reader(node.inputs[0], node.guard):
                    return BatchNormGrad([before, node], op, _offset(found, before, node))
            return BatchNormGrad([node], op)
        return None

    return found.fused(match)


def _offset(found: Matcher, relu_grad: Node, grad: Node) -> int | None:
    """The slot of a batch norm's offset, if these are the gradients of it and of its own ReLU."""
    relu = found.producer.get(relu_grad.inputs[1])
    norm = found.producer.get(relu.inputs[0]) if relu and relu.kind is Relu else None
    if relu is None or norm is None or norm.kind is not FusedBatchNormV3:
        return None
    same = fields_of(grad.definition).items() <= fields_of(norm.definition).items()
    slots = [norm.outputs[0], *norm.inputs[:2], *norm.outputs[3:5]]
    own = [relu.inputs[0], *grad.inputs[1:5]] == slots and norm.guard == grad.guard
    return norm.inputs[2] if same and own else None


def choose_kernels(program: Program) -> Program:
    """Give each float32 node that is left the backend's kernel for it, if there is one."""
    found = Matcher(program)
    # Even a small node is worth its kernel if that lets one tape run on through the layers.
    has_layers = any(type(op := x.definition) is Layer and op.is_heavy for x in program.nodes)

    def alone(node: Node) -> Fused | None:
        return Pointwise(node) if suits(node, program.sizes[node.outputs[0]], has_layers) else None

    def match(node: Node) -> Fused | None:
        op = node.definition
        if not node.outputs or program.dtypes[node.outputs[0]] is not dtypes.float32:
            return None
        if node.kind in VOLUMES and isinstance(op, Sliding) and op.data_format == "NDHWC":
            return Volume(node)
        if places := image_inputs(op):
            fits = all(found.is_float32(node.inputs[place], 4) for place in places)
            return Single(node) if fits else None
        if has_native_rule(node):
            return Update(node)
        if has_layers and (group := _between_layers(found, node)):
            group.fallback = [own.as_node() if (own := alone(x)) else x for x in group.parts]
            return group
        return alone(node)

    return found.fused(match)


def _between_layers(found: Matcher, node: Node) -> Fused | None:
    op, constants = node.definition, found.program.constants
    if not node.inputs or not found.is_float32(node.inputs[0], 4):
        return None
    last = constants[node.inputs[-1]]
    if node.kind is Mul and found.is_float32(node.inputs[1], 4) and len(set(node.inputs)) == 2:
        sizes = [found.program.sizes[slot] or () for slot in node.inputs]
        return Gate(node) if any(each[1:3] == (1, 1) for each in sizes) else None
    if node.kind is ConcatV2 and last is not None and last.item() in (-1, 3):
        return Concat(node)
    if type(op) is MirrorPad and last is not None and not last[[0, 3]].any():
        return Mirror(node, tuple(map(tuple, last[1:3].tolist())), op.mode == "SYMMETRIC")
    parts = [node]
    if node.kind is SquaredDifference and (
        reader := found.only_reader(node.outputs[0], node.guard)
    ):
        parts.append(reader)
    if type(mean := parts[-1].definition) is not Mean:
        return None
    axes = constants[parts[-1].inputs[1]]
    over_pixels = axes is not None and set(axes.ravel().tolist()) in ({1, 2}, {-3, -2})
    return ImageMean(parts, mean.keep_dims) if over_pixels else None
