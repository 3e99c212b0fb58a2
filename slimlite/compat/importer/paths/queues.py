"""The modules for queues, readers, hooks and monitored sessions."""

from slimlite.compat.importer.paths.contents import Contents, Table, each, names_in

__all__ = ["TABLES"]

_QUEUES = names_in(
    "data.queueing.queues", "FIFOQueue PaddingFIFOQueue PriorityQueue QueueBase RandomShuffleQueue"
)
_READERS = names_in(
    "data.queueing.readers",
    """FixedLengthRecordReader IdentityReader ReaderBase TFRecordReader TextLineReader
    WholeFileReader""",
)
_RUNNERS = names_in("data.queueing.runners", "QueueRunner add_queue_runner start_queue_runners")
_MATCHING = names_in("data.queueing.producers", "match_filenames_once")
_TRAIN = {
    **_RUNNERS,
    **_MATCHING,
    **names_in("data.queueing.coordination", "LooperThread"),
    **names_in(
        "data.queueing.producers",
        "input_producer range_input_producer slice_input_producer string_input_producer",
    ),
    **names_in(
        "data.queueing.batching",
        """batch batch_join maybe_batch maybe_batch_join maybe_shuffle_batch
        maybe_shuffle_batch_join shuffle_batch shuffle_batch_join""",
    ),
    **names_in(
        "training.hooks.base",
        "SecondOrStepTimer SessionRunArgs SessionRunContext SessionRunHook SessionRunValues",
    ),
    **names_in(
        "training.hooks.control",
        """FeedFnHook FinalOpsHook GlobalStepWaiterHook LoggingTensorHook
        NanLossDuringTrainingError NanTensorHook StopAtStepHook""",
    ),
    **names_in(
        "training.hooks.writing",
        """CheckpointSaverHook CheckpointSaverListener ProfilerHook StepCounterHook
        SummarySaverHook""",
    ),
    **names_in(
        "training.loops.monitored",
        "MonitoredSession MonitoredTrainingSession SingularMonitoredSession",
    ),
    **names_in(
        "training.loops.preparing", "ChiefSessionCreator Scaffold SessionCreator SessionManager"
    ),
    **names_in("training.loops.supervision", "basic_train_loop"),
}
_CACHE = names_in("training.hooks.writing", "FileWriterCache")

_TRAINING = {
    **names_in("training.loops.hooked", "clip_gradient_norms_fn create_train_op train"),
    **names_in(
        "training.optimizers.train_ops",
        "add_gradients_summaries clip_gradient_norms multiply_gradients",
    ),
}
_EVALUATION = {
    **names_in(
        "training.loops.hooked", "evaluate_once evaluate_repeatedly get_or_create_eval_step"
    ),
    **names_in("training.hooks.control", "StopAfterNEvalsHook"),
    **names_in("training.hooks.writing", "SummaryAtEndHook"),
}
_BUCKETS = names_in("data.queueing.bucketing", "bucket bucket_by_sequence_length")
_SAMPLING = names_in("data.queueing.bucketing", "rejection_sample stratified_sample")

_PROVIDERS = "data_provider dataset dataset_data_provider parallel_reader prefetch_queue"

_PUBLIC: Table = {
    "": Contents(**_QUEUES, **_READERS),
    "io": Contents(**_MATCHING, **{name: x for name, x in _QUEUES.items() if name != "FIFOQueue"}),
    "metrics": Contents(
        metric_variable=".training.metrics.accumulators:zeroed_variable",
        _confusion_matrix_at_thresholds=".training.metrics.thresholds:confusion_matrix_at_thresholds",
    ),
    "queue": Contents(**_QUEUES),
    "summary": Contents(**_CACHE),
    "train": Contents(**_TRAIN),
    "train.queue_runner": Contents(**_RUNNERS),
}

_PRIVATE: Table = {
    "ops.data_flow_ops": Contents("tensorflow", only="dynamic_partition dynamic_stitch", **_QUEUES),
    "ops.io_ops": Contents(".ops.stateful.files", **_READERS),
    "summary.summary_iterator": Contents("tensorflow.train", only="summary_iterator"),
    "summary.writer": Contents(),
    "summary.writer.writer": Contents("tensorflow.summary", only="FileWriter"),
    "summary.writer.writer_cache": Contents(**_CACHE),
    **each(
        "training",
        """basic_loops basic_session_run_hooks input monitored_session queue_runner
        queue_runner_impl session_manager session_run_hook""",
        "tensorflow.train",
    ),
    "training.evaluation": Contents(
        _evaluate_once=_EVALUATION["evaluate_once"],
        _get_or_create_eval_step=_EVALUATION["get_or_create_eval_step"],
        _StopAfterNEvalsHook=_EVALUATION["StopAfterNEvalsHook"],
    ),
    "training.summary_io": Contents(
        SummaryWriter="tensorflow.summary:FileWriter", SummaryWriterCache=_CACHE["FileWriterCache"]
    ),
}

_CONTRIBUTED: Table = {
    "training": Contents(**_TRAINING, **_BUCKETS, **_SAMPLING),
    "training.python": Contents(),
    "training.python.training": Contents(),
    "training.python.training.bucket_ops": Contents(**_BUCKETS),
    "training.python.training.evaluation": "tf_slim.training.evaluation",
    "training.python.training.sampling_ops": Contents(**_SAMPLING),
    "training.python.training.training": "tf_slim.training.training",
}

_SLIM: Table = {
    "data": Contents(),
    **{f"data.{name}": f".data.providers.{name}" for name in _PROVIDERS.split()},
    **{name: f".data.providers.{name}" for name in [*_PROVIDERS.split(), "queues"]},
    "metrics.histogram_ops": Contents(
        "tf_slim.metrics",
        only="auc_using_histogram",
        _strict_1d_cumsum=".training.metrics.areas:running_sums",
    ),
    "training.evaluation": Contents(**_EVALUATION),
    "training.training": Contents(**_TRAINING),
}

TABLES: dict[str, Table] = {
    "tensorflow": _PUBLIC,
    "tensorflow.contrib": _CONTRIBUTED,
    "tensorflow.python": _PRIVATE,
    "tf_slim": _SLIM,
}
