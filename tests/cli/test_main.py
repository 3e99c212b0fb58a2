import subprocess
import sys
from importlib import metadata

import pytest

from slimlite.cli import main


def test_help_lists_the_commands(capsys):
    assert main(["--help"]) == 0
    listed = [line.split()[0] for line in capsys.readouterr().out.splitlines() if line.strip()]
    assert {"describe", "checkpoint", "inspect", "info", "export", "run", "check"} <= set(listed)


def test_version(capsys):
    assert main(["--version"]) == 0
    assert capsys.readouterr().out == f"slimlite {metadata.version('slimlite')}\n"


def test_info(capsys, monkeypatch):
    monkeypatch.setenv("SLIMLITE_NATIVE", "0")
    monkeypatch.setenv("SLIMLITE_THREADS", "3")
    monkeypatch.delenv("SLIMLITE_ISA", raising=False)
    assert main(["info"]) == 0
    lines = [line.split() for line in capsys.readouterr().out.splitlines()]
    assert ["path", "numpy"] in lines
    assert ["threads", "3"] in lines


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("descibe", "invalid choice"),
        ("describe", "MODEL"),
        ("describe vgg16", "Did you mean 'vgg_16'"),
        ("describe vgg_16 --size 0", "HEIGHTxWIDTH"),
        ("describe vgg_16 --size 32", "larger than the input"),
        ("describe vgg_16 --arg colour=1", "colour"),
        ("describe missing.py:net", "missing.py: No such file"),
        ("checkpoint missing", "missing"),
        ("inspect vgg_16 --input missing.png", "missing.png: No such file"),
        ("inspect vgg_16 --input a.png --report missing/r.html", "no folder missing"),
        ("inspect vgg_16 --input a.png --report out --npz ./out", "both write"),
    ],
)
def test_a_mistake_is_one_line(arguments, cause, capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert main(arguments.split()) != 0
    out, error = capsys.readouterr()
    assert (out, error.count("\n")) == ("", 1)
    assert cause in error


def test_traceback_shows_the_error_itself():
    with pytest.raises(ValueError, match="no bundled net"):
        main(["--traceback", "describe", "nothing"])


def test_importing_slimlite_records_layers_and_loads_no_more():
    code = "import sys, slimlite; print([m for m in sys.modules if 'inspection.' in m])"
    output = subprocess.check_output([sys.executable, "-c", code], text=True)
    assert output.strip() == "['slimlite.inspection.recording']"
