import os
import time

import dask.array as da
import numpy as np
import pytest
import xarray
from distributed import Client, LocalCluster

import slimlite as slim
from slimlite.kernels.settings import thread_count
from tests.export.runtime import noise

IMAGES = noise(48, 6, 6, 3)


def features(images):
    maps = slim.conv2d(images, 4, 3)
    return {"maps": maps, "mean": slim.math.reduce_mean(maps, [1, 2])}


def test_lazy_arrays_keep_the_weights_of_the_moment(tmp_path):
    model, other = slim.Model(features), slim.Model(features)
    lazy = model.map(da.from_array(IMAGES, ((20, 0, 28), 2, 6, 1)), batch_size=4)
    expected = model.map(IMAGES, batch_size=4)
    other(IMAGES)
    model.restore(other.save(tmp_path))
    assert lazy["mean"].chunks[1:] == ((4,),)
    for name in expected:
        np.testing.assert_array_equal(lazy[name].compute(), expected[name])


def test_dask_and_numpy_inputs_mix_and_go_to_disk(tmp_path):
    model = slim.Model(lambda a, b, c: a * b + c)
    inputs = np.arange(50), da.arange(50, chunks=3), da.ones(50, chunks=7, dtype=int)
    result = model.map(*inputs, out=tmp_path / "y.npy")
    np.testing.assert_array_equal(result, np.arange(50) ** 2 + 1)
    with pytest.raises(ValueError, match="compute_chunk_sizes"):
        model.map(inputs[1][inputs[1] > 3])


def test_a_task_uses_one_thread(monkeypatch):
    monkeypatch.delenv("SLIMLITE_THREADS", raising=False)
    seen = {}

    class Watched(slim.Model):
        def __call__(self, x):
            seen[thread_count()] = True
            return super().__call__(x)

    Watched(abs).map(da.ones(4, chunks=2)).compute()
    assert list(seen) == [1]


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50}
    quiet = {"scheduler_kwargs": {"dashboard": False, "dashboard_address": "127.0.0.1:0"}}
    with LocalCluster(n_workers=2, threads_per_worker=1, **options, **quiet) as cluster:
        with Client(cluster) as client:
            yield client


class Arrival:
    """A model function that notes each process in which it is unpickled."""

    def __init__(self, folder):
        self.folder = folder

    def __call__(self, images):
        return features(images)

    def __setstate__(self, state):
        vars(self).update(state)
        with open(self.folder / str(os.getpid()), "a") as file:
            file.write(".")


def slowly(block):
    time.sleep(0.03)
    return block


def test_each_worker_gets_the_weights_once(client, tmp_path):
    model = slim.Model(Arrival(tmp_path))
    images = da.from_array(IMAGES, (2, 6, 6, 3)).map_blocks(slowly)
    lazy = model.map(images, batch_size=2)
    np.testing.assert_array_equal(lazy["mean"].compute(), model.map(IMAGES, batch_size=2)["mean"])
    workers = client.run(os.getpid).values()
    assert [(tmp_path / str(pid)).read_text() for pid in workers] == [".", "."]


def test_losing_a_worker_midway_loses_no_results(client, tmp_path):
    def fatal_once(block, block_id=None):
        if block_id[0] == 6 and not (tmp_path / "died").exists():
            (tmp_path / "died").write_text(str(os.getpid()))
            os._exit(1)
        return slowly(block)

    before, model = set(client.run(os.getpid).values()), slim.Model(features)
    images = da.from_array(IMAGES, (4, 6, 6, 3)).map_blocks(fatal_once, meta=IMAGES[:0])
    results = model.map(images, batch_size=2, out=tmp_path / "out")
    assert int((tmp_path / "died").read_text()) in before
    for name, expected in model.map(IMAGES, batch_size=2).items():
        np.testing.assert_array_equal(results[name], expected)


def test_results_do_not_pile_up_on_the_workers_for_a_slow_writer(client):
    held = []

    class Slow:
        shape, dtype = (40, 2), np.dtype("float32")

        def __setitem__(self, place, rows):
            time.sleep(0 if held else 0.5)
            held.append(sum("slimlite-map" in str(key) for key in client.who_has()))

    slim.Model(lambda x: x * 2).map(da.ones((40, 2), chunks=(1, 2)), out=Slow())
    assert len(held) == 40 and max(held) <= 8


@pytest.mark.parametrize("values", [np.ones((4, 3)), da.ones((4, 3), chunks=2)])
def test_an_xarray_is_mapped_as_what_it_holds(values):
    result = slim.Model(lambda x: x * 2).map(xarray.DataArray(values))
    assert type(result) is type(values) and np.asarray(result).sum() == 24
