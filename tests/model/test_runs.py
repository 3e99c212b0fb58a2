"""`run_v1` is a run folder of version 1, which every later slimlite must read: never edit it."""

import functools
import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import slimlite as slim
from slimlite.data.preprocessing import Preprocessing
from tests.model import samples
from tests.model.samples import X, Y, dense

FIXTURE = Path(__file__).parent / "run_v1"


@pytest.fixture(autouse=True)
def own_import_path(monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))


def test_version_1_is_read():
    model = slim.Model.load(FIXTURE)
    assert model.classes == ("blue", "green", "red")
    assert model.preprocessing == Preprocessing((4, 4), 3, "signed", 1.0)
    pictures = [samples.picture(name, 99) for name in model.classes]
    assert [each.name for each in model.predict(pictures)] == list(model.classes)
    kernel, biases = (slim.load_variable(FIXTURE, f"logits/{x}") for x in ("weights", "biases"))
    images = model.preprocessing(*pictures)
    np.testing.assert_allclose(model(images), 2 * images.mean((1, 2)) @ kernel + biases, 1e-5)


def test_version_1_is_what_is_written(tmp_path):
    folder = samples.write_folder(tmp_path / "photos")
    slim.Model.load(FIXTURE).fit(folder, steps=1, logdir=tmp_path / "run")
    written, kept = (
        json.loads((x / "slimlite.json").read_bytes()) for x in (tmp_path / "run", FIXTURE)
    )
    written["model"]["file"], written["training"]["start"] = kept["model"]["file"], "scratch"
    assert written == kept


@pytest.mark.parametrize(
    ("change", "error", "cause"),
    [
        ({"version": 2, "model": 0}, "UnimplementedError", "version 2.*Upgrade slimlite"),
        ({"version": "1"}, "DataLossError", "'version' is missing"),
        ({"model": {}}, "DataLossError", "'function' is missing"),
        ({"model": {"net": "resnet18", "arguments": {"a": "f()"}}}, "DataLossError", "damaged"),
        ({"classes": [1, 2]}, "DataLossError", "not all names"),
        ({"preprocessing": {"size": 0}}, "DataLossError", "size must be"),
        ({"preprocessing": {"side": 4}}, "DataLossError", "side"),
        ('{"version": 1', "DataLossError", r"slimlite\.json is damaged"),
        ("[" * 100_000, "DataLossError", "damaged"),
    ],
    ids=range(9),
)
def test_a_later_or_damaged_file_is_refused(tmp_path, change, error, cause):
    file = shutil.copytree(FIXTURE, tmp_path / "run") / "slimlite.json"
    is_text = isinstance(change, str)
    file.write_text(change if is_text else json.dumps(json.loads(file.read_bytes()) | change))
    with pytest.raises(getattr(slim.errors, error), match=cause):
        slim.Model.load(file.parent)


def test_a_function_from_a_module_is_recorded_with_its_arguments(tmp_path):
    model = slim.Model(functools.partial(dense, num_classes=4))
    model.fit(X, Y, steps=2, logdir=tmp_path)
    np.testing.assert_array_equal(slim.Model.load(tmp_path)(X), model(X))


def test_a_lambda_has_to_be_given_again(tmp_path):
    def net(x, num_classes):
        return slim.linear(x, num_classes)

    model = slim.Model(lambda x, num_classes: net(x, num_classes))
    model.fit(X, Y, steps=2, logdir=tmp_path, classes=["é", "b", "c"])
    with pytest.raises(ValueError, match=r"Model\.load\(.*, fn="):
        slim.Model.load(tmp_path)
    loaded = slim.Model.load(tmp_path, fn=net)
    np.testing.assert_array_equal(loaded(X), model(X))
    assert loaded.classes == ("é", "b", "c")


@pytest.mark.parametrize("guard", ["if __name__ == '__main__': ", ""])
def test_a_script_is_recorded_only_if_loading_it_would_not_train_again(tmp_path, guard):
    script = "import slimlite as slim\ndef net(x): return slim.linear(x, 2)\n"
    script += guard + "slim.Model(net).fit([[0.0], [1.0]], [0, 1], steps=1, logdir='run')"
    (tmp_path / "script.py").write_text(script)
    subprocess.run([sys.executable, "script.py"], cwd=tmp_path, check=True)
    recorded = json.loads((tmp_path / "run/slimlite.json").read_bytes())["model"]
    assert recorded.get("source") == (script if guard else None)
