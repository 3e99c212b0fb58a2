"""A small net with batch norm, and its batches, for the tests of the loops."""

import itertools
from pathlib import Path

import numpy as np

import slimlite as slim
from slimlite.training.summary.events import summary_iterator


class Net:
    """Builds in a new default graph, with the same first weights each time."""

    def __init__(self, classes=3, **options):
        slim.reset_default_graph()
        slim.set_random_seed(0)
        self.classes = classes
        self.images = slim.placeholder("float32", [None, 6, 6, 2], name="images")
        self.labels = slim.placeholder("int64", [None], name="labels")
        body = slim.conv2d(self.images, 4, 3, normalizer_fn=slim.batch_norm, scope="body")
        self.logits = slim.fully_connected(slim.flatten(body), classes, None, scope="head")
        self.loss = slim.losses.sparse_softmax_cross_entropy(self.logits, self.labels)
        self.step = slim.get_or_create_global_step()
        rate = slim.optimizers.exponential_decay(0.01, self.step, 4, 0.5)
        adam = slim.optimizers.AdamOptimizer(rate)
        self.train_op = slim.learning.create_train_op(self.loss, adam, **options)

    def batch(self, step):
        rng = np.random.default_rng(step)
        return {self.images: rng.random((8, 6, 6, 2)), self.labels: rng.integers(0, 2, 8)}

    def batches(self, first=0, last=None):
        return map(self.batch, itertools.count(first) if last is None else range(first, last))

    def train(self, logdir, steps=None, **options):
        options.setdefault("feeds", self.batches)
        return slim.learning.train(self.train_op, logdir, number_of_steps=steps, **options)


def current():
    return slim.run({variable.op.name: variable for variable in slim.get_variables()})


def stored(path):
    return {name: slim.load_variable(path, name) for name, _ in slim.list_variables(path)}


def unbroken(steps):
    """All variables after this many steps of a hand-written loop."""
    net = Net()
    for batch in net.batches(0, steps):
        slim.run(net.train_op, batch)
    return current()


def saved_steps(folder):
    return sorted(int(path.stem.rpartition("-")[2]) for path in Path(folder).glob("*.index"))


def scalars(folder, tag):
    """The steps and values that a folder's event files hold for one tag."""
    events = (e for path in sorted(Path(folder).glob("events.*")) for e in summary_iterator(path))
    return [(e.step, v.simple_value) for e in events for v in e.summary.value if v.tag == tag]
