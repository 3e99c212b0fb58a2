import warnings

import numpy as np
import pytest

import slimlite as slim
from slimlite.graph import numpy_calls


@pytest.mark.parametrize(
    "call",
    [
        lambda x: np.concatenate([x, np.ones((2, 3))], axis=1),
        lambda x: np.vstack((x, x)),
        lambda x: np.stack(arrays=[x, x]),
        lambda x: np.block([[x], [x]]),
        lambda x: np.append(x, x),
        lambda x: np.transpose(x),
        lambda x: np.pad(x, 1),
    ],
)
def test_arranging_a_tensor_with_numpy_warns_once_at_the_users_line(call):
    values = np.arange(6.0).reshape(2, 3)
    with pytest.warns(UserWarning, match=r"cuts the graph.*slim\.array\.") as caught:
        result = call(slim.Variable(values) * 1)
    np.testing.assert_array_equal(result, call(values))
    assert [each.filename for each in caught] == [__file__]


def test_looking_at_a_tensor_does_not_warn():
    x = slim.constant([1.0, 3.0])
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert np.mean(x) == 2 and np.allclose(x, [1, 3]) and np.argmax(x) == 1
        assert np.concatenate([x.numpy(), np.asarray(x)]).size == 4
        np.testing.assert_allclose(x, [1, 3])


def test_each_suggested_op_exists():
    for name, op in numpy_calls._OPS.items():
        assert hasattr(np, name) and hasattr(slim.array, op.removeprefix("array."))
