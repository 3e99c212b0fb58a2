"""`ConfigProto` and its parts: hints with no effect, which take the fields that TensorFlow's do."""

from __future__ import annotations

import copy
from typing import Any, ClassVar

from slimlite.errors import suggest

__all__ = [
    "ConfigProto",
    "GPUOptions",
    "GraphOptions",
    "OptimizerOptions",
    "RewriterConfig",
    "RunOptions",
]


class _Repeated(list[Any]):
    def add(self, **fields: Any) -> Any:
        self.append(type("Entry", (), fields)())
        return self[-1]


class _Message:
    _fields: ClassVar[dict[str, Any]]

    def __init__(self, **fields: Any) -> None:
        vars(self).update(copy.deepcopy(self._fields))
        for name, value in fields.items():
            if name not in self._fields:
                raise ValueError(self._no_field(name))
            if isinstance(value, dict) and isinstance(self._fields[name], _Message):
                value = type(self._fields[name])(**value)
            if value is not None:
                setattr(self, name, value)

    def _no_field(self, name: str) -> str:
        return f"{type(self).__name__} has no field {name!r}.{suggest(name, self._fields, 1)}"

    def __setattr__(self, name: str, value: Any) -> None:
        if name not in self._fields:
            raise AttributeError(self._no_field(name))
        super().__setattr__(name, value)

    def CopyFrom(self, other: _Message) -> None:
        vars(self).update(copy.deepcopy(vars(other)))

    def MergeFrom(self, other: _Message) -> None:
        vars(self).update(copy.deepcopy(other._given()))

    def _given(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if value != self._fields[name]}

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and vars(other) == vars(self)

    def __repr__(self) -> str:
        fields = ", ".join(f"{name}={value!r}" for name, value in self._given().items())
        return f"{type(self).__name__}({fields})"


def _fields(
    flags: str = "", numbers: str = "", texts: str = "", lists: str = "", **parts: Any
) -> dict[str, Any]:
    kinds = {bool: flags, int: numbers, str: texts, _Repeated: lists}
    return {name: kind() for kind, names in kinds.items() for name in names.split()} | parts


def _part(name: str, **fields: Any) -> Any:
    return type(name, (_Message,), {"_fields": _fields(**fields)})()


class GPUOptions(_Message):
    """How to use GPUs."""

    _fields = _fields(
        flags="allow_growth force_gpu_compatible",
        numbers="""deferred_deletion_bytes per_process_gpu_memory_fraction
        polling_active_delay_usecs polling_inactive_delay_msecs""",
        texts="allocator_type visible_device_list",
        experimental=_part(
            "Experimental",
            flags="timestamped_allocator use_unified_memory",
            numbers="""kernel_tracker_max_bytes kernel_tracker_max_interval
            kernel_tracker_max_pending num_dev_to_dev_copy_streams""",
            texts="collective_ring_order",
            lists="virtual_devices",
        ),
    )


class OptimizerOptions(_Message):
    """How to simplify and compile graphs."""

    L1, L0 = 0, -1
    DEFAULT, OFF, ON_1, ON_2 = 0, -1, 1, 2
    _fields = _fields(
        flags="do_common_subexpression_elimination do_constant_folding do_function_inlining",
        numbers="global_jit_level max_folded_constant_in_bytes opt_level",
    )


_VERIFIER = _part("VerifierConfig", numbers="structure_verifier verification_timeout_in_ms")


class RewriterConfig(_Message):
    """Which rewrites to apply to graphs."""

    DEFAULT, ON, OFF, AGGRESSIVE = range(4)
    DEFAULT_NUM_ITERS, ONE, TWO = range(3)
    DEFAULT_MEM_OPT, NO_MEM_OPT, MANUAL, HEURISTICS = range(4)
    SWAPPING_HEURISTICS, RECOMPUTATION_HEURISTICS, SCHEDULING_HEURISTICS = range(4, 7)
    _fields = _fields(
        flags="disable_meta_optimizer disable_model_pruning fail_on_optimizer_errors",
        numbers="""arithmetic_optimization auto_mixed_precision constant_folding debug_stripper
        dependency_optimization function_optimization implementation_selector layout_optimizer
        loop_optimization memory_optimization meta_optimizer_iterations meta_optimizer_timeout_ms
        min_graph_nodes pin_to_host_optimization remapping scoped_allocator_optimization
        shape_optimization""",
        texts="memory_optimizer_target_node_name_scope",
        lists="custom_optimizers optimizers",
        auto_parallel=_part("AutoParallelOptions", flags="enable", numbers="num_replicas"),
        scoped_allocator_opts=_part("ScopedAllocatorOptions", lists="enable_op"),
        inter_optimizer_verifier_config=_VERIFIER,
        post_optimization_verifier_config=copy.copy(_VERIFIER),
    )


class GraphOptions(_Message):
    """How to prepare graphs."""

    _fields = _fields(
        flags="enable_bfloat16_sendrecv enable_recv_scheduling infer_shapes place_pruned_graph",
        numbers="build_cost_model build_cost_model_after timeline_step",
        optimizer_options=OptimizerOptions(),
        rewrite_options=RewriterConfig(),
    )


class ConfigProto(_Message):
    """A Session's settings. To set the number of threads, use `SLIMLITE_THREADS`."""

    _fields = _fields(
        flags="""allow_soft_placement isolate_session_state log_device_placement
        use_per_session_threads""",
        numbers="""inter_op_parallelism_threads intra_op_parallelism_threads
        operation_timeout_in_ms placement_period""",
        lists="device_filters session_inter_op_thread_pool",
        device_count={},
        gpu_options=GPUOptions(),
        graph_options=GraphOptions(),
        cluster_def=_part("ClusterDef", lists="job"),
        rpc_options=_part(
            "RPCOptions",
            flags="""cache_rpc_response disable_session_connection_sharing
            use_rpc_for_inprocess_master""",
            numbers="compression_level",
            texts="compression_algorithm",
        ),
        experimental=_part(
            "Experimental",
            flags="""collective_deterministic_sequential_execution collective_nccl
            disable_thread_spinning optimize_for_static_graph share_cluster_devices_in_session
            share_session_state_in_clusterspec_propagation use_numa_affinity""",
            numbers="recv_buf_max_chunk",
            texts="collective_group_leader executor_type",
            session_metadata=_part("SessionMetadata", numbers="version", texts="name"),
        ),
    )


class RunOptions(_Message):
    """The settings of one run."""

    NO_TRACE, SOFTWARE_TRACE, HARDWARE_TRACE, FULL_TRACE = range(4)
    _fields = _fields(
        flags="output_partition_graphs report_tensor_allocations_upon_oom",
        numbers="inter_op_thread_pool timeout_in_ms trace_level",
    )
