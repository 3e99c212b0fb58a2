"""The environment chooses the backend, and `describe` says what was chosen."""

import pytest

from slimlite.kernels import native, selection


@pytest.fixture(autouse=True)
def environment(monkeypatch):
    monkeypatch.setenv("SLIMLITE_THREADS", "3")
    for name in ("SLIMLITE_NATIVE", "SLIMLITE_ISA"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr(native, "instruction_sets", lambda: ("avx2", "baseline"))


def test_the_fastest_variant_is_the_default():
    assert selection.describe() == {"path": "native", "instruction set": "avx2", "threads": "3"}
    assert (selection.backend().name, selection.backend().engine) == ("native", ("avx2", 3))


def test_equal_settings_share_a_backend(monkeypatch):
    first = selection.backend()
    assert selection.backend() is first
    monkeypatch.setenv("SLIMLITE_ISA", "Baseline")
    assert selection.backend().engine == ("baseline", 3)


def test_native_kernels_can_be_turned_off(monkeypatch):
    monkeypatch.setenv("SLIMLITE_NATIVE", "0")
    assert selection.backend().name == selection.describe()["path"] == "numpy"
    assert selection.describe()["native kernels"] == "off: SLIMLITE_NATIVE is 0"


@pytest.mark.parametrize(
    ("error", "cause"),
    [(ModuleNotFoundError(), "was not built"), (ImportError("bad symbol"), "bad symbol")],
)
def test_without_the_extension_numpy_runs(monkeypatch, error, cause):
    def fail():
        raise error

    monkeypatch.setattr(native, "instruction_sets", fail)
    assert selection.backend().name == "numpy"
    assert cause in selection.describe()["native kernels"]
    monkeypatch.setenv("SLIMLITE_ISA", "avx2")
    with pytest.raises(ValueError, match=f"asks for avx2, but .*{cause}"):
        selection.backend()


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("SLIMLITE_ISA", "neon", "one of avx512, avx2, baseline, not 'neon'"),
        ("SLIMLITE_ISA", "avx512", "does not support.*choose from: avx2, baseline"),
        ("SLIMLITE_NATIVE", "off", r"must be 0 \(off\) or 1"),
    ],
)
def test_bad_settings_are_named(monkeypatch, name, value, message):
    monkeypatch.setenv(name, value)
    with pytest.raises(ValueError, match=f"{name} .*{message}"):
        selection.backend()
