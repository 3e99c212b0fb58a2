"""`Dataset`: a sequence of elements, and the ways to make one from another."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any, NoReturn

from slimlite._members import lacks
from slimlite._types import Array
from slimlite.data.datasets import batches, building, elements, iterators, sources, specs, stages
from slimlite.data.datasets.building import AUTOTUNE, Function, stage
from slimlite.data.datasets.caching import cached
from slimlite.data.datasets.cursors import Consume
from slimlite.data.datasets.options import Options
from slimlite.data.datasets.streams import Element, Pass, raised
from slimlite.graph import Tensor, TensorLike, composite, dtypes, graph_of, nest
from slimlite.ops.base import convert_to_tensor
from slimlite.ops.stateful.random import seeds_for

__all__ = ["Dataset"]

Map = Callable[..., Any]

_MOST = 2**63 - 1


def _flat(element: Any) -> list[Tensor]:
    return composite.flatten(element, sort_keys=True)


def _element(value: Any) -> Any:
    given = composite.flatten(value) if isinstance(value, tuple | dict) else [value]
    with graph_of(given).as_default():
        return specs.as_element(value)


def _folded(owner: Pass, stream: Iterable[Element], function: object, *first: Array) -> Any:
    state: Sequence[Array] = first
    for element in stream:
        state = raised(owner.apply(function, element, *state)).arrays
    return state


@lacks("from_sparse_tensor_slices", "Use from_tensor_slices.")
class Dataset(iterators.Elements, composite.Composite):
    """A sequence of elements, each a tensor or a nest of tuples and dicts of them.

    >>> squares = Dataset.range(5).map(lambda x: x * x).batch(2)
    >>> batch = squares.make_one_shot_iterator().get_next()
    >>> [batch.numpy().tolist() for _ in range(3)]
    [[0, 1], [4, 9], [16]]
    """

    def __init__(self, tensor: Tensor, element_spec: Any) -> None:
        self._tensor, self.element_spec = tensor, element_spec
        self._options = Options()

    def components(self) -> list[Tensor]:
        """The one tensor that holds it."""
        return [self._tensor]

    def with_components(self, tensors: Sequence[Tensor]) -> Dataset:
        """The dataset of such elements that another tensor holds."""
        return Dataset(tensors[0], self.element_spec)

    def then(
        self,
        kind: str,
        make: building.Make,
        element_spec: Any = None,
        inputs: Sequence[Tensor] = (),
        functions: Sequence[Function] = (),
        **settings: TensorLike,
    ) -> Dataset:
        """A dataset that `building.stage` makes from this one; by default, of such elements."""
        tensor = stage(kind, make, [self._tensor, *inputs], functions, **settings)
        result = Dataset(tensor, self.element_spec if element_spec is None else element_spec)
        result._options = self._options
        return result

    def traced(self, function: Map) -> Function:
        """A function of its elements, as a body."""
        return building.traced(self._tensor.graph, function, self.element_spec)

    @staticmethod
    def from_tensors(tensors: Any) -> Dataset:
        """One element."""
        element = _element(tensors)
        return Dataset(stage("TensorDataset", sources.one, _flat(element)), specs.specs_of(element))

    @staticmethod
    def from_tensor_slices(tensors: Any) -> Dataset:
        """The slices of some tensors along their first axis."""
        element = _element(tensors)
        spec = elements.row_of(specs.specs_of(element))
        make = partial(sources.sliced, spec)
        return Dataset(stage("TensorSliceDataset", make, _flat(element)), spec)

    @staticmethod
    def from_generator(
        generator: Map, output_types: Any, output_shapes: Any = None, args: Any = None
    ) -> Dataset:
        """What `generator(*args)` yields. It is called anew for each reading, in another thread."""
        if not callable(generator):
            raise TypeError("generator must be callable. Pass the function, and not its result.")
        spec = specs.from_parts(output_types, output_shapes)
        inputs = [convert_to_tensor(each) for each in (() if args is None else args)]
        make = partial(sources.generated, generator, spec)
        return Dataset(stage("GeneratorDataset", make, inputs), spec)

    @staticmethod
    def range(*args: TensorLike) -> Dataset:
        """The int64 numbers of Python's `range`."""
        if not 1 <= len(args) <= 3:
            raise ValueError(f"range takes one to three arguments, not {len(args)}.")
        start, stop, step = (0, *args, 1) if len(args) == 1 else (*args, 1)[:3]
        tensor = stage("RangeDataset", sources.counted, start=start, stop=stop, step=step)
        return Dataset(tensor, specs.TensorSpec([], dtypes.int64))

    @staticmethod
    def zip(datasets: Any) -> Dataset:
        """An element from each of a nest of datasets, until the shortest ends."""
        datasets = tuple(datasets) if isinstance(datasets, list) else datasets
        if not all(isinstance(each, Dataset) for each in specs.leaves(datasets) or [None]):
            raise TypeError("zip needs a tuple or a dict of datasets.")
        spec = nest.map_structure(iterators.get_structure, datasets)
        return Dataset(stage("ZipDataset", stages.zipped, _flat(datasets)), spec)

    @staticmethod
    def list_files(
        file_pattern: Any, shuffle: bool | None = None, seed: TensorLike = None
    ) -> Dataset:
        """The paths that match a pattern, or any of several. They are shuffled by default."""
        tensor = stage(
            "MatchingFilesDataset", sources.matching, [building.file_names(file_pattern)]
        )
        paths = Dataset(tensor, specs.TensorSpec([], dtypes.string))
        return paths.shuffle(_MOST, seed) if shuffle is None or shuffle else paths

    def apply(self, transformation_func: Callable[[Dataset], Dataset]) -> Dataset:
        """`transformation_func(self)`."""
        result = transformation_func(self)
        if not isinstance(result, Dataset):
            raise TypeError(f"The function must return a Dataset, not {type(result).__name__}.")
        return result

    def map(self, map_func: Map, num_parallel_calls: TensorLike = None) -> Dataset:
        """A function of each element, in order. It may be computed in several threads at once."""
        function = self.traced(map_func)
        waits = any(
            op.definition.stateful and not op.definition.random for op in function.body.walk()
        )
        make, calls = partial(stages.mapped, waits), num_parallel_calls
        return self.then(
            "MapDataset", make, function.returns, (), [function], num_parallel_calls=calls
        )

    def filter(self, predicate: Map) -> Dataset:
        """The elements for which a function gives true."""
        function = building.predicate(self.traced(predicate))
        return self.then("FilterDataset", stages.filtered, functions=[function], stop=False)

    map_with_legacy_function = map
    filter_with_legacy_function = filter

    def flat_map(self, map_func: Map) -> Dataset:
        """The elements of the dataset that a function makes of each element."""
        function = self.traced(map_func)
        spec = building.inner_spec(function)
        return self.then("FlatMapDataset", stages.flattened, spec, functions=[function])

    def interleave(
        self,
        map_func: Map,
        cycle_length: TensorLike = AUTOTUNE,
        block_length: TensorLike = 1,
        num_parallel_calls: TensorLike = None,
    ) -> Dataset:
        """`flat_map`, taking `block_length` elements in turn from `cycle_length` datasets.

        With any `num_parallel_calls`, those are read at once. The order is the same.
        """
        function = self.traced(map_func)
        spec = building.inner_spec(function)
        settings = {"cycle_length": cycle_length, "block_length": block_length}
        settings["num_parallel_calls"] = num_parallel_calls
        return self.then("InterleaveDataset", stages.interleaved, spec, (), [function], **settings)

    def prefetch(self, buffer_size: TensorLike) -> Dataset:
        """The same elements, of which another thread keeps `buffer_size` ready."""
        depth = AUTOTUNE if buffer_size is None else buffer_size
        return self.then("PrefetchDataset", stages.prefetched, depth=depth)

    def repeat(self, count: TensorLike = None) -> Dataset:
        """The elements `count` times over; by default, without end."""
        return self.then("RepeatDataset", stages.repeated, count=-1 if count is None else count)

    def shuffle(
        self,
        buffer_size: TensorLike,
        seed: TensorLike = None,
        reshuffle_each_iteration: bool | None = None,
    ) -> Dataset:
        """Elements drawn at random from a buffer of the next `buffer_size`."""
        with self._tensor.graph.as_default():
            make = partial(stages.shuffled, seeds_for(None if seed is None else 0))
        again = reshuffle_each_iteration is None or bool(reshuffle_each_iteration)
        return self.then(
            "ShuffleDataset", make, buffer_size=buffer_size, reshuffle=again, seed=seed
        )

    def take(self, count: TensorLike) -> Dataset:
        """The first `count` elements, or all for -1."""
        return self.then("TakeDataset", stages.taken, count=count)

    def skip(self, count: TensorLike) -> Dataset:
        """All but the first `count` elements, or none for -1."""
        return self.then("SkipDataset", stages.skipped, count=count)

    def shard(self, num_shards: TensorLike, index: TensorLike) -> Dataset:
        """Every `num_shards`th element, from the one at `index`."""
        return self.then("ShardDataset", stages.sharded, num_shards=num_shards, index=index)

    def enumerate(self, start: TensorLike = 0) -> Dataset:
        """A pair of its number and each element."""
        with self._tensor.graph.as_default():
            return Dataset.zip((Dataset.range(start, _MOST), self))

    def concatenate(self, dataset: Dataset) -> Dataset:
        """These elements, and then those of another dataset."""
        spec = specs.relaxed(self.element_spec, dataset.element_spec, "The other dataset's element")
        return self.then("ConcatenateDataset", stages.concatenated, spec, dataset.components())

    def cache(self, filename: TensorLike = "") -> Dataset:
        """The same elements, computed once. They are kept in memory, or in `filename`.tfrecord."""
        with self._tensor.graph.as_default():
            path = building.file_names(filename)
        return self.then("CacheDataset", partial(cached, self.element_spec), inputs=[path])

    def batch(self, batch_size: TensorLike, drop_remainder: TensorLike = False) -> Dataset:
        """Elements stacked along a new first axis. The last batch may be smaller, or dropped."""
        settings = {"batch_size": batch_size, "drop_remainder": drop_remainder}
        spec = elements.batch_of(self.element_spec, elements.first_size(**settings))
        return self.then("BatchDataset", partial(batches.batched, spec), spec, **settings)

    def padded_batch(
        self,
        batch_size: TensorLike,
        padded_shapes: Any,
        padding_values: Any = None,
        drop_remainder: TensorLike = False,
    ) -> Dataset:
        """`batch`, having padded each tensor to a shape. A size of None is the batch's largest."""
        settings = {"batch_size": batch_size, "drop_remainder": drop_remainder}
        with self._tensor.graph.as_default():
            padded, inputs = elements.paddings(self.element_spec, padded_shapes, padding_values)
        spec = elements.batch_of(padded, elements.first_size(**settings))
        return self.then("PaddedBatchDataset", batches.padded, spec, inputs, **settings)

    def unbatch(self) -> Dataset:
        """The slices of each element along its first axis."""
        spec = elements.row_of(self.element_spec)
        return self.then("UnbatchDataset", partial(batches.unbatched, spec), spec)

    def window(
        self,
        size: TensorLike,
        shift: TensorLike = None,
        stride: TensorLike = 1,
        drop_remainder: TensorLike = False,
    ) -> Dataset:
        """Datasets of `size` elements that are `stride` apart. One begins at every `shift`th."""
        settings = {"size": size, "shift": size if shift is None else shift, "stride": stride}
        make = partial(batches.windowed, self.element_spec)
        spec = nest.map_structure(specs.DatasetSpec, self.element_spec)
        return self.then("WindowDataset", make, spec, drop_remainder=drop_remainder, **settings)

    def reduce(self, initial_state: Any, reduce_func: Callable[[Any, Any], Any]) -> Any:
        """The state after `state = reduce_func(state, element)` for every element."""

        def step(state: Any, element: Any) -> tuple[Any, tuple[()]]:
            result = reduce_func(state, element)
            return tuple(result) if type(result) is list else result, ()

        with self._tensor.graph.as_default() as graph:
            first = specs.as_element(initial_state)
            function, spec = elements.stateful(graph, step, first, self.element_spec)
        op = Consume("ReduceDataset", (function.body,), _folded, specs.flat_specs(spec))
        return specs.packed(spec, op.add(self._tensor, *_flat(first)).outputs)

    def options(self) -> Options:
        """The options that it was given."""
        return self._options

    def with_options(self, options: Options) -> Dataset:
        """The same dataset. Options are hints with no effect."""
        result = self.with_components(self.components())
        result._options = self._options.merge(options)
        return result

    def make_one_shot_iterator(self) -> iterators.Iterator:
        """An iterator that starts by itself, and goes through the elements once in each Session."""
        return iterators.make_one_shot_iterator(self)

    def make_initializable_iterator(self, shared_name: str | None = None) -> iterators.Iterator:
        """An iterator that starts, or starts again, when its `initializer` is run."""
        return iterators.make_initializable_iterator(self, shared_name)

    def __iter__(self) -> NoReturn:
        raise RuntimeError(
            "A Dataset cannot be looped over while a graph is built. Run "
            "make_one_shot_iterator().get_next() until it raises OutOfRangeError."
        )

    def __repr__(self) -> str:
        return f"<Dataset shapes: {self.output_shapes}, types: {self.output_types}>"
