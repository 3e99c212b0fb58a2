import importlib.metadata
import subprocess
import sys

import pytest

import slimlite as slim


def test_every_public_name_resolves_and_is_documented():
    assert set(slim.__all__) <= set(dir(slim))
    functions = [name for name in slim.__all__ if callable(getattr(slim, name))]
    assert [name for name in functions if not getattr(slim, name).__doc__] == []


@pytest.mark.parametrize("part", ["layers", "training", "inspection"])
def test_the_root_offers_all_of_a_part(part):
    module = __import__(f"slimlite.{part}", fromlist=["__all__"])
    assert set(module.__all__) <= set(slim.__all__)


def test_tf_slims_input_modules_are_there():
    assert callable(slim.dataset_data_provider.DatasetDataProvider)
    assert callable(slim.tfexample_decoder.TFExampleDecoder) and callable(slim.queues.QueueRunners)


def test_modules_that_tf_slim_leaks_are_there():
    assert slim.init_ops.zeros_initializer()([2]).numpy().tolist() == [0, 0]


@pytest.mark.parametrize(
    ("name", "remedy"),
    [
        ("maxpool2d", "Did you mean 'max_pool2d'"),
        ("reshape", "It is slim.array.reshape"),
        ("AdamOptimizer", "It is slim.optimizers.AdamOptimizer"),
        ("truncated_normal_initializer", "It is slim.initializers.TruncatedNormal"),
    ],
)
def test_a_missing_name_comes_with_a_remedy(name, remedy):
    with pytest.raises(AttributeError, match=remedy):
        getattr(slim, name)


def test_the_version_is_the_installed_one():
    assert slim.__version__ == importlib.metadata.version("slimlite")


def test_importing_loads_nothing_heavy():
    command = [sys.executable, "-c", "import slimlite, sys; print(*sys.modules)"]
    loaded = set(subprocess.run(command, capture_output=True, text=True).stdout.split())
    heavy = {"PIL", "onnx", "dask", "tqdm", "google.protobuf", "threadpoolctl", "slimlite.training"}
    heavy |= {"slimlite.data", "slimlite.model"}
    assert "slimlite" in loaded
    assert not loaded & heavy
