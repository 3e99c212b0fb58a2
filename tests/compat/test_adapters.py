"""What the recorded programs cannot show: errors, printing and the state of a Session."""

import numpy as np
import pytest

import slimlite as slim
from slimlite.compat import v1 as tf
from slimlite.compat.adapters import branches, framework


@pytest.mark.parametrize(
    ("expression", "error", "cause"),
    [
        ("tf.layers.conv2d(x, 2, 3, paddding='same')", TypeError, "conv2d.*paddding"),
        ("tf.layers.conv2d(x, 2, 3, data_format='NHWC')", ValueError, "channels_last"),
        ("tf.layers.conv2d(x[0], 2, 3)", ValueError, r"\[4, 4, 3\]"),
        ("tf.layers.conv2d(x, 2, 3, name='a', reuse=True)", ValueError, "a/kernel"),
        ("tf.layers.dense(x, 2, 'reloo')", ValueError, "reloo"),
        ("tf.layers.dense(x, 2, kernel_initializer='he')", ValueError, "he_normal"),
        ("tf.layers.max_pooling2d(x, 5, 1)", ValueError, "larger than the input"),
        ("tf.layers.batch_normalization(x, renorm=True)", NotImplementedError, "renorm"),
        ("tf.ConfigProto(allow_soft_placment=True)", ValueError, "allow_soft_placment"),
        ("tf.nest.map_structure(max, [1], [1, 2])", ValueError, "differ"),
        ("tf.nest.map_structure(max, [1], (1,))", TypeError, "differ"),
        ("tf.nest.pack_sequence_as([1, 2], [3])", ValueError, "2 leaves"),
        ("tf.sparse_to_dense([3], [2], 1.0).numpy()", ValueError, "3"),
        ("tf.contrib.training.HParams(rate=0.1).parse('rat=1')", ValueError, "'rate'"),
    ],
)
def test_a_mistake_is_named(expression, error, cause):
    with pytest.raises(error, match=cause):
        eval(expression, {"tf": tf, "x": tf.zeros([1, 4, 4, 3])})


def test_hints_change_no_result():
    config = tf.ConfigProto(device_count={"GPU": 0}, gpu_options=tf.GPUOptions(allow_growth=True))
    config.graph_options.optimizer_options.global_jit_level = tf.OptimizerOptions.ON_1
    with tf.device("/gpu:1"), tf.container("a"), tf.Session(config=config) as session:
        assert session.run(tf.add(1, 2), options=tf.RunOptions()) == 3
    assert not tf.test.is_gpu_available()


def test_uninitialized_variables_are_reported():
    first, _ = tf.Variable(1, name="first"), tf.get_local_variable("second", [])
    with tf.Session() as session:
        session.run(first.initializer)
        assert session.run(tf.report_uninitialized_variables()).tolist() == [b"second"]
        assert session.run(tf.report_uninitialized_variables([])).tolist() == []


@pytest.mark.parametrize("optimize", [False, True])
def test_nested_switches_run_one_path(optimize):
    first, second, ran = tf.placeholder(tf.bool, []), tf.placeholder(tf.bool, []), []
    off, on = branches.switch(1.0, first)
    paths = [*branches.switch(on, second), off]
    noted = [
        tf.py_func(lambda x, n=n: ran.append(n) or x, [x], x.dtype) for n, x in enumerate(paths)
    ]
    value, index = branches.merge(noted)
    with tf.Session(optimize=optimize) as session:
        for a, b, path in [(True, False, 0), (True, True, 1), (False, True, 2), (False, False, 2)]:
            assert session.run([value, index], {first: a, second: b}) == [1, path]
    assert ran == [0, 1, 2, 2]


def test_looking_into_a_checkpoint(tmp_path, capsys):
    tf.Variable([1.0, 2.0], name="w")
    slim.save(path := str(tmp_path / "model"))
    assert tf.contrib.framework.list_variables(checkpoint_dir=path) == [("w", [2])]
    np.testing.assert_array_equal(tf.contrib.framework.load_variable(path, "w"), [1, 2])
    framework.print_tensors_in_checkpoint_file(path, None, all_tensors=True)
    framework.print_tensors_in_checkpoint_file(path, "", all_tensors=False)
    assert capsys.readouterr().out.startswith("tensor_name:  w\n[1. 2.]\nw (DT_FLOAT) [2]\n")


