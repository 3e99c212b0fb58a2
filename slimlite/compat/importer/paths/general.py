"""The modules of TensorFlow and TF-Slim that models are built and trained with."""

from __future__ import annotations

import contextlib
from pathlib import Path
from typing import Any

from slimlite.compat.importer import known
from slimlite.compat.importer.paths.contents import Contents, Table, each, messages

__all__ = ["LEAKED", "MENTIONED", "TABLES"]

_VERSIONS = {"VERSION": "1.15.5", "GIT_VERSION": "slimlite"}
_ADAPTERS = ".compat.adapters"
_GENERAL = f"{_ADAPTERS}.general"
_HINTS = f"{_ADAPTERS}.hints"
_INITIALIZERS = ".variables.initializers"
_REGULARIZERS = ".variables.regularizers"
_OPS = (".ops", ".ops.array", ".ops.math", _GENERAL)
_PICTURES = ".ops.vision.codecs"
_FILES = ".ops.stateful.files"
_PROFILER = f"{_ADAPTERS}.profiler"
_TESTING = f"{_ADAPTERS}.testing"
_SNAKE = f"{_ADAPTERS}.generated"
_CORE = (".graph", ".graph.dtypes", *_OPS, ".runtime", ".variables", _HINTS, _FILES)
_SLIM_LAYERS = (".layers", _INITIALIZERS, _REGULARIZERS, ".training", ".training.summaries")
_CONTRIB = f"{_ADAPTERS}.framework"
_NETS = """alexnet inception inception_v1 inception_v2 inception_v3 mobilenet_v1 mobilenet_v2
overfeat resnet_utils resnet_v1 resnet_v2 vgg"""

_INITIALIZER_NAMES = {
    "constant": "Constant",
    "glorot_normal": "GlorotNormal",
    "glorot_uniform": "GlorotUniform",
    "ones": "Ones",
    "orthogonal": "Orthogonal",
    "random_normal": "RandomNormal",
    "random_uniform": "RandomUniform",
    "truncated_normal": "TruncatedNormal",
    "uniform_unit_scaling": "UniformUnitScaling",
    "variance_scaling": "VarianceScaling",
    "zeros": "Zeros",
}
_SHORT: dict[str, Any] = {
    name: f"{_INITIALIZERS}:{kind}" for name, kind in _INITIALIZER_NAMES.items()
}
_LONG: dict[str, Any] = {f"{name}_initializer": kind for name, kind in _SHORT.items()}
_DTYPES: dict[str, Any] = {
    "bool": ".graph.dtypes:bool_",
    "double": ".graph.dtypes:float64",
    "half": ".graph.dtypes:float16",
}
_CONVOLUTIONS: dict[str, Any] = {
    "SeparableConvolution2D": "tensorflow.layers:SeparableConv2D",
    **{
        f"Convolution{kind}": f"tensorflow.layers:Conv{kind}"
        for kind in ("1D", "2D", "2DTranspose", "3D", "3DTranspose")
    },
}


