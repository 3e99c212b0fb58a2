import contextlib
import io
import zlib

import numpy as np
import pytest
from PIL import Image

import slimlite.compat.v1 as tf
from slimlite.data.pictures import read_image
from tests.ops.vision import pictures

FILES = pictures.files()
PIXELS = np.random.default_rng(0).integers(256, size=(16, 24, 4), dtype="uint8")


@pytest.mark.parametrize("name", FILES)
def test_a_file_gives_tensorflows_pixels(name):
    found, expected = pictures.decoded(tf, tf.Session(), FILES[name]), np.load(pictures.PATH)[name]
    if name.endswith((" 1 bits", " 2 bits", " 4 bits")) and not name.startswith("keyed"):
        expected[..., [-5, -1]] = 255, 65535  # TensorFlow makes these all but transparent.
    # libpng looks 16-bit gamma up in a table of fewer bits.
    coarse = name.endswith("16 bits") and name.startswith(("srgb", "gamma"))
    np.testing.assert_allclose(found.astype(int), expected, rtol=0, atol=128 * coarse)


@pytest.mark.parametrize("channels", [1, 2, 3, 4])
@pytest.mark.parametrize("dtype", ["uint8", "uint16"])
def test_png_files_lose_nothing(channels, dtype):
    pixels = np.random.default_rng(0).integers(
        np.iinfo(dtype).max, size=(5, 3, channels), dtype=dtype
    )
    found = tf.image.decode_png(tf.image.encode_png(pixels), dtype=dtype).numpy()
    np.testing.assert_array_equal(found, pixels)


def test_long_metadata_is_passed_over(tmp_path):
    text = b"zTXtProfile\0\0" + zlib.compress(bytes(3_000_000))
    (tmp_path / "a.png").write_bytes(data := pictures.png(np.full((1, 1, 1), 7), 8, 0, text))
    assert tf.image.decode_png(data).numpy().item() == read_image(tmp_path / "a.png")[0, 0, 0] == 7


def test_a_jpeg_is_measured_cropped_and_shrunk():
    options = {"density_unit": "cm", "x_density": 72, "y_density": 36, "xmp_metadata": "<x/>"}
    data = tf.image.encode_jpeg(PIXELS[..., :3], **options).eval()
    picture = Image.open(io.BytesIO(data))
    assert (picture.info["jfif_unit"], picture.info["jfif_density"]) == (2, (72, 36))
    assert picture.applist[1][1].endswith(b"<x/>")
    assert tf.image.extract_jpeg_shape(data).numpy().tolist() == [16, 24, 3]
    assert tf.image.decode_jpeg(data, 1, ratio=4).numpy().shape == (4, 6, 1)
    crop = tf.image.decode_and_crop_jpeg(data, [1, 2, 3, 4]).numpy()
    np.testing.assert_array_equal(crop, np.asarray(picture)[1:4, 2:6])
    with pytest.raises(ValueError, match="not within"):
        tf.image.decode_and_crop_jpeg(data, [15, 0, 2, 2]).numpy()


def test_a_gif_gives_its_frames():
    first, second = (Image.new("RGB", (2, 1), colour) for colour in ("red", "blue"))
    first.save(file := io.BytesIO(), "GIF", save_all=True, append_images=[second])
    assert tf.image.decode_gif(file.getvalue()).numpy()[:, 0, 0].tolist() == [
        [255, 0, 0],
        [0, 0, 255],
    ]
    with pytest.raises(ValueError, match="decode_gif"):
        tf.image.decode_jpeg(file.getvalue()).numpy()


def test_a_damaged_file_is_decoded_or_is_an_invalid_argument():
    random, contents = np.random.default_rng(0), tf.placeholder(tf.string, [])
    image = tf.image.decode_png(contents, 3)
    jpeg = tf.image.encode_jpeg(PIXELS[..., :3]).eval()
    for data in [*FILES.values(), *[jpeg, FILES["bmp"]] * 50]:
        damaged = bytearray(data[: random.integers(len(data) // 2, 2 * len(data))])
        damaged[random.integers(len(damaged))] ^= 1 << int(random.integers(8))
        with contextlib.suppress(tf.errors.InvalidArgumentError):
            assert image.eval({contents: bytes(damaged)}).shape[2] == 3


def test_adjusting_the_quality_is_encoding_and_decoding():
    image, quality = PIXELS[..., :3], tf.placeholder(tf.int32, [])
    expected = tf.image.decode_jpeg(tf.image.encode_jpeg(image, quality=30)).numpy()
    adjusted = tf.image.adjust_jpeg_quality(image, quality)
    np.testing.assert_array_equal(adjusted.eval({quality: 30}), expected)
    drawn = tf.image.random_jpeg_quality(image / np.float32(255), 30, 31).numpy()
    np.testing.assert_allclose(drawn * 255, expected, atol=1e-3)
    with pytest.raises(tf.errors.InvalidArgumentError, match="101"):
        adjusted.eval({quality: 101})
