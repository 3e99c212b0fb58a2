"""What `tf.data.experimental` and `tf.contrib.data` add. Most give a function for `apply`."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from slimlite._types import Array
from slimlite.data.datasets import batches, building, elements, specs, stages
from slimlite.data.datasets.building import AUTOTUNE
from slimlite.data.datasets.cursors import Consume
from slimlite.data.datasets.dataset import Dataset
from slimlite.data.datasets.files import TFRecordDataset
from slimlite.data.datasets.streams import INFINITE, UNKNOWN, Element, Pass, Recipe
from slimlite.errors import InvalidArgumentError
from slimlite.graph import (
    DType,
    DTypeLike,
    Tensor,
    TensorLike,
    as_sizes,
    composite,
    dtypes,
    nest,
)
from slimlite.ops import array, math
from slimlite.ops.base import convert_to_tensor, either
from slimlite.ops.parsing.features import parse_example
from slimlite.ops.stateful.random import seeds_for
from slimlite.ops.stateful.resources import RunContext

__all__ = [
    "AUTOTUNE",
    "INFINITE_CARDINALITY",
    "UNKNOWN_CARDINALITY",
    "Counter",
    "assert_element_shape",
    "batch_and_drop_remainder",
    "bucket_by_sequence_length",
    "cardinality",
    "choose_from_datasets",
    "copy_to_device",
    "enumerate_dataset",
    "get_single_element",
    "group_by_window",
    "ignore_errors",
    "make_batched_features_dataset",
    "map_and_batch",
    "map_and_batch_with_legacy_function",
    "padded_batch_and_drop_remainder",
    "parallel_interleave",
    "parse_example_dataset",
    "prefetch_to_device",
    "sample_from_datasets",
    "scan",
    "shuffle_and_repeat",
    "sliding_window_batch",
    "sloppy_interleave",
    "take_while",
    "unbatch",
    "unique",
]

Transform: TypeAlias = Callable[[Dataset], Dataset]
Map: TypeAlias = Callable[..., Any]

INFINITE_CARDINALITY, UNKNOWN_CARDINALITY = INFINITE, UNKNOWN


def map_and_batch(
    map_func: Map,
    batch_size: TensorLike,
    num_parallel_batches: TensorLike = None,
    drop_remainder: TensorLike = False,
    num_parallel_calls: TensorLike = None,
) -> Transform:
    """A parallel `map`, and then `batch`. By default, a batch's worth is mapped ahead."""
    either(num_parallel_calls, num_parallel_batches, "num_parallel_calls", "num_parallel_batches")
    calls = num_parallel_calls
    if calls is None:
        calls = batch_size * (1 if num_parallel_batches is None else num_parallel_batches)
    return lambda dataset: dataset.map(map_func, calls).batch(batch_size, drop_remainder)


map_and_batch_with_legacy_function = map_and_batch


def shuffle_and_repeat(
    buffer_size: TensorLike, count: TensorLike = None, seed: TensorLike = None
) -> Transform:
    """`shuffle`, and then `repeat`."""
    return lambda dataset: dataset.shuffle(buffer_size, seed).repeat(count)


def parallel_interleave(
    map_func: Map,
    cycle_length: TensorLike,
    block_length: TensorLike = 1,
    sloppy: bool = False,
    buffer_output_elements: TensorLike = None,
    prefetch_input_elements: TensorLike = None,
) -> Transform:
    """A parallel `interleave`. The last three arguments are hints with no effect."""
    return lambda dataset: dataset.interleave(map_func, cycle_length, block_length, AUTOTUNE)


def sloppy_interleave(
    map_func: Map, cycle_length: TensorLike, block_length: TensorLike = 1
) -> Transform:
    """`parallel_interleave`, whose order is one of those that this allows."""
    return parallel_interleave(map_func, cycle_length, block_length)


def batch_and_drop_remainder(batch_size: TensorLike) -> Transform:
    """`batch`, with `drop_remainder`."""
    return lambda dataset: dataset.batch(batch_size, True)


def padded_batch_and_drop_remainder(
    batch_size: TensorLike, padded_shapes: Any, padding_values: Any = None
) -> Transform:
    """`padded_batch`, with `drop_remainder`."""
    return lambda dataset: dataset.padded_batch(batch_size, padded_shapes, padding_values, True)


def unbatch() -> Transform:
    """`Dataset.unbatch`."""
    return Dataset.unbatch


def enumerate_dataset(start: TensorLike = 0) -> Transform:
    """`Dataset.enumerate`."""
    return lambda dataset: dataset.enumerate(start)


def prefetch_to_device(device: object, buffer_size: TensorLike = None) -> Transform:
    """`prefetch`. The device is a hint with no effect."""
    return lambda dataset: dataset.prefetch(buffer_size)


def copy_to_device(target_device: object, source_device: object = "/cpu:0") -> Transform:
    """The same dataset. Devices are hints with no effect."""
    return lambda dataset: dataset