_PUBLIC: Table = {
    "": Contents(
        *_CORE,
        only=known.TOP,
        values={
            **_VERSIONS,
            "__file__": str(Path(__file__).parents[2] / "v1" / "__init__.py"),
            "__version__": _VERSIONS["VERSION"],
            "newaxis": None,
        },
        OpError=".errors:OpError",
        get_logger=f"{_ADAPTERS}.logs:get_logger",
        make_template=f"{_ADAPTERS}.templates:make_template",
        **_DTYPES,
        **messages(
            """AttrValue ConfigProto Event GPUOptions GraphDef GraphOptions HistogramProto
            LogMessage MetaGraphDef NameAttrList NodeDef OptimizerOptions RunOptions SessionLog
            Summary SummaryMetadata TensorInfo"""
        ),
        **_LONG,
    ),
    "app": Contents(run=f"{_ADAPTERS}.app:run"),
    "app.flags": "tensorflow.flags",
    "bitwise": Contents(".ops.arithmetic.bitwise"),
    "compat": Contents(
        f"{_ADAPTERS}.text",
        dimension_at_index="tensorflow:dimension_at_index",
        dimension_value="tensorflow:dimension_value",
    ),
    "compat.v1": "tensorflow",
    "compat.v2": Contents("tensorflow", only="executing_eagerly init_scope"),
    **{f"compat.v2.{x}": f"tensorflow.{x}" for x in ("bitwise", "config", "dtypes", "errors")},
    "compat.v2.nn": Contents(f"{_ADAPTERS}.v2"),
    "config": Contents(_HINTS, only="set_soft_device_placement"),
    "config.experimental": Contents(
        _HINTS,
        only="list_logical_devices list_physical_devices set_memory_growth set_visible_devices",
    ),
    "debugging": Contents(
        *_OPS, _HINTS, only=known.DEBUGGING, assert_all_finite=".ops:verify_tensor_all_finite"
    ),
    "dtypes": Contents(".graph.dtypes", *_OPS, only=known.DTYPES, **_DTYPES),
    "errors": Contents(
        ".errors",
        f"{_ADAPTERS}.errors",
        only="""AbortedError AlreadyExistsError CancelledError DataLossError DeadlineExceededError
        FailedPreconditionError InternalError InvalidArgumentError NotFoundError OpError
        OutOfRangeError PermissionDeniedError ResourceExhaustedError UnauthenticatedError
        UnavailableError UnimplementedError UnknownError""",
    ),
    **dict.fromkeys(["examples", "examples.tutorials", "examples.tutorials.mnist"], Contents()),
    "examples.tutorials.mnist.input_data": Contents(f"{_ADAPTERS}.mnist", only="read_data_sets"),
    "flags": Contents(f"{_ADAPTERS}.flags"),
    "gfile": Contents(f"{_ADAPTERS}.gfile"),
    "image": Contents(".ops.image", *_OPS, _PICTURES, ".ops.vision.jpeg_quality", only=known.IMAGE),
    "initializers": Contents(
        f"{_ADAPTERS}.initializers",
        global_variables="tensorflow:global_variables_initializer",
        identity=f"{_INITIALIZERS}:Identity",
        local_variables="tensorflow:local_variables_initializer",
        tables_initializer="tensorflow:tables_initializer",
        variables="tensorflow:variables_initializer",
        **_SHORT,
    ),
    "io": Contents(_FILES, _PICTURES),
    "io.gfile": Contents(f"{_ADAPTERS}.files"),
    "layers": Contents(f"{_ADAPTERS}.layers"),
    "linalg": Contents(".ops.linalg", only=known.LINALG),
    "logging": Contents(f"{_ADAPTERS}.logs"),
    "losses": Contents(".compat.v1.losses"),
    "manip": Contents(*_OPS, only="gather_nd reshape reverse roll scatter_nd tile"),
    "math": Contents(*_OPS, ".ops.nn", only=known.MATH),
    "metrics": Contents(".compat.v1.metrics"),
    "nest": Contents(f"{_ADAPTERS}.nest"),
    "nn": Contents(".ops.nn", *_OPS, only=known.NN),
    "profiler": Contents(
        _PROFILER, only="GraphNodeProto MultiGraphNodeProto ProfileOptionBuilder profile"
    ),
    "pywrap_tensorflow": "tensorflow.python.pywrap_tensorflow",
    "random": Contents(
        *_OPS,
        only="categorical multinomial set_random_seed truncated_normal",
        gamma="tensorflow:random_gamma",
        normal="tensorflow:random_normal",
        poisson="tensorflow:random_poisson",
        shuffle="tensorflow:random_shuffle",
        uniform="tensorflow:random_uniform",
    ),
    "raw_ops": Contents(f"{_ADAPTERS}.raw_ops", f"{_ADAPTERS}.op_types"),
    "resource_loader": Contents(f"{_ADAPTERS}.resource_loader"),
    "summary": Contents(
        ".compat.v1.summary",
        ".training.summary.events",
        only=known.SUMMARY,
        **messages("Event SessionLog Summary SummaryDescription TaggedRunMetadata"),
    ),
    "test": Contents(
        _HINTS,
        _TESTING,
        only="""TestCase compute_gradient compute_gradient_error get_temp_dir gpu_device_name
        is_built_with_cuda is_gpu_available main mock""",
        is_built_with_gpu_support=f"{_HINTS}:is_built_with_cuda",
        is_built_with_rocm=f"{_HINTS}:is_built_with_cuda",
    ),
    "train": Contents(
        ".compat.v1.train",
        **messages(
            """BytesList ClusterDef Example Feature FeatureList FeatureLists Features FloatList
            Int64List JobDef SaverDef SequenceExample"""
        ),
    ),
    "version": Contents(values=_VERSIONS),
}


