"""Save in child processes that are killed at every step, or that run out of room.

`python -m tests.checkpoint.crashes SCENARIO FOLDER` runs in a process of its own, because forking
is quick but is not safe among the threads of a test run.
"""

import errno
import itertools
import os
import shutil
import signal
import sys
from pathlib import Path

import numpy as np

from slimlite import checkpoint, errors
from tests.checkpoint.samples import assert_same, read_all

USUAL = ["checkpoint", "m.data-00000-of-00001", "m.index"]
CHANGES = {"open", "write", "flush", "replace", "link", "remove"}


def weights(step):
    return {"step": np.array(step), "w": np.full(300 + step, step, "float32")}


def save(folder, step):
    checkpoint.write_checkpoint(folder / "m", weights(step))
    checkpoint.update_checkpoint_state(folder, folder / "m")


def saved_step(folder):
    """Return the step that the folder restores to, having checked that it is whole."""
    if not checkpoint.checkpoint_exists(folder):
        return None
    arrays = read_all(checkpoint.load_checkpoint(folder))
    assert_same(arrays, weights(int(arrays["step"])))
    return int(arrays["step"])


def save_in_child(folder, step, prepare, save=save):
    """Return the child's exit code: 0 if it saved, 2 if it had no room, negative if killed."""
    child = os.fork()
    if child == 0:
        code = 1
        try:
            prepare()
            save(folder, step)
            code = 0
        except errors.ResourceExhaustedError as error:
            code = 2 if str(folder) in str(error) else 1
        finally:
            os._exit(code)
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])


def die_at(moment):
    """Return a set-up after which the process is killed on its nth call that may change a file."""
    calls = itertools.count()

    def watch(frame, event, function):
        if event == "c_call" and function.__name__ in CHANGES:
            local = frame.f_locals
            idle = function.__name__ == "remove" and not os.path.exists(local["path"])
            reads = frame.f_code.co_name in ("reading", "is_table", "_opened_folder")
            if not idle and not reads and next(calls) == moment:
                os.kill(os.getpid(), signal.SIGKILL)

    return lambda: sys.setprofile(watch)


def crash_everywhere(start, step, depth, seen):
    """Kill a save at each moment, and go on from each new kind of wreck with another save."""
    before, outcomes = saved_step(start), set()
    for moment in itertools.count():
        folder = start.with_name(f"{start.name}-{moment}")
        # Copying must keep hard links, which a careless save would write through.
        folder.mkdir()
        twins = {}
        for path in start.iterdir():
            twin = twins.setdefault(path.stat().st_ino, folder / path.name)
            if twin.exists():
                os.link(twin, folder / path.name)
            else:
                shutil.copy(path, twin)
        code = save_in_child(folder, step, die_at(moment))
        now, names = saved_step(folder), sorted(os.listdir(folder))
        if code == 0:
            assert (now, names, outcomes) == (step, USUAL, {before, step})
            return
        assert code == -signal.SIGKILL
        assert now == step if step in outcomes else now in (before, step)
        outcomes.add(now)
        kind = (now == step, *(name for name in names if name.startswith("m.data")))
        if depth > 1 and kind not in seen:
            seen.add(kind)
            crash_everywhere(folder, step + 1, depth - 1, seen)
        save(folder, 9)
        assert (saved_step(folder), sorted(os.listdir(folder))) == (9, USUAL)


def next_step(folder):
    """Whatever a killed save or removal of one step leaves, the save of another clears away."""

    def series(folder, step):
        checkpoint.write_checkpoint(folder / "m-1", weights(step))
        checkpoint.write_checkpoint(folder / "m-1", weights(step))
        checkpoint.remove_checkpoint(folder / "m-1")

    for moment in itertools.count():
        run = folder / str(moment)
        run.mkdir()
        (run / "notes.data.tmp").touch()
        code = save_in_child(run, 1, die_at(moment), series)
        checkpoint.write_checkpoint(run / "m-2", weights(2))
        whole = checkpoint.checkpoint_exists(run / "m-1")
        if whole:
            assert_same(read_all(checkpoint.load_checkpoint(run / "m-1")), weights(1))
        stems = [name.partition(".")[0] for name in sorted(os.listdir(run))]
        assert stems == ["m-1", "m-1"] * whole + ["m-2", "m-2", "notes"], os.listdir(run)
        if code == 0:
            return


def first_save(folder):
    checkpoint.write_checkpoint(folder.parent / "warm", {})
    crash_everywhere(folder, 1, 1, set())


def twice_in_a_row(folder):
    save(folder, 1)
    crash_everywhere(folder, 2, 2, set())


def without_hard_links(folder):
    def refuse(source, target):
        raise OSError(errno.EPERM, "This file system has no hard links")

    os.link = refuse
    save(folder, 1)
    crash_everywhere(folder, 2, 1, set())


def full_disk(folder):
    import resource

    def limit(size):
        return lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))

    save(folder, 1)
    for size in (0, 10, 600, 1215):
        assert save_in_child(folder, 2, limit(size)) == 2
        assert (saved_step(folder), sorted(os.listdir(folder))) == (1, USUAL)
    assert save_in_child(folder, 2, limit(1216)) == 0

    limit(10)()
    for attempt in (
        lambda: checkpoint.write_checkpoint(folder / "m", {"a": 1}),  # The index does not fit.
        lambda: checkpoint.update_checkpoint_state(folder, folder / "other"),
    ):
        try:
            attempt()
        except errors.ResourceExhaustedError:
            assert (saved_step(folder), sorted(os.listdir(folder))) == (2, USUAL)
        else:
            raise AssertionError("The limit had no effect.")


if __name__ == "__main__":
    os.fsync = lambda descriptor: None  # It guards against power cuts, not kills, and is slow.
    start = Path(sys.argv[2], "run")
    start.mkdir()
    globals()[sys.argv[1]](start)
