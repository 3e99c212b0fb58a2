import functools
from pathlib import Path

import numpy as np
import pytest

import slimlite as slim
from slimlite import errors
from slimlite.checkpoint import write_checkpoint

STORED = {
    "net/conv/weights": np.arange(6, dtype="float32").reshape(2, 3),
    "net/conv/biases": np.full(3, 7, "float32"),
    "net/conv/weights/Adam": np.zeros((2, 3), "float32"),
}


@pytest.fixture
def prefix(tmp_path):
    write_checkpoint(tmp_path / "model[1].ckpt", STORED)
    return tmp_path / "model[1].ckpt"


def zeros(name, shape, dtype="float32"):
    return slim.get_variable(name, initializer=np.zeros(shape, dtype))


@pytest.mark.parametrize("suffix", ["", ".index", ".data-00000-of-00001", None])
def test_restoring_ignores_what_the_model_lacks(prefix, suffix):
    weights, _ = zeros("net/conv/weights", (2, 3)), zeros("net/conv/biases", 3)
    doubled = weights * 2
    assert not doubled.numpy().any()
    slim.restore(prefix.parent if suffix is None else f"{prefix}{suffix}")
    np.testing.assert_array_equal(doubled.numpy(), STORED["net/conv/weights"] * 2)


def test_one_error_lists_every_problem_and_nothing_is_assigned(prefix):
    good, _ = zeros("net/conv/weights", (2, 3)), zeros("net/conv/biases", 4)
    zeros("conv/weights/Adam", (2, 3)), zeros("unheard_of", 1)
    with pytest.raises(errors.NotFoundError) as failure:
        slim.restore(prefix)
    for words in (
        "Key conv/weights/Adam not found in checkpoint. Did you mean 'net/conv/weights/Adam'?",
        "Key unheard_of not found in checkpoint.\n",
        "net/conv/biases is float32[3] in the checkpoint, but float32[4] in the model.",
    ):
        assert words in str(failure.value)
    assert not good.numpy().any()


@pytest.mark.parametrize(("shape", "dtype"), [((3, 2), "float32"), ((2, 3), "float64")])
def test_a_misfit_has_the_type_of_error_that_tensorflow_raises(prefix, shape, dtype):
    variables = [zeros("net/conv/weights", shape, dtype)]
    with pytest.raises(errors.InvalidArgumentError, match="nothing was restored"):
        slim.Saver().restore(slim.Session(), prefix)
    with pytest.raises(ValueError, match="nothing was restored"):
        slim.assign_from_checkpoint(prefix, variables)


def test_a_damaged_file_is_named_and_nothing_is_assigned(prefix):
    variables = [zeros("net/conv/biases", 3), zeros("net/conv/weights", (2, 3))]
    data = Path(f"{prefix}.data-00000-of-00001")
    content = bytearray(data.read_bytes())
    content[20] ^= 1
    data.write_bytes(content)
    with pytest.raises(errors.DataLossError, match="data-00000-of-00001"):
        slim.restore(prefix)
    assert not any(each.any() for each in slim.run(variables))


def test_restoring_needs_a_model_and_a_checkpoint(prefix):
    with pytest.raises(ValueError, match="Build the model first"):
        slim.restore(prefix)
    zeros("v", 1)
    with pytest.raises(ValueError, match=r"model\[1\].ckpt"):
        slim.Saver().restore(slim.Session(), prefix.parent / "other.ckpt")


def test_restoring_under_other_names_with_gaps_and_reshaping(prefix):
    flat, absent, session = zeros("flat", 6), zeros("absent", 1), slim.Session()
    renamed = {"net/conv/weights": flat, "absent": absent}
    with pytest.warns(UserWarning, match="left alone: absent"):
        slim.assign_from_checkpoint_fn(prefix, renamed, True, reshape_variables=True)(session)
    assert session.run(flat).tolist() == list(range(6))
    with pytest.warns(UserWarning, match="nothing to restore"):
        assert slim.assign_from_checkpoint_fn(prefix, [absent], ignore_missing_vars=True) is None


