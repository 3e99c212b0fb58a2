"""The declared messages are TensorFlow's, and get along with other libraries' copies of them."""

import copy
import importlib
import json
import os
import pickle
import subprocess
import sys
from pathlib import Path

import pytest
from google.protobuf import text_format
from tensorboard.compat.proto import graph_pb2

from slimlite import protos
from tests.protos.record import described

RECORDED = json.loads((Path(__file__).parent / "recorded.json").read_text())
DIFFERENT = {
    "Code": "DO_NOT_USE_RESERVED_FOR_FUTURE_EXPANSION_USE_DEFAULT_IN_SWITCH_INSTEAD_",
    "MetaGraphDef": "object_graph_def",
    "RunMetadata": "cost_graph function_graphs partition_graphs step_stats",
    "TensorInfo.CompositeTensor": "type_spec",
    "SavedSlice": "name",
    "SavedSliceMeta": "name",
}


@pytest.mark.parametrize("family", protos.FAMILIES)
def test_fields_and_values_are_tensorflows(family):
    schema = importlib.import_module(f"slimlite.protos.{family}").SCHEMA
    for name in schema.types:
        ours = described(schema[name].DESCRIPTOR.file.pool, f"tensorflow.{name}")
        blank = dict.fromkeys(DIFFERENT.get(name, "").split())
        assert ours | blank == RECORDED[name] | blank, name


def test_text_has_the_names_of_enums_and_maps():
    text = 'node { name: "a" attr { key: "T" value { type: DT_HALF } } }'
    graph = text_format.Parse(text, protos.GraphDef())
    assert graph.node[0].attr["T"].type == protos.DT_HALF == protos.DataType.Value("DT_HALF")
    assert text_format.MessageToString(graph, as_one_line=True) == text


def test_messages_pickle_and_copy():
    for message in protos.Summary.Value(tag="a"), protos.ConfigProto(device_count={"GPU": 0}):
        assert pickle.loads(pickle.dumps(message)) == copy.deepcopy(message) == message


def test_another_librarys_message_is_taken():
    theirs = graph_pb2.GraphDef(node=[{"name": "a"}])
    assert protos.copy_of(protos.GraphDef, theirs) == protos.GraphDef(node=[{"name": "a"}])


@pytest.mark.parametrize("implementation", ["upb", "python"])
def test_a_program_may_declare_the_same_names(implementation):
    program = """
import pickle, sys
from slimlite import protos
assert "google.protobuf" not in sys.modules
value = protos.Summary.Value(tag="a", simple_value=0)
assert "slimlite.protos.meta_graph" not in sys.modules
assert pickle.loads(pickle.dumps(value)).HasField("simple_value") and protos.SessionLog.START == 1
from google.protobuf import descriptor_pb2, descriptor_pool
own = {"name": "graph.proto", "package": "tensorflow", "message_type": [{"name": "GraphDef"}]}
own = descriptor_pb2.FileDescriptorProto(**own)
descriptor_pool.Default().AddSerializedFile(own.SerializeToString())
assert protos.SavedModel().meta_graphs.add().graph_def.node.add(name="a").name == "a"
"""
    environment = {**os.environ, "PROTOCOL_BUFFERS_PYTHON_IMPLEMENTATION": implementation}
    subprocess.run([sys.executable, "-c", program], env=environment, check=True)
