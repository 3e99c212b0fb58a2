import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import mutually_broadcastable_shapes

from slimlite import Dimension, TensorShape
from slimlite.graph import as_dtype, dtypes, sizes


def test_a_known_dimension_works_as_a_size():
    six = Dimension(6)
    assert [six + 1, 1 + six, six - 2, 8 - six, six * 2, six // 4, 13 // six, six % 4] == [
        *(7, 7, 4, 2, 12, 1, 2, 2)
    ]
    assert isinstance(six * six, Dimension) and (six / 4, six * 0.25) == (1.5, 1.5)
    assert np.zeros([six, 2]).shape == (6, 2) and len(range(six)) == 6
    assert np.prod(TensorShape([2, 3, 4])[1:]) == 12 and f"{six:02d} {six}" == "06 6"


def test_an_unknown_dimension_spreads_and_is_no_number():
    unknown = Dimension(None)
    assert (unknown * 2).value is None and (unknown < 3) is None and (unknown == unknown) is None
    assert unknown.merge_with(3) == 3 and unknown.is_compatible_with(3)
    with pytest.raises(TypeError, match="not known until the graph runs"):
        int(unknown)


@pytest.mark.parametrize("bad", [-1, 2.5, "3"])
def test_a_dimension_is_a_whole_number(bad):
    with pytest.raises(ValueError, match="imension"):
        TensorShape([bad])


def test_tensor_shape_methods():
    shape = TensorShape([None, 28, np.int64(3)])
    assert (shape.ndims, shape.rank, len(shape), shape.num_elements()) == (3, 3, 3, None)
    assert shape.as_list() == [None, 28, 3] and shape == [None, 28, 3] and shape[1:] == (28, 3)
    assert shape.merge_with([5, None, 3]) == [5, 28, 3]
    assert shape.most_specific_compatible_shape([5, 27, 3]) == [None, None, 3]
    assert shape[:1].concatenate([7]) == [None, 7] and [1] + shape[2:] == [1, 3]  # noqa: RUF005
    assert shape.with_rank_at_least(3).with_rank_at_most(3).with_rank(3) == shape
    assert (str(shape), str(shape[2:])) == ("(?, 28, 3)", "(3,)")
    assert repr(shape[:2]) == "TensorShape([Dimension(None), Dimension(28)])"


def test_a_shape_of_unknown_rank():
    shape = TensorShape(None)
    assert (shape.ndims, shape.dims, shape[2].value, bool(shape)) == (None, None, None, False)
    assert shape[1:3] == [None, None] and shape[1:].ndims is None
    assert shape.with_rank(2) == [None, None] and shape.is_compatible_with([1, 2])


@pytest.mark.parametrize(
    "check",
    [
        lambda shape: shape.with_rank(3),
        lambda shape: shape.with_rank_at_least(3),
        lambda shape: shape.with_rank_at_most(1),
        lambda shape: shape.assert_has_rank(1),
        lambda shape: shape.assert_same_rank([1]),
        lambda shape: shape.assert_is_fully_defined(),
        lambda shape: shape.assert_is_compatible_with([None, 4]),
        lambda shape: shape.merge_with([1, 4]),
    ],
)
def test_shape_checks_give_the_shape(check):
    with pytest.raises(ValueError, match=r"\?, 3"):
        check(TensorShape([None, 3]))


@settings(derandomize=True, max_examples=100, deadline=None, database=None)
@given(mutually_broadcastable_shapes(num_shapes=3, min_side=0), st.randoms(use_true_random=False))
def test_broadcasting_partly_known_shapes_never_contradicts_numpy(shapes, random):
    assert sizes.broadcast(shapes.input_shapes) == shapes.result_shape
    vague = [tuple(random.choice([n, None]) for n in shape) for shape in shapes.input_shapes]
    assert sizes.compatible(sizes.broadcast(vague), shapes.result_shape)


def test_a_dtype_equals_each_spelling_of_itself():
    assert dtypes.float32 == np.float32 == dtypes.float32 == "float32" != dtypes.float64
    assert as_dtype(float) is as_dtype(">f4") is pickle.loads(pickle.dumps(dtypes.float32))
    assert as_dtype(np.dtype("float64")) is as_dtype(np.float64) is dtypes.float64
    assert as_dtype(np.array(["text"]).dtype) is dtypes.string
    assert (dtypes.uint8.max, dtypes.int8.min, dtypes.float16.size) == (255, -128, 2)
    with pytest.raises(TypeError, match="'float33' is not a dtype"):
        as_dtype("float33")


def test_every_dimension_is_true_as_in_tensorflow():
    assert Dimension(None) and Dimension(0)
