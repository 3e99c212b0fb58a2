"""`tf.train`."""

from slimlite.checkpoint import (
    checkpoint_exists,
    get_checkpoint_state,
    latest_checkpoint,
    list_variables,
    remove_checkpoint,
    update_checkpoint_state,
)
from slimlite.compat.adapters.checkpoints import CheckpointReader, load_checkpoint, load_variable
from slimlite.training.evaluation import checkpoints_iterator
from slimlite.training.loops.supervision import (
    Coordinator,
    Supervisor,
    global_step,
    limit_epochs,
    replica_device_setter,
    start_queue_runners,
)
from slimlite.training.optimizers.algorithms import (
    AdadeltaOptimizer,
    AdagradOptimizer,
    AdamOptimizer,
    FtrlOptimizer,
    GradientDescentOptimizer,
    MomentumOptimizer,
    RMSPropOptimizer,
)
from slimlite.training.optimizers.base import Optimizer
from slimlite.training.optimizers.moving_averages import ExponentialMovingAverage
from slimlite.training.optimizers.schedules import (
    cosine_decay,
    cosine_decay_restarts,
    exponential_decay,
    inverse_time_decay,
    natural_exp_decay,
    piecewise_constant,
    polynomial_decay,
)
from slimlite.training.summary.events import summary_iterator
from slimlite.variables import (
    Saver,
    assert_global_step,
    create_global_step,
    get_global_step,
    get_or_create_global_step,
    init_from_checkpoint,
)

__all__ = [
    "AdadeltaOptimizer",
    "AdagradOptimizer",
    "AdamOptimizer",
    "CheckpointReader",
    "Coordinator",
    "ExponentialMovingAverage",
    "FtrlOptimizer",
    "GradientDescentOptimizer",
    "MomentumOptimizer",
    "NewCheckpointReader",
    "Optimizer",
    "RMSPropOptimizer",
    "Saver",
    "Supervisor",
    "assert_global_step",
    "checkpoint_exists",
    "checkpoints_iterator",
    "cosine_decay",
    "cosine_decay_restarts",
    "create_global_step",
    "exponential_decay",
    "get_checkpoint_state",
    "get_global_step",
    "get_or_create_global_step",
    "global_step",
    "init_from_checkpoint",
    "inverse_time_decay",
    "latest_checkpoint",
    "limit_epochs",
    "list_variables",
    "load_checkpoint",
    "load_variable",
    "natural_exp_decay",
    "piecewise_constant",
    "piecewise_constant_decay",
    "polynomial_decay",
    "remove_checkpoint",
    "replica_device_setter",
    "start_queue_runners",
    "summary_iterator",
    "update_checkpoint_state",
]

NewCheckpointReader = CheckpointReader
piecewise_constant_decay = piecewise_constant
