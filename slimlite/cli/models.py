"""The MODEL argument and its options: adding them to a command, and building what they name."""

from __future__ import annotations

import argparse
import ast
import inspect
import re
import sys
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from slimlite.cli.sources import Source, blamed, find_model, from_graph_file, is_graph_file
from slimlite.graph import Graph, Tensor, nest
from slimlite.model.networks import MODE_PARAMETERS, unpaired
from slimlite.runtime import session_for
from slimlite.scoping import arg_scope
from slimlite.scoping.calls import brief

if TYPE_CHECKING:
    from slimlite.inspection.capturing import Outputs

__all__ = [
    "Built",
    "add_arguments",
    "add_keywords",
    "build",
    "check_callable",
    "input_shape",
    "load_weights",
    "positive",
    "size",
    "source_of",
]

_MOST_PROBLEMS = 2


class Built(NamedTuple):
    """A model in a graph of its own. `slim.run` finds that graph's weights.

    Attributes:
        name: The function's name.
        graph: The graph.
        inputs: The placeholder for the images, named "images".
        outputs: What the function returned, by name, less the end points of `(logits, end_points)`.
        layers: Every layer's output, with the end points and outputs that are no layer's.
        checkpoint: Where its weights are, unless `--checkpoint` says otherwise.
        has_weights: They have been loaded already, as a graph file's are.
    """

    name: str
    graph: Graph
    inputs: Tensor
    outputs: dict[str, Tensor]
    layers: Outputs
    checkpoint: str | None = None
    has_weights: bool = False


def size(text: str) -> tuple[int, int]:
    """The type of an argument that is a height and a width."""
    match = re.fullmatch(r"([1-9]\d*)(?:\s*[xX,]\s*([1-9]\d*))?", text.strip())
    if not match:
        raise argparse.ArgumentTypeError(f"expected 224 or HEIGHTxWIDTH, not {text!r}")
    return int(match[1]), int(match[2] or match[1])


def positive(text: str) -> int:
    """The type of an argument that is a count."""
    if not text.isdecimal() or not int(text):
        raise argparse.ArgumentTypeError(f"expected a positive whole number, not {text!r}")
    return int(text)


def _keyword(text: str) -> tuple[str, Any]:
    name, equals, value = text.partition("=")
    if not equals or not name.isidentifier():
        raise argparse.ArgumentTypeError(f"expected NAME=VALUE, not {text!r}")
    try:
        return name, ast.literal_eval(value)
    except (ValueError, SyntaxError):
        return name, value


def add_arguments(parser: argparse.ArgumentParser, checkpoint: bool = True) -> None:
    """Add MODEL, the options that shape it and its input, and perhaps `--checkpoint`."""
    add = parser.add_argument
    add(
        "model",
        metavar="MODEL",
        help="a bundled net (vgg_16), file.py:function, a run folder or a graph file",
    )
    if checkpoint:
        add("--checkpoint", metavar="PATH", help="its weights (default: a run's, or random ones)")
    add("--size", type=size, metavar="H[xW]", help="the input's size (default: the net's own)")
    add("--channels", type=positive, metavar="N", help="the input's channels (default: 3)")
    add("--layout", choices=["NHWC", "NCHW"], default="NHWC", help="the order of the input's axes")
    add("--num-classes", type=positive, metavar="N", help="the function's num_classes")
    add_keywords(parser)
    for flag, end, what in (("--from", "first", "an input"), ("--to", "last", "an output")):
        about = f"{what} of a graph file that does not make it plain; may be repeated"
        add(flag, action="append", dest=end, metavar="TENSOR", help=about)


def source_of(options: argparse.Namespace) -> Source:
    """What MODEL names."""
    if is_graph_file(options.model):
        return from_graph_file(options)
    if options.first or options.last:
        raise ValueError("--from and --to name tensors in a graph file, and MODEL is not one.")
    return find_model(options.model)


def add_keywords(parser: argparse._ActionsContainer) -> None:
    """Add `--arg`."""
    parser.add_argument(
        "--arg",
        type=_keyword,
        action="append",
        default=[],
        dest="keywords",
        metavar="NAME=VALUE",
        help="another keyword for the function; may be repeated",
    )


def input_shape(options: argparse.Namespace, source: Source) -> tuple[int | None, ...]:
    """The shape that the options ask for. The batch is open, and so is a size that none gives."""
    declared = source.declared and source.declared.sizes
    if declared is not None and len(declared) != 4 and not (options.size or options.channels):
        return declared
    sides = options.size or source.default_size or (None, None)
    channels = options.channels or source.default_channels
    return (None, channels, *sides) if options.layout == "NCHW" else (None, *sides, channels)


