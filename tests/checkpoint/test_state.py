import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from slimlite import errors
from slimlite.checkpoint import (
    CheckpointState,
    checkpoint_exists,
    get_checkpoint_state,
    latest_checkpoint,
    load_variable,
    resolve,
    update_checkpoint_state,
    write_checkpoint,
)
from tests.checkpoint.samples import DATA


@pytest.fixture
def run(tmp_path):
    folder = tmp_path / "run [1]"
    folder.mkdir()
    return folder


def touch(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        for suffix in (".index", ".meta", ".data-00000-of-00001"):
            (folder / (name + suffix)).touch()


def state(folder, latest, *history):
    lines = [f'model_checkpoint_path: "{latest}"']
    lines += [f'all_model_checkpoint_paths: "{entry}"' for entry in history]
    (folder / "checkpoint").write_text("\n".join(lines), encoding="utf-8")


@pytest.mark.parametrize("kind", [str, os.fsencode, Path])
@pytest.mark.parametrize("suffix", ["", ".index", ".meta", ".data-00000-of-00001"])
def test_any_file_leads_to_the_prefix(run, kind, suffix):
    touch(run, "m[a-z]", "mb")
    assert resolve(kind(f"{run}/m[a-z]{suffix}")) == str(run / "m[a-z]")


def test_v2_wins_over_v1(run):
    shutil.copy(DATA / "v1.ckpt", run / "m")
    (run / "m.meta").touch()
    assert resolve(run) == resolve(run / "m.meta") == str(run / "m")
    write_checkpoint(run / "m", {"global_step": 5})
    assert load_variable(run, "global_step") == load_variable(run / "m", "global_step") == 5


def test_folder_without_a_state_file(run):
    with pytest.raises(errors.NotFoundError, match="holds no checkpoint"):
        resolve(run)
    touch(run, "m-10", "._m-10")
    (run / "checkpoint").mkdir()
    assert resolve(run) == str(run / "m-10")
    assert latest_checkpoint(run) is None and get_checkpoint_state(run) is None
    touch(run, "m-9")
    with pytest.raises(errors.NotFoundError, match="are: m-9, m-10"):
        resolve(run)
    with pytest.raises(errors.NotFoundError, match=r"are: run \[1\].m-9"):
        resolve(run.parent)


def test_saved_model_folder(run):
    touch(run, "variables/variables")
    assert resolve(run) == str(run / "variables" / "variables")


def test_wrong_paths_are_explained(run):
    touch(run, "m-1", "m-2")
    (run / "m-2.index").unlink()
    for name, message in [
        ("m", "no checkpoint at .* are: m-1"),
        ("m-2", r"lacks its \.index"),
        ("m-2.data-00000-of-00001", r"m-2\.index, which is missing"),
        ("nowhere/m", "nowhere does not exist"),
        ("m-*", "no checkpoint at"),
    ]:
        assert not checkpoint_exists(run / name)
        with pytest.raises(errors.NotFoundError, match=message):
            resolve(run / name)
    assert checkpoint_exists(run / "m-1")
    with pytest.raises(ValueError, match="latest_checkpoint returns None"):
        resolve(None)


@pytest.mark.parametrize(
    "recorded",
    [
        "né-2",
        r"n\303\251-2",
        r"n\xc3\xa9-2",
        "né-2.index",
        "/gone/run/né-2",
        "gs://bucket/run/né-2",
        "./logs/né-2",
        r"logs\\né-2",
        r"C:\\Users\\me\\n\303\251-2",
        r"C:\\\326\320\\né-2",
        r"C:\train\né-2",
        r"\\\\server\\share\\né-2",
        "D:/runs/né-2",
    ],
)
def test_recorded_paths_lead_to_the_files_beside(run, recorded):
    touch(run, "né-2", "né-3")
    state(run, recorded, recorded)
    prefix = str(run / "né-2")
    assert resolve(run) == resolve(run / "checkpoint") == latest_checkpoint(run) == prefix
    assert get_checkpoint_state(run) == CheckpointState(prefix, [prefix])


@pytest.mark.parametrize(
    "encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]
)
@pytest.mark.parametrize("value", ['"é 1"', " 'é 1' # best", "é 1", "\u201cé 1\u201d"])
def test_state_files_as_editors_save_them(run, encoding, value):
    touch(run, "é 1", "other")
    text = f"# Notes\r\n\r\nmodel_checkpoint_path: {value} \r\nlast_preserved_timestamp: 1.5\r\n"
    text += "all_model_checkpoint_paths: "
    (run / "best").write_bytes(text.encode(encoding))
    assert resolve(run / "best") == latest_checkpoint(run, "best") == str(run / "é 1")


@pytest.mark.parametrize(("on_disk", "recorded"), [("é", "e\u0301"), ("e\u0301", "é")])
def test_accents_composed_or_not(run, on_disk, recorded):
    touch(run, on_disk, "other")
    state(run, recorded)
    assert os.path.samefile(resolve(run) + ".index", run / f"{on_disk}.index")


def test_accents_in_an_ascii_locale(run):
    touch(run, "é", "other")
    state(run, "é")
    code = "import os, slimlite.checkpoint as c; print(os.fsencode(c.resolve('.')[2:]))"
    ascii_only = {**os.environ, "LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    output = subprocess.check_output([sys.executable, "-c", code], cwd=run, env=ascii_only)
    assert output.decode().strip() == repr("é".encode())


def test_a_copied_folder_never_leads_to_the_original(run, tmp_path):
    touch(run, "m-1", "m-2")
    state(run, *((run / name).as_posix() for name in ("m-2", "m-1", "m-2")))
    copy = shutil.copytree(run, tmp_path / "copy")
    assert resolve(copy) == str(copy / "m-2")
    (copy / "m-2.index").unlink()
    with pytest.raises(errors.NotFoundError, match=r"names .*m-2.* are: m-1"):
        resolve(copy)
    with pytest.warns(UserWarning, match="are: m-1"):
        assert latest_checkpoint(copy) is None
    history = get_checkpoint_state(copy).all_model_checkpoint_paths
    assert history == [str(copy / "m-1"), str(copy / "m-2")]


@pytest.mark.parametrize("recorded", [".", "/gone/run/", r"C:\\run\\"])
def test_a_checkpoint_saved_under_its_folders_name_alone(run, recorded):
    touch(run, "", "other")
    state(run, recorded)
    assert resolve(run) == latest_checkpoint(run) == os.path.join(run, "")


def test_a_lone_state_file_may_point_elsewhere(run, tmp_path):
    touch(tmp_path, "elsewhere/m")
    state(run, (tmp_path / "elsewhere/m").as_posix())
    assert Path(resolve(run)) == tmp_path / "elsewhere/m"


def test_namesakes_in_subfolders_stay_apart(run):
    touch(run, "m", "best/other")
    state(run, "m", "0151/m", "/old/0152/m", "m")
    assert get_checkpoint_state(run).all_model_checkpoint_paths.count(str(run / "m")) == 1
    for missing in ("0151/m", "best/m"):
        state(run, missing)
        with pytest.raises(errors.NotFoundError, match="are: m"):
            resolve(run)


@pytest.mark.parametrize("text", ["", "m-1", 'model_checkpoint_path: "m-', "<html>", "\0" * 50])
def test_a_broken_state_file_is_an_error(run, text):
    touch(run, "m-1")
    (run / "checkpoint").write_text(text)
    with pytest.raises(errors.DataLossError, match=r"checkpoint is .* are: m-1"):
        resolve(run)
    with pytest.raises(errors.DataLossError):
        latest_checkpoint(run)


@pytest.mark.parametrize("absolute_folder", [False, True])
@pytest.mark.parametrize("absolute_prefix", [False, True])
def test_paths_are_written_relative(run, monkeypatch, absolute_folder, absolute_prefix):
    monkeypatch.chdir(run.parent)
    base = run if absolute_prefix else Path(run.name)
    update_checkpoint_state(run if absolute_folder else run.name, base / "é-2", [base / "a/m-1"])
    assert os.listdir(run) == ["checkpoint"]
    assert (run / "checkpoint").read_text().splitlines() == [
        r'model_checkpoint_path: "\303\251-2"',
        'all_model_checkpoint_paths: "a/m-1"',
        r'all_model_checkpoint_paths: "\303\251-2"',
    ]


@pytest.mark.skipif(os.name == "nt", reason="Windows forbids most of these names")
@pytest.mark.parametrize("name", ['a"b', "a\\nb", "a\nb: c", "a*?#'", "模型 ", "", "checkpoint-1"])
def test_any_name_survives_the_state_file(run, name):
    prefix = os.path.join(run, name)
    write_checkpoint(prefix, {"a": 1})
    touch(run, "other")
    update_checkpoint_state(run, prefix)
    assert resolve(run) == latest_checkpoint(run) == prefix


def test_bad_updates_are_refused(run):
    with pytest.raises(ValueError, match="both a checkpoint and the state file"):
        update_checkpoint_state(run, run / "checkpoint")
    with pytest.raises(TypeError, match="list of paths"):
        update_checkpoint_state(run, "m", "m")
    assert os.listdir(run) == []


@pytest.mark.parametrize(
    ("name", "written"), [("a\tb", r"a\tb"), ("é\n'", r"\303\251\n\'"), ("runs/test", r"runs\test")]
)
def test_protobufs_short_escapes_are_told_from_a_pasted_path(tmp_path, name, written):
    write_checkpoint(tmp_path / name, {"v": 1})
    (tmp_path / "checkpoint").write_text(f'model_checkpoint_path: "{written}"\n')
    assert latest_checkpoint(tmp_path) == str(tmp_path / name)
    update_checkpoint_state(tmp_path, tmp_path / name)
    assert f'"{name if "/" in name else written}"' in (tmp_path / "checkpoint").read_text()
