import asyncio
import gc
import inspect
import threading
import warnings
import weakref

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import slimlite as slim
from slimlite.scoping import current_call


@slim.add_arg_scope
def pool(inputs, size=1, padding="VALID", *, stride=2):
    """Says what it was given."""
    return size, padding, stride


@slim.add_arg_scope
def anything(**kwargs):
    return kwargs


@slim.add_arg_scope
def recorded(inputs, size=1, options=None):
    return current_call()


def here():
    return inspect.currentframe().f_back.f_lineno


def test_inner_scopes_override_outer_ones_until_they_end():
    with slim.arg_scope([pool], size=2, padding="SAME"):
        with slim.arg_scope((pool,), size=3):
            assert pool(0) == (3, "SAME", 2)
        assert pool(0) == (2, "SAME", 2)
    assert pool(0) == (1, "VALID", 2)


def test_explicit_arguments_win_by_keyword_and_by_position():
    with slim.arg_scope([pool], size=2, padding="SAME", stride=5):
        assert pool(0, 7, stride=1) == (7, "SAME", 1)


def test_a_saved_scope_replaces_those_in_force():
    with slim.arg_scope([pool], size=2) as saved:
        pass
    with slim.arg_scope([pool], padding="SAME"):
        with slim.arg_scope(saved):
            assert pool(0) == (2, "VALID", 2)
        with slim.arg_scope({}):
            assert pool(0) == (1, "VALID", 2)


def test_a_scope_is_a_dict_that_can_be_written_by_hand_or_edited():
    key = slim.arg_scope_func_key(pool)
    with slim.arg_scope({key: {"size": 4}}) as scope:
        assert scope == slim.current_arg_scope() == {key: {"size": 4}}
    scope[key]["stride"] = 9
    with slim.arg_scope(scope):
        assert pool(0) == (4, "VALID", 9)


def test_entering_a_saved_scope_does_not_change_it():
    with slim.arg_scope([pool], size=2) as saved:
        pass
    with slim.arg_scope(saved) as again, slim.arg_scope([pool], size=3):
        again[slim.arg_scope_func_key(pool)]["stride"] = 1
    assert list(saved.values()) == [{"size": 2}]


def test_introspection():
    assert slim.has_arg_scope(pool) and not slim.has_arg_scope(len)
    assert slim.arg_scoped_arguments(pool) == ("size", "padding", "stride")
    assert list(inspect.signature(pool).parameters) == ["inputs", "size", "padding", "stride"]
    assert pool.__doc__ == "Says what it was given."
    assert "return size, padding, stride" in inspect.getsource(pool)


def test_methods_and_open_ended_functions_take_defaults():
    class Model:
        @slim.add_arg_scope
        def layer(self, size=1):
            return size

    with slim.arg_scope([anything, Model.layer], size=3):
        assert (anything(), Model().layer(), Model().layer(4)) == ({"size": 3}, 3, 4)


@pytest.mark.parametrize(
    ("arguments", "keywords", "error", "words"),
    [
        ([len], {"size": 3}, ValueError, "len is not decorated with @add_arg_scope"),
        (pool, {"size": 3}, TypeError, r"Put it in a list: arg_scope\(\[pool\]"),
        ({}, {"size": 3}, ValueError, "saved scope cannot be given keywords"),
        ({"size": 3}, {}, TypeError, "'size' maps to 3"),
    ],
)
def test_a_bad_scope_is_refused_and_leaves_the_enclosing_one(arguments, keywords, error, words):
    with slim.arg_scope([pool], size=2):
        with pytest.raises(error, match=words), slim.arg_scope(arguments, **keywords):
            pass
        assert pool(0)[0] == 2


def test_an_exception_ends_the_scope():
    with pytest.raises(KeyError), slim.arg_scope([pool], size=2):
        raise KeyError
    assert slim.current_arg_scope() == {}


def test_a_misspelt_keyword_warns_on_entry_and_fails_at_the_call():
    with pytest.warns(UserWarning, match="'paddding'.*Did you mean 'padding'") as caught:
        line, scope = here(), slim.arg_scope([pool], paddding="SAME")
        with scope, pytest.raises(TypeError) as failure:
            pool(0)
    assert caught[0].filename == __file__
    assert f"arg_scope at {__file__}:{line}. Did you mean 'padding'?" in str(failure.value)


def test_a_keyword_that_only_some_listed_functions_take_does_not_warn():
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        with slim.arg_scope([pool, recorded], padding="SAME"):
            assert pool(0)[1] == "SAME"
            with pytest.raises(TypeError, match="a scope that does not list recorded"):
                recorded(0)


def test_threads_do_not_see_each_others_scopes():
    both_inside, seen = threading.Barrier(2), {}

    def work(size):
        with slim.arg_scope([pool], size=size):
            both_inside.wait()
            seen[size] = pool(0)[0]
            both_inside.wait()

    threads = [threading.Thread(target=work, args=(size,)) for size in (3, 4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert seen == {3: 3, 4: 4}


def test_tasks_do_not_see_each_others_scopes():
    async def work(size):
        with slim.arg_scope([pool], size=size), slim.name_scope(f"task{size}"):
            await asyncio.sleep(0)
            return pool(0)[0], slim.constant(1).op.name

    async def both():
        return await asyncio.gather(work(3), work(4))

    assert asyncio.run(both()) == [(3, "task3/Const"), (4, "task4/Const")]


def test_a_call_records_where_each_argument_came_from():
    outer = here() + 1
    with slim.arg_scope([recorded], size=2):
        with slim.arg_scope([recorded], size=3):
            call = recorded(np.zeros((2, 5), "float32"))
    assert call.arguments == {"size": 3, "inputs": "float32[2, 5]"}
    assert call.explicit == {"inputs"}
    setting = call.settings["size"]
    assert (setting.site.line, setting.overrode.site.line) == (outer + 1, outer)
    assert (setting.overrode.value, call.site) == (2, (__file__, outer + 2))


def test_the_record_keeps_no_array_alive():
    array = np.zeros(3)
    alive = weakref.ref(array)
    with slim.arg_scope([recorded], options={"deep": [array]}):
        call = recorded(array, size=lambda array=array: array)
    del array
    gc.collect()
    assert alive() is None and call.arguments["options"] == {"deep": ["float64[3]"]}


KEYWORDS = st.dictionaries(st.sampled_from("abc"), st.integers(0, 9))


@settings(derandomize=True, max_examples=50, deadline=None, database=None)
@given(st.lists(KEYWORDS, max_size=5), KEYWORDS)
def test_nesting_is_merging_dicts_from_the_outside_in(scopes, explicit):
    def descend(remaining, expected):
        assert anything(**explicit) == expected | explicit
        if remaining:
            with slim.arg_scope([anything], **remaining[0]):
                descend(remaining[1:], expected | remaining[0])
            assert anything() == expected

    descend(scopes, {})


def test_scopes_that_are_never_left_end_with_the_block_around_them():
    graph = slim.get_default_graph()
    inner = [slim.arg_scope([slim.conv2d], padding="VALID"), slim.variable_scope("inner")]
    with slim.arg_scope([slim.max_pool2d], stride=1), slim.variable_scope("outer"):
        for each in inner:
            each.__enter__()
    for each in [*inner, None]:  # As the garbage collector would end them.
        assert slim.current_arg_scope() == {}
        assert graph.get_name_scope() == slim.get_variable_scope().name == ""
        assert each is None or not each.__exit__(None, None, None)
