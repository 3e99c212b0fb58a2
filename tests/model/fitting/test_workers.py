import os
import signal
import socket

import numpy as np
import psutil
import pytest
from distributed import LocalCluster

import slimlite as slim
from slimlite.parallel import connecting, replicas
from tests.model import samples
from tests.model.samples import X, Y, assert_same_weights, dense, plain, weights

OPTIONS = {"epochs": 2, "batch_size": 7, "optimizer": "momentum", "augment": "crop,flip,color"}


@pytest.fixture(scope="module")
def client():
    with connecting.connected(2, None) as client:
        yield client


@pytest.fixture
def folder(tmp_path):
    return samples.write_folder(tmp_path / "photos", 8)


def test_two_workers_end_with_the_weights_of_one_process(client, folder):
    open(folder.paths[3], "wb").close()
    alone, shared = slim.Model(plain), slim.Model(plain)
    expected = alone.fit(folder, **OPTIONS)
    found = shared.fit(folder, scheduler=client.scheduler.address, **OPTIONS)
    assert_same_weights(shared, alone, 1e-6)
    assert found.damaged == expected.damaged != {}
    assert found.held_out.loss == pytest.approx(expected.held_out.loss, 1e-5)
    plugins = client.run(lambda dask_worker: list(dask_worker.plugins)).values()
    assert not [name for names in plugins for name in names if "slimlite" in name]


def test_workers_keep_their_model_between_steps(client, tmp_path):
    def net(x):
        with open(tmp_path / str(os.getpid()), "a") as file:
            file.write(".")
        return dense(x)

    slim.Model(net).fit(X, Y, steps=4, scheduler=client)
    assert [(tmp_path / str(pid)).read_text() for pid in client.run(os.getpid).values()] == [
        "."
    ] * 2


def test_batch_norm_keeps_the_mean_of_the_shares_statistics(client):
    model = slim.Model(lambda x: slim.linear(slim.batch_norm(x, scope="bn"), 3))
    model.fit([(X[:11], Y[:11])], epochs=1, scheduler=client)
    variance = (5 * X[:5].var(0, ddof=1) + 6 * X[5:11].var(0, ddof=1)) / 11
    np.testing.assert_allclose(weights(model)["bn/moving_mean"], X[:11].mean(0), atol=1e-6)
    np.testing.assert_allclose(weights(model)["bn/moving_variance"], variance, 1e-5)


def test_an_error_on_a_worker_reaches_the_caller(client):
    with pytest.raises(ValueError, match="from 0 to 2, but one is 3"):
        slim.Model(dense).fit([(X, Y + 1)], scheduler=client)


def test_a_worker_that_cannot_see_the_pictures_is_an_error(client, folder, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    folder.paths = [os.path.relpath(path) for path in folder.paths]
    with pytest.raises(FileNotFoundError, match="same path"):
        slim.Model(plain).fit(folder, held_out=0, scheduler=client)


def test_workers_leave_ctrl_c_to_the_driver(client):
    assert set(client.run(signal.getsignal, signal.SIGINT).values()) == {signal.SIG_IGN}


def test_killing_workers_costs_no_step(client, folder, tmp_path):
    """One is killed between two steps, and the other dies while it computes a share."""
    first, second = client.run(os.getpid).values()
    steps = []

    def schedule(done):
        steps.append(done)
        if len(steps) == 2:
            psutil.Process(first).kill()
        if len(steps) == 4:
            (tmp_path / "armed").touch()
        return 1

    def fatal(x):
        if os.getpid() == second and (tmp_path / "armed").exists():
            psutil.Process().kill()
        return x

    def net(images, num_classes):
        passed = slim.py_func(fatal, [images], "float32")
        passed.set_shape(images.shape)
        return plain(passed, num_classes)

    alone, shared = slim.Model(plain), slim.Model(net)
    alone.fit(folder, schedule="constant", **OPTIONS)
    shared.fit(folder, schedule=schedule, scheduler=client, **OPTIONS)
    assert_same_weights(shared, alone, 1e-6)
    assert not {first, second} & set(client.run(os.getpid).values())


def test_a_cluster_with_no_workers_is_a_clear_error(monkeypatch):
    monkeypatch.setattr(replicas, "_WAIT_SECONDS", 0.1)
    quiet = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=0, host="127.0.0.1", scheduler_kwargs=quiet) as cluster:
        with pytest.raises(slim.errors.DeadlineExceededError, match="no workers"):
            slim.Model(dense).fit(X, Y, scheduler=cluster)


def test_an_address_with_no_scheduler_is_a_clear_error(monkeypatch):
    monkeypatch.setattr(connecting, "_CONNECT_SECONDS", 0.2)
    with socket.socket() as deaf, pytest.raises(ConnectionError, match="No Dask scheduler answers"):
        deaf.bind(("127.0.0.1", 0))
        slim.Model(dense).fit(X, Y, scheduler=f"127.0.0.1:{deaf.getsockname()[1]}")
