import runpy
from pathlib import Path

import numpy as np
from PIL import Image

import slimlite as slim

EXAMPLE = runpy.run_path(str(Path(__file__).parents[2] / "examples" / "resnet50.py"))


class Published(dict):
    """Stands in for the download: makes up each array that is asked for."""

    def __missing__(self, name):
        self[name] = np.zeros((4, 3, 2, 1) if "convolution" in name else 1)
        return self[name]


def test_each_variable_has_a_published_array_of_its_own():
    table = slim.describe(EXAMPLE["resnet50"](slim.placeholder("float32", [1, 224, 224, 3])))
    assert table.trainable_parameters == 25_557_032
    published = Published()
    weights = EXAMPLE["slim_weights"](published)
    assert set(weights) == {variable.op.name for variable in slim.get_model_variables()}
    assert len(published) == len(weights)
    assert weights["resnet50/conv1/weights"].shape == (2, 1, 3, 4)


def test_reads_a_photograph(tmp_path):
    Image.fromarray(np.full((30, 50), 65535, np.uint16)).save(tmp_path / "white.png")
    batch = EXAMPLE["read_photograph"](tmp_path / "white.png")
    assert batch.shape == (1, 224, 224, 3)
    np.testing.assert_allclose(batch[0, 0, 0], [2.2489, 2.4286, 2.64], atol=1e-4)
