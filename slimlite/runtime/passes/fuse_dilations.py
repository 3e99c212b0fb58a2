"""The pass that finds a dilated convolution in the way that TensorFlow 1 writes one.

That is `SpaceToBatchND`, a plain convolution and `BatchToSpaceND`. The first pads the input to a
multiple of the rate and the last crops the excess, so their difference is the real padding.
"""

from __future__ import annotations

import copy
from dataclasses import replace

import numpy as np

from slimlite._types import Array
from slimlite.graph.sizes import count, defined
from slimlite.ops.arithmetic.elementwise import Add, Sub
from slimlite.ops.arrays.blocks import BatchToSpaceND, SpaceToBatchND
from slimlite.ops.neural.convolution import Conv
from slimlite.runtime.nodes import Node
from slimlite.runtime.passes.matching import Matcher
from slimlite.runtime.passes.simplify import drop_unused
from slimlite.runtime.program import Program

__all__ = ["fuse_dilations"]

_MOST_ENTRIES = 16
_DEEPEST = 24
_WIDTH = 128  # The bits of an integer that each unknown has to itself.


def fuse_dilations(program: Program) -> Program:
    """Make one convolution of each that is computed on the interleaved parts of its input."""
    if all(node.kind is not SpaceToBatchND for node in program.nodes):
        return program
    found, sizes = Matcher(program), list(program.sizes)
    changed: dict[Node, Node | None] = {}
    for node in program.nodes:
        chain = _chain(found, node) if node.kind is SpaceToBatchND else []
        dilated = _dilated(found, chain) if chain else None
        if dilated is not None:
            *inner, last = chain[1:-1]
            whole = sizes[chain[-1].outputs[0]]
            for each in inner:  # The depthwise part of a separable convolution.
                sizes[each.outputs[0]] = (
                    *(whole or (None,) * 4)[:3],
                    (sizes[each.outputs[0]] or (None,))[-1],
                )
            first = chain[1]
            inputs = [node.inputs[0], first.inputs[1]]
            changed[first] = replace(
                first, definition=dilated, kernel=dilated.compute, inputs=inputs
            )
            changed[last] = replace(changed.get(last) or last, outputs=chain[-1].outputs)
            changed[node] = changed[chain[-1]] = None
    nodes = list(filter(None, (changed.get(node, node) for node in program.nodes)))
    return drop_unused(replace(program, nodes=nodes, sizes=sizes))


def _chain(found: Matcher, first: Node) -> list[Node]:
    """`first`, a plain convolution, perhaps a pointwise one, and `BatchToSpaceND`; or []."""
    chain = [first]
    while (node := found.only_reader(chain[-1].outputs[0], first.guard)) is not None:
        if node.inputs[0] != chain[-1].outputs[0] or node.required:
            break
        if node.kind is BatchToSpaceND:
            return [*chain, node] if len(chain) > 1 else []
        op, kernel = node.definition, found.program.sizes[node.inputs[-1]]
        if type(op) is not Conv or op.data_format != "NHWC" or max(*op.strides, *op.dilations) > 1:
            break
        is_pointwise = kernel is not None and kernel[:2] == (1, 1)
        if (
            not (is_pointwise or (len(chain) == 1 and op.padding == "VALID"))
            or op.explicit_paddings
        ):
            break
        chain.append(node)
    return []


def _dilated(found: Matcher, chain: list[Node]) -> Conv | None:
    """The convolution that does the work of a chain's first and of the two around it."""
    split, joined, constants = chain[0], chain[-1], found.program.constants
    rates, again = constants[split.inputs[1]], constants[joined.inputs[1]]
    if rates is None or rates.shape != (2,) or not np.array_equal(rates, again) or rates.min() < 1:
        return None
    sums = _Sums(found)
    paddings, crops = sums.of(split.inputs[2]), sums.of(joined.inputs[2])
    if paddings is None or crops is None or not paddings.shape == crops.shape == (2, 2):
        return None
    amounts = (paddings - crops).ravel().tolist()
    if not all(0 <= each < 2**31 for each in amounts):
        return None
    dilated = copy.copy(chain[1].definition)
    assert isinstance(dilated, Conv)
    dilated.dilations = (1, *rates.tolist(), 1)
    dilated.padding, dilated.explicit_paddings = "EXPLICIT", (0, 0, *amounts, 0, 0)
    return dilated


class _Sums:
    """Small integer arrays as sums of constants and unknowns, so that differences can be told.

    Each unknown is its own huge power of two. So Python's arithmetic adds the sums exactly, and
    one is a constant only if it is small.
    """

    def __init__(self, found: Matcher) -> None:
        self._found, self._unknowns = found, 0
        self._values: dict[int, Array | None] = {}

    def of(self, slot: int, depth: int = 0) -> Array | None:
        """A slot's entries as Python's integers, or None if it is no small array of integers."""
        if slot not in self._values:
            self._values[slot] = self._computed(slot, depth)
        return self._values[slot]

    def _computed(self, slot: int, depth: int) -> Array | None:
        program, node = self._found.program, self._found.producer.get(slot)
        sizes = defined(program.sizes[slot])
        if (
            sizes is None
            or (count(sizes) or 0) > _MOST_ENTRIES
            or not program.dtypes[slot].is_integer
        ):
            return None
        if isinstance(program.constants[slot], np.ndarray):
            return np.asarray(program.constants[slot].astype(object))
        if node and depth < _DEEPEST and (node.definition.moves or node.kind in (Add, Sub)):
            roles = node.definition.roles(len(node.inputs))
            inputs = [
                self.of(x, depth + 1) if role == "T" else program.constants[x]
                for x, role in zip(node.inputs, roles)
            ]
            if all(each is not None for each in inputs):
                result = node.kernel(*inputs)
                result = result[node.outputs.index(slot)] if node.definition.several else result
                return np.asarray(result, object)
        first, self._unknowns = self._unknowns + 1, self._unknowns + (count(sizes) or 0)
        powers = [1 << _WIDTH * each for each in range(first, self._unknowns + 1)]
        return np.array(powers, object).reshape(sizes)
