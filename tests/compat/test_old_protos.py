"""Generated files of the form that protoc wrote before version 3.19."""

import importlib
import sys

import pytest
from google.protobuf import descriptor_pb2, text_format

SHAPES = """name: "old/shapes.proto" package: "old"
enum_type { name: "Colour" value { name: "RED" number: 0 } value { name: "BLUE" number: 200 } }
message_type {
  name: "Box"
  field { name: "side" number: 1 label: LABEL_OPTIONAL type: TYPE_INT32 default_value: "7" }
}"""
SCENE = """name: "old/scene.proto" package: "old" dependency: "old/shapes.proto"
message_type {
  name: "Scene"
  field { name: "boxes" number: 1 label: LABEL_REPEATED type: TYPE_MESSAGE type_name: ".old.Box" }
  nested_type { name: "Light" }
}"""
SOURCE = """import sys
_b=sys.version_info[0]<3 and (lambda x:x) or (lambda x:x.encode('latin1'))
from google.protobuf import descriptor as _descriptor
from google.protobuf import service_that_is_gone
{imports}
DESCRIPTOR = _descriptor.FileDescriptor(
  name='any', serialized_pb={serialized}
  ,
  dependencies=[])
_BOX = _descriptor.Descriptor(name='Box')
"""


@pytest.mark.parametrize("form", ["_b({text!r})", "{data!r}", "{text!r}"])
def test_old_generated_files_load(form, installed, tmp_path, monkeypatch):
    for name, text, imports in [("shapes", SHAPES, ""), ("scene", SCENE, "import shapes_pb2 as s")]:
        data = text_format.Parse(text, descriptor_pb2.FileDescriptorProto()).SerializeToString()
        serialized = form.format(data=data, text=data.decode("latin1"))
        source = SOURCE.format(imports=imports, serialized=serialized)
        (tmp_path / f"{name}_pb2.py").write_text(source, "utf-8")
    (tmp_path / "other_pb2.py").write_text("RAN = True")
    monkeypatch.syspath_prepend(tmp_path)
    scenes, other = map(importlib.import_module, ["scene_pb2", "other_pb2"])
    shapes = sys.modules["shapes_pb2"]
    for each in (scenes, shapes, other):
        del sys.modules[each.__name__]
    scene = text_format.Parse("boxes {} boxes { side: 2 }", scenes.Scene())
    assert [box.side for box in scene.boxes] == [7, 2] and isinstance(scene.boxes[0], shapes.Box)
    assert (shapes.BLUE, shapes.Colour.Name(0), scenes.Scene.Light().ByteSize()) == (200, "RED", 0)
    assert other.RAN