def test_assigning_with_an_op_and_its_feeds(prefix):
    biases, other = zeros("net/conv/biases", 3), zeros("other", (2, 1))
    slim.run(*slim.assign_from_checkpoint(prefix, [biases]))
    slim.run(*slim.assign_from_values({"other": [4, 5]}))
    assert (biases.numpy().tolist(), other.numpy().tolist()) == ([7, 7, 7], [[4], [5]])


def steps_in(folder):
    return sorted(path.stem for path in folder.glob("*.index"))


def test_a_saver_numbers_its_checkpoints_and_keeps_the_newest(tmp_path):
    step = slim.get_or_create_global_step()
    saver, advance, session = slim.Saver(max_to_keep=2), step.assign_add(10), slim.Session()
    write_checkpoint(tmp_path / "best", STORED)
    session.run(step.initializer)
    for _ in range(3):
        session.run(advance)
        saved = saver.save(session, tmp_path / "model", global_step=step)
    assert saved == slim.latest_checkpoint(tmp_path) == str(tmp_path / "model-30")
    assert steps_in(tmp_path) == ["best", "model-20", "model-30"]
    assert 'model_checkpoint_path: "model-30"' in (tmp_path / "checkpoint").read_text()
    assert slim.load_variable(tmp_path / "model-20", "global_step") == 20