def ignore_errors() -> Transform:
    """Leave out each element that fails, and the rest of a file that is damaged."""
    return lambda dataset: dataset.then("IgnoreErrorsDataset", stages.without_errors)


def take_while(predicate: Map) -> Transform:
    """The elements before the first for which a function gives false."""

    def transform(dataset: Dataset) -> Dataset:
        function = building.predicate(dataset.traced(predicate))
        return dataset.then("TakeWhileDataset", stages.filtered, functions=[function], stop=True)

    return transform


def unique() -> Transform:
    """Each integer or string, the first time that it comes."""

    def transform(dataset: Dataset) -> Dataset:
        if dataset.output_types not in (dtypes.int32, dtypes.int64, dtypes.string):
            raise TypeError(f"unique needs integers or strings, not {dataset.output_types}.")
        return dataset.then("UniqueDataset", stages.distinct)

    return transform


def scan(initial_state: Any, scan_func: Callable[[Any, Any], Any]) -> Transform:
    """The values of `state, value = scan_func(state, element)`."""

    def transform(dataset: Dataset) -> Dataset:
        with dataset.components()[0].graph.as_default() as graph:
            first = specs.as_element(initial_state)
        function, _ = elements.stateful(graph, scan_func, first, dataset.element_spec)
        inputs = composite.flatten(first, sort_keys=True)
        return dataset.then("ScanDataset", stages.scanned, function.returns[1], inputs, [function])

    return transform


def assert_element_shape(expected_shapes: Any) -> Transform:
    """Add to what is known of the elements' shapes, which is checked as they pass."""

    def transform(dataset: Dataset) -> Dataset:
        spec = dataset.element_spec
        shapes = specs.paired(spec, expected_shapes, "expected_shapes")

        def checked(*element: Any) -> Any:
            tensors = map(array.ensure_shape, specs.leaves(element), shapes)
            return nest.pack_sequence_as(spec, tensors, sort_keys=True)

        return dataset.map(checked)

    return transform


def sliding_window_batch(
    window_size: TensorLike,
    stride: TensorLike = None,
    window_shift: TensorLike = None,
    window_stride: TensorLike = 1,
) -> Transform:
    """Each whole `window`, as a batch."""
    shift = either(window_shift, stride, "window_shift", "stride")

    def transform(dataset: Dataset) -> Dataset:
        def stacked(*windows: Any) -> Dataset:
            nested = nest.pack_sequence_as(dataset.element_spec, specs.leaves(windows), True)
            return Dataset.zip(nested).batch(window_size)

        step = 1 if shift is None else shift
        return dataset.window(window_size, step, window_stride, True).flat_map(stacked)

    return transform


def group_by_window(
    key_func: Map,
    reduce_func: Callable[[Tensor, Dataset], Dataset],
    window_size: TensorLike = None,
    window_size_func: Callable[[Tensor], TensorLike] | None = None,
) -> Transform:
    """What `reduce_func(key, window)` makes of each window of elements with one int64 key."""
    if (window_size is None) == (window_size_func is None):
        raise ValueError("Pass either window_size or window_size_func.")
    size_of = window_size_func or (lambda _: window_size)
    key = specs.TensorSpec([], dtypes.int64)

    def transform(dataset: Dataset) -> Dataset:
        graph, window = dataset.components()[0].graph, specs.DatasetSpec(dataset.element_spec)
        functions = [
            dataset.traced(lambda *xs: convert_to_tensor(key_func(*xs), dtypes.int64)),
            building.traced(graph, reduce_func, (key, window)),
            building.traced(graph, lambda x: array.to_int64(size_of(x)), key),
        ]
        specs.check_fit(key, functions[0].returns, "The key")
        spec = building.inner_spec(functions[1])
        return dataset.then("GroupByWindowDataset", batches.by_key, spec, (), functions)

    return transform


def bucket_by_sequence_length(
    element_length_func: Map,
    bucket_boundaries: Sequence[int],
    bucket_batch_sizes: Sequence[int],
    padded_shapes: Any = None,
    padding_values: Any = None,
    pad_to_bucket_boundary: bool = False,
    no_padding: bool = False,
    drop_remainder: bool = False,
) -> Transform:
    """Padded batches of elements whose lengths lie between the same two boundaries."""
    if len(bucket_batch_sizes) != len(bucket_boundaries) + 1:
        raise ValueError("bucket_batch_sizes needs one more entry than bucket_boundaries.")

    def bucket(*element: Any) -> Tensor:
        length = array.to_int64(element_length_func(*element))
        return math.reduce_sum(array.to_int64(length >= np.array(bucket_boundaries, np.int64)))

    def size(key: Tensor) -> Tensor:
        return array.gather(np.array(bucket_batch_sizes, np.int64), key)

    def batched(key: Tensor, window: Dataset) -> Dataset:
        if no_padding:
            return window.batch(size(key), drop_remainder)
        spec = window.element_spec
        shapes = window.output_shapes if padded_shapes is None else padded_shapes
        if pad_to_bucket_boundary:
            longest = array.gather(np.array(bucket_boundaries, np.int64), key) - 1
            given = map(as_sizes, specs.paired(spec, shapes, "padded_shapes"))
            filled = ([longest if n is None else n for n in sizes or ()] for sizes in given)
            shapes = nest.pack_sequence_as(spec, filled, sort_keys=True)
        return window.padded_batch(size(key), shapes, padding_values, drop_remainder)

    return group_by_window(bucket, batched, window_size_func=size)


