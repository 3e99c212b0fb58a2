"""A crop that is decoded alone has the pixels that it has in the whole picture."""

import io

import numpy as np
import pytest
from PIL import Image

import slimlite as slim
from slimlite.compat import v1 as tf
from slimlite.ops.vision import jpeg

pytest.importorskip("simplejpeg")


def picture_file(rng, mode, **options):
    pixels = rng.integers(0, 256, (*rng.integers(1, 70, 2), 3), "uint8")
    Image.fromarray(pixels).convert(mode).save(file := io.BytesIO(), **options)
    return file.getvalue(), pixels.shape[:2]


@pytest.fixture
def shortened(monkeypatch):
    """The results of `decode_top`."""
    results, decode_top = [], jpeg.decode_top

    def noted(*arguments):
        results.append(decode_top(*arguments))
        return results[-1]

    monkeypatch.setattr(jpeg, "decode_top", noted)
    return results


@pytest.mark.parametrize("channels", [0, 1, 3])
@pytest.mark.parametrize(
    ("mode", "options", "is_partial"),
    [
        *(("RGB", {"subsampling": kind}, True) for kind in range(3)),
        ("RGB", {"comment": b"\xff\xc0" * 9}, True),
        ("RGB", {"restart_marker_blocks": 2}, False),
        ("L", {}, True),
        ("CMYK", {}, False),
        ("RGB", {"progressive": True}, False),
        ("RGB", {"format": "PNG"}, False),
    ],
)
def test_any_window_of_any_file_is_exact(mode, options, is_partial, channels, shortened):
    if "restart_marker_blocks" in options:
        pytest.importorskip("PIL", "10.2", "Older versions of Pillow write no restart markers.")
    rng = np.random.default_rng(channels)
    contents, window = slim.placeholder("string", []), slim.placeholder("int32", [4])
    whole = tf.image.decode_jpeg(contents, channels)
    crop = tf.slice(whole, [window[0], window[1], 0], [window[2], window[3], -1])
    direct = tf.image.decode_and_crop_jpeg(contents, window, channels)
    for _ in range(25):
        data, sizes = picture_file(rng, mode, **{"format": "JPEG", **options})
        top, left = corner = rng.integers(sizes)
        height, width = 1 + rng.integers(sizes - corner)
        feeds = {contents: data, window: [top, left, height, width]}
        expected = slim.run(whole, feeds)
        shape, *crops = slim.run([tf.shape(whole), crop, direct], feeds)
        assert tuple(shape) == expected.shape
        for each in crops:
            np.testing.assert_array_equal(each, expected[top : top + height, left : left + width])
    assert sum(each is not None for each in shortened) == 50 * is_partial


def test_a_picture_that_has_another_reader_or_is_cut_short_is_decoded_whole(shortened):
    data, _ = picture_file(np.random.default_rng(0), "RGB", format="JPEG")
    contents = slim.placeholder("string", [])
    whole = tf.image.decode_jpeg(contents)
    crop = tf.slice(whole, [0, 0, 0], [1, 1, 3])
    pixels, corner = slim.run([whole, crop], {contents: data})
    assert (
        slim.run([tf.reduce_max(whole, 0), crop], {contents: data})[0].tolist()
        == pixels.max(0).tolist()
    )
    assert (corner.tolist(), shortened) == (pixels[:1, :1].tolist(), [])
    with pytest.raises(slim.errors.InvalidArgumentError, match="cannot be decoded"):
        slim.run(crop, {contents: data[:-40]})


@pytest.mark.parametrize("place", [0.1, 0.9])
def test_a_scan_that_a_marker_breaks_is_not_passed_over(place):
    Image.effect_noise((64, 64), 60).save(file := io.BytesIO(), "JPEG")
    data = file.getvalue()
    start = data.index(b"\xff\xda")
    at = start + int(place * (len(data) - start))
    assert jpeg.decode_top(data, (64, 64, 1), 20) is not None
    assert jpeg.decode_top(data[:at] + b"\xff\xd8" + data[at:], (64, 64, 1), 20) is None