@pytest.mark.parametrize(
    "call",
    [
        lambda x, flag: tf.layers.dropout(x, training=flag),
        lambda x, flag: tf.layers.batch_normalization(x, training=flag),
        lambda x, flag: tf.layers.dense(x, 2, trainable=flag),
        lambda x, flag: tf.nn.fused_batch_norm(x, [1.0], [0.0], is_training=flag),
        lambda x, flag: tf.Variable(1.0, trainable=flag),
        lambda x, flag: slim.conv2d(x, 2, 1, trainable=flag),
        lambda x, flag: slim.dropout(x, is_training=flag),
        lambda x, flag: slim.batch_norm(x, is_training=flag),
        lambda x, flag: slim.utils.smart_cond(flag, lambda: x, lambda: -x),
    ],
)
@pytest.mark.parametrize("flag", ["False", b"0"])
def test_text_does_not_turn_training_on(call, flag):
    with pytest.raises((TypeError, ValueError), match="must be a bool"):
        call(tf.ones([1, 2, 2, 1]), flag)


def test_the_checkpoint_reader_gives_tensorflows_types(tmp_path):
    variables = [
        tf.Variable([1.0], name="v"),
        tf.Variable("hi", name="s"),
        tf.Variable(3, name="n"),
    ]
    reader = tf.train.NewCheckpointReader(slim.save(tmp_path, variables))
    assert reader.get_variable_to_dtype_map()["v"] is tf.float32
    assert [type(reader.get_tensor(name)) for name in "vsn"] == [np.ndarray, bytes, np.int32]
    assert type(tf.train.load_variable(tmp_path, "s:0")) is bytes


def test_the_profiler_prints_its_tree_or_writes_it(capsys, tmp_path):
    tf.layers.dense(tf.placeholder(tf.float32, [None, 500]), 3, name="fc")
    builder = tf.profiler.ProfileOptionBuilder
    assert tf.profiler.profile().total_parameters == 1503
    text = capsys.readouterr().out
    assert "  fc (--/1.50k params)\n    fc/bias (3/3 params)" in text
    to_file = builder(builder.trainable_variables_parameter()).with_file_output(tmp_path / "a.txt")
    tf.profiler.profile(options=to_file.build())
    assert (tmp_path / "a.txt").read_text().strip() == text.strip()
    tf.profiler.profile(options=builder.float_operation())
    assert "2 ops no flops stats due to incomplete shapes" in capsys.readouterr().err


@pytest.mark.parametrize("option", [{"select": ["micros"]}, {"min_bytes": 1}, {"output": "pprof:"}])
def test_the_profiler_refuses_what_needs_a_traced_run(option):
    with pytest.raises(tf.errors.UnimplementedError, match=next(iter(option))):
        tf.profiler.profile(options=option)


def test_checking_every_op_names_the_first_that_goes_wrong():
    x = tf.placeholder(tf.float32, [])
    y = tf.sqrt(tf.log(x, name="culprit"))
    check = tf.add_check_numerics_ops()
    assert tf.Session().run([y, check], {x: 1})[0] == 0
    with pytest.raises(tf.errors.InvalidArgumentError, match="culprit:0"):
        tf.Session().run(check, {x: -1})


def test_the_swapping_saver_stores_averages_under_the_variables_names(tmp_path):
    v = tf.Variable(8.0, name="v")
    optimizer = tf.contrib.opt.MovingAverageOptimizer(tf.train.GradientDescentOptimizer(4), 0.75)
    step = optimizer.minimize(v * 1)
    with pytest.raises(ValueError, match="needs v/ExponentialMovingAverage too"):
        optimizer.swapping_saver([v])
    with tf.Session() as session:
        session.run(tf.global_variables_initializer())
        session.run(step)
        path = optimizer.swapping_saver().save(session, tmp_path / "model")
    assert [tf.train.load_variable(path, x) for x in ("v", "v/ExponentialMovingAverage")] == [7, 4]


def test_resources_lie_beside_the_caller():
    assert tf.resource_loader.get_path_to_datafile("test_adapters.py") == __file__


@pytest.mark.parametrize("optimize", [False, True])
def test_merging_integers_that_pass_several_switches(optimize):
    chosen, paths = tf.placeholder(tf.int32, []), []
    for case in range(3):
        x, y = (branches.switch([n, n], tf.equal(chosen, case))[1] for n in (1, 10))
        paths.append(x * case + y)
    session, merged = tf.Session(optimize=optimize), branches.merge(paths)
    for case in range(3):
        value, index = session.run(merged, {chosen: case})
        assert (value.tolist(), index) == ([10 + case] * 2, case)