def parse_example_dataset(
    features: Mapping[str, Any], num_parallel_calls: TensorLike = 1
) -> Transform:
    """`parse_example` of each batch of records."""
    return lambda dataset: dataset.map(lambda x: parse_example(x, features), num_parallel_calls)


def make_batched_features_dataset(
    file_pattern: Any,
    batch_size: TensorLike,
    features: Mapping[str, Any],
    reader: Callable[..., Dataset] | None = None,
    label_key: str | None = None,
    reader_args: Sequence[Any] | None = None,
    num_epochs: int | None = None,
    shuffle: bool = True,
    shuffle_buffer_size: int = 10000,
    shuffle_seed: int | None = None,
    prefetch_buffer_size: int | None = None,
    reader_num_threads: int | None = None,
    parser_num_threads: int | None = None,
    sloppy_ordering: bool = False,
    drop_final_batch: bool = False,
) -> Dataset:
    """Parsed batches of the examples in files; with a `label_key`, pairs of features and labels.

    `sloppy_ordering` is a hint with no effect.
    """
    if label_key is not None and label_key not in features:
        raise ValueError(f"label_key {label_key!r} is not among the features {list(features)}.")

    def parsed(records: Tensor) -> Any:
        found = parse_example(records, features)
        return found if label_key is None else (found, found.pop(label_key))

    dataset = Dataset.list_files(file_pattern, shuffle, shuffle_seed).interleave(
        lambda name: (reader or TFRecordDataset)(name, *(reader_args or ())),
        reader_num_threads or 1,
    )
    dataset = dataset.shuffle(shuffle_buffer_size, shuffle_seed) if shuffle else dataset
    dataset = dataset.repeat(num_epochs).batch(batch_size, drop_final_batch or num_epochs is None)
    return dataset.map(parsed, parser_num_threads or 2).prefetch(prefetch_buffer_size)


def Counter(
    start: TensorLike = 0, step: TensorLike = 1, dtype: DTypeLike = dtypes.int64
) -> Dataset:
    """Numbers from `start`, without end."""
    first, stride = convert_to_tensor(start, dtype), convert_to_tensor(step, dtype)
    return Dataset.from_tensors(0).repeat().apply(scan(first, lambda x, _: (x + stride, x)))


def choose_from_datasets(datasets: Sequence[Dataset], choice_dataset: Dataset) -> Dataset:
    """For each number in `choice_dataset`, the next element of that dataset."""
    specs.check_fit(specs.TensorSpec([], dtypes.int64), choice_dataset.element_spec, "Each choice")
    spec = datasets[0].element_spec
    for each in datasets:
        spec = specs.relaxed(spec, each.element_spec, "Each dataset's element")
    inputs = composite.flatten(list(datasets))
    return choice_dataset.then("DirectedInterleaveDataset", stages.chosen, spec, inputs)


def sample_from_datasets(
    datasets: Sequence[Dataset], weights: Any = None, seed: int | None = None
) -> Dataset:
    """Elements from datasets that are picked at random. `weights` may be a dataset of vectors."""
    with datasets[0].components()[0].graph.as_default():
        if not isinstance(weights, Dataset):
            vector = array.to_float([1.0] * len(datasets) if weights is None else weights)
            weights = Dataset.from_tensors(array.ensure_shape(vector, [len(datasets)])).repeat()
        make = partial(stages.drawn, seeds_for(seed))
    spec = specs.TensorSpec([], dtypes.int64)
    return choose_from_datasets(datasets, weights.then("RandomDataset", make, spec))


def _only(owner: Pass, stream: Iterable[Element]) -> Sequence[Array]:
    found = list(itertools.islice(stream, 2))
    if len(found) != 1:
        raise InvalidArgumentError(
            f"Dataset {'had more than one element' if found else 'was empty'}."
        )
    return found[0].arrays


def get_single_element(dataset: Dataset) -> Any:
    """The element of a dataset that has exactly one. It is read anew in each run."""
    op = Consume("DatasetToSingleElement", (), _only, specs.flat_specs(dataset.element_spec))
    return specs.packed(dataset.element_spec, op.add(*dataset.components()).outputs)


class _Cardinality(building.PipelineOp):
    def output_dtype(self, *inputs: DType) -> DType:
        return dtypes.int64

    def compute(self, run: RunContext, dataset: Array) -> int:
        recipe: Recipe = dataset.item()
        return recipe.length


def cardinality(dataset: Dataset) -> Tensor:
    """How many elements it has, or `INFINITE_CARDINALITY` or `UNKNOWN_CARDINALITY`."""
    return _Cardinality("DatasetCardinality", ())(*dataset.components())
