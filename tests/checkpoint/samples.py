"""The arrays in the recorded checkpoints. This also runs on Python 3.7, beside TensorFlow 1."""

from pathlib import Path

import numpy as np

DATA = Path(__file__).parent / "data"
V1_TYPES = ["float16", "float32", "float64", "complex64", "complex128", "bool"]
V1_TYPES += ["int8", "int16", "int32", "int64", "uint8"]
V2_TYPES = [*V1_TYPES, "uint16"]
ALL_TYPES = [*V2_TYPES, "uint32", "uint64"]


def arrays(types):
    """Return an array of each type, and some of awkward shapes and names."""
    base = np.array([[0, 1, -2], [100, -128, 127]])
    result = {
        "types/" + name: (base * (1 + 0.5j) if "complex" in name else base).astype(name)
        for name in types
    }
    result["conv/weights"] = np.arange(24, dtype="float32").reshape(2, 1, 3, 4) / 7
    result["special"] = np.array([np.nan, np.inf, -0.0, 1e-42], "float32")
    result["global_step"] = np.array(2**40 + 1, "int64")
    result["empty"] = np.zeros((0, 3), "float32")
    result["words"] = np.array([[b"", b"a\0"], [b"\xff" * 130, "é".encode()]], object)
    result["word"] = np.array(b"one", object)
    result["größe"] = np.array(1.5, "float32")
    return result


def partitioned():
    """Return the arrays that were saved in slices. Offsets over 63 and 8191 take longer keys."""
    return {
        "rows": np.arange(140, dtype="float32").reshape(70, 2),
        "grid": np.arange(20, dtype="int64").reshape(4, 5),
        "long": np.arange(8300) % 3 == 0,
    }


def many(count):
    """Return entries enough to fill several blocks of an index."""
    return {f"{i:05d}/" + "w" * 200: np.full(i % 3, i, "float32") for i in range(count)}


def read_all(reader):
    return {name: reader.get_tensor(name) for name in reader.get_variable_to_shape_map()}


def assert_same(actual, expected):
    assert sorted(actual) == sorted(expected)
    for name, array in expected.items():
        assert (actual[name].dtype, actual[name].shape) == (array.dtype, array.shape), name
        if array.dtype == object:
            assert actual[name].tolist() == array.tolist(), name
        else:
            assert actual[name].tobytes() == array.tobytes(), name
