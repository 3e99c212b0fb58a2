"""Ctrl-C and the progress bar."""

import contextlib
import io
import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from numpy.testing import assert_equal

import slimlite as slim
from slimlite.compat import v1 as tf
from tests.training.models import Net, saved_steps, stored, unbroken

CHILD = """
import sys
from tests.training.models import Net

net = Net()

def batches(first):
    for step, batch in enumerate(net.batches(first)):
        if step == 3:
            print("training", flush=True)
        yield batch

net.train(sys.argv[1], 100_000, feeds=batches)
"""


@pytest.fixture
def ctrl_c():
    yield lambda: signal.raise_signal(signal.SIGINT)
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler


def test_ctrl_c_wakes_a_step_that_waits_for_input_and_saves(tmp_path, ctrl_c):
    queue = tf.FIFOQueue(2, "float32", [[]])
    loss = slim.Variable(1.0) * queue.dequeue()
    train_op = slim.learning.create_train_op(loss, tf.train.GradientDescentOptimizer(0.5))

    def step(session, *rest):
        if session.run(queue.size()) == 0:
            threading.Timer(0.05, ctrl_c).start()
        return slim.learning.train_step(session, *rest)

    with pytest.raises(KeyboardInterrupt):
        slim.learning.train(
            train_op, tmp_path, step, local_init_op=queue.enqueue_many([[1.0, 1.0]])
        )
    assert saved_steps(tmp_path) == [2]


@pytest.mark.skipif(os.name != "posix", reason="needs a pseudo-terminal")
def test_a_real_process_shows_a_bar_saves_on_sigint_and_resumes_exactly(tmp_path):
    import fcntl
    import struct
    import termios

    screen, terminal = os.openpty()
    fcntl.ioctl(terminal, termios.TIOCSWINSZ, struct.pack("4H", 24, 120, 0, 0))
    command, root = [sys.executable, "-c", CHILD, tmp_path], Path(__file__).parents[3]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=terminal, cwd=root) as child:
        os.close(terminal)
        shown = b""
        try:
            assert child.stdout.readline() == b"training\n"
            child.send_signal(signal.SIGINT)
            with contextlib.suppress(OSError):  # Linux's way to say that the other end is closed.
                while chunk := os.read(screen, 4096):
                    shown += chunk
            assert child.wait(60) == -signal.SIGINT
        finally:
            child.kill()
            os.close(screen)

    [step] = saved_steps(tmp_path)
    assert step >= 3
    assert b"Training: " in shown and b"/100000" in shown and b"loss = " in shown
    assert f"Training will resume from {tmp_path}/model.ckpt-{step}".encode() in shown
    Net().train(tmp_path, step + 2)
    assert_equal(stored(tmp_path), unbroken(step + 2))


def pressing(net, ctrl_c, times):
    """A step function that gets Ctrl-C at the start of the third step."""

    def step(session, *rest):
        for _ in range(times if session.run(net.step) == 2 else 0):
            ctrl_c()
        return slim.learning.train_step(session, *rest)

    return step


def test_ctrl_c_lets_the_step_finish(ctrl_c, tmp_path):
    net = Net()
    with pytest.raises(KeyboardInterrupt):
        net.train(tmp_path, 9, train_step_fn=pressing(net, ctrl_c, 1))
    assert net.step.numpy() == 3
    assert_equal(stored(tmp_path), unbroken(3))


def test_a_second_ctrl_c_neither_waits_nor_saves(ctrl_c, tmp_path):
    Net().train(tmp_path, 1)
    net = Net()
    with pytest.raises(KeyboardInterrupt):
        net.train(tmp_path, 9, train_step_fn=pressing(net, ctrl_c, 2))
    assert saved_steps(tmp_path) == [1]


def test_ctrl_c_while_loading_a_batch_saves(ctrl_c, tmp_path):
    net = Net()
    with pytest.raises(KeyboardInterrupt):
        net.train(tmp_path, feeds=(ctrl_c() if n == 2 else net.batch(n) for n in range(9)))
    assert_equal(stored(tmp_path), unbroken(2))


def test_trains_outside_the_main_thread(tmp_path):
    with ThreadPoolExecutor(1) as pool:
        pool.submit(Net().train, tmp_path, 2).result()
    assert_equal(stored(tmp_path), unbroken(2))


class Terminal(io.StringIO):
    def isatty(self):
        return True


def test_the_bar_goes_on_from_the_resumed_step(tmp_path):
    Net().train(tmp_path, 2)
    net = Net()
    with contextlib.redirect_stderr(Terminal()) as screen:
        net.train(tmp_path, feeds=list(net.batches(2, 5)))
    assert "2/5" in screen.getvalue() and "5/5" in screen.getvalue()


def test_a_terminal_needs_no_tqdm(monkeypatch):
    monkeypatch.setitem(sys.modules, "tqdm", None)
    net = Net()
    with contextlib.redirect_stderr(Terminal()) as screen:
        net.train(None, 2)
    assert (net.step.numpy(), screen.getvalue()) == (2, "")
