"""The hub is a cache in a temporary folder, whose weights are those of `state_dict` below."""

import json

import huggingface_hub.constants
import numpy as np
import pytest
from safetensors.numpy import save_file

import slimlite as slim
from slimlite.cli import main
from tests.model import samples


def state_dict(name):
    """Arrays under timm's names and in its shapes, each filled with a number of its own."""
    shapes, depth = {}, 64

    def layer(conv, norm, *shape):
        shapes[f"{conv}.weight"], shapes[f"{norm}.num_batches_tracked"] = shape, ()
        for part in ("weight", "bias", "running_mean", "running_var"):
            shapes[f"{norm}.{part}"] = shape[:1]

    layer("conv1", "bn1", 64, 3, 7, 7)
    for block, units in enumerate((2, 2, 2, 2) if name == "resnet18" else (3, 4, 6, 3)):
        width = 64 << block
        convs = [(width, 3)] * 2 if name == "resnet18" else [(width, 1), (width, 3), (4 * width, 1)]
        for unit in (f"layer{block + 1}.{n}" for n in range(units)):
            if depth != convs[-1][0]:
                layer(f"{unit}.downsample.0", f"{unit}.downsample.1", convs[-1][0], depth, 1, 1)
            for n, (outputs, size) in enumerate(convs, 1):
                layer(f"{unit}.conv{n}", f"{unit}.bn{n}", outputs, depth, size, size)
                depth = outputs
    shapes |= {"fc.weight": (1000, depth), "fc.bias": (1000,)}
    return {k: np.full(shape, n / 1e5, "float32") for n, (k, shape) in enumerate(shapes.items())}


def put(cache, repository, file):
    root = cache / f"models--{repository.replace('/', '--')}"
    for folder in ("refs", "snapshots/0"):
        (root / folder).mkdir(parents=True)
    (root / "refs/main").write_text("0")
    return root / "snapshots/0" / file


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path / "hub"))

    def offline(*arguments):
        raise ConnectionError("No route.\nMore advice.")

    for name in ("get_hf_file_metadata", "hf_hub_download"):
        monkeypatch.setattr(huggingface_hub, name, offline)
    return tmp_path / "hub"


def publish(cache, name):
    names = {"id2label": {str(n): f"class {n}" for n in reversed(range(1000))}}
    put(cache, "microsoft/resnet-50", "config.json").write_text(json.dumps(names))
    stored = state_dict(name)
    save_file(stored, put(cache, f"timm/{name}.a1_in1k", "model.safetensors"))
    return stored


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", ["resnet18", "resnet50"])
def test_every_array_reaches_its_variable(cache, name):
    stored, model = publish(cache, name), slim.pretrained(name)
    assert model(np.zeros((1, 8, 8, 3))).shape == (1, 1000)
    assert model.classes[281] == "class 281"
    assert model.preprocessing == slim.data.Preprocessing((224, 224), 3, "imagenet", 0.95)
    values = samples.weights(model)
    assert len(values) == sum(each.ndim > 0 for each in stored.values())
    for ours, theirs in {
        "conv1/BatchNorm/gamma": "bn1.weight",
        "block2/unit1/shortcut/BatchNorm/moving_variance": "layer2.0.downsample.1.running_var",
        "block3/unit2/conv2/BatchNorm/beta": "layer3.1.bn2.bias",
        "block4/unit2/conv1/weights": "layer4.1.conv1.weight",
        "logits/biases": "fc.bias",
    }.items():
        assert values[f"{name}/{ours}"].flat[0] == stored[theirs].flat[0]


def test_a_run_from_pretrained_weights_needs_the_hub_no_more(cache, tmp_path, monkeypatch, capsys):
    publish(cache, "resnet18")
    folder, run = samples.write_folder(tmp_path / "photos", 2), str(tmp_path / "run")
    flags = ["--pretrained", "--size", "8", "--steps", "1", "--logdir", run]
    assert main(["train", "resnet18", folder.root, *flags]) == 0
    assert "1,539 weights, in resnet18/logits, are trained" in capsys.readouterr().err
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path / "none"))
    assert main(["predict", run, folder.paths[0]]) == 0
    assert capsys.readouterr().out.split("\t")[1] in folder.classes


def test_no_cache_and_no_network_is_one_clear_error(cache):
    with pytest.raises(slim.errors.NotFoundError, match=r"a1_in1k is not in .*\(No route\)\. Conn"):
        slim.pretrained("resnet18")
    with pytest.raises(ValueError, match="Did you mean 'resnet50'"):
        slim.pretrained("resnet_50")
