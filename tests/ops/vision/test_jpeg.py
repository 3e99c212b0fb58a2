"""The quick decoder gives Pillow's pixels, and leaves to it what it cannot do."""

import io
import itertools

import numpy as np
import pytest
from PIL import Image

import slimlite as slim
from slimlite.ops.vision import codecs, jpeg

pytest.importorskip("simplejpeg")


def encoded(mode, size, **options):
    pixels = np.random.default_rng(size).integers(0, 256, (*size, 3), "uint8")
    Image.fromarray(pixels).convert(mode).save(file := io.BytesIO(), "JPEG", **options)
    return file.getvalue()


@pytest.mark.parametrize("channels", [0, 1, 3])
@pytest.mark.parametrize("mode", ["RGB", "L", "CMYK"])
def test_both_decoders_give_the_same_pixels(mode, channels, monkeypatch):
    kinds = itertools.product([(1, 1), (5, 4), (17, 33), (101, 7)], range(3), [False, True])
    files = [encoded(mode, size, subsampling=s, progressive=p) for size, s, p in kinds]
    assert {jpeg.decode(data, channels) is None for data in files} == {mode == "CMYK"}
    contents = slim.placeholder("string", [])
    picture = codecs.decode_jpeg(contents, channels)
    quick = [slim.run(picture, {contents: data}) for data in files]
    monkeypatch.setattr(jpeg, "_library", lambda: None)
    for data, pixels in zip(files, quick):
        np.testing.assert_array_equal(pixels, slim.run(picture, {contents: data}), strict=True)


def test_a_file_that_is_cut_short_is_left_to_pillow():
    data = encoded("RGB", (17, 33))
    assert all(jpeg.decode(data[:end], 3) is None for end in range(0, len(data) - 2, 7))