def test_saving_over_one_prefix_by_two_spellings_never_deletes_it(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    variable, saver, session = zeros("v", 1), slim.Saver(max_to_keep=1), slim.Session()
    variable.load([1], session)
    for path in ("model", tmp_path / "model", "./model"):
        saver.save(session, path)
    assert slim.load_variable(tmp_path, "v") == [1]


def test_a_saver_may_be_given_a_folder_as_tensorflow_programs_do(tmp_path):
    variable, saver, session = zeros("v", 1), slim.Saver(), slim.Session()
    variable.load([3], session)
    saved = saver.save(session, f"{tmp_path}/run/")
    for path in (saved, slim.latest_checkpoint(tmp_path / "run")):
        variable.load([0], session)
        saver.restore(session, path)
        assert session.run(variable) == [3]


def test_save_prunes_only_its_own_series_and_only_if_asked(tmp_path):
    zeros("v", 1)
    slim.save(tmp_path / "other", global_step=1)
    for step in range(3):
        slim.save(tmp_path, global_step=step)
    assert len(steps_in(tmp_path)) == 4
    slim.save(tmp_path, global_step=3, max_to_keep=2)
    assert steps_in(tmp_path) == ["model.ckpt-2", "model.ckpt-3", "other-1"]


def test_saving_an_uninitialized_variable_writes_nothing(tmp_path):
    zeros("v", 1)
    with pytest.raises(errors.FailedPreconditionError, match="uninitialized value v"):
        slim.Saver().save(slim.Session(), tmp_path / "model")
    assert list(tmp_path.iterdir()) == []


def test_every_dtype_makes_the_round_trip(tmp_path):
    values = [np.float16(1.5), np.int64(2**40), np.array([True]), np.zeros((0, 2)), [b"\0a", b""]]
    variables = [slim.Variable(value) for value in values]
    expected, saved, session = slim.run(variables), slim.save(tmp_path), slim.Session()
    slim.Saver().restore(session, saved)
    for got, want in zip(session.run(variables), expected):
        np.testing.assert_array_equal(got, want, strict=True)


@pytest.mark.parametrize(
    ("name", "mapping"),
    [
        ("mine/biases", {"net/conv/": "mine/"}),
        ("conv/biases", {"net/": "/"}),
        ("mine/net/conv/biases", {"/": "mine/"}),
        ("mine/b", {"net/conv/biases": "mine/b"}),
    ],
)
def test_a_checkpoint_can_give_initial_values(prefix, name, mapping):
    variable = zeros(name, 3)
    slim.init_from_checkpoint(prefix, mapping)
    assert variable.numpy().tolist() == [7, 7, 7]
    with slim.Session() as session:
        session.run(slim.global_variables_initializer())
        assert session.run(variable).tolist() == [7, 7, 7]


@pytest.mark.parametrize(
    ("mapping", "words"),
    [({"net/": "typo/"}, "no variables in the scope"), ({"/": "/"}, "Key mine/b not found")],
)
def test_initial_values_that_do_not_map(prefix, mapping, words):
    zeros("mine/b", 3)
    with pytest.raises(ValueError, match=words):
        slim.init_from_checkpoint(prefix, mapping)


def test_a_model_built_on_float64_by_mistake_is_told_so(tmp_path):
    slim.fully_connected(np.ones((1, 2), "float32"), 3)
    slim.save(tmp_path)
    slim.reset_default_graph()
    slim.fully_connected(np.ones((1, 2)), 3)
    with pytest.raises(slim.errors.InvalidArgumentError, match=r'astype\("float32"\)'):
        slim.restore(tmp_path)


@pytest.mark.filterwarnings("ignore:The model has no variable")
@pytest.mark.parametrize("name", ["net/conv/biases", "net/step"])
def test_a_mapped_scope_passes_over_plain_variables(prefix, name):
    weights, plain = zeros("net/conv/weights", (2, 3)), slim.Variable([0.0] * 3, name=name)
    slim.init_from_checkpoint(prefix, {"/": "/"})
    assert weights.numpy().any()
    assert not plain.numpy().any()


@pytest.mark.parametrize(
    ("given", "wanted"),
    [((54,), (3, 3, 3, 2)), ((3, 3, 1, 8), (3, 3, 4, 2)), ((4, 2), (1, 1, 4, 2)), ((1, 5), (5, 1))],
)
def test_assigned_values_may_have_axes_merged_or_split(given, wanted):
    variable, value = zeros("v", wanted), np.arange(np.prod(given), dtype="float32")
    slim.run(*slim.assign_from_values({"v": value.reshape(given)}))
    np.testing.assert_array_equal(variable.numpy().ravel(), value)


@pytest.mark.parametrize(
    ("given", "wanted"),
    [
        ((2, 3, 3, 3), (3, 3, 3, 2)),
        ((4, 4, 1, 1), (1, 1, 4, 4)),
        ((3, 1, 3, 3), (3, 3, 3, 1)),
        ((2, 6), (6, 2)),
        ((5, 12), (2, 2, 3, 5)),
    ],
)
def test_assigned_values_with_axes_in_another_order_are_refused(given, wanted):
    zeros("v", wanted)
    with pytest.raises(ValueError, match=r"v is .* would scramble"):
        slim.assign_from_values({"v": np.ones(given)})


def kept(folder):
    return sorted(path.stem for path in folder.glob("*.index"))


def test_a_negative_max_to_keep_keeps_all(tmp_path):
    zeros("v", 1)
    for step in range(3):
        slim.save(tmp_path / "m", global_step=step, max_to_keep=-1)
    assert kept(tmp_path) == ["m-0", "m-1", "m-2"]


@pytest.mark.parametrize("by_saver", [False, True])
def test_pruning_goes_on_beside_another_prefix(by_saver, tmp_path):
    zeros("v", 1)
    with slim.Session() as session:
        session.run(slim.global_variables_initializer())
        save_best = functools.partial(slim.Saver().save, session) if by_saver else slim.save
        for step in range(7, 12):
            slim.save(tmp_path / "m", global_step=step, max_to_keep=2)
            save_best(tmp_path / "best")
    assert kept(tmp_path) == ["best", "m-10", "m-11"]


def test_a_step_that_the_state_file_has_let_go_of_is_spared(tmp_path):
    zeros("v", 1)
    slim.save(tmp_path / "m", global_step=1)
    write_checkpoint(tmp_path / "m-0", STORED)
    slim.save(tmp_path / "m", global_step=2, max_to_keep=1)
    assert kept(tmp_path) == ["m-0", "m-2"]
