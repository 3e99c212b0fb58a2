"""Passes that give single nodes, and training batch norms, their backend kernels."""

from __future__ import annotations

from slimlite.graph import dtypes
from slimlite.ops.neural.activations import Relu, ReluGrad
from slimlite.ops.neural.normalization import FusedBatchNormGradV3, FusedBatchNormV3
from slimlite.ops.neural.windows import Sliding
from slimlite.runtime.fused.base import Fused
from slimlite.runtime.fused.batch_norm import BatchNorm, BatchNormGrad
from slimlite.runtime.fused.conv3d import VOLUMES, Volume
from slimlite.runtime.fused.pointwise import Pointwise, suits
from slimlite.runtime.fused.single import Single, image_inputs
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
                    return BatchNormGrad([before, node], op)
            return BatchNormGrad([node], op)
        return None

    return found.fused(match)


def choose_kernels(program: Program) -> Program:
    """Give each float32 node that is left the backend's kernel for it, if there is one."""
    found = Matcher(program)

    def match(node: Node) -> Fused | None:
        op = node.definition
        if not node.outputs or program.dtypes[node.outputs[0]] is not dtypes.float32:
            return None
        if node.kind in VOLUMES and isinstance(op, Sliding) and op.data_format == "NDHWC":
            return Volume(node)
        if places := image_inputs(op):
            fits = all(found.is_float32(node.inputs[place], 4) for place in places)
            return Single(node) if fits else None
        return Pointwise(node) if suits(node, program.sizes[node.outputs[0]]) else None

    return found.fused(match)
