"""A damaged file gives one of slimlite's own errors, whether on importing or on running."""

import contextlib
import random

import pytest

import slimlite as slim
import slimlite.compat.v1 as tf
from tests.graphdef.programs import PROGRAMS, X


def mutate(rng, graph_def):
    lists = [graph_def.node, *(x.node_def for x in graph_def.library.function if x.node_def)]
    nodes = rng.choice(lists)
    node, other = rng.choice(nodes), rng.choice(nodes)
    place, key = rng.randrange(len(node.input) or 1), rng.choice(sorted(node.attr) or ["T"])
    kind = rng.randrange(8)
    if kind == 0:
        node.op = other.op
    elif kind == 1:
        node.input[place : place + 1] = []
    elif kind == 2:
        node.input[place : place + 1] = [
            rng.choice(["{}", "^{}", "{}:1", "{}:9"]).format(other.name)
        ]
    elif kind == 3:
        node.input.append(other.name)
    elif kind == 4 and key in node.attr:
        del node.attr[key]
    elif kind == 5 and other.attr:
        node.attr[key].ParseFromString(
            other.attr[rng.choice(sorted(other.attr))].SerializeToString()
        )
    elif kind == 6:
        node.attr[key].i = rng.choice([-1, 0, 2**31, 2**62])
    elif len(nodes) > 1:
        nodes.remove(node)


def attempt(open_it):
    with tf.Graph().as_default(), contextlib.suppress(ValueError, tf.errors.OpError):
        open_it()
        session = tf.Session(config=tf.ConfigProto(operation_timeout_in_ms=50))
        if session.graph.has_op("x") and session.graph.get_operation_by_name("x").outputs:
            session.run([each.initializer for each in tf.global_variables()])
            session.run(tf.get_collection("results"), {"x:0": X})


@pytest.mark.parametrize("name", PROGRAMS)
def test_changed_nodes(name, recorded, seeds=range(12)):
    data = (recorded / f"{name}.meta").read_bytes()
    for seed in seeds:
        meta_graph = tf.MetaGraphDef.FromString(data)
        mutate(random.Random(f"{name}{seed}"), meta_graph.graph_def)
        attempt(lambda message=meta_graph: tf.train.import_meta_graph(message))


@pytest.mark.parametrize("name", ["loop_in_cond", "functions", "dilated"])
def test_changed_bytes(name, recorded, tmp_path, seeds=range(25)):
    path = tmp_path / "model.meta"
    for seed in seeds:
        rng, data = random.Random(seed), bytearray((recorded / f"{name}.meta").read_bytes())
        data[rng.randrange(len(data))] = rng.randrange(256)
        path.write_bytes(data[: rng.randrange(len(data))] if seed % 5 == 0 else data)
        attempt(lambda: tf.train.import_meta_graph(path))
        attempt(lambda: slim.Model.load(path, outputs="result"))
