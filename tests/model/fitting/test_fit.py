import itertools
import logging
import shutil

import numpy as np
import pytest

import slimlite as slim
from slimlite.compat import v1 as tf
from slimlite.data.preprocessing import Preprocessing
from slimlite.training.summary.events import summary_iterator
from tests.model import samples
from tests.model.samples import X, Y, assert_same_weights, dense, normalized, plain, weights

BATCHES = [(X[n : n + 10], Y[n : n + 10]) for n in range(0, 50, 10)]
SGD = {"optimizer": "sgd", "learning_rate": 0.1, "schedule": "constant"}


@pytest.fixture
def folder(tmp_path):
    return samples.write_folder(tmp_path / "photos")


def fitted(fn, *data, **options):
    model = slim.Model(fn)
    model.fit(*data, **options)
    return model


def test_the_steps_are_those_of_a_hand_written_loop(tmp_path):
    model = slim.Model(dense)
    model(X)
    start = model.save(tmp_path)
    history = model.fit(BATCHES, epochs=2, optimizer=slim.optimizers.MomentumOptimizer(0.1, 0.9))

    x, y = slim.placeholder("float32", [None, 4]), slim.placeholder("int64", [None])
    tf.losses.sparse_softmax_cross_entropy(y, dense(x))
    slim.restore(start)
    optimizer = slim.optimizers.MomentumOptimizer(0.1, 0.9)
    step = slim.learning.create_train_op(tf.losses.get_total_loss(), optimizer)
    slim.learning.train(step, None, feeds=[{x: a, y: b} for a, b in BATCHES * 2])
    for variable in slim.get_model_variables():
        np.testing.assert_allclose(weights(model)[variable.op.name], variable.numpy(), atol=1e-6)
    assert [(each.number, each.step) for each in history.epochs] == [(1, 5), (2, 10)]


def test_every_form_of_the_same_data_gives_the_same_weights():
    def refilled():
        x, y = np.empty((10, 4), "float32"), np.empty(10, int)
        for x[:], y[:] in itertools.cycle(BATCHES):
            yield x, y

    listed = fitted(dense, BATCHES, epochs=2)
    assert_same_weights(fitted(dense, refilled(), steps=10), listed)
    arrays = fitted(dense, X, Y, epochs=2)
    for data in ([(X, Y)], [X.astype("float64"), Y[:, None]], [X.tolist(), np.eye(3)[Y]]):
        assert_same_weights(fitted(dense, *data, epochs=2), arrays, 1e-6)
    assert not np.allclose(fitted(dense, X, Y, epochs=2, seed=1)(X), arrays(X), atol=0.01)


def test_a_loss_of_ones_own_with_two_inputs():
    def loss(outputs, labels):
        return slim.math.square(outputs[:, 0] - labels)

    model, target = slim.Model(lambda a, b: slim.linear(a * b, 1)), 3 * X[:, 0] ** 2
    history = model.fit((X, X), target, loss=loss, learning_rate=0.3, epochs=60, held_out=0.2)
    assert history.held_out.examples == 10 and history.held_out.accuracy is None
    result = model.evaluate((X, X, target), loss=loss, batch_size=7)
    assert result.loss == pytest.approx(np.mean((model(X, X)[:, 0] - target) ** 2), rel=1e-3)
    assert result.loss < 0.05 and "Held-out loss" in repr(history)


def test_losses_that_take_the_labels_first_get_them_first():
    model, hot = fitted(dense, X, Y, epochs=1), np.eye(3, dtype="float32")[Y]
    losses = None, slim.losses.softmax_cross_entropy, tf.losses.softmax_cross_entropy
    found = [model.evaluate(X, hot, loss=each).loss for each in losses]
    assert found == pytest.approx([found[0]] * 3)


@pytest.mark.parametrize(
    "wrap",
    [slim.softmax, lambda y: (y, {}), lambda y: {"other": y[:, :1], "Logits": y[:, None, None]}],
)
def test_logits_are_found_in_what_a_function_returns(wrap):
    model, expected = fitted(lambda x: wrap(dense(x)), X, Y, steps=3), fitted(dense, X, Y, steps=3)
    assert_same_weights(model, expected, 1e-6)
    assert model.predict(X)[7].probability == pytest.approx(expected.predict(X)[7].probability)


