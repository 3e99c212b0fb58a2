"""The thread pool, the limit on BLAS's threads, and each thread's scratch space."""

import gc
import os
import signal
import subprocess
import sys
import threading
import warnings
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import threadpoolctl

from slimlite.kernels.backend import Activation
from slimlite.kernels.tuned import TunedBackend, blas, memory, threads
from slimlite.kernels.tuned.threads import for_each
from slimlite.kernels.window import Window

PATIENCE = 20
SAME_3X3 = Window((3, 3), (1, 1), (1, 1), "SAME")


def in_each_of(count, task):
    """Call `task` once in each of `count` threads, all at the same time."""
    barrier = threading.Barrier(count, timeout=PATIENCE)
    for_each(lambda _: (barrier.wait(), task()), range(count), count)


def blas_threads():
    libraries = threadpoolctl.ThreadpoolController().select(user_api="blas").lib_controllers
    return {library.get_num_threads() for library in libraries}


@pytest.fixture
def two_blas_threads():
    with threadpoolctl.threadpool_limits(2, "blas"):
        if blas_threads() != {2}:
            pytest.skip("this BLAS has no thread count to set")
        yield


def make_kernel(count, channels=32):
    weights = np.random.default_rng(0).standard_normal((3, 3, channels, channels), np.float32)
    return TunedBackend(count).convolution(weights, SAME_3X3, None, Activation("relu"), True)


def convolve(kernel, x):
    out = np.empty_like(x)
    with TunedBackend(1).running():
        kernel(x, None, out)
    return out


def run_python(code):
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, timeout=60)
    assert done.returncode == 0, done.stderr
    return done.stdout.split()


@pytest.mark.parametrize("count", [1, 2, 5])
@pytest.mark.parametrize("items", [0, 1, 100])
def test_every_item_is_done_once(count, items):
    done = []
    for_each(done.append, range(items), count)
    assert sorted(done) == list(range(items))


def test_threads_are_kept_between_calls():
    in_each_of(3, lambda: None)
    before = set(threading.enumerate())
    in_each_of(3, lambda: None)
    assert set(threading.enumerate()) <= before


def test_a_helpers_exception_reaches_the_caller_and_the_pool_lives_on():
    caller, names = threading.current_thread(), set()

    def fail_in_helper():
        if threading.current_thread() is not caller:
            raise MemoryError("no room")

    with pytest.raises(MemoryError, match="no room"):
        in_each_of(2, fail_in_helper)
    in_each_of(3, lambda: names.add(threading.current_thread().name))
    assert len(names) == 3


@pytest.mark.skipif(not hasattr(signal, "pthread_kill"), reason="needs POSIX signals")
def test_ctrl_c_is_raised_only_once_helpers_have_stopped():
    caller, pause, finished = threading.current_thread(), threading.Event(), []

    def interrupt_twice():
        if threading.current_thread() is not caller:
            for _ in range(2):
                pause.wait(0.05)
                signal.pthread_kill(caller.ident, signal.SIGINT)
            pause.wait(0.05)
            finished.append(True)

    with pytest.raises(KeyboardInterrupt):
        in_each_of(2, interrupt_twice)
    assert finished


def test_an_error_abandons_the_remaining_items():
    started = []

    def fail(item):
        started.append(item)
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        for_each(fail, range(100), 3)
    assert len(started) <= 3


def test_no_thread_warns_about_floats():
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        in_each_of(3, lambda: np.zeros(3) / 0)
    assert not caught


def test_a_task_may_share_out_work_of_its_own():
    done = []
    in_each_of(3, lambda: for_each(done.append, range(4), 3))
    assert sorted(done) == sorted(3 * [0, 1, 2, 3])


def test_the_pool_keeps_no_array_alive():
    array = np.zeros(3)
    reference = weakref.ref(array)
    for_each(array.fill, range(3), 3)
    del array
    gc.collect()
    assert reference() is None


