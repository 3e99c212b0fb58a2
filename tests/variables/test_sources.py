"""Restoring from files of arrays and from mappings, and saying why a restore fails."""

import json
import pickle
import struct

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from numpy.testing import assert_allclose, assert_array_equal

import slimlite as slim
from slimlite import errors, protos
from slimlite.checkpoint import write_checkpoint

pytestmark = pytest.mark.filterwarnings("error")

RULES = {r"\.": "/", r"^dw/weight$": "dw/depthwise_weights", "weight$": "weights", "bias": "biases"}
IMAGES = np.random.default_rng(0).normal(size=(2, 7, 7, 3)).astype("float32")


def net(images):
    with slim.arg_scope([slim.conv2d, slim.separable_conv2d], padding="VALID", activation_fn=None):
        x = slim.conv2d(images, 3, 3, scope="conv")
        x = slim.separable_conv2d(x, None, 3, 2, biases_initializer=None, scope="dw")
        x = slim.conv2d(x, 4, 3, biases_initializer=None, scope="fc1")
    return slim.fully_connected(x[:, 0, 0], 4, None, biases_initializer=None, scope="fc2")


def state():
    shapes = {
        "conv.weight": (3, 3, 3, 3),
        "conv.bias": (3,),
        "dw.weight": (6, 1, 3, 3),
        "fc1.weight": (4, 54),
        "fc2.weight": (4, 4),
        "bn.num_batches_tracked": (),
    }
    generator = np.random.default_rng(1)
    return {name: generator.normal(size=shape) for name, shape in shapes.items()}


def as_pytorch_computes(images, weights):
    def windows(x):
        return sliding_window_view(x, (3, 3), (2, 3))

    x = np.einsum(
        "nihwyx,oiyx->nohw", windows(images.transpose(0, 3, 1, 2)), weights["conv.weight"]
    )
    x = np.repeat(x + weights["conv.bias"][:, None, None], 2, axis=1)
    x = np.einsum("nchwyx,cyx->nchw", windows(x), weights["dw.weight"][:, 0])
    return x.reshape(len(x), -1) @ weights["fc1.weight"].T @ weights["fc2.weight"].T


@pytest.fixture(params=["mapping", "npz", "safetensors"])
def source(request, tmp_path):
    path = tmp_path / f"weights.{request.param}"
    if request.param == "npz":
        np.savez(path, **state())
    elif request.param == "safetensors":
        pytest.importorskip("safetensors.numpy").save_file(state(), path)
    return state() if request.param == "mapping" else path


def test_pytorchs_weights_give_pytorchs_numbers(source):
    expected, outputs = as_pytorch_computes(IMAGES, state()), net(IMAGES)
    slim.restore(source, rename=RULES, layout="pytorch")
    assert_allclose(outputs.numpy(), expected, atol=1e-3)

    model = pickle.loads(
        pickle.dumps(slim.Model(net).restore(source, rename=RULES, layout="pytorch"))
    )
    assert model(IMAGES).dtype == "float32"
    assert_allclose(model(IMAGES), expected, atol=1e-3)
    assert_allclose(
        model.restore(source, rename=RULES, layout="pytorch")(IMAGES), expected, atol=1e-3
    )


def test_everything_unmatched_is_reported_and_nothing_is_assigned():
    outputs, weights = net(IMAGES), state()
    before = outputs.numpy()
    weights["last.weight"] = weights.pop("fc2.weight")
    with pytest.raises(errors.NotFoundError) as failure:
        slim.restore(weights, rename=RULES)
    for words in (
        "Key fc2/weights not found",
        "dw/depthwise_weights (stored as dw.weight) is float64[6, 1, 3, 3]",
        "last/weights (stored as last.weight) is left over",
        'layout="pytorch"',
    ):
        assert words in str(failure.value)
    assert_array_equal(outputs.numpy(), before)


def test_an_entry_that_no_variable_takes_warns_unless_it_is_left_out():
    net(IMAGES)
    weights = state() | {"fc2.bias": np.ones(4)}
    with pytest.warns(UserWarning, match="no variable for fc2/biases"):
        slim.restore(weights, rename=RULES, layout="pytorch")
    slim.restore(weights, rename={r"fc2\.bias": None} | RULES, layout="pytorch")


