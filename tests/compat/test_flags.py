"""tf.flags, tf.app.run and tf.logging."""

import logging
import sys

import pytest

from slimlite.compat import v1 as tf

flags = tf.app.flags
DEFAULTS = {"n": 1, "rate": 1.0, "deep": True, "path": None, "kinds": ["a", "b"], "size": [1]}


@pytest.fixture
def values(monkeypatch):
    monkeypatch.setattr(sys, "argv", ["demo.py"])
    flags.DEFINE_integer("n", 1, "How many.", lower_bound=0)
    flags.DEFINE_float(flag_name="rate", default_value=1, docstring="")
    flags.DEFINE_boolean("deep", True, "")
    flags.DEFINE_string("path", None, "")
    flags.DEFINE_list("kinds", "a,b", "")
    flags.DEFINE_multi_integer("size", [1], "")
    yield flags.FLAGS
    flags.FLAGS.__init__()


@pytest.fixture
def logger(monkeypatch):
    monkeypatch.setattr(logging.getLogger(), "handlers", [])
    yield tf.get_logger()
    tf.logging.set_verbosity(logging.NOTSET)


@pytest.mark.parametrize(
    ("line", "changed", "left"),
    [
        ("", {}, ""),
        ("--n 0x10 cat.jpg -rate=-.5", {"n": 16, "rate": -0.5}, "cat.jpg"),
        ("--nodeep --path=a=b", {"deep": False, "path": "a=b"}, ""),
        ("--deep=False", {"deep": False}, ""),
        ("--deep False", {}, "False"),
        ("--kinds=x --size=2 --size 3", {"kinds": ["x"], "size": [2, 3]}, ""),
        ("--other=1 -- --n=2", {}, "--other=1 -- --n=2"),
    ],
)
def test_run_parses_the_flags_and_exits_with_the_result(line, changed, left, values, logger):
    with pytest.raises(SystemExit) as stop:
        tf.app.run(lambda argv: argv, ["demo.py", *line.split()])
    assert stop.value.code == ["demo.py", *left.split()]
    assert values.flag_values_dict() == DEFAULTS | changed


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("--n=many", "--n=many"),
        ("--n=-1", "at least 0"),
        ("--deep=perhaps", "true or false"),
        ("--rate", "Missing value for flag --rate"),
        ("--flagfile=missing.txt", "missing.txt"),
        ("--n=2", "--path must have a value"),
    ],
)
def test_a_mistake_stops_the_program_before_main(line, cause, values):
    flags.mark_flag_as_required("path")
    with pytest.raises(SystemExit, match=cause):
        tf.app.run(pytest.fail, ["demo.py", line])


def test_help_lists_the_flags(values, capsys):
    with pytest.raises(SystemExit):
        tf.app.run(pytest.fail, ["demo.py", "--help"])
    assert "--n: How many.\n    (default: 1)" in capsys.readouterr().out


def test_reading_a_flag_parses_the_command_line(values):
    sys.argv += ["--n=5", "-f", "kernel.json"]
    assert values.n == 5
    values.n = 6
    assert (values.n, values.__flags["n"].value, values["n"].default) == (6, 6, 1)
    assert not hasattr(values, "m")


def test_a_flag_is_defined_once_unless_it_is_deleted_or_overridden(values):
    with pytest.raises(flags.DuplicateFlagError, match="'n'"):
        flags.DEFINE_integer("n", 2, "")
    flags.DEFINE_integer("n", 3, "", allow_override=True)
    assert values.n == 3
    values.remove_flag_values(values._flags())
    flags.DEFINE_enum("n", "x", ["x", "y"], "")
    assert values.flag_values_dict() == {"n": "x"}


def test_a_flag_file_gives_back_the_values(values, tmp_path):
    values(["demo.py", "--nodeep", "--path=é b", "--size=2", "--size=3", "--kinds=x,y"])
    saved, file = values.flag_values_dict(), tmp_path / "flags.txt"
    values.append_flags_into_file(file)
    file.write_bytes(b"\xef\xbb\xbf# Saved.\r\n" + file.read_bytes().replace(b"\n", b"\r\n"))
    for name in values:
        values[name].value, values[name].present = None, 0
    values(["demo.py", f"--flagfile={file}"])
    assert values.flag_values_dict() == saved


def test_logging_heeds_the_verbosity(logger, monkeypatch, capsys):
    monkeypatch.setattr(logging.getLogger(), "handlers", [])  # pytest adds its own for each phase.
    tf.logging.info("hidden")
    tf.logging.set_verbosity(tf.logging.INFO)
    tf.logging.debug("hidden")
    tf.logging.warn("100%")
    for step in range(3):
        tf.logging.log_every_n(tf.logging.INFO, "step %d", 2, step)
        tf.logging.log_first_n(tf.logging.ERROR, "once", 1)
    assert capsys.readouterr().err.splitlines() == [
        "WARNING:tensorflow:100%",
        "INFO:tensorflow:step 0",
        "ERROR:tensorflow:once",
        "INFO:tensorflow:step 2",
    ]
