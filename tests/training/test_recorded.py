"""Losses, optimizers, metrics, summaries, queues and hooks give what TensorFlow 1.15.5 gave."""

import json
from pathlib import Path

import numpy as np
import pytest

import slimlite as slim
from slimlite.compat import v1 as tf
from tests.training import cases, hook_cases, metric_cases, queue_cases, round_trip  # noqa: F401

FOLDER = Path(__file__).with_name("recorded")
RECORDED = json.loads((FOLDER / "results.json").read_text())


@pytest.mark.parametrize("name", cases.CASES)
def test_matches_tensorflow(name):
    found = cases.evaluate(name, tf, slim)
    assert found.keys() == RECORDED[name].keys()
    for key, (dtype, expected) in RECORDED[name].items():
        assert found[key][0] == dtype, key
        assert np.shape(found[key][1]) == np.shape(expected), key
        if dtype.startswith("f"):
            np.testing.assert_allclose(found[key][1], expected, 2e-5, 2e-6, err_msg=key)
        else:
            assert found[key][1] == expected, key


@pytest.mark.parametrize("writer", ["by_tensorflow", "by_slimlite"])
@pytest.mark.parametrize("steps", [0, 5])
def test_both_resume_adam_alike_from_either_checkpoint(writer, steps):
    logits = round_trip.train(tf, slim, range(5, 5 + steps), FOLDER / writer)
    np.testing.assert_allclose(logits, RECORDED["round_trip"][f"{writer}/{steps}"], 1e-4, 1e-5)


def test_saving_writes_the_bytes_that_tensorflow_read(tmp_path):
    round_trip.train(tf, slim, [], FOLDER / "by_slimlite", tmp_path / "by_slimlite")
    files = list(FOLDER.glob("by_slimlite.*"))
    assert len(files) == 2
    for path in files:
        assert (tmp_path / path.name).read_bytes() == path.read_bytes()


def test_a_large_update_does_not_depend_on_the_threads(monkeypatch):
    gradient = np.random.default_rng(0).standard_normal(1_000_001, "float32")

    def updated(threads):
        monkeypatch.setenv("SLIMLITE_THREADS", threads)
        weights = slim.Variable(np.ones_like(gradient))
        step = slim.optimizers.AdamOptimizer(0.5).apply_gradients([(gradient, weights)])
        slim.run(step)
        return weights.numpy()

    values = updated("3")
    np.testing.assert_array_equal(values, updated("1"))
    np.testing.assert_allclose(values, 1 - 0.5 * gradient / (abs(gradient) + 3.16e-7), atol=1e-3)
