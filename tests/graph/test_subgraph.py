"""Bodies, and the composites and nests that pass through them."""

import numpy as np
import pytest

import slimlite as slim
import slimlite.compat.v1 as tf
from slimlite.graph import composite, nest
from slimlite.graph.subgraph import trace

SCALAR = (tf.float32, ())


class Pair(composite.Composite):
    def __init__(self, *tensors):
        self.tensors = tensors

    def components(self):
        return self.tensors

    def with_components(self, tensors):
        return Pair(*tensors)

    def fetched(self, arrays):
        return complex(*arrays)

    def fed(self, value):
        return value.real, value.imag


def test_a_body_lists_its_ops_and_what_it_captures():
    outer, waited = tf.constant(2.0), tf.no_op()

    def function(x):
        weight = tf.get_variable("weight", initializer=3.0)
        tf.negative(x)  # Nothing needs this.
        with tf.control_dependencies([waited]):
            return [x * weight - outer, x, outer]

    body = trace(outer.graph, function, [SCALAR])
    assert [op.type for op in body.ops] == ["ReadVariableOp", "Mul", "Sub"]
    assert [x.op.name for x in body.captures] == ["weight", outer.op.name]
    assert body.control_inputs == (waited,)
    assert body.with_results(body.parameters).captures == ()


def test_a_body_with_a_branch_and_a_loop_is_inlined_and_cloned():
    factor, other = tf.constant(2.0), tf.constant(3.0)

    def function(x):
        grown = tf.while_loop(lambda y: y < 20, lambda y: y * factor, [tf.abs(x)])
        return [tf.cond(x > 0, lambda: grown, lambda: -grown)]

    body = trace(factor.graph, function, [SCALAR])
    found = [body.inline([tf.constant(x)])[0] for x in (1.0, -3.0)]
    found += body.clone({factor: other}).inline([tf.constant(1.0)])
    assert slim.run(found) == [32, -24, 27]
    assert "Mul" in {op.type for op in body.walk()} - {op.type for op in body.ops}


def test_a_composite_is_fed_branched_on_looped_over_and_fetched():
    z = Pair(tf.placeholder(tf.float32, []), tf.placeholder(tf.float32, []))

    def turned(i, pair):
        real, imaginary = pair.tensors
        return i + 1, tf.cond(i > 0, lambda: Pair(-imaginary, real), lambda: pair)

    _, last = tf.while_loop(lambda i, _: i < 2, turned, [0, z])
    assert slim.run({"z": last}, {z: 1 + 2j}) == {"z": -2 + 1j}


def test_sorted_keys_pair_dicts_and_keep_their_order():
    packed = nest.pack_sequence_as({"b": 0, 10: 0, 2: 0, "a": 0}, range(4), sort_keys=True)
    assert list(packed.items()) == [("b", 3), (10, 1), (2, 0), ("a", 2)]


@pytest.mark.parametrize("optimize", [True, False])
def test_a_fed_variable_is_seen_by_every_read(optimize):
    v = tf.Variable(2.0)
    nested = tf.map_fn(lambda row: tf.map_fn(lambda x: x * v, row), tf.ones([1, 1]))
    with tf.control_dependencies([tf.no_op()]):
        after = v * 1.0
    with slim.Session(optimize=optimize) as session:
        assert session.run([nested[0, 0], after, v.read_value()], {v: 10.0}) == [10, 10, 10]
        session.run(v.initializer)
        assert session.run([nested[0, 0], after]) == [2, 2]


def test_an_update_op_that_escapes_a_loop_gets_its_remedy():
    frames = tf.map_fn(lambda x: slim.batch_norm(x, scope="bn"), tf.ones([2, 3, 1]))
    with tf.control_dependencies(tf.get_collection(tf.GraphKeys.UPDATE_OPS)):
        result = tf.identity(frames)
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"AssignMovingAvg.*collections=None"):
        slim.run(result)


def test_a_tensor_that_escapes_a_loop_is_named():
    inner = []
    tf.map_fn(lambda x: inner.append(tf.square(x, name="kept")) or x, np.ones(2, "float32"))
    with pytest.raises(tf.errors.InvalidArgumentError, match="kept is needed outside map/while"):
        slim.run(inner[0] + 1)
