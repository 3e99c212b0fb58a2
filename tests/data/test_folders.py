import shutil

import numpy as np
import pytest
from PIL import Image

from slimlite.data.folders import ImageFolder
from slimlite.data.preprocessing import Preprocessing

FILES = {
    "cats/a.JPG": "CMYK",
    "cats/2019/b c.png": "P",
    "cats/d.png": "LA",
    "crème/e.bmp": "L",
    "crème/f.png": "RGBA",
}


@pytest.fixture
def root(tmp_path):
    for name, mode in FILES.items():
        (path := tmp_path / "photos" / name).parent.mkdir(parents=True, exist_ok=True)
        Image.new("RGB", (9, 6), "white" if "cats" in name else "black").convert(mode).save(path)
    for name in (".DS_Store", "cats/Thumbs.db", "cats/._a.JPG"):
        (tmp_path / "photos" / name).write_bytes(b"\0")
    return tmp_path / "photos"


def test_pictures_of_any_kind_are_read_and_a_damaged_one_is_named(root, caplog):
    (root / "cats/broken.jpg").write_bytes(b"\xff\xd8")
    folder = ImageFolder(root)
    images, labels = map(np.concatenate, zip(*folder.batches(Preprocessing((4, 4)), 2)))
    assert (folder.classes, labels.tolist()) == (("cats", "crème"), [0, 0, 0, 1, 1])
    np.testing.assert_allclose(images.mean((1, 2, 3)), 1 - labels, atol=0.01)
    assert list(folder.damaged) == [str(root / "cats/broken.jpg")] and "broken.jpg" in caplog.text


def test_the_split_stays_when_the_folder_moves(root, tmp_path):
    def held_out(root):
        return [path.removeprefix(str(root)) for path in ImageFolder(root).split(0.3)[1].paths]

    assert len(before := held_out(root)) == 2
    assert held_out(shutil.move(root, tmp_path / "moved")) == before


def test_a_seed_fixes_the_order_and_the_augmentation(root):
    Image.effect_noise((9, 6), 60).save(root / "cats/noise.png")
    folder, options = ImageFolder(root), {"shuffle": True, "augment": "crop,flip,color"}
    first, again, other = (
        next(folder.batches(Preprocessing((4, 4)), seed=seed, **options))[0] for seed in (0, 0, 1)
    )
    assert np.array_equal(first, again) and not np.array_equal(first, other)


def test_an_empty_class_or_only_one_is_an_error(root):
    with pytest.raises(ValueError, match="only one, '2019'"):
        ImageFolder(root / "cats")
    (root / "dogs").mkdir()
    with pytest.raises(ValueError, match="'dogs' has no pictures"):
        ImageFolder(root)
