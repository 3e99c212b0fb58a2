import sys

import pytest

import slimlite as slim
import slimlite.compat.v1 as tf

L2 = slim.l2_regularizer(0.01)


def here(offset=0):
    return __file__, sys._getframe(1).f_lineno + offset


def images():
    return slim.placeholder("float32", [None, 8, 8, 3])


def net(is_training=True, regularizer=None, inputs=None, **normalization):
    with (
        slim.variable_scope("net", reuse=slim.AUTO_REUSE),
        slim.arg_scope([slim.conv2d], normalizer_fn=slim.batch_norm),
        slim.arg_scope([slim.conv2d], weights_regularizer=regularizer),
        slim.arg_scope([slim.batch_norm], **normalization),
        slim.arg_scope([slim.batch_norm, slim.dropout], is_training=is_training),
    ):
        x = slim.conv2d(images() if inputs is None else inputs, 4, 3, scope="conv1")
        x = slim.dropout(slim.flatten(slim.conv2d(x, 4, 3, scope="conv2")), scope="drop")
        return slim.linear(x, 3, scope="logits")


def loss_of(logits):
    return tf.losses.sparse_softmax_cross_entropy(slim.placeholder("int32", [None]), logits)


def sgd():
    return tf.train.GradientDescentOptimizer(0.1)


def updates():
    return slim.get_collection(slim.GraphKeys.UPDATE_OPS)


def found(outputs, **options):
    return [(each.kind, *each.layers) for each in slim.audit(outputs, **options)]


BOTH = "net/conv1/BatchNorm", "net/conv2/BatchNorm"


@pytest.mark.parametrize(
    "name", ["alexnet_v2", "overfeat", "vgg_a", "resnet_v1_50", "resnet_v2_50", "mobilenet_v1"]
)
def test_a_bundled_net_is_clean_in_training(name):
    network = slim.nets.get_net(name)
    size = network.default_image_size
    logits, end_points = network(slim.placeholder("float32", [2, size, size, 3]), 3, True)
    loss_of(slim.array.reshape(logits, [2, 3]))
    train_op = slim.learning.create_train_op(tf.losses.get_total_loss(), sgd())
    assert found([train_op, end_points], steps=10**6) == []


@pytest.mark.parametrize(
    "name", [name for name in slim.nets.NETS if not name.endswith(("101", "152", "200"))]
)
def test_a_bundled_net_is_clean_for_inference(name):
    network = slim.nets.get_net(name)
    size = network.default_image_size
    logits, end_points = network(slim.placeholder("float32", [1, size, size, 3]))
    findings = slim.audit([slim.softmax(logits), end_points])
    assert not findings
    assert str(findings) == "The audit found no mistakes."


@pytest.mark.parametrize(
    "reader",
    [
        slim.softmax,
        slim.nn.log_softmax,
        slim.math.sigmoid,
        loss_of,
        lambda x: slim.nn.softmax(slim.array.concat([x, x], 1)[:, :4] / 2),
        lambda x: tf.losses.softmax_cross_entropy(tf.ones_like(x), x),
        lambda x: tf.losses.sigmoid_cross_entropy(tf.ones_like(x), x),
        lambda x: slim.losses.sigmoid_cross_entropy(x, tf.ones_like(x)),
        lambda x: tf.nn.weighted_cross_entropy_with_logits(tf.ones_like(x), x, 2.0),
    ],
)
def test_the_default_relu_on_logits(reader):
    logits = slim.fully_connected(slim.flatten(images()), 3, scope="logits")
    site, output = here(-1), reader(logits)
    (finding,) = slim.audit(output)
    assert (finding.kind, finding.layer, finding.site) == ("relu_on_logits", "logits", site)
    assert "activation_fn=None" in finding.remedy
    assert f"test_auditing.py:{site[1]}: logits" in str(finding)
    assert slim.audit(logits) == (finding,)


def test_a_relu_that_is_asked_for_or_pooled_is_no_mistake():
    asked = slim.conv2d(images(), 3, 1, activation_fn=slim.nn.relu)
    pooled = slim.math.reduce_mean(slim.conv2d(images(), 3, 1), [1, 2])
    points = slim.spatial_softmax(slim.conv2d(images(), 3, 1))
    assert found([slim.softmax(asked), slim.softmax(pooled), points]) == []


@pytest.mark.parametrize("options", [{}, {"renorm": True}, {"fused": False}, {"trainable": False}])
def test_training_mode_in_an_inference_graph(options):
    assert found(net(**options)) == [("training_mode", *BOTH), ("training_mode", "net/drop")]


def test_training_mode_is_traced_to_its_cause():
    with slim.arg_scope([slim.batch_norm], is_training=True):
        site, x = here(-1), slim.batch_norm(images())
    x = slim.nn.dropout(slim.dropout(x), 0.5)
    scoped, default, bare = slim.audit(tf.layers.batch_normalization(x, training=False))
    assert scoped.site == site
    assert "True by default" in default.remedy
    assert bare.site == here(-4)


def test_a_mode_that_is_fed_or_a_loss_to_train_on_is_no_mistake():
    assert found(net(slim.placeholder("bool", []))) == []
    assert found(slim.nn.dropout(net(False), slim.placeholder("float32", []))) == []
    assert found(loss_of(net())) == []


