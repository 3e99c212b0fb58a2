"""A call that TensorFlow or TF-Slim accepts is accepted here too, or is refused by name."""

import functools
import gzip
import inspect
import json
import re

from slimlite.compat.adapters.testing.case import LEFT_TO_ABSL
from slimlite.compat.importer.lacking import Placeholder
from slimlite.compat.importer.modules import module_at
from tests.compat.record_signatures import PATH, parameters

RECORDED = json.loads(gzip.decompress(PATH.read_bytes()))


@functools.cache
def ours(path):
    holder, _, name = path.rpartition(".")
    found = ours(holder) if holder in RECORDED else module_at(holder)
    value = None if isinstance(found, Placeholder) else getattr(found, name, None)
    return None if isinstance(value, Placeholder) else value


def gaps(theirs, function):
    wanted, found = theirs.split(), parameters(function).split()
    if wanted[:1] == ["_sentinel="]:  # The rest must be given, and as keywords.
        wanted = [each.rstrip("=") for each in wanted[1:]]
    names, given = ([x.rstrip("=") for x in each if "*" not in x] for each in (wanted, found))
    if "**" not in found:
        yield from (f"lacks {name}" for name in names if name not in given)
    yield from (f"requires {x[:-1]}" for x in wanted if x.endswith("=") and x[:-1] in found)
    shared = [name for name in names if name in given]
    if "*" not in found and shared != given[: len(shared)]:
        yield f"has the order {given}"


def test_every_parameter_is_taken_in_its_place():
    found = {
        path: wrong
        for path, theirs in RECORDED.items()
        if theirs is not None and callable(function := ours(path))
        if (wrong := list(gaps(theirs, function)))
    }
    # Only ops make tensors and ops. The others take TensorFlow's order too, or refuse it by name.
    assert set(found) == {
        "tensorflow.DType",
        "tensorflow.dtypes.DType",
        "tensorflow.layers.BatchNormalization",
        "tensorflow.Operation",
        "tensorflow.Tensor",
        "tensorflow.test.TestCase.assertDictEqual",  # These two are unittest's, and not absl's.
        "tensorflow.test.TestCase.fail",
        "tf_slim.nets.inception.inception_v3",
    }, found


def has_member(kind, name):
    sources = [inspect.getsource(each) for each in kind.__mro__ if "slimlite" in each.__module__]
    return hasattr(kind, name) or re.search(rf"self\.{name}\b|^    {name}:", "".join(sources), re.M)


def test_every_member_of_a_class_is_there():
    missing = {}
    for path in RECORDED:
        holder, _, name = path.rpartition(".")
        if holder in RECORDED and inspect.isclass(kind := ours(holder)):
            if not hasattr(kind, name) and not has_member(kind, name):
                missing.setdefault(kind.__name__, set()).add(name)
    assert missing == {"TestCase": set(LEFT_TO_ABSL.split())}  # It refuses these by name.
