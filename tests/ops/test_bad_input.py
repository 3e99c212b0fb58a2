"""Bad input gets an error that names the cause, while building if it can be known then."""

import numpy as np
import pytest

import slimlite as slim
import slimlite.compat.v1 as tf

ONES, IMAGE = np.ones((2, 3), "float32"), np.ones((1, 4, 4, 3), "float32")
KERNEL = np.ones((3, 3, 3, 2), "float32")


def fed(value):
    """A tensor of which nothing is known until it is run."""
    return tf.placeholder_with_default(value, None)


def flag():
    return tf.placeholder("bool", [])


WHILE_BUILDING = {
    "ragged": lambda: tf.constant([[1], [2, 3]]),
    "None values not supported": lambda: tf.reshape(ONES, [None, 3]),
    "does not fit in uint8": lambda: tf.constant(300, "uint8"),
    "do not fit the shape": lambda: tf.constant([1, 2, 3], shape=[2]),
    "Cast one of them": lambda: tf.add(tf.constant(1), tf.constant(1.0)),
    "Cast it to a float type": lambda: tf.sqrt(tf.constant(4)),
    "cannot be broadcast together": lambda: tf.add(ONES, ONES.T),
    "both 'keepdims' and 'keep_dims'": lambda: tf.reduce_sum(ONES, keepdims=True, keep_dims=True),
    "axis 2 is out of range": lambda: tf.reduce_sum(ONES, 2),
    "axis 3 is out of range": lambda: tf.tensordot(ONES, ONES, [[3], [1]]),
    "axis must be known": lambda: tf.sort(ONES, tf.placeholder("int32", [])),
    "rank of .* must be known": lambda: tf.tensordot(fed(ONES), ONES, 1),
    "inner dimensions must be equal": lambda: tf.matmul(ONES, ONES),
    "not an equation for 1 inputs": lambda: tf.einsum("ij,jk", ONES),
    "with 6 elements": lambda: tf.reshape(ONES, [4, -1]),
    "Can not squeeze axis 0": lambda: tf.squeeze(ONES, 0),
    "not a permutation": lambda: tf.transpose(ONES, [0, 0]),
    "tensors first and the axis second": lambda: tf.concat(0, [ONES, ONES]),
    "equal except along axis 0": lambda: tf.concat([ONES, ONES.T], 0),
    "evenly divisible by 2 but is 3": lambda: tf.split(ONES, 2, 1),
    "do not add up": lambda: tf.split(ONES, [1, 1], 1),
    "index 2 is out of bounds": lambda: tf.constant(ONES)[2],
    "Use gather": lambda: tf.constant(ONES)[[0, 1]],
    "var is not supported": lambda: tf.strided_slice(ONES, [0], [1], var=tf.Variable(ONES)),
    "REFLECT padding .* at most 1": lambda: tf.pad(ONES, [[2, 0], [0, 0]], "REFLECT"),
    "constant_values needs": lambda: tf.pad(ONES, [[1, 0], [0, 0]], "REFLECT", constant_values=1),
    "never get from 0 to 3": lambda: tf.range(0, 3, -1),
    "both x and y": lambda: tf.where([True], [1]),
    "updates must have shape": lambda: tf.scatter_nd([[0]], [1, 2], [3]),
    "k must be 0": lambda: tf.matrix_diag([1, 2], k=1),
    "square matrices": lambda: tf.matrix_inverse(ONES),
    "at least k = 4": lambda: tf.nn.top_k(ONES, 4),
    "ord of a vector": lambda: tf.norm(ONES, "fro"),
    "divisible by 4": lambda: tf.depth_to_space(IMAGE, 2),
    "has 3 channels, but the kernel": lambda: tf.nn.conv2d(IMAGE, KERNEL[:, :, :2], 1, "SAME"),
    "padding must be": lambda: tf.nn.conv2d(IMAGE, KERNEL, 1, "FULL"),
    "1 along the batch": lambda: tf.nn.max_pool(IMAGE, [2, 2, 1, 1], 1, "SAME"),
    "cannot be transposed back": lambda: tf.nn.conv2d_transpose(
        IMAGE[..., :2], KERNEL, [1, 9, 9, 3], 2
    ),
    "must be class numbers": lambda: tf.nn.sparse_softmax_cross_entropy_with_logits(
        labels=[[0] * 3] * 2, logits=ONES
    ),
    "keep_prob must be": lambda: tf.nn.dropout(ONES, 0.0),
    "needs a maxval": lambda: tf.random_uniform([2], dtype="int32"),
    "size must be a positive": lambda: tf.image.resize_bilinear(IMAGE, [0, 2]),
    "3 dimensions": lambda: tf.image.flip_left_right(ONES),
    "must have size 3": lambda: tf.image.rgb_to_hsv(IMAGE[..., :2]),
    "height must be >=": lambda: tf.image.crop_to_bounding_box(IMAGE, 2, 0, 3, 3),
    "a score for each": lambda: tf.image.non_max_suppression(np.ones((2, 4)), [1.0], 1),
    "area_range must be": lambda: tf.image.sample_distorted_bounding_box(
        [4, 4, 3], [[[0.0, 0, 1, 1]]], area_range=[0.5, 2]
    ),
    "needs a variable": lambda: tf.assign(tf.constant(1), 2),
    "needs a function for each branch": lambda: tf.cond(flag(), tf.constant(1), tf.constant(2)),
    "same number and types": lambda: tf.cond(flag(), lambda: 1, lambda: 1.0),
    "same dict keys": lambda: tf.cond(flag(), lambda: {"a": 1}, lambda: {"b": 1}),
    "single bool": lambda: tf.cond(tf.constant([True, False]), lambda: 1, lambda: 2),
    "returns 1 values for 2": lambda: tf.while_loop(lambda i, j: i < j, lambda i, j: i, [0, 1]),
    "give map_fn a dtype": lambda: tf.map_fn(tf.to_int32, ONES),
    "from a handle": lambda: tf.TensorArray("float32", handle=tf.constant(0)),
    "must be integers": lambda: tf.assert_integer(ONES),
    "must be of type": lambda: tf.assert_type(ONES, tf.int32),
    "Expected scalar": lambda: tf.assert_scalar(ONES),
}

