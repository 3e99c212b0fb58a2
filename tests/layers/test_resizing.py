import numpy as np
import pytest

import slimlite as slim


@pytest.mark.parametrize("known", [True, False])
@pytest.mark.parametrize(
    ("scale", "size"), [(2, (200, 18)), (0.29, (29, 2)), ([1, 1 / 3], (100, 3))]
)
def test_a_scale_gives_the_size_rounded_down(scale, size, known):
    pixels = np.random.default_rng(0).random((1, 100, 9, 2), "float32")
    images = slim.placeholder("float32", pixels.shape if known else [None, None, None, 2])
    scaled = slim.resize2d(images, scale=scale, method="bilinear")
    assert scaled.sizes[1:] == ((*size, 2) if known else (None, None, 2))
    expected = slim.resize2d(pixels, size, "bilinear").numpy()
    np.testing.assert_allclose(slim.run(scaled, {images: pixels}), expected, atol=1e-6)


def test_a_scale_follows_the_layout():
    assert slim.resize2d(np.ones((1, 2, 3, 4)), scale=2, data_format="NCHW").shape == (1, 2, 6, 8)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "either a size or a scale"),
        ({"size": 4, "scale": 2}, "either a size or a scale"),
        ({"scale": 0}, "positive number"),
        ({"scale": "2"}, "positive number"),
        ({"scale": [1, 2, 3]}, "positive number"),
        ({"scale": 0.1}, "leaves nothing"),
    ],
)
def test_a_wrong_scale_is_refused(options, message):
    with pytest.raises(ValueError, match=message):
        slim.resize2d(np.ones((1, 4, 4, 1)), **options)