# TensorFlow's private modules are parts of its public ones, and each is answered from the whole.
_PRIVATE: Table = {
    **dict.fromkeys(["", "client", "framework", "layers", "ops", "ops.losses"], Contents()),
    **dict.fromkeys(["eager", "lib", "lib.io", "platform", "summary"], Contents()),
    **dict.fromkeys(["tools", "training", "util"], Contents()),
    "client.device_lib": Contents(_HINTS, only="list_local_devices"),
    "client.session": Contents("tensorflow"),
    "eager.context": Contents(_HINTS, only="executing_eagerly"),
    **each(
        "framework",
        "constant_op dtypes ops random_seed smart_cond tensor_shape tensor_util",
        Contents("tensorflow", ".ops", _CONTRIB),
    ),
    **each("framework", "errors errors_impl", "tensorflow.errors"),
    "framework.test_util": Contents(f"{_TESTING}.decorators", "tensorflow.test"),
    **each("layers", "base core layers normalization pooling", "tensorflow.layers"),
    "layers.convolutional": Contents("tensorflow.layers", **_CONVOLUTIONS),
    "layers.utils": Contents(".layers.utils", only="constant_value smart_cond"),
    "lib.io.file_io": Contents(f"{_ADAPTERS}.file_io"),
    **each(
        "ops",
        """array_ops check_ops clip_ops confusion_matrix control_flow_ops custom_gradient
        functional_ops gen_array_ops gen_math_ops gradients gradients_impl histogram_ops linalg_ops
        logging_ops map_fn math_ops random_ops script_ops special_math_ops standard_ops state_ops
        template tensor_array_ops variable_scope variables""",
        Contents(
            "tensorflow",
            *_OPS,
            f"{_ADAPTERS}.branches",
            VariableV1=".variables:Variable",
            mul="tensorflow:multiply",
            neg="tensorflow:negative",
            sub="tensorflow:subtract",
        ),
    ),
    "ops.bitwise_ops": "tensorflow.bitwise",
    **each("ops", "gen_image_ops image_ops image_ops_impl", Contents("tensorflow.image", _SNAKE)),
    **each("ops", "gen_nn_ops nn nn_impl nn_ops", Contents("tensorflow.nn", _SNAKE)),
    "ops.gradient_checker": Contents(f"{_TESTING}.gradients"),
    "ops.init_ops": Contents(
        _INITIALIZERS,
        f"{_ADAPTERS}.initializers",
        identity_initializer=f"{_INITIALIZERS}:Identity",
        **_LONG,
    ),
    **each("ops.losses", "losses losses_impl", "tensorflow.losses"),
    **each("ops", "metrics metrics_impl", "tensorflow.metrics"),
    "platform.app": "tensorflow.app",
    "platform.flags": "tensorflow.flags",
    "platform.gfile": "tensorflow.gfile",
    "platform.googletest": Contents("tensorflow.test", GetTempDir=f"{_TESTING}:get_temp_dir"),
    "platform.resource_loader": "tensorflow.resource_loader",
    "platform.test": "tensorflow.test",
    "profiler": Contents(),
    **each("profiler", "model_analyzer option_builder profiler", "tensorflow.profiler"),
    "platform.tf_logging": "tensorflow.logging",
    "pywrap_tensorflow": Contents("tensorflow.train", only="NewCheckpointReader"),
    "summary.summary": "tensorflow.summary",
    "tf2": Contents(enabled=f"{_HINTS}:executing_eagerly"),
    "tools.inspect_checkpoint": Contents(_CONTRIB, only="print_tensors_in_checkpoint_file"),
    **each(
        "training",
        """adadelta adagrad adam checkpoint_management checkpoint_utils coordinator ftrl
        gradient_descent learning_rate_decay momentum optimizer rmsprop saver supervisor training
        training_util""",
        "tensorflow.train",
    ),
    "training.moving_averages": Contents(".training.optimizers.moving_averages"),
    "util.compat": "tensorflow.compat",
    "util.deprecation": Contents(
        _CONTRIB,
        only="deprecated deprecated_arg_values deprecated_args",
        values={"silence": contextlib.nullcontext},  # TensorBoard reads events within it.
    ),
    "util.nest": "tensorflow.nest",
    "util.tf_contextlib": Contents(values={"contextmanager": contextlib.contextmanager}),
}

_FRAMEWORK = (_CONTRIB, ".scoping", ".variables", *_OPS, "tensorflow.train")

_CONTRIBUTED: Table = {
    **dict.fromkeys(["", "framework.python", "layers.python"], Contents()),
    "framework": Contents(*_FRAMEWORK, only=known.FRAMEWORK),
    "framework.nest": "tensorflow.nest",
    "framework.python.ops": Contents(*_FRAMEWORK, only=known.FRAMEWORK, shadows=True),
    "framework.python.ops.arg_scope": "tf_slim.ops.arg_scope",
    "framework.python.ops.variables": "tf_slim.ops.variables",
    "image": Contents(".ops.vision.transforms", ".ops.vision.matching"),
    **each("image", "image_ops ops python", "tensorflow.contrib.image"),
    "layers": Contents(*_SLIM_LAYERS, only=known.LAYERS),
    "layers.python.layers": "tf_slim.layers",
    "losses": "tf_slim.losses",
    "metrics": "tf_slim.metrics",
    "opt": Contents(".training.optimizers.averaging"),
    "slim": "tf_slim",
    "tfprof": Contents(),
    "tfprof.model_analyzer": Contents(
        _PROFILER,
        only="FLOAT_OPS_OPTIONS TRAINABLE_VARS_PARAMS_STAT_OPTIONS print_model_analysis",
    ),
    "training": Contents(f"{_ADAPTERS}.hparams", "tf_slim.training.evaluation"),
    "util": Contents(".ops", only="constant_value"),
}

