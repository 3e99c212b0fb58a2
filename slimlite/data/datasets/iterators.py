"""Iterators, through which a graph reads a dataset one element in each run."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from slimlite.data.datasets import cursors, specs
from slimlite.graph import DType, Operation, Tensor, TensorLike, ancestors, dtypes
from slimlite.graph.sizes import Sizes
from slimlite.graph.subgraph import Parameter, Tracer
from slimlite.ops.base import convert_to_tensor
from slimlite.ops.core.sources import Placeholder

if TYPE_CHECKING:
    from slimlite.data.datasets.dataset import Dataset

__all__ = [
    "Elements",
    "Iterator",
    "get_output_classes",
    "get_output_shapes",
    "get_output_types",
    "get_structure",
    "make_initializable_iterator",
    "make_one_shot_iterator",
]


class Elements:
    """What datasets and iterators say of their elements.

    Attributes:
        element_spec: The nest of an element, with a spec for each leaf.
    """

    element_spec: Any

    @property
    def output_types(self) -> Any:
        """The nest of the elements' types."""
        return specs.described(self.element_spec, "dtype")

    @property
    def output_shapes(self) -> Any:
        """The nest of their static shapes."""
        return specs.described(self.element_spec, "shape")

    @property
    def output_classes(self) -> Any:
        """The nest of their classes: `Tensor` or `SparseTensor`."""
        return specs.described(self.element_spec, "value_type")


def get_structure(dataset_or_iterator: Elements) -> Any:
    """Its `element_spec`."""
    return dataset_or_iterator.element_spec


def get_output_types(dataset_or_iterator: Elements) -> Any:
    """Its `output_types`."""
    return dataset_or_iterator.output_types


def get_output_shapes(dataset_or_iterator: Elements) -> Any:
    """Its `output_shapes`."""
    return dataset_or_iterator.output_shapes


def get_output_classes(dataset_or_iterator: Elements) -> Any:
    """Its `output_classes`."""
    return dataset_or_iterator.output_classes


def _attributes(element_spec: Any) -> tuple[tuple[DType, ...], tuple[Sizes, ...]]:
    parts = specs.flat_specs(element_spec)
    return tuple(dtype for dtype, _ in parts), tuple(sizes for _, sizes in parts)


class Iterator(Elements):
    """A place in a dataset, which each Session keeps for itself. Make one from a dataset."""

    def __init__(
        self,
        iterator_resource: Tensor,
        initializer: Operation | None,
        output_types: Any,
        output_shapes: Any,
        output_classes: Any,
    ) -> None:
        self._resource, self._initializer = iterator_resource, initializer
        self.element_spec = specs.from_parts(output_types, output_shapes, output_classes)
        self._handle = cursors.IteratorToStringHandle()(iterator_resource)

    @staticmethod
    def from_structure(
        output_types: Any,
        output_shapes: Any = None,
        shared_name: str | None = None,
        output_classes: Any = None,
    ) -> Iterator:
        """An iterator that `make_initializer` can point at any dataset of such elements."""
        spec = specs.from_parts(output_types, output_shapes, output_classes)
        resource = cursors.IteratorV2(*_attributes(spec), shared_name or "")()
        return Iterator(resource, None, spec, None, None)

    @staticmethod
    def from_string_handle(
        string_handle: TensorLike,
        output_types: Any,
        output_shapes: Any = None,
        output_classes: Any = None,
    ) -> Iterator:
        """Whichever iterator has the handle that this tensor holds in a run."""
        spec = specs.from_parts(output_types, output_shapes, output_classes)
        handle = convert_to_tensor(string_handle, dtypes.string)
        resource = cursors.IteratorFromStringHandleV2(*_attributes(spec))(handle)
        return Iterator(resource, None, spec, None, None)

    @property
    def initializer(self) -> Operation:
        """The op that starts its dataset from the beginning."""
        if self._initializer is None:
            raise ValueError(
                "Iterator does not have an initializer. Make it with make_initializable_iterator, "
                "or call make_initializer."
            )
        return self._initializer

    def make_initializer(self, dataset: Dataset, name: str | None = None) -> Operation:
        """An op that points the iterator at the beginning of a dataset."""
        specs.check_fit(self.element_spec, dataset.element_spec, "The dataset's element")
        return cursors.MakeIterator().build(*dataset.components(), self._resource, name=name)

    def get_next(self, name: str | None = None) -> Any:
        """The next element. After the last, a run that needs it raises OutOfRangeError."""
        op = cursors.IteratorGetNext(*_attributes(self.element_spec))
        return specs.packed(self.element_spec, op.build(self._resource, name=name).outputs)

    def string_handle(self, name: str | None = None) -> Tensor:
        """A string whose value can be fed to `from_string_handle`."""
        return cursors.IteratorToStringHandle()(self._resource, name=name) if name else self._handle


def make_initializable_iterator(dataset: Dataset, shared_name: str | None = None) -> Iterator:
    """An iterator that starts, or starts again, when its `initializer` is run."""
    with dataset.components()[0].graph.as_default():
        iterator = Iterator.from_structure(dataset.element_spec, shared_name=shared_name)
    iterator._initializer = iterator.make_initializer(dataset)
    return iterator


def make_one_shot_iterator(dataset: Dataset) -> Iterator:
    """An iterator that starts by itself, and goes through its dataset once in each Session.

    Raises:
        ValueError: If the dataset depends on a placeholder.
    """
    (tensor,) = dataset.components()
    # The dataset's ops become a body, so that they run once and not along with every element.
    tracer = Tracer(tensor.graph)
    for op in ancestors([tensor.op]):
        definition = op.definition
        if isinstance(definition, Placeholder):
            raise ValueError(
                f"A one-shot iterator cannot be fed, but its dataset needs {op.name}. Use "
                "make_initializable_iterator, and feed that when running its initializer."
            )
        if not (definition.is_variable or definition.is_fed or isinstance(definition, Parameter)):
            tracer.add(op)
    bodies, spec = (tracer.close((), [tensor]),), dataset.element_spec
    with tensor.graph.as_default():
        op = cursors.OneShotIterator("OneShotIterator", bodies, *_attributes(spec)).add()
    return Iterator(op.outputs[0], None, spec, None, None)
