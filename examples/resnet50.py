"""Classify a photograph with ResNet-50, and write a report of what each layer saw.

    pip install ".[examples]"
    python examples/resnet50.py [PHOTOGRAPH] [--report resnet50.html]

The weights are microsoft/resnet-50 (Apache 2.0, 102 MB), from Hugging Face on the first run. The
default photograph is Chelsea the cat, by Stefan van der Walt (CC0), from scikit-image's samples.
"""

import argparse
import json
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

import slimlite as slim

REPOSITORY = "microsoft/resnet-50"
UNITS = (3, 4, 6, 3)
MEAN, DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
VARIABLES = {
    "weights": "convolution.weight",
    "BatchNorm/gamma": "normalization.weight",
    "BatchNorm/beta": "normalization.bias",
    "BatchNorm/moving_mean": "normalization.running_mean",
    "BatchNorm/moving_variance": "normalization.running_var",
}


def padded(net, amount):
    """PyTorch pads both sides alike, where SAME with a stride of 2 pads the far side more."""
    return slim.array.pad(net, [[0, 0], [amount, amount], [amount, amount], [0, 0]])


@slim.add_arg_scope
def bottleneck(inputs, width, stride=1, scope=None):
    """A residual unit, with its stride in the 3x3 convolution."""
    with slim.variable_scope(scope, "unit", [inputs]):
        shortcut = inputs
        if inputs.shape[-1] != 4 * width:
            shortcut = slim.conv2d(
                inputs, 4 * width, 1, stride, activation_fn=None, scope="shortcut"
            )
        net = slim.conv2d(inputs, width, 1, scope="conv1")
        net = slim.conv2d(padded(net, 1), width, 3, stride, scope="conv2")
        net = slim.conv2d(net, 4 * width, 1, activation_fn=None, scope="conv3")
        return slim.nn.relu(net + shortcut)


def resnet50(images):
    """The probability of each ImageNet class, for standardized 224x224 RGB images."""
    with (
        slim.variable_scope("resnet50"),
        slim.arg_scope([slim.conv2d], padding="VALID", normalizer_fn=slim.batch_norm),
        slim.arg_scope([slim.batch_norm], is_training=False, scale=True, epsilon=1e-5),
    ):
        net = slim.conv2d(padded(images, 3), 64, 7, stride=2, scope="conv1")
        net = slim.max_pool2d(padded(net, 1), 3, stride=2, scope="pool1")
        for block, units in enumerate(UNITS):
            for unit in range(units):
                stride = 2 if block and not unit else 1
                net = bottleneck(net, 64 << block, stride, f"block{block + 1}/unit{unit + 1}")
        net = slim.math.reduce_mean(net, [1, 2])
        logits = slim.fully_connected(net, 1000, activation_fn=None, scope="logits")
        return slim.softmax(logits, scope="predictions")


def slim_weights(published):
    """The published arrays, under the names and in the layouts that `resnet50` has."""
    layers = {"conv1": "resnet.embedder.embedder"}
    parts = {"shortcut": "shortcut", "conv1": "layer.0", "conv2": "layer.1", "conv3": "layer.2"}
    for block, units in enumerate(UNITS):
        for unit in range(units):
            for ours, theirs in parts.items():
                if ours != "shortcut" or unit == 0:
                    source = f"resnet.encoder.stages.{block}.layers.{unit}.{theirs}"
                    layers[f"block{block + 1}/unit{unit + 1}/{ours}"] = source

    weights = {
        "resnet50/logits/weights": published["classifier.1.weight"].T,
        "resnet50/logits/biases": published["classifier.1.bias"],
    }
    for layer, source in layers.items():
        for ours, theirs in VARIABLES.items():
            array = published[f"{source}.{theirs}"]
            if array.ndim == 4:  # From [out, in, height, width] to [height, width, in, out].
                array = array.transpose(2, 3, 1, 0)
            weights[f"resnet50/{layer}/{ours}"] = array
    return weights


def download():
    """The published arrays, and the name of each class."""
    from huggingface_hub import hf_hub_download
    from safetensors.numpy import load_file

    config = json.loads(Path(hf_hub_download(REPOSITORY, "config.json")).read_bytes())
    return load_file(hf_hub_download(REPOSITORY, "model.safetensors")), config["id2label"]


def read_photograph(path):
    """The middle of a photograph, standardized, as a batch of one."""
    if path is None:
        from skimage import data

        image = Image.fromarray(data.chelsea())
    else:
        image = ImageOps.exif_transpose(Image.open(path))
    if image.mode.startswith("I"):  # Converting 16-bit grey would clip it.
        image = Image.fromarray(np.uint8(np.asarray(image) // 257))
    image = ImageOps.fit(image.convert("RGB"), (256, 256)).crop((16, 16, 240, 240))
    return np.float32((np.asarray(image) / 255 - MEAN) / DEVIATION)[None]


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("photograph", nargs="?", help="an image file (default: a cat)")
    parser.add_argument("--report", default="resnet50.html", help="the page to write")
    parser.add_argument("--save", metavar="PREFIX", help="also save the weights as a checkpoint")
    options = parser.parse_args()
    try:
        batch = read_photograph(options.photograph)
    except OSError as error:
        parser.exit(1, f"Cannot read the photograph: {error}\n")

    images = slim.placeholder("float32", [None, 224, 224, 3], name="images")
    with slim.capture() as outputs:
        probabilities = resnet50(images)

    try:
        published, labels = download()
    except OSError as error:
        parser.exit(1, f"Cannot download {REPOSITORY}: {error}\n")
    weights = slim_weights(published)
    for variable in slim.get_model_variables():
        variable.load(weights[variable.op.name])

    scores = slim.run(probabilities, {images: batch})[0]
    for index in np.argsort(-scores)[:5]:
        print(f"{scores[index]:6.1%}  {labels[str(index)]}")
    try:
        score = outputs["resnet50/logits"][:, int(scores.argmax())]
        maps = slim.saliency(score, outputs.filter("*/block4/unit?"), {images: batch})
        page = slim.report(
            outputs, options.report, {images: batch}, title="ResNet-50", saliency=maps
        )
    except OSError as error:
        parser.exit(1, f"{error}\n")
    print(f"Wrote {page}")
    if options.save:
        print(f"Saved {slim.save(options.save)}")


if __name__ == "__main__":
    main()