WHILE_RUNNING = {
    "You must feed": lambda: tf.placeholder("float32") + 1,
    "with 6 elements": lambda: tf.reshape(fed(ONES), [4]),
    "incompatible": lambda: tf.ensure_shape(fed(ONES), [3, None]),
    "division by zero": lambda: fed(1) // 0,
    "Integer division by zero": lambda: tf.scatter_div(tf.Variable([1]), [0], [0]),
    r"index -1 is not in \[0, 2\)": lambda: tf.gather(ONES, fed([-1])),
    r"\[0, 3\] does not index": lambda: tf.gather_nd(ONES, fed([[0, 3]])),
    "Out of bounds": lambda: tf.unravel_index(fed(6), [2, 3]),
    "segment id 2 is not in": lambda: tf.unsorted_segment_sum(ONES, fed([0, 2]), 2),
    "SegmentSum/assert_non_negative": lambda: tf.segment_sum(ONES, fed([-1, 0])),
    "indices cannot be negative, but one is -1": lambda: tf.dynamic_stitch([fed([-1, 0])], [ONES]),
    "ReverseSequence/assert_non_negative": lambda: tf.reverse_sequence(ONES, fed([-1, 0]), 1),
    "out of bound": lambda: tf.confusion_matrix(fed([2]), [0], 2),
    "each of 0 to 1 once": lambda: tf.invert_permutation(fed([0, 0])),
    "not invertible": lambda: tf.matrix_inverse(fed(ONES[:, :2])),
    "not positive definite": lambda: tf.cholesky(fed([[-1.0]])),
    "label 3 is not in": lambda: tf.nn.sparse_softmax_cross_entropy_with_logits(
        labels=fed([0, 3]), logits=ONES
    ),
    "box_ind has values outside": lambda: tf.image.crop_and_resize(
        IMAGE, [[0, 0, 1, 1]], fed([1]), [2, 2]
    ),
    "iou_threshold must be": lambda: tf.image.non_max_suppression(np.ones((1, 4)), [1.0], 1, 2.0),
    "height must be <=": lambda: tf.image.pad_to_bounding_box(fed(IMAGE[0]), 0, 0, 3, 4),
    "Need value.shape >= size": lambda: tf.random_crop(fed(ONES), [3, 3]),
    "dynamic_size=True": lambda: tf.TensorArray("int32", 1).write(1, 1).stack(),
    "has not been written": lambda: tf.TensorArray("int32", 1).read(0),
    "size cannot be negative": lambda: tf.TensorArray("int32", fed(-1), True).size(),
    r"assertion failed: \[seen\] \[1.0 1.0...\]": lambda: tf.Assert(fed(False), ["seen", ONES], 2),
}


@pytest.mark.parametrize("message", WHILE_BUILDING)
def test_while_building(message):
    with pytest.raises((ValueError, TypeError), match=message):
        WHILE_BUILDING[message]()


@pytest.mark.parametrize("message", WHILE_RUNNING)
def test_while_running(message):
    result = WHILE_RUNNING[message]()
    with pytest.raises(tf.errors.InvalidArgumentError, match=f"(?s){message}.*test_bad_input.py"):
        slim.run(result)


@pytest.mark.parametrize(
    "build",
    [
        lambda: tf.gather(ONES, [[0]], batch_dims=1),
        lambda: tf.gather_nd(ONES, [[0]], batch_dims=1),
        lambda: tf.reverse_sequence(ONES, [1], 1),
        lambda: tf.dynamic_partition(ONES, [0], 1),
        lambda: tf.boolean_mask(ONES, [True]),
    ],
)
def test_too_few_entries_for_the_batch_are_not_broadcast(build):
    with pytest.raises(ValueError, match="compatible"):
        build()