def test_evaluate_counts_by_class():
    model = fitted(dense, X, Y, epochs=3, classes=["a", "b", "c"], learning_rate=0.03)
    right, result = model(X).argmax(1) == Y, model.evaluate(X, Y, batch_size=7)
    assert 0 < result.accuracy == right.mean() < 1
    assert result.by_class == {name: right[n == Y].mean() for n, name in enumerate("abc")}
    assert f"{right.mean():.1%}" in repr(result)
    assert [each.name for each in model.predict(X)] == ["abc"[n] for n in model(X).argmax(1)]


def test_a_label_for_each_pixel():
    images = np.random.default_rng(0).normal(size=(8, 3, 3, 2))
    model = slim.Model(lambda x: slim.conv2d(x, 2, 1, activation_fn=None))
    model.fit(images, images.argmax(-1), learning_rate=0.3)
    assert model.evaluate(images, images.argmax(-1)).accuracy > 0.95


@pytest.mark.parametrize("batched", [False, True])
def test_batch_norm_ends_with_the_statistics_of_the_final_weights(batched):
    def net(x):
        return slim.linear(slim.batch_norm(slim.linear(x, 5, scope="fc"), scope="bn"), 3)

    data = [[(X + 5, Y)]] if batched else [X + 5, Y]
    model = fitted(net, *data, epochs=8, learning_rate=0.1, batch_size=None if batched else 50)
    before = model.end_points(X + 5)["fc"]
    np.testing.assert_allclose(weights(model)["bn/moving_mean"], before.mean(0), 1e-4)
    np.testing.assert_allclose(weights(model)["bn/moving_variance"], before.var(0, ddof=1), 1e-4)
    np.testing.assert_allclose(model(X[:1]), model(X)[:1], 1e-4)


def test_dropout_is_on_in_training_alone():
    model = slim.Model(lambda x: slim.linear(slim.dropout(x, 0.2), 3))
    history = model.fit(X, Y, learning_rate=0.1, held_out=(X, Y))
    assert history.epochs[-1].training.accuracy + 0.15 < history.held_out.accuracy
    np.testing.assert_array_equal(model(X), model(X))


def test_a_frozen_trunk_gets_no_gradients_and_keeps_its_statistics(folder):
    built = []

    @slim.custom_gradient
    def watched(x):
        return slim.array.identity(x), lambda dy: built.append(dy) or dy

    def net(images, num_classes):
        trunk = slim.conv2d(images, 8, 3, normalizer_fn=slim.batch_norm, scope="trunk")
        return slim.linear(slim.flatten(watched(trunk)), num_classes, scope="trunk2")

    model = fitted(net, folder, steps=2)
    before, _ = weights(model), built.pop()
    built.clear()
    model.fit(folder, steps=2, trainable_scopes="trunk2")
    changed = {k for k, value in weights(model).items() if not np.array_equal(value, before[k])}
    assert changed == {"trunk2/weights", "trunk2/biases"} and not built


def test_other_classes_get_a_new_head_which_is_trained_alone(folder, tmp_path):
    model = fitted(normalized, folder, epochs=2)
    before, path = weights(model), model.save(tmp_path / "start/model")
    two = slim.data.ImageFolder(folder.root, ["red", "blue"])
    restored = slim.Model(normalized).restore(path)
    for each in (model, restored):
        assert each.fit(two, learning_rate=0.1).held_out.by_class == {"red": 1, "blue": 1}
        changed = {k for k, x in weights(each).items() if not np.array_equal(x, before[k])}
        assert changed == {"logits/weights", "logits/biases"}
    assert model.evaluate(slim.data.ImageFolder(folder.root, ["blue", "red"])).accuracy == 1
    with pytest.raises(ValueError, match="class 'green', which is not among"):
        model.evaluate(folder)


@pytest.mark.parametrize(("rate", "moves"), [(None, [0.0005, 0.01]), (0.002, [0.002, 0.002])])
def test_by_default_a_new_head_moves_faster_than_restored_layers(tmp_path, rate, moves):
    model = fitted(dense, X, Y, steps=1)
    before = weights(model)["fc/biases"]
    options = {"classes": 4, "trainable_scopes": "all", "schedule": "constant", "logdir": tmp_path}
    model.fit(X, Y, steps=1, learning_rate=rate, **options)  # Adam's first step is its rate.
    found = weights(model)["fc/biases"] - before, weights(model)["logits/biases"]
    assert [np.abs(each).max() for each in found] == pytest.approx(moves, 1e-3)
    assert model.fit(X, Y, steps=2, **options).epochs[-1].step == 2


