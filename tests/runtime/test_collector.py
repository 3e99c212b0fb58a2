import gc
import os

import pytest

from slimlite.runtime.collector import collector_paused


@pytest.fixture(autouse=True)
def collecting_afterwards():
    yield
    gc.enable()


def test_a_pause_that_ends_as_another_begins_leaves_the_collector_on(monkeypatch):
    other_thread, isenabled = collector_paused(), gc.isenabled
    other_thread.__enter__()

    def interrupted():
        answer = isenabled()
        other_thread.__exit__(None, None, None)
        return answer

    with monkeypatch.context() as patch:
        patch.setattr(gc, "isenabled", interrupted)
        with collector_paused():
            pass
    assert gc.isenabled()


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("enabled", [True, False])
def test_a_child_forked_during_a_pause_has_the_collector_as_it_was_before(enabled):
    (gc.enable if enabled else gc.disable)()
    with collector_paused():
        if not (child := os.fork()):
            os._exit(gc.isenabled())
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == enabled