def test_tiny_inputs_wake_no_thread(monkeypatch):
    monkeypatch.setattr(threads, "_pool", threads._Pool())
    kernel = make_kernel(2, channels=8)
    convolve(kernel, np.ones((1, 8, 8, 8), np.float32))
    assert threads._pool.size == 0
    convolve(kernel, np.ones((1, 200, 200, 8), np.float32))
    assert threads._pool.size == 1


def test_many_threads_may_call_one_kernel():
    rng = np.random.default_rng(1)
    images = [rng.standard_normal((1, side, 50, 32), np.float32) for side in range(1, 90, 4)]
    alone, shared = make_kernel(3), make_kernel(3)
    with ThreadPoolExecutor(4) as callers:
        results = list(callers.map(lambda x: convolve(shared, x), images))
    for x, result in zip(images, results):
        np.testing.assert_array_equal(result, convolve(alone, x))


def test_scratch_space_is_reused_and_bounded():
    def sizes_kept():
        kernel = make_kernel(1)
        for side in [150, *range(1, 150, 13)]:
            convolve(kernel, np.ones((1, side, side + 1, 32), np.float32))
        assert memory.scratch("columns", [1 << 24]).size == 1 << 24
        assert np.shares_memory(memory.scratch("columns", [9]), memory.scratch("columns", [5, 5]))
        return [buffer.nbytes for buffer in memory._slots.buffers.values()]

    with ThreadPoolExecutor(1) as fresh:
        assert sum(fresh.submit(sizes_kept).result()) < 16 << 20


def test_running_is_reentrant_and_restores_blas_after_an_error(two_blas_threads):
    with pytest.raises(ValueError, match="failed"), TunedBackend(2).running():
        with TunedBackend(1).running():
            assert blas_threads() == {1}
        assert blas_threads() == {1}
        raise ValueError("failed")
    assert blas_threads() == {2}


def test_blas_is_restored_by_whichever_run_ends_last(two_blas_threads):
    context = TunedBackend(2).running()
    with ThreadPoolExecutor(1) as other:
        with context:
            other.submit(context.__enter__).result()
        assert other.submit(blas_threads).result() == {1}
        other.submit(context.__exit__, None, None, None).result()
    assert blas_threads() == {2}


def test_a_limit_that_is_per_thread_is_set_in_helpers_too(monkeypatch):
    class Library(threading.local):
        count = 4

        def get_num_threads(self):
            return self.count

        def set_num_threads(self, count):
            self.count = count

    library, seen = Library(), []
    monkeypatch.setattr(blas, "_limited", lambda per_thread: [library] if per_thread else [])
    with TunedBackend(3).running():
        in_each_of(3, lambda: seen.append(library.count))
    assert (seen, library.count) == ([1, 1, 1], 4)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_child_forked_during_another_threads_run_gets_helpers_and_its_blas_back():
    code = """
import os, threading
from concurrent.futures import ThreadPoolExecutor
import threadpoolctl
from slimlite.kernels.tuned import TunedBackend
from slimlite.kernels.tuned.threads import for_each

def meet():
    barrier = threading.Barrier(2, timeout=20)
    for_each(lambda _: barrier.wait(), range(2), 2)

before = threadpoolctl.threadpool_info()
meet()
other = ThreadPoolExecutor(1)
other.submit(TunedBackend(2).running().__enter__).result()
if os.fork() == 0:
    with TunedBackend(2).running():
        meet()
    print(threadpoolctl.threadpool_info() == before, flush=True)
    os._exit(0)
print(os.wait()[1])
"""
    assert run_python(code) == ["True", "0"]


def test_importing_starts_no_thread_and_kernels_still_work_at_exit():
    code = """
import atexit, sys, threading
from slimlite.kernels.tuned import TunedBackend
from slimlite.kernels.tuned.threads import for_each

def late():
    done = []
    for_each(done.append, range(5), 2)
    print(len(done))

TunedBackend(2)
print("threadpoolctl" in sys.modules, threading.active_count())
atexit.register(late)
"""
    assert run_python(code) == ["False", "1", "5"]