def test_what_a_checkpoint_lacks_is_an_error_unless_it_is_to_start_afresh():
    stored = weights(fitted(dense, X, Y, steps=1))
    model = slim.Model(dense).restore({k: x for k, x in stored.items() if "logits" in k})
    with pytest.raises(slim.errors.NotFoundError, match="fc/weights not found"):
        model.fit(X, Y)
    model.fit(X, Y, steps=1, new_scopes=["fc"], learning_rate=1e-9)
    np.testing.assert_allclose(weights(model)["logits/weights"], stored["logits/weights"], 1e-6)


def test_uint8_arrays_are_pictures_to_a_model_with_a_preprocessing(folder):
    pictures = np.stack([samples.picture(name, n) for name in samples.COLOURS for n in range(10)])
    options = {"steps": 3, "held_out": 0, "preprocessing": Preprocessing(4, scaling="signed")}
    model = fitted(plain, pictures, folder.labels, **options)
    assert_same_weights(model, fitted(plain, folder, **options))
    assert model.evaluate(pictures, folder.labels).loss == model.evaluate(folder).loss
    forms = folder.paths[:2], pictures[:2], [samples.picture("blue", n) for n in (0, 1)]
    found = [[each.probability for each in model.predict(form)] for form in forms]
    assert found[0] == found[1] == found[2]


def test_damaged_pictures_are_named_once_and_counted(folder, tmp_path, caplog):
    for path in folder.paths[:6]:
        open(path, "wb").close()
    history = slim.Model(plain).fit(folder, epochs=2, batch_size=1, logdir=tmp_path / "run")
    assert sorted(history.damaged) == folder.paths[:6]
    assert [caplog.text.count(path) for path in folder.paths[:7]] == [1] * 6 + [0]
    assert history.epochs[-1].step == 48 and "Skipped 6 damaged pictures" in repr(history)
    for path in folder.paths[:10]:
        open(path, "wb").close()
    with pytest.raises(ValueError, match="'blue' has no picture to train on"):
        slim.Model(plain).fit(folder)


def test_a_folder_that_vanishes_ends_the_run(folder):
    def schedule(done):
        shutil.rmtree(folder.root, ignore_errors=True)
        return 1

    with pytest.raises(FileNotFoundError, match="None of the pictures"):
        slim.Model(plain).fit(folder, schedule=schedule)


@pytest.mark.parametrize("stop", [3, 4])
@pytest.mark.parametrize("batched", [False, True])
def test_an_interrupted_run_resumes_to_the_same_weights(folder, tmp_path, stop, batched):
    fn, data = (dense, BATCHES[:3]) if batched else (normalized, folder)
    options = {"epochs": 2, "batch_size": None if batched else 8}
    model, logdir = slim.Model(fn), tmp_path / "run"
    with pytest.raises(KeyboardInterrupt):
        model.fit(data, logdir=logdir, schedule=samples.interrupting(stop), **options)
    assert slim.latest_checkpoint(logdir).endswith(f"-{stop}")
    np.testing.assert_array_equal(
        weights(model)["logits/weights"], slim.load_variable(logdir, "logits/weights")
    )
    resumed = fitted(fn, data, logdir=logdir, schedule="constant", **options)
    assert_same_weights(resumed, fitted(fn, data, schedule="constant", **options))


def test_a_run_resumes_only_as_it_began(folder, tmp_path, caplog):
    model, logdir = fitted(plain, folder, steps=1), tmp_path / "run"
    two = slim.data.ImageFolder(folder.root, ["red", "blue"])
    model.fit(two, epochs=2, logdir=logdir)
    trunk = weights(model)["conv/weights"]
    again = model.fit(two, epochs=2, logdir=logdir)
    assert not again.epochs and again.held_out.examples == 4 and "already" in caplog.text
    assert [each.number for each in model.fit(two, epochs=3, logdir=logdir).epochs] == [3]
    np.testing.assert_array_equal(weights(model)["conv/weights"], trunk)
    for name, value in {"batch_size": 4, "trainable_scopes": "all", "optimizer": "sgd"}.items():
        with pytest.raises(ValueError, match=f"holds a run whose {name} is"):
            model.fit(two, logdir=logdir, **{name: value})
    with pytest.raises(ValueError, match="list of classes"):
        model.fit(folder, logdir=logdir)
    model.save(tmp_path / "other/model.ckpt")
    with pytest.raises(ValueError, match=r"holds a checkpoint but no slimlite\.json"):
        model.fit(two, logdir=tmp_path / "other")
    with pytest.raises(ValueError, match="would be taken for a class"):
        model.fit(two, logdir=tmp_path / "photos/run")


