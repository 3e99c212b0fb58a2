"""One model, trained with Adam on fixed batches, for TensorFlow 1.15 (Python 3.7) and slimlite."""

import numpy as np


def batch(step):
    rng = np.random.RandomState(step)
    return rng.rand(8, 6, 6, 2).astype("float32"), rng.randint(0, 3, 8)


def build(tf, slim):
    """The placeholders, the logits in inference mode, and the training step."""
    images, labels = tf.placeholder("float32", [None, 6, 6, 2]), tf.placeholder("int64", [None])

    def net(training):
        options = {"is_training": training, "decay": 0.5, "scale": True}
        with tf.variable_scope("net", reuse=tf.AUTO_REUSE):
            x = slim.conv2d(images, 4, 3, normalizer_fn=slim.batch_norm, normalizer_params=options)
            return slim.fully_connected(slim.flatten(slim.max_pool2d(x, 2)), 3, activation_fn=None)

    loss = tf.losses.sparse_softmax_cross_entropy(labels, net(True))
    step = slim.learning.create_train_op(loss, tf.train.AdamOptimizer(0.01))
    return images, labels, net(False), step


def train(tf, slim, steps, restore=None, save=None):
    """The logits for one batch after taking these steps."""
    with tf.Graph().as_default(), tf.Session() as session:
        images, labels, logits, step = build(tf, slim)
        saver = tf.train.Saver(save_relative_paths=True)
        if restore:
            saver.restore(session, restore)
        else:
            session.run(tf.global_variables_initializer())
        for number in steps:
            session.run(step, dict(zip((images, labels), batch(number))))
        if save:
            saver.save(session, save, write_meta_graph=False, write_state=False)
        return session.run(logits, {images: batch(100)[0]})
