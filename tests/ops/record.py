"""Records what TensorFlow 1.15 makes of the catalogue.

Run it from the project's root with that version's Python: `python -m tests.ops.record`.
"""

import contextlib
import gzip
import importlib
import json
from pathlib import Path

from tests.ops.catalogue import ROWS
from tests.ops.observing import (
    NAME,
    Built,
    described,
    digest,
    parameters,
    plain,
    static_shape,
    takes_name,
)

PATH = Path(__file__).with_name("recorded.json.gz")


def observe(tf, row):
    built = Built(tf, row)
    values = built.values()
    found = {
        "names": [each.name for each in built.results],
        "dtypes": [y.dtype.base_dtype.name for y in built.outputs],
        "shapes": [static_shape(y) for y in built.outputs],
        "sizes": [value.shape for value in values],
    }
    found["ops"] = [described(y.op) for y in built.outputs]
    if "values" not in row.notes:
        found["values"] = [digest(value) for value in values]
    if takes_name(tf, row):
        found["named"] = [each.name for each in Built(tf, row, name=NAME).results]
    # Some of TensorFlow's ops need static sizes, or have no gradient, or none that runs on a CPU.
    with contextlib.suppress(ValueError, TypeError):
        found["unsized"] = [static_shape(y) for y in Built(tf, row, "unsized").outputs]
    if "gradients" not in row.notes:
        with contextlib.suppress(LookupError, NotImplementedError, ValueError, tf.errors.OpError):
            found["gradients"] = [x if x is None else digest(x) for x in built.gradients(values)]
    return found


def op_defs():
    """TensorFlow's definition of each op type, in the form of a `Schema`."""
    import tensorflow.compat.v1 as tf
    from tensorflow.python.framework import op_def_registry

    importlib.import_module("tensorflow.contrib.image")  # Which registers its ops.

    def argument(each):
        kind = each.type_attr or each.type_list_attr or tf.as_dtype(each.type).name
        return [each.name, kind, each.number_attr or None, bool(each.type_list_attr), each.is_ref]

    def default(each):
        if not each.HasField("default_value"):
            return "required"
        value, kind = each.default_value, each.type.replace("list(", "").rstrip(")")
        field = {"int": "i", "float": "f", "bool": "b", "string": "s"}.get(kind, kind)
        read = {"type": tf.as_dtype, "shape": tf.TensorShape}.get(kind, lambda item: item)
        if each.type.startswith("list"):
            return plain([read(item) for item in getattr(value.list, field)])
        return None if kind in ("tensor", "func") else plain(read(getattr(value, field)))

    return {
        name: {
            "inputs": [argument(each) for each in found.input_arg],
            "outputs": [argument(each) for each in found.output_arg],
            "attributes": {each.name: [each.type, default(each)] for each in found.attr},
        }
        for name, found in sorted(op_def_registry.get_registered_ops().items())
        if not name.startswith(("_", "BoostedTrees", "LoadTPU", "RetrieveTPU"))
    }


def record():
    import tensorflow.compat.v1 as tf
    from tensorflow.python.util.tf_decorator import unwrap

    recorded = {"rows": {}, "signatures": {}, "op_defs": op_defs()}
    for row in ROWS.values():
        recorded["signatures"][row.path] = parameters(unwrap(row.resolve(tf))[1])
        if "tensorflow" not in row.notes:
            recorded["rows"][row.id] = observe(tf, row)
    with gzip.GzipFile(PATH, "wb", mtime=0) as file:
        file.write(json.dumps(recorded, separators=(",", ":")).encode())


if __name__ == "__main__":
    record()
