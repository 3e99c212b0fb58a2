"""Records TensorFlow 1.15.5's fields and enum values, for the messages that slimlite declares.

Run it with TensorFlow's Python, from the root of the repository.
"""

import glob
import json
import os
import re


def described(pool, name):
    """A message's fields, or an enum's values."""
    try:
        fields = pool.FindMessageTypeByName(name).fields
    except KeyError:
        return {value.name: value.number for value in pool.FindEnumTypeByName(name).values}
    return {field.name: _field(field) for field in fields}


def _field(field):
    repeated = field.is_repeated if hasattr(field, "is_repeated") else field.label == 3
    kind = field.message_type or field.enum_type
    if field.message_type and kind.GetOptions().map_entry:
        return "{} map of {} to {}".format(field.number, *map(_field, kind.fields))
    oneof = field.containing_oneof
    words = [field.number, "repeated" * repeated, kind.name if kind else field.type]
    return " ".join(str(word) for word in [*words, oneof and oneof.name] if word)


if __name__ == "__main__":
    from google.protobuf import descriptor_pool
    from tensorflow.core.protobuf import tensor_bundle_pb2  # noqa: F401
    from tensorflow.core.util import saved_tensor_slice_pb2  # noqa: F401

    source = ""
    for path in set(glob.glob("slimlite/protos/*.py")) - {"slimlite/protos/profiler.py"}:
        with open(path) as file:
            source += file.read()
    names = sorted(re.findall(r'^        "([A-Z][\w.]+)": ', source, re.M))
    elsewhere = {"Any": "google.protobuf.Any", "Code": "tensorflow.error.Code"}
    found = {
        name: described(descriptor_pool.Default(), elsewhere.get(name, "tensorflow." + name))
        for name in names
    }
    with open(os.path.join(os.path.dirname(__file__), "recorded.json"), "w") as file:
        lines = (f"{json.dumps(name)}: {json.dumps(found[name])}" for name in names)
        file.write("{\n" + ",\n".join(lines) + "\n}\n")