def test_curves_are_written_for_tensorboard(tmp_path, caplog):
    caplog.set_level(logging.INFO, "slimlite")
    options = {"epochs": 4, "batch_size": 4, "held_out": 0.2, "learning_rate": 0.01}
    history, curves = slim.Model(dense).fit(X, Y, logdir=tmp_path, **options), {}
    for event in summary_iterator(str(next(tmp_path.glob("events*")))):
        for value in event.summary.value:
            curves.setdefault(value.tag, {})[event.step] = value.simple_value
    assert curves["held_out/accuracy"] == pytest.approx(
        {each.step: each.held_out.accuracy for each in history.epochs}
    )
    assert list(curves["training/loss"]) == list(range(1, 41))
    rates = list(curves["training/learning_rate"].values())
    assert rates[0] < rates[2] == pytest.approx(0.01, 0.02) and rates[-1] < 1e-5
    assert "Epoch 4/4: loss" in caplog.text


def test_divergence_leaves_the_model_as_it_was():
    model = fitted(dense, X, Y, steps=1)
    before = model(X)
    with pytest.raises(slim.errors.InvalidArgumentError, match="lower the learning rate"):
        model.fit(X, Y, **SGD | {"learning_rate": 1e20})
    np.testing.assert_array_equal(model(X), before)


@pytest.mark.parametrize(
    ("net", "warning"),
    [
        (lambda x: slim.fully_connected(x, 3), "activation_fn=None"),
        (lambda x: dense(slim.batch_norm(x, is_training=True)), "batch norm in training mode"),
        (lambda x: dense(slim.nn.dropout(x, 0.5)), "random in inference too"),
    ],
)
def test_what_would_spoil_predictions_is_pointed_out(net, warning):
    with pytest.warns(UserWarning, match=warning):
        fitted(net, X, Y, steps=1)


def test_an_update_op_on_a_trained_weight_does_not_undo_the_step():
    def net(x):
        logits = dense(x)
        kernel = slim.get_variables("logits/weights")[0]
        slim.add_to_collection(slim.GraphKeys.UPDATE_OPS, slim.assign(kernel, kernel * 1))
        return logits

    assert_same_weights(fitted(net, X, Y, steps=3), fitted(dense, X, Y, steps=3), 1e-6)


@pytest.mark.parametrize(
    ("data", "options", "cause"),
    [
        ([X], {}, "arrays with their labels"),
        (["photos"], {}, r"ImageFolder\('photos'\)"),
        ([X, Y[1:]], {}, "same number of examples"),
        ([X, Y + 1], {}, "from 0 to 2, but one is 3"),
        ([X, Y / 2], {}, "but one is 0.5.*pass loss="),
        ([X, X[:, :3]], {}, "add up to 1"),
        ([X, X], {}, "For another task, pass loss="),
        ([X, Y.astype(str)], {}, "Labels must be numbers"),
        ([[]], {}, "no batches"),
        ([[BATCHES[0], (X[:, :2], Y)]], {}, "like the first"),
        ([BATCHES], {"batch_size": 4}, "in batches already"),
        ([BATCHES], {"held_out": 0.2}, "cannot be split"),
        ([iter(BATCHES)], {"epochs": 2}, "only once"),
        ([iter(BATCHES)], {"schedule": "cosine"}, "no length"),
        ([X, Y], {"held_out": (X.astype("uint8"), Y)}, "held-out data is uint8"),
        ([X, Y], {"held_out": 20}, "share from 0"),
        ([X, Y], {"epochs": 0}, "epochs must be a whole number"),
        ([X, Y], {"epochs": 1, "steps": 1}, "not both"),
        ([X, Y], {"learning_rate": float("nan")}, "positive number"),
        ([X, Y], {"optimizer": "adamw"}, "Did you mean 'adam'"),
        ([X, Y], {"optimizer": slim.optimizers.AdamOptimizer(), "learning_rate": 1}, "own rate"),
        ([X, Y], {"trainable_scopes": "logit"}, "Did you mean 'logits'"),
        ([X, Y], {"trainable_scopes": "fc", "new_scopes": "head"}, "must be trained"),
        ([X, Y], {"augment": "flip"}, "for pictures"),
        ([X, Y], {"loss": lambda outputs, labels: 1.0}, "must give a tensor"),
        ([X, Y], {"classes": "abc"}, "list of names"),
    ],
)
def test_mistakes_are_named(data, options, cause):
    with pytest.raises((ValueError, TypeError), match=cause):
        slim.Model(dense).fit(*data, **options)


def test_a_net_must_score_the_folders_classes(folder):
    with pytest.raises(ValueError, match="3 classes, but the model scores 5"):
        slim.Model(lambda images: plain(images, 5)).fit(folder)
