import itertools

from hypothesis import given
from hypothesis import strategies as st

import slimlite as slim
from slimlite.graph.names import Names

NAMES = st.sampled_from(["a", "a_1", "a_2", "a_3", "a_1_1", "a_01", "a_0", "b", "b_2", "_1", ""])


@given(st.lists(st.tuples(NAMES, st.sampled_from(["exact", "unique", "look"])), max_size=25))
def test_names_behave_as_a_plain_set(steps):
    names, plain = Names(), set()
    for name, how in steps:
        assert (name in names) == (name in plain)
        if how != "exact":
            suffixes = (f"_{number}" if number else "" for number in itertools.count())
            suffix = next(each for each in suffixes if name + each not in plain)
            assert names.suffix(name) == suffix
            name += suffix
        if how != "look":
            names.add(name)
            plain.add(name)


def test_numbering_goes_on_in_scopes_that_are_open_or_hold_an_op(monkeypatch):
    monkeypatch.setattr(slim.get_default_graph(), "_keeps_every_op", False)
    with slim.name_scope("held_1") as held:
        kept = slim.constant(0)
        slim.constant(0)
    with slim.name_scope("open_1"):
        slim.constant(0)
        for _ in range(300):
            with slim.name_scope(None), slim.name_scope("turn") as last:
                slim.constant(0)
        assert (last, slim.constant(0).name) == ("turn_299/", "open_1/Const_1:0")
    with slim.name_scope(held):
        assert (kept.name, slim.constant(0).name) == ("held_1/Const:0", "held_1/Const_2:0")
