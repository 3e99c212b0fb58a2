"""Cases for `cases.py` on hooks and monitored sessions."""

import glob
import os
import tempfile

from tests.training.cases import case


def tracing_hook(tf, calls, label, fetch=None):
    class Tracing(tf.train.SessionRunHook):
        def begin(self):
            calls.append(label + " begin")

        def after_create_session(self, session, coord):
            calls.append(label + " created")

        def before_run(self, run_context):
            calls.append(label + " before")
            return tf.train.SessionRunArgs(fetch)

        def after_run(self, run_context, run_values):
            calls.append(f"{label} after {run_values.results}")

        def end(self, session):
            calls.append(label + " end")

    return Tracing()


def hook_order(tf, slim, error):
    calls, limited = [], tf.train.limit_epochs(tf.constant(5), 2)
    hooks = [tracing_hook(tf, calls, "a", tf.constant(7)), tracing_hook(tf, calls, "b")]
    scaffold = tf.train.Scaffold(init_fn=lambda scaffold, session: calls.append("init_fn"))
    try:
        with tf.train.MonitoredTrainingSession(
            scaffold=scaffold, hooks=hooks[:1], chief_only_hooks=hooks[1:]
        ) as session:
            while not session.should_stop():
                calls.append(f"ran {session.run(limited)}")
                if error:
                    raise error
    except KeyError:
        calls.append("raised")
    return {"calls": calls, "stopped": session.should_stop()}


for label, error in {"end": None, "error": KeyError, "stop": StopIteration}.items():
    case(hook_order, label, error)


def monitored_training(tf, slim, stop, **periods):
    calls, found = [], {}

    class Listener(tf.train.CheckpointSaverListener):
        def after_save(self, session, global_step_value):
            calls.append(f"saved {global_step_value}")

        def end(self, session, global_step_value):
            calls.append(f"end {global_step_value}")

    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryDirectory() as other:
        for _ in range(2):
            with tf.Graph().as_default():
                step, w = tf.train.get_or_create_global_step(), tf.Variable(1.0)
                tf.summary.scalar("two", 2.0)
                train_op = tf.train.GradientDescentOptimizer(0.125).minimize(w * w, step)
                hooks = [
                    tf.train.StopAtStepHook(**stop),
                    tf.train.CheckpointSaverHook(
                        other, save_steps=4, saver=tf.train.Saver(), listeners=[Listener()]
                    ),
                ]
                with tf.train.MonitoredTrainingSession(
                    checkpoint_dir=folder, hooks=hooks, log_step_count_steps=4, **periods
                ) as session:
                    while not session.should_stop():
                        session.run(train_op)
        tf.summary.FileWriterCache.clear()
        for path in sorted(glob.glob(folder + "/events*")):
            for event in tf.train.summary_iterator(path):
                for value in event.summary.value:
                    found.setdefault(value.tag, []).append(event.step)
        files = sorted(name for name in os.listdir(folder) if name.endswith(("index", "pbtxt")))
        return dict(found, calls=calls, files=files, w=tf.train.load_variable(folder, "Variable"))


case(monitored_training, "more", {"num_steps": 7}, save_checkpoint_steps=2, save_summaries_steps=1)
case(monitored_training, "last", {"last_step": 6}, save_summaries_steps=None)
