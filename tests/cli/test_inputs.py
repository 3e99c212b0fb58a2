import argparse

import numpy as np
import pytest
from PIL import Image, ImageCms

from slimlite.cli import inputs, models
from slimlite.cli.sources import Source

RGB = np.uint8([[[255, 0, 0], [0, 255, 0], [0, 0, 255]], [[0, 0, 0], [51, 102, 153], [255] * 3]])
GREY = np.uint8([[0, 51, 102], [153, 204, 255]])


def read(path, options=""):
    parser = argparse.ArgumentParser()
    models.add_arguments(parser)
    inputs.add_arguments(parser)
    parsed = parser.parse_args(["net", "--input", str(path), *options.split()])
    return inputs.read(parsed, Source("net", print, {}))[0]


@pytest.mark.parametrize(
    ("mode", "suffix"),
    [("RGB", "bmp"), ("RGBA", "png"), ("P", "png"), ("P", "gif"), ("CMYK", "tif"), ("RGB", "")],
)
def test_colour(tmp_path, mode, suffix):
    Image.fromarray(RGB).convert(mode).save(tmp_path / f"a.{suffix}", None if suffix else "png")
    np.testing.assert_allclose(read(tmp_path / f"a.{suffix}"), RGB[None] / 255, atol=1e-6)


@pytest.mark.parametrize(
    ("array", "suffix"),
    [
        (GREY, "png"),
        (GREY * np.uint16(257), "png"),
        (GREY * np.uint16(257), "tif"),
        ((GREY * np.uint16(257)).astype(">u2"), "tif"),
        (GREY * np.int32(257), "pgm"),
        (np.float32(GREY / 255), "tif"),
        (np.dstack([GREY, GREY | 255]), "png"),
    ],
)
def test_grey_of_any_depth(tmp_path, array, suffix):
    path = tmp_path / f"a.{suffix}"
    if suffix == "pgm":
        path.write_bytes(b"P5 %d %d 65535\n" % GREY.shape[::-1] + array.astype(">u2").tobytes())
    else:
        Image.fromarray(array).save(path)
    np.testing.assert_allclose(read(path)[0], np.dstack([GREY] * 3) / 255, atol=1e-6)
    np.testing.assert_allclose(read(path, "--channels 1")[0, ..., 0], GREY / 255, atol=1e-6)


def test_what_is_transparent_becomes_white(tmp_path):
    Image.new("RGBA", (1, 1), (0, 0, 0, 51)).save(tmp_path / "a.png")
    Image.new("P", (1, 1)).save(tmp_path / "b.png", transparency=0)
    assert read(tmp_path / "a.png").ravel() == pytest.approx([0.8] * 3)
    assert read(tmp_path / "a.png", "--channels 4").ravel() == pytest.approx([0, 0, 0, 0.2])
    assert read(tmp_path / "b.png").ravel() == pytest.approx([1] * 3)


@pytest.mark.parametrize(("mode", "suffix"), [("RGB", "jpg"), ("CMYK", "jpg"), ("RGB", "tif")])
def test_exif_rotation(tmp_path, mode, suffix):
    upright, exif = RGB.repeat(16, 0).repeat(16, 1), Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(upright)).convert(mode).save(tmp_path / f"a.{suffix}", exif=exif)
    np.testing.assert_allclose(
        read(tmp_path / f"a.{suffix}")[0, 8::16, 8::16], RGB / 255, atol=0.03
    )


def test_colour_profiles(tmp_path):
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    swapped = srgb.replace(b"rXYZ", b"?XYZ").replace(b"bXYZ", b"rXYZ").replace(b"?XYZ", b"bXYZ")
    for profile, expected in [(swapped, RGB[..., ::-1]), (b"damaged", RGB)]:
        Image.fromarray(RGB).save(tmp_path / "a.png", icc_profile=profile)
        np.testing.assert_allclose(read(tmp_path / "a.png")[0], expected / 255, atol=0.01)


def test_size_scale_and_order(tmp_path):
    Image.fromarray(RGB.repeat(3, 0).repeat(3, 1)).save(tmp_path / "a.png")
    batch = read(tmp_path / "a.png", "--size 2x3 --scale signed --bgr --layout NCHW")
    np.testing.assert_allclose(batch[0], RGB.transpose(2, 0, 1)[::-1] / 127.5 - 1, atol=1e-5)


def test_arrays(tmp_path):
    for array, options, expected in [
        (RGB, "", RGB[None] / 255),
        (np.float64(RGB), "", RGB[None]),
        (np.float32(RGB.transpose(2, 0, 1)), "--layout NCHW", RGB.transpose(2, 0, 1)[None]),
        (np.float32(GREY), "", GREY),
        (GREY, "--channels 1", GREY[None, ..., None] / 255),
    ]:
        np.save(tmp_path / "a.npy", array)
        batch = read(tmp_path / "a.npy", options)
        assert batch.shape == expected.shape
        np.testing.assert_allclose(batch, expected, atol=1e-6)


def test_bad_files(tmp_path):
    Image.effect_noise((64, 64), 50).save(tmp_path / "a.png")
    (tmp_path / "cut.png").write_bytes((tmp_path / "a.png").read_bytes()[:500])
    (tmp_path / "empty.jpg").touch()
    np.save(tmp_path / "objects.npy", np.array([{}]))
    for name in ("cut.png", "empty.jpg", "objects.npy"):
        with pytest.raises(ValueError, match=name):
            read(tmp_path / name)


@pytest.mark.parametrize("brightest", [0.9, 1.5, 200])
@pytest.mark.parametrize("options", ["", "--scale raw"])
def test_a_float_picture_keeps_its_values_whatever_the_brightest(tmp_path, brightest, options):
    Image.fromarray(np.float32([[0.25, brightest]])).save(tmp_path / "a.tif")
    np.testing.assert_allclose(
        read(tmp_path / "a.tif", options)[0, 0, :, 0], [0.25, brightest], 1e-6
    )
