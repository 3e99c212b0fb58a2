"""The C kernels' threads: several callers, fork, sleep, signals and exit."""

import os
import signal
import subprocess
import sys
import textwrap
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from slimlite.kernels import native
from slimlite.kernels.backend import Activation
from slimlite.kernels.native.backend import NativeBackend
from slimlite.kernels.window import Window
from tests.kernels.cases import GARBAGE, Draw, garbage

pytestmark = pytest.mark.skipif(native._kernels is None, reason="the C extension is not built")

PRELUDE = """
import os, threading, time
import numpy as np
from slimlite.kernels.backend import Activation
from slimlite.kernels.native.backend import NativeBackend
from slimlite.kernels.window import Window

def convolve(size=3, channels=32):
    window = Window((size, size), (1, 1), (1, 1), "SAME")
    weights = np.ones((size, size, channels, channels), np.float32)
    x = np.ones((1, 64, 64, channels), np.float32)
    kernel = NativeBackend(3, "baseline").convolution(weights, window, None, Activation(), True)
    out = np.empty_like(x)
    kernel(x, None, out)
    assert abs(out[0, 32, 32, 0] - size * size * channels) < 0.1

def threads():
    return set(os.listdir("/proc/self/task"))
"""
needs_proc = pytest.mark.skipif(not os.path.isdir("/proc/self/task"), reason="needs Linux's /proc")


def run_script(body):
    command = [sys.executable, "-c", PRELUDE + textwrap.dedent(body)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def layer(backend, size, channels, side):
    """A function that runs one convolution, into a given array or else a new one."""
    draw, window = Draw(0), Window((size, size), (1, 1), (1, 1), "SAME")
    weights = draw.weights((size, size, channels, channels))
    x = draw.finite((1, side, side, channels)).copy()
    kernel = backend.convolution(weights, window, None, Activation(), True)

    def run(out=None):
        out = garbage(x.shape) if out is None else out
        kernel(x, None, out)
        return out

    return run


@pytest.mark.parametrize("size", [1, 3])
def test_callers_at_once_get_the_same_bits(native_backend, size):
    run = layer(native_backend, size, 48, 30)
    with ThreadPoolExecutor(4) as callers:
        results = list(callers.map(lambda _: run().tobytes(), range(24)))
    assert set(results) == {run().tobytes()}


def test_the_thread_count_may_change_from_call_to_call():
    runs = [layer(NativeBackend(threads, "baseline"), 3, 32, 32) for threads in (1, 7, 2, 5)]
    assert len({run().tobytes() for run in runs * 5}) == 1


@pytest.fixture
def alarm():
    """Call a handler a few milliseconds from now."""
    before = signal.getsignal(signal.SIGALRM)

    def set_alarm(handler):
        signal.signal(signal.SIGALRM, handler)
        signal.setitimer(signal.ITIMER_REAL, 0.01)

    yield set_alarm
    signal.setitimer(signal.ITIMER_REAL, 0)
    signal.signal(signal.SIGALRM, before)


@pytest.mark.parametrize("threads", [1, 2])
def test_ctrl_c_ends_one_long_kernel(alarm, threads):
    backend = NativeBackend(threads, "baseline")
    short, long = layer(backend, 3, 32, 32), layer(backend, 25, 32, 600)  # 460 GFLOP
    want, out, seen = short(), garbage((1, 600, 600, 32)), []

    def handler(*_):
        seen.append(short())  # A handler may itself run kernels.
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        alarm(handler)
        long(out)
    assert (out == GARBAGE).any()
    np.testing.assert_array_equal(seen, [want])
    np.testing.assert_array_equal(short(), want)


@pytest.mark.parametrize("in_bands", [False, True])
def test_ctrl_c_ends_a_tape_of_short_kernels(alarm, in_bands):
    backend, images = NativeBackend(2, "baseline"), [garbage((1, 300, 300, 16)) for _ in range(3)]
    with backend.recording() as commands:
        backend.curve("tanh", *images[:2])
        backend.curve("tanh", *images[1:])
        backend.copy(images[2], last := garbage(images[2].shape))
    pairs = [(commands[0], False), (commands[1], in_bands)] * 5_000 + [(commands[2], False)]
    tape = backend.tape(pairs, [*images, last])
    with pytest.raises(KeyboardInterrupt):
        alarm(signal.default_int_handler)
        tape([*images, last := garbage(last.shape)])
    assert (last == GARBAGE).all()


@needs_proc
def test_idle_helpers_sleep_and_a_forked_child_gets_its_own():
    script = """
        before = threads()
        convolve()
        helpers = threads() - before
        assert len(helpers) == 2
        for helper in helpers:
            while open(f"/proc/self/task/{helper}/stat").read().rsplit(")")[-1].split()[0] != "S":
                time.sleep(0.001)

        def keep_busy():
            while not done:
                convolve()

        done, busy = False, threading.Thread(target=keep_busy)
        busy.start()
        for _ in range(4):
            time.sleep(0.003)
            child = os.fork()
            if not child:
                convolve()
                os._exit(len(threads()))
            print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), end=" ")
        done = True
    """
    assert run_script(script) == "3 3 3 3"


def test_python_exits_cleanly_during_a_daemon_threads_kernel():
    script = """
        threading.Thread(target=convolve, args=(31, 64), daemon=True).start()
        time.sleep(0.1)
        print("done")
    """
    assert run_script(script) == "done"
