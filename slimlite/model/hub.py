"""`pretrained`: bundled nets with the ImageNet weights that timm publishes on Hugging Face."""

from __future__ import annotations

import importlib
import json
import re
from pathlib import Path
from typing import Any

from slimlite.data.preprocessing import Preprocessing
from slimlite.errors import NotFoundError, import_extra, suggest
from slimlite.model.networks import Bundled, Network
from slimlite.model.wrapper import Model

__all__ = ["PREPROCESSING", "REPOSITORIES", "pretrained"]

REPOSITORIES = {"resnet18": "timm/resnet18.a1_in1k", "resnet50": "timm/resnet50.a1_in1k"}
PREPROCESSING = Preprocessing((224, 224), 3, "imagenet", 0.95)

_CLASS_NAMES = "microsoft/resnet-50"  # timm's repositories do not name the classes.
_RENAME: dict[str, Any] = {
    r"^layer(\d)\.(\d+)\.": lambda match: f"block{match[1]}/unit{int(match[2]) + 1}/",
    r"downsample\.0\.": "shortcut/",
    r"downsample\.1\.": "shortcut/BatchNorm/",
    r"bn(\d)\.": r"conv\1/BatchNorm/",
    r"(conv\d)\.": r"\1/",
    r"^fc\.": "logits/",
    r"BatchNorm/weight$": "BatchNorm/gamma",
    r"BatchNorm/bias$": "BatchNorm/beta",
    r"running_mean$": "moving_mean",
    r"running_var$": "moving_variance",
    r"weight$": "weights",
    r"bias$": "biases",
}


def pretrained(name: str) -> Model:
    """A net with ImageNet weights, their preprocessing and the names of the 1,000 classes.

    The weights are downloaded once, into the Hugging Face cache. The model gives logits.

    Args:
        name: "resnet18" or "resnet50".

    Raises:
        NotFoundError: If the weights are not in the cache and cannot be downloaded.
    """
    if name not in REPOSITORIES:
        remedy = suggest(str(name), REPOSITORIES, 1) or f" There are {', '.join(REPOSITORIES)}."
        raise ValueError(f"There are no pretrained weights for {name!r}.{remedy}")
    import_extra("safetensors", "pretrained", "A pretrained net")
    weights = _fetch(REPOSITORIES[name], "model.safetensors")
    names = json.loads(Path(_fetch(_CLASS_NAMES, "config.json")).read_bytes())["id2label"]
    classes = [names[str(label)] for label in range(len(names))]
    model = Model(Network(Bundled(name)), preprocessing=PREPROCESSING, classes=classes)
    return model.restore(weights, rename=lambda key: f"{name}/{_renamed(key)}", layout="pytorch")


def _renamed(key: str) -> str:
    for pattern, replacement in _RENAME.items():
        key = re.sub(pattern, replacement, key)
    return key


def _fetch(repository: str, file: str) -> str:
    """The path of a file in the cache. The network is used only if it is not there yet."""
    hub = import_extra("huggingface_hub", "pretrained", "A pretrained net")
    cache = importlib.import_module("huggingface_hub.constants").HF_HUB_CACHE
    cached = hub.try_to_load_from_cache(repository, file, cache)
    if isinstance(cached, str):
        return cached
    try:
        # With no network this fails at once, where a download retries for half a minute.
        hub.get_hf_file_metadata(hub.hf_hub_url(repository, file))
        return str(hub.hf_hub_download(repository, file))
    except Exception as error:  # Each release of the client has errors of another HTTP library.
        cause = str(error.__cause__ or error).partition("\n")[0].rstrip(".")
        raise NotFoundError(
            f"{file} of {repository} is not in {cache}, and could not be "
            f"downloaded from Hugging Face ({cause}). Connect to the network once, or copy that "
            "cache from a machine that has it."
        ) from error