def test_a_mapping_is_copied_and_an_embedding_is_not_transposed():
    table, value = slim.get_variable("words/embeddings", [2, 2]), np.float32([[1, 2], [3, 4]])
    slim.restore({"table": value}, rename=lambda _: "words/embeddings", layout="pytorch")
    value[:] = 0
    assert table.numpy().tolist() == [[1, 2], [3, 4]]


def test_bfloat16_is_widened(tmp_path):
    pytest.importorskip("safetensors")
    header = json.dumps({"v": {"dtype": "BF16", "shape": [2], "data_offsets": [0, 4]}}).encode()
    path = tmp_path / "v.safetensors"
    path.write_bytes(struct.pack("<Q", len(header)) + header + struct.pack("<2H", 0x3FC0, 0xC000))
    variable = slim.get_variable("v", [2])
    slim.restore(path)
    assert variable.numpy().tolist() == [1.5, -2]


@pytest.mark.parametrize("source", ["npz", "safetensors"], indirect=True)
def test_a_truncated_file_is_named(source):
    net(IMAGES)
    source.write_bytes(source.read_bytes()[:-40])
    with pytest.raises(errors.DataLossError, match=f"{source.name} is damaged"):
        slim.restore(source)


@pytest.mark.parametrize(
    ("weights", "options", "words"),
    [
        ({"a": 1, "b": 2}, {"rename": lambda _: "v"}, "both 'a' and 'b'"),
        ({"state_dict": {"v": 1}}, {}, "flat mapping"),
        ({"v": 1}, {"layout": "torch"}, "layout must be"),
        ({"v": 1}, {"rename": "model/"}, "rename must be"),
        ({"v": 1.5}, {}, r"float64\[\] in the source, but int32\[\]"),
    ],
)
def test_bad_arguments_are_named(weights, options, words):
    slim.Variable(0, name="v")
    with pytest.raises((TypeError, ValueError), match=words):
        slim.restore(weights, **options)


def test_an_object_based_checkpoint_restores_by_variable_name(tmp_path):
    names = {"a/.ATTRIBUTES/VARIABLE_VALUE": "conv/weights", "b": "twin", "c": "twin"}
    nodes = [{"attributes": [{"full_name": v, "checkpoint_key": k}]} for k, v in names.items()]
    graph = protos.TrackableObjectGraph(nodes=nodes).SerializeToString()
    entries = dict.fromkeys(names, np.float32([2, 3])) | {"_CHECKPOINTABLE_OBJECT_GRAPH": graph}
    write_checkpoint(tmp_path / "ckpt-1", entries)
    variable, session = slim.get_variable("conv/weights", [2]), slim.Session()
    slim.Saver().restore(session, tmp_path / "ckpt-1")
    assert session.run(variable).tolist() == [2, 3]
    slim.get_variable("twin", [2])
    with pytest.raises(errors.NotFoundError, match="several of its variables share"):
        slim.restore(tmp_path)


def plain():
    return slim.repeat(IMAGES, 2, slim.conv2d, 3, 1)


def normalized(**params):
    with slim.arg_scope([slim.conv2d], normalizer_fn=slim.batch_norm, normalizer_params=params):
        return plain()


def saved(build, folder):
    with slim.Graph().as_default():
        build()
        return slim.save(folder)


@pytest.mark.parametrize(
    ("stored", "built", "cause"),
    [
        (normalized, plain, "arg_scope"),
        (plain, normalized, "arg_scope"),
        (normalized, lambda: normalized(scale=True), "arg_scope"),
        (plain, lambda: (plain(), plain()), "built twice"),
        (plain, lambda: slim.optimizers.AdamOptimizer().minimize(plain()), "Only an optimizer's"),
        (plain, lambda: slim.conv2d(plain(), 3, 1), "exclude="),
    ],
)
def test_a_failed_restore_says_why(stored, built, cause, tmp_path):
    built()
    with pytest.raises(errors.NotFoundError) as failure:
        slim.restore(saved(stored, tmp_path))
    assert cause in str(failure.value).splitlines()[-1]


def test_a_scale_that_the_model_lacks_warns(tmp_path):
    prefix = saved(lambda: normalized(scale=True), tmp_path)
    normalized()
    with pytest.warns(UserWarning, match="BatchNorm/gamma.*arg_scope"):
        slim.restore(prefix)


def test_restoring_some_of_a_models_variables_does_not_warn(tmp_path):
    prefix, outputs = saved(normalized, tmp_path), normalized()
    slim.restore(prefix, slim.get_variables(suffix="weights"))
    assert outputs.numpy().shape == IMAGES.shape
