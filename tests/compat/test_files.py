"""tf.gfile, and reading files inside the graph."""

from pathlib import Path

import numpy as np
import pytest

from slimlite.compat import v1 as tf
from slimlite.compat.adapters import file_io

gfile, errors = tf.gfile, tf.errors


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("labels").write_bytes("é\r\nb\nc".encode())
    Path("inner").mkdir()


def test_lines_lose_their_carriage_returns_and_the_whole_does_not():
    with gfile.GFile("labels") as text, gfile.FastGFile(Path("labels"), "rb") as data:
        assert text.readlines() == ["é\n", "b\n", "c"]
        assert (data.read(n=1), list(data), data.size()) == (b"\xc3", [b"\xa9\n", b"b\n", b"c"], 7)
    assert file_io.read_file_to_string("labels") == "é\r\nb\nc"


@pytest.mark.parametrize("mode", ["w", "wb", "a"])
def test_either_mode_writes_text_and_bytes(mode):
    with gfile.Open("new", mode) as file:
        file.write("é\n")
        file.write(b"\xff")
    assert Path("new").read_bytes() == b"\xc3\xa9\n\xff"


def test_files_and_folders():
    gfile.MakeDirs("inner/a/b")
    gfile.MkDir("inner")
    gfile.Copy("labels", "inner/a/one.txt")
    gfile.Rename("labels", "inner/a/two.txt")
    assert gfile.Glob("inner/*/*.txt") == ["inner/a/one.txt", "inner/a/two.txt"]
    assert (gfile.IsDirectory("inner"), gfile.Exists("labels")) == (True, False)
    assert gfile.Stat("inner/a/one.txt").length == 7
    gfile.Remove("inner/a/one.txt")
    assert list(gfile.Walk("inner/a")) == [("inner/a", ["b"], ["two.txt"]), ("inner/a/b", [], [])]
    gfile.DeleteRecursively("inner/a")
    assert gfile.ListDirectory("inner") == []


@pytest.mark.parametrize(
    ("expression", "error", "cause"),
    [
        ("gfile.GFile('missing').read()", errors.NotFoundError, "missing"),
        ("gfile.ListDirectory('missing')", errors.NotFoundError, "missing"),
        ("gfile.GFile('inner').read()", errors.FailedPreconditionError, "inner"),
        ("gfile.GFile('labels').write('x')", errors.PermissionDeniedError, "writing"),
        ("gfile.GFile('labels', 'w').read()", errors.PermissionDeniedError, "reading"),
        ("gfile.GFile('labels', 'x')", errors.InvalidArgumentError, "mode"),
        ("gfile.Rename('inner', 'labels')", errors.AlreadyExistsError, "overwrite=True"),
        ("gfile.Copy('labels', 'labels', True)", errors.OpError, "same file"),
        ("gfile.Exists('gs://bucket/a')", errors.UnimplementedError, "local files"),
        ("tf.read_file('missing').numpy()", errors.NotFoundError, "missing"),
        ("tf.image.decode_png(tf.read_file('labels')).numpy()", ValueError, "JPEG, PNG or BMP"),
        ("tf.image.decode_jpeg(b'', fancy_upscaling=False)", errors.UnimplementedError, "fancy"),
        ("tf.image.decode_png(b'', 5)", ValueError, "channels"),
    ],
)
def test_a_mistake_is_named_and_loses_nothing(expression, error, cause):
    with pytest.raises(error, match=cause):
        eval(expression)
    assert Path("labels").stat().st_size == 7


def test_a_picture_is_written_and_read_by_a_fed_name():
    pixels = np.arange(24, dtype="uint8").reshape(2, 4, 3)
    name = tf.placeholder(tf.string)
    with tf.Session() as session:
        session.run(tf.write_file(name, tf.image.encode_png(pixels)), {name: "new/é.png"})
        read = session.run(tf.image.decode_image(tf.read_file(name)), {name: "new/é.png"})
    np.testing.assert_array_equal(read, pixels)


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        ("*", "./.h ./a* ./a1 ./b1 ./d"),
        ("./[^a]1", "./b1"),
        ("[!a]1", "./b1"),
        (r"a\*", "./a*"),
        ("*/?1", "./d/c1"),
        ("d/c1", "d/c1"),
        ("e/*", ""),
    ],
)
def test_glob_has_tensorflows_patterns(pattern, expected, tmp_path, monkeypatch):
    (tmp_path / "top/d").mkdir(parents=True)
    monkeypatch.chdir(tmp_path / "top")
    for name in ("a1", "b1", ".h", "a*", "d/c1"):
        (tmp_path / "top" / name).touch()
    assert tf.gfile.Glob(pattern) == expected.split()
    assert tf.matching_files(pattern).numpy().tolist() == expected.encode().split()


@pytest.mark.parametrize("mode", ["r", "rb"])
def test_a_file_seeks_by_bytes_from_any_origin(mode, tmp_path):
    (tmp_path / "a").write_bytes("é\nhello".encode())
    with tf.gfile.GFile(tmp_path / "a", mode) as file:
        file.readline()
        file.seek(1, 1)
        assert (file.tell(), tf.compat.as_str(file.read(2))) == (4, "el")
        file.seek(-2, 2)
        assert tf.compat.as_str(file.read()) == "lo"
        file.seek(position=3)
        assert file.tell() == 3
