import numpy as np

from slimlite.kernels.draws import normal


def test_large_draws_depend_on_the_seed_and_not_on_the_threads(monkeypatch):
    def drawn(seed, threads):
        monkeypatch.setenv("SLIMLITE_THREADS", threads)
        return normal(np.random.default_rng(seed), [3, 100_001], np.float32, 2)

    values = drawn(0, "1")
    assert (values == drawn(0, "3")).all()
    assert abs(np.corrcoef(values.ravel(), drawn(1, "1").ravel())[0, 1]) < 0.01
    assert len(np.unique(values)) > 0.98 * values.size  # No block repeats another.
    assert np.abs(values).max() <= 2
