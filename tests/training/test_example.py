"""`examples/train_digits.py`, on made-up digits so that it needs no mlxtend."""

import runpy
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np

from tests.training.models import saved_steps, scalars, stored

EXAMPLE = Path(__file__).parents[2] / "examples" / "train_digits.py"


def test_trains_then_tunes_a_new_head_on_the_same_body(tmp_path, monkeypatch, capsys):
    data = np.random.default_rng(0).integers(0, 256, (1100, 784)), np.arange(1100) % 10
    monkeypatch.setitem(sys.modules, "mlxtend.data", SimpleNamespace(mnist_data=lambda: data))
    monkeypatch.setattr(sys, "argv", ["train_digits", "--logdir", str(tmp_path), "--steps", "4"])
    runpy.run_path(str(EXAMPLE), run_name="__main__")

    digits, parity = tmp_path / "digits", tmp_path / "parity"
    assert (saved_steps(digits), saved_steps(parity)) == ([4], [1])
    before, after = stored(digits), stored(parity)
    assert after["lenet/head/weights"].shape == (128, 2)
    assert 0 < np.abs(after["lenet/fc3/weights"] - before["lenet/fc3/weights"]).max() < 0.0021
    [(_, accuracy)] = scalars(parity / "test", "held_out/accuracy")
    assert f"Odd or even: {accuracy:.1%}" in capsys.readouterr().out
