"""Forks, pickles, threads and long loops."""

import gc
import os
import pickle
import re
import signal
import subprocess
import sys
import threading
import tracemalloc
from pathlib import Path

import numpy as np
import pytest

import slimlite as slim
import slimlite.compat.v1 as tf
from slimlite.nets import resnet_v1

forks = pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
pytestmark = pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")


def forked(function):
    """What a function returns in a forked child, or None if the child fails or hangs."""
    reading, writing = os.pipe()
    if not (pid := os.fork()):
        try:
            signal.signal(signal.SIGALRM, signal.SIG_DFL)
            signal.alarm(20)
            os.write(writing, pickle.dumps(function()))
        finally:
            os._exit(0)
    os.close(writing)
    with os.fdopen(reading, "rb") as pipe:
        data = pipe.read()
    os.waitpid(pid, 0)
    return pickle.loads(data) if data else None


def in_another_python(pickled, argument):
    code = "import pickle as p, sys; f, x = p.load(sys.stdin.buffer); print(repr(p.loads(f)(x)))"
    sent = pickle.dumps((pickled, argument))
    return subprocess.check_output([sys.executable, "-c", code], input=sent).decode().strip()


def forked_while(held, function):
    """Fork while another thread is inside `held(wait)`, which calls `wait`."""
    inside, done = threading.Event(), threading.Event()
    thread = threading.Thread(target=held, args=[lambda: (inside.set(), done.wait())])
    thread.start()
    try:
        assert inside.wait(20)
        return forked(function)
    finally:
        done.set()
        thread.join()


@forks
def test_a_child_forked_while_a_variable_is_made_can_build():
    def held(wait):
        slim.get_variable("w", [], initializer=lambda *_, **__: wait() and 0.0)

    assert forked_while(held, lambda: float(slim.run(slim.constant(2.0) * 3))) == 6


@forks
def test_a_child_forked_while_a_model_is_built_can_call_it():
    waits = []
    model = slim.Model(lambda x: (waits and waits.pop()(), x * 2)[1])

    def held(wait):
        waits.append(wait)
        model(np.ones(2))

    assert forked_while(held, lambda: model(np.ones(3)).tolist()) == [2, 2, 2]


@forks
def test_a_child_forked_during_updates_can_run():
    w = tf.Variable(np.zeros(500_000, "float32"))
    step = tf.train.AdamOptimizer().minimize(tf.reduce_sum(w * w))
    slim.run(step)
    stop = threading.Event()
    trainer = threading.Thread(target=lambda: [slim.run(step) for _ in iter(stop.is_set, True)])
    trainer.start()
    try:
        assert [forked(lambda: slim.run([step, w])[1].size) for _ in range(6)] == [500_000] * 6
    finally:
        stop.set()
        trainer.join()


@forks
def test_forked_workers_draw_different_numbers():
    noise = tf.random_uniform([], dtype=tf.float64)
    slim.run(noise)
    assert len({forked(lambda: float(slim.run(noise))) for _ in range(3)}) == 3


def test_an_error_from_a_run_can_be_pickled():
    x = slim.placeholder("float32", [None, None, None, 1])
    with pytest.raises(slim.errors.InvalidArgumentError) as caught:
        slim.run(slim.max_pool2d(x, 5), {x: np.ones((1, 2, 2, 1))})
    copy = pickle.loads(pickle.dumps(caught.value))
    assert (type(copy), str(copy), copy.message) == (caught.type, *[str(caught.value)] * 2)
    assert copy.op is None and caught.value.op is not None


def test_a_saved_arg_scope_reaches_another_process():
    cloudpickle = pytest.importorskip("cloudpickle")

    @slim.add_arg_scope
    def layer(x, factor=1):
        return x * factor, len(saved)  # The layer and the scope refer to each other.

    with slim.arg_scope(resnet_v1.resnet_arg_scope()), slim.arg_scope([slim.conv2d], stride=4):
        with slim.arg_scope([layer], factor=3) as saved:
            as_dict = dict(saved)

    def work(x):
        with slim.arg_scope(saved):
            first = layer(x)
        with slim.arg_scope(as_dict):
            return first, slim.conv2d(np.ones((1, 8, 8, 1), "float32"), 2, 1).shape.as_list()

    assert in_another_python(cloudpickle.dumps(work), 2) == repr(work(2))
    assert work(2) == ((6, len(saved)), [1, 2, 2, 2])


def test_the_root_variable_scope_belongs_to_its_thread():
    seen = []

    def reuse():
        slim.get_variable_scope().reuse_variables()
        seen.append(slim.get_variable_scope().reuse)

    thread = threading.Thread(target=reuse)
    thread.start()
    thread.join()
    assert seen == [True] and not slim.get_variable_scope().reuse


def test_layers_in_a_loop_do_not_grow_the_process(monkeypatch):
    monkeypatch.setattr(slim.get_default_graph(), "_keeps_every_op", False)

    def held_after(count):
        for _ in range(count):
            with slim.variable_scope("m", reuse=slim.AUTO_REUSE):
                net = slim.conv2d(np.ones((1, 4, 4, 1), "float32"), 2, 3, scope="c")
            slim.softmax(slim.flatten(slim.max_pool2d(net, 2))).numpy()
        gc.collect()
        return tracemalloc.get_traced_memory()[0]

    tracemalloc.start()
    try:
        before, after = held_after(70), held_after(150)
    finally:
        tracemalloc.stop()
    assert after - before < 30_000


def test_one_module_reads_frames():
    package = Path(slim.__file__).parent
    reading = re.compile(r"_getframe|currentframe|inspect\.stack|\.f_(code|back|locals|globals)\b")
    found = [path for path in package.rglob("*.py") if reading.search(path.read_text("utf-8"))]
    assert found == [package / "scoping" / "sites.py"]
