import numpy as np
import pytest

import slimlite as slim

ARRAY = np.random.default_rng(0).normal(size=(1, 4, 5, 3)).astype("float32")


def test_finds_the_first_divergence_in_the_order_of_the_first_file(tmp_path):
    np.savez(tmp_path / "a.npz", z=ARRAY, y=ARRAY, x=ARRAY, mine=1)
    found = slim.compare(tmp_path / "a.npz", {"x": -ARRAY, "y": ARRAY + 0.5, "z": ARRAY + 1e-6})
    assert not found
    assert (found.first_divergence, found.only_in_a, found.only_in_b) == ("y", ["mine"], [])
    assert found["y"].absolute == pytest.approx(0.5)
    assert "first diverge at y, after z agrees" in str(found)


@pytest.mark.parametrize(
    ("a", "b", "same"),
    [
        ([np.nan, np.inf, 1], [np.nan, np.inf, 1], True),
        ([np.nan, 1], [0, 1], False),
        ([np.inf, 1], [np.inf, 2], False),
        (np.inf, -np.inf, False),
        ([10**17], [10**17 + 1], False),
        (np.uint8([1]), np.uint8([2]), False),
        (np.ones((0, 2)), np.ones((0, 2)), True),
        (b"a", b"b", False),
        ([1j], [1j], True),
        ([1.0], [1.0, 1.0], False),
    ],
)
def test_agreement(a, b, same):
    found = slim.compare({"x": a}, {"x": b})
    assert bool(found) is same
    assert ("DIFFERS" in str(found)) is not same


def test_tolerances():
    assert slim.compare({"x": ARRAY}, {"x": ARRAY * 1.01}, rtol=0.02)
    assert slim.compare({"x": ARRAY}, {"x": ARRAY + 0.01}, atol=0.02)


def test_spots_a_transposition():
    found = slim.compare({"x": ARRAY}, {"x": ARRAY.transpose(0, 3, 1, 2)})
    assert "agrees after transpose(0, 2, 3, 1)" in str(found)


def test_mistakes(tmp_path):
    np.save(tmp_path / "a.npy", ARRAY)
    with pytest.raises(ValueError, match=r"a\.npy is not an \.npz"):
        slim.compare(tmp_path / "a.npy", {})
    with pytest.raises(ValueError, match="no name in common"):
        slim.compare({"a": 1}, {"b": 1})
    with pytest.raises(TypeError, match="is a tensor"):
        slim.compare({"a": slim.constant(1)}, {"a": 1})