def build(
    options: argparse.Namespace,
    shape: Sequence[int | None] | None = None,
    source: Source | None = None,
    training: bool = False,
) -> Built:
    """Build the model for inference. `load_weights` then gives it its weights.

    Args:
        options: The parsed arguments.
        shape: The input's shape, instead of the one that the options give.
        source: The model's function, if it has been found already.
        training: Build it for training instead.
    """
    from slimlite.inspection.capturing import Outputs, capture
    from slimlite.inspection.names import unused_name
    from slimlite.ops import array, placeholder

    source = source or source_of(options)
    shape = shape or input_shape(options, source)
    keywords = _keywords(options, source, training)
    hint = " If it needs an input of known size, give --size." * (None in shape[1:])
    with Graph().as_default() as graph, arg_scope(source.scope), capture() as captured:
        own = source.declared
        name = own.name.partition(":")[0] if own else "images"
        inputs = placeholder(own.dtype if own else "float32", shape, name)
        with blamed(source.file, hint):
            turned = source.file is None and options.layout == "NCHW"  # Bundled nets are NHWC.
            images = array.transpose(inputs, [0, 2, 3, 1]) if turned else inputs
            result = source.function(images, **keywords)
    outputs, end_points = _named(result, source.name)
    layers, listed = dict(captured), set(captured.values())
    for name, tensor in (*end_points.items(), *outputs.items()):
        if tensor not in listed:
            layers[unused_name(tensor.op.name if name in layers else name, layers)] = tensor
            listed.add(tensor)
    in_order = dict(sorted(layers.items(), key=lambda item: item[1].op.id))
    checkpoint = source.run.folder if source.run else None
    if source.weights:
        values, checkpoint = source.weights
        session_for(graph).load({f"{name}:0": x for name, x in values.items()}, copy=False)
    return Built(
        source.name, graph, inputs, outputs, Outputs(in_order), checkpoint, bool(source.weights)
    )


def _keywords(options: argparse.Namespace, source: Source, training: bool) -> dict[str, Any]:
    signature = inspect.signature(source.function)
    keywords: dict[str, Any] = {n: training for n in MODE_PARAMETERS if n in signature.parameters}
    if source.file is None:  # Bundled nets and runs take these, some through **kwargs.
        keywords["is_training"] = training
        classes = signature.parameters.get("num_classes")
        if classes and classes.default is None:
            keywords["num_classes"] = 1000
    if options.num_classes:
        keywords["num_classes"] = options.num_classes
    keywords.update(options.keywords)
    check_callable(source, keywords)
    return keywords


def check_callable(source: Source, keywords: Mapping[str, Any]) -> None:
    """Raise unless the function takes the images and these keywords."""
    signature = inspect.signature(source.function)
    try:
        signature.bind("images", **keywords)
    except TypeError as error:
        hint = " Give its other arguments as --arg NAME=VALUE." * ("missing" in str(error))
        raise TypeError(
            f"{source.name}({', '.join(signature.parameters)}) cannot be called on the images: "
            f"{error}.{hint}"
        ) from None


def _tensors(value: Any, name: str) -> dict[str, Tensor]:
    """The tensors in a result: by key, by the layer that made them, or else as `name`."""
    from slimlite.inspection.names import unused_name
    from slimlite.inspection.recording import marks

    found: dict[str, Tensor] = {}
    if hasattr(value, "_asdict"):
        value = value._asdict()
    for key, item in value.items() if isinstance(value, Mapping) else [(None, value)]:
        for tensor in (each for each in nest.flatten(item) if isinstance(each, Tensor)):
            several = key is None and item is not tensor
            own = marks(tensor)[-1].name if marks(tensor) else tensor.op.name
            label = own if several else name if key is None else str(key)
            found[unused_name(label, found)] = tensor
    return found


def _named(result: Any, function: str) -> tuple[dict[str, Tensor], dict[str, Tensor]]:
    paired = unpaired(result) is not result
    outputs = _tensors(result[0], "logits") if paired else _tensors(result, "output")
    if not outputs:
        raise TypeError(
            f"{function} returned {brief(result)!r}. It must return a tensor, several, a mapping "
            "of them, or (logits, end_points)."
        )
    return outputs, _tensors(result[1], "") if paired else {}


def load_weights(model: Built, options: argparse.Namespace) -> None:
    """Restore `--checkpoint`. Say on stderr if the weights are random, or a layer is training."""
    if not model.has_weights:
        _restore(model, options)
    for name, tensor in model.layers.items():
        if _is_training(tensor):
            print(
                f"Note: {name} is in training mode. If it should not be, pass the function's flag, "
                "as in --arg is_training=False.",
                file=sys.stderr,
            )
            break


def _is_training(tensor: Tensor) -> bool:
    from slimlite.inspection.entries import makers
    from slimlite.inspection.explanation import arguments_of

    flags = (arguments_of(call).get("is_training") for call in makers(tensor))
    return any(flag and flag.value is True for flag in flags)


def _restore(model: Built, options: argparse.Namespace) -> None:
    from slimlite.errors import InvalidArgumentError, NotFoundError
    from slimlite.graph import GraphKeys
    from slimlite.variables import restore

    steps = model.graph.get_collection(GraphKeys.GLOBAL_STEP)
    variables = model.graph.get_collection(GraphKeys.GLOBAL_VARIABLES)
    variables = [each for each in variables if each not in steps]
    checkpoint = model.checkpoint if options.checkpoint is None else options.checkpoint
    if checkpoint is None:
        if variables:
            print("Note: the weights are random. Give --checkpoint for real ones.", file=sys.stderr)
        return
    if not variables:
        raise ValueError(f"{model.name} has no variables for --checkpoint to restore.")
    try:
        restore(checkpoint, variables)
    except (NotFoundError, InvalidArgumentError) as error:
        first, *lines = str(error).splitlines()
        problems = [line.strip() for line in lines if line.startswith("  ")]
        if "does not fit" not in first:
            raise
        more = len(problems) - _MOST_PROBLEMS
        raise ValueError(
            " ".join([first, *problems[:_MOST_PROBLEMS]])
            + (f" And {more} more." if more > 0 else "")
            + " `slimlite checkpoint` lists what it holds; --size, --channels and --num-classes "
            "change the model."
        ) from error