def test_a_validation_tower_in_training_mode_beside_a_trained_one():
    inputs = images()
    trained = net(inputs=inputs)
    spare_head = slim.dropout(trained)
    train_op = slim.learning.create_train_op(loss_of(trained), sgd())
    assert found([train_op, spare_head]) == []
    assert [kind for kind, *_ in found(net(inputs=inputs))] == ["training_mode"] * 2


@pytest.mark.parametrize("fed", [False, True])
def test_updates_that_training_never_runs(fed):
    logits = net(slim.placeholder("bool", []) if fed else True)
    step, site = sgd().minimize(loss_of(logits)), here()
    assert found(step) == found(logits) == [("updates_not_run", *BOTH)]
    assert slim.audit(step)[0].site == site
    assert found([step, updates()]) == []
    whole = tf.group(step, *updates())
    assert found(whole) == found(logits) == []


def test_updates_that_run_by_another_way():
    assert found(sgd().minimize(loss_of(net(updates_collections=None)))) == []


def test_gradients_summed_for_a_later_step():
    logits = net()
    pairs = sgd().compute_gradients(loss_of(logits))
    sums = [tf.Variable(tf.zeros(v.shape), trainable=False) for _, v in pairs]
    with slim.control_dependencies(updates()):
        adding = [total.assign_add(g) for total, (g, _) in zip(sums, pairs)]
    step = sgd().apply_gradients([(total, v) for total, (_, v) in zip(sums, pairs)])
    assert found(logits) == found([adding, step]) == []


def test_updates_of_frozen_layers():
    loss = loss_of(net())
    head = slim.get_trainable_variables("net/(conv2|logits)")
    train_op = slim.learning.create_train_op(loss, sgd(), variables_to_train=head)
    assert found(train_op) == [("frozen_updates", BOTH[0])]
    other = slim.get_trainable_variables("net/conv1")  # As in a GAN.
    second = slim.learning.create_train_op(loss, sgd(), variables_to_train=other)
    assert found(train_op) == found(second) == []


def test_a_decay_too_slow_for_the_steps():
    train_op = slim.learning.create_train_op(loss_of(net()), sgd())
    (finding,) = slim.audit(train_op, steps=1000)
    assert (finding.kind, *finding.layers) == ("slow_decay", *BOTH)
    assert "decay=0.999, the moving mean and variance are still 37%" in finding.problem
    assert "0.995 or less, or train for 4,603 steps" in finding.remedy
    assert found(train_op) == found(train_op, steps=4603) == []
    slim.reset_default_graph()
    assert found(net(decay=0.995), steps=1000) == []


def test_a_setting_that_every_call_overrides():
    with slim.arg_scope([slim.conv2d, slim.max_pool2d], padding="VALID", stride=2):
        site = here(-1)
        x = slim.conv2d(images(), 4, 3, 1, "SAME", scope="conv")
        with slim.arg_scope([slim.max_pool2d], padding="SAME"):
            x = slim.max_pool2d(x, 2, scope="pool")
    (finding,) = slim.audit(x)
    assert finding[:3] == ("unused_setting", ("conv", "pool"), site)
    assert "padding='VALID'" in finding.problem
    assert f"'SAME' from its call at tests/inspection/test_auditing.py:{site[1] + 2}" in str(
        finding.problem
    )


def test_a_mode_that_a_bundled_net_overrides():
    with slim.arg_scope(slim.nets.resnet_v1.resnet_arg_scope()):
        with slim.arg_scope([slim.batch_norm], is_training=False):
            output, _ = slim.nets.resnet_v1.resnet_v1_50(images())
    mode, setting = slim.audit(output)
    assert mode.site == here(-2) and "Pass is_training=False" in mode.remedy
    assert setting.site == here(-4) and len(setting.layers) == 53
    assert "and 50 more." in str(setting)


def test_a_setting_that_is_repeated_or_used_elsewhere_is_no_mistake():
    with slim.arg_scope([slim.conv2d], padding="VALID", stride=2):
        x = slim.conv2d(images(), 4, 3, 1, "VALID")
        slim.conv2d(images(), 4, 3, padding="SAME")
    assert found(x) == []


def test_a_regularizer_that_the_loss_leaves_out():
    logits = net(False, L2)
    loss, total = loss_of(logits), tf.losses.get_total_loss()
    expected = [("regularizer_left_out", "net/conv1", "net/conv2")]
    assert found(loss) == expected
    assert found(total) == found([loss, total]) == found(logits) == []
    step = sgd().minimize(loss)
    assert found([step, total]) == found(logits) == expected


def test_a_regularizer_in_the_loss_or_on_frozen_weights_is_no_mistake():
    loss = loss_of(net(False, L2))
    assert found(sgd().minimize(loss, var_list=slim.get_variables("net/logits"))) == []
    with slim.name_scope("tower"):
        assert found(sgd().minimize(tf.losses.get_total_loss())) == []


def test_findings_show_in_a_notebook():
    text = slim.audit(net())._repr_html_()
    assert "2 mistakes" in text and "<b>net/drop</b>" in text


@pytest.mark.parametrize(
    ("outputs", "steps", "message"),
    [
        ({}, None, "empty"),
        (net, None, "Pass the tensor"),
        ([1.0], None, "Expected a tensor"),
        ([], 0, "steps"),
    ],
)
def test_bad_arguments(outputs, steps, message):
    with pytest.raises((TypeError, ValueError), match=message):
        slim.audit(outputs, steps=steps)
