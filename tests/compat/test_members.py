"""The methods and keywords of TensorFlow's classes that few programs use."""

import pickle

import numpy as np
import pytest

import slimlite as slim
import slimlite.compat.v1 as tf


def test_a_variable_updates_and_reads_its_rows():
    v = tf.Variable([[1.0], [2.0], [3.0]])
    rows = tf.IndexedSlices(tf.constant([[10.0]]), tf.constant([2]))
    assert v.scatter_mul(rows).numpy().ravel().tolist() == [1, 2, 30]
    assert v.scatter_update(rows).numpy().ravel().tolist() == [1, 2, 10]
    assert v.scatter_nd_sub([[0, 0]], [4.0]).numpy().ravel().tolist() == [-3, 2, 10]
    assert v.sparse_read([2, 0]).numpy().tolist() == [[10], [-3]]
    assert v.gather_nd([[1, 0]]).numpy().tolist() == [2]
    with pytest.raises(TypeError, match="IndexedSlices"):
        v.scatter_add([1.0])


def test_a_layer_counts_gets_and_sets_its_weights():
    layer = tf.layers.Dense(2, input_shape=(3,))
    assert layer.compute_output_shape([None, 3]).as_list() == [None, 2]
    assert not tf.global_variables() and not layer.built
    y = layer(tf.ones([1, 3]))
    layer.set_weights([np.ones((3, 2)), [1, 2]])
    assert (y.name, y.numpy().tolist()) == ("dense/BiasAdd:0", [[4, 5]])
    assert (layer.count_params(), layer.get_weights()[1].tolist()) == (8, [1, 2])


def test_a_layer_takes_its_name_by_position():
    assert tf.layers.MaxPooling2D(2, 2, "valid", "channels_last", "pool").name == "pool"


@pytest.mark.parametrize(
    ("use", "name"),
    [
        (lambda: tf.Session().partial_run, "Session.partial_run"),
        (lambda: tf.Session.reset(""), "Session.reset"),
        (lambda: tf.layers.Dense(1).output_mask, "output_mask"),
        (lambda: tf.layers.Dense(1, weights=[]), "weights"),
        (lambda: tf.train.update_checkpoint_state("a", "b", None, None, [1.0]), "timestamps"),
    ],
)
def test_what_is_lacking_is_refused_by_name(use, name):
    with pytest.raises(tf.errors.UnimplementedError, match=name):
        use()


def test_a_lacking_member_is_not_found_by_hasattr():
    assert not hasattr(tf.Session(), "partial_run")


def test_dtypes_have_tensorflows_numbers():
    kinds = [tf.float32, tf.string, tf.bool, tf.uint16, tf.float16, tf.uint64]
    assert [each.as_datatype_enum for each in kinds] == [1, 7, 10, 17, 19, 23]
    assert [tf.as_dtype(each.as_datatype_enum) for each in kinds] == kinds
    assert tf.DType(9) is tf.int64 is tf.as_dtype(109)
    with pytest.raises(TypeError, match="14"):
        tf.as_dtype(14)


def test_errors_take_keywords_and_have_codes():
    error = tf.errors.NotFoundError(node_def=None, op=None, message="gone")
    assert (str(error), pickle.loads(pickle.dumps(error)).error_code) == ("gone", 5)
    assert tf.errors.OpError(None, None, "odd", 11).error_code == 11


def test_a_scope_gets_variables_from_outside():
    with tf.variable_scope("a", initializer=tf.ones_initializer()) as scope:
        pass
    v = scope.get_variable(None, "v", [1])
    assert (v.name, v.numpy()) == ("a/v:0", 1) and scope.get_variable(None, "v", reuse=True) is v


def test_nests_can_expand_composites():
    array = tf.TensorArray(tf.float32, 1).write(0, 2.0)
    assert tf.nest.flatten([array], expand_composites=True) == [array.flow]
    assert tf.nest.map_structure(tf.identity, array, expand_composites=True).read(0).numpy() == 2


@pytest.mark.parametrize("how", [{"create_aux_logits": False}, {}])
def test_inception_v3_can_leave_out_its_second_head(how):
    usual = [] if how else [0.8, 16, 1.0, slim.softmax, True, None, False, "Net"]
    images = tf.placeholder(tf.float32, [1, 96, 96, 3])
    y, points = slim.nets.inception.inception_v3(images, 10, False, *usual, **how)
    assert "AuxLogits" not in points and y.name.startswith("InceptionV3/" if how else "Net/")