_PROTOBUF: Table = {
    **dict.fromkeys(["", "example", "framework", "protobuf", "util"], Contents()),
    **each("example", "example_pb2 feature_pb2", Contents(".protos.example")),
    **each(
        "framework",
        """attr_value_pb2 function_pb2 graph_pb2 node_def_pb2 op_def_pb2 tensor_pb2
        tensor_shape_pb2 types_pb2 versions_pb2""",
        Contents(".protos.framework"),
    ),
    **each("protobuf", "config_pb2 rewriter_config_pb2", Contents(".protos.config")),
    **each("protobuf", "meta_graph_pb2 saver_pb2", Contents(".protos.meta_graph")),
    "framework.summary_pb2": Contents(".protos.events"),
    "framework.variable_pb2": Contents(".protos.meta_graph"),
    "protobuf.saved_model_pb2": Contents(".protos.saved_model"),
    "util.event_pb2": Contents(".protos.events"),
}

# The modules that TF-Slim imports for its own use, and that programs reach through it.
LEAKED: dict[str, Any] = {
    **{
        name: f"tensorflow.python.ops.{name}"
        for name in [
            "array_ops",
            "clip_ops",
            "control_flow_ops",
            "init_ops",
            "math_ops",
            "nn",
            "nn_ops",
            "random_ops",
            "variable_scope",
        ]
    },
    **{
        name: f"tf_slim.layers.{name}"
        for name in ("initializers", "normalization", "optimizers", "regularizers", "utils")
    },
    "dtypes": "tensorflow.dtypes",
    "logging": "tensorflow.logging",
    "loss_ops": "tf_slim.losses",
    "metric_ops": "tf_slim.metrics",
    "moving_averages": "tensorflow.python.training.moving_averages",
    "summary": "tensorflow.summary",
    "train": "tensorflow.train",
    "variables": "tf_slim.ops.variables",
}

_SLIM: Table = {
    "": Contents(*_SLIM_LAYERS, ".scoping", ".variables", only=known.SLIM, **LEAKED),
    "evaluation": Contents(".training.evaluation"),
    "layers": Contents(*_SLIM_LAYERS, only=known.SLIM),
    "layers.initializers": Contents(_INITIALIZERS, only=known.LAYERS),
    "layers.layers": Contents(".layers", _inner_flatten=".layers:_inner_flatten"),
    "layers.normalization": Contents(".layers", only="group_norm instance_norm"),
    "layers.optimizers": Contents(".training.optimizers"),
    "layers.regularizers": Contents(_REGULARIZERS),
    "layers.summaries": Contents(".training.summary.collected", ".training.summaries"),
    "layers.utils": Contents(".layers.utils"),
    "learning": Contents(".training.learning"),
    "losses": Contents(".training.losses"),
    **each("losses", "loss_ops losses python", "tf_slim.losses"),
    "metrics": Contents(".training.metrics"),
    **each("metrics", "classification metric_ops ops python", "tf_slim.metrics"),
    "model_analyzer": Contents(".inspection:model_analyzer"),
    "nets": Contents(),
    **{f"nets.{name}": f".nets.{name}" for name in _NETS.split()},
    "ops": Contents("tensorflow.python.framework.ops"),
    "ops.arg_scope": Contents(".scoping", only=known.SLIM),
    "ops.variables": Contents(".variables", only=known.FRAMEWORK),
    "python": Contents(),
    "python.slim": "tf_slim",
    "summaries": Contents(".training.summaries"),
    "training": Contents(),
    "training.evaluation": Contents(
        ".training.evaluation", only="checkpoints_iterator wait_for_new_checkpoint"
    ),
}

TABLES = {
    "tensorflow": _PUBLIC,
    "tensorflow.contrib": _CONTRIBUTED,
    "tensorflow.core": _PROTOBUF,
    "tensorflow.python": _PRIVATE,
    "tf_slim": _SLIM,
}

MENTIONED = [
    "tensorflow.RaggedTensor",
    "tensorflow.bfloat16",
    "tensorflow.contrib.learn",
    "tensorflow.contrib.quantize",
    "tensorflow.contrib.rnn",
    "tensorflow.contrib.tpu",
    "tensorflow.keras",
    "tensorflow.nn.rnn_cell",
    "tensorflow.python.ops.variables.PartitionedVariable",
]
"""Lacking things that programs merely mention: for `isinstance`, or to name them anew.

Written with a dot, each is a placeholder, as is anything that a class is derived from. `hasattr`
and `getattr` still find nothing.
"""
