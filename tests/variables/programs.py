"""Programs that run alike on TensorFlow 1.15 and slimlite, and return the names that they made."""

import random


def scope_walk(tf, slim, seed):
    """Enter variable and name scopes at random, by name, by default name and by object."""
    rng, seen, saved = random.Random(seed), [], [tf.get_variable_scope()]

    def pick(*options):
        return options[int(rng.random() * len(options))]

    def walk(depth):
        for _ in range(pick(1, 2, 3) if depth < 3 else 0):
            name, reuse = pick("a", "b", "a_1", "a/b"), pick(None, None, True, tf.AUTO_REUSE)
            kind = pick("name", "name", "default", "default", "object", "quiet", "ops")
            if kind == "ops":
                block = tf.name_scope(name)
            elif kind == "default":
                block = tf.variable_scope(None, name)
            else:
                target = pick(*saved) if kind == "object" else name
                block = tf.variable_scope(target, reuse=reuse, auxiliary_name_scope=kind != "quiet")
            with block:
                scope = tf.get_variable_scope()
                saved.append(scope)
                try:
                    variable = tf.get_variable(pick("v", "w"), []).name
                except ValueError as error:
                    variable = "exists" if "already exists" in str(error) else "missing"
                op = tf.no_op(name="op").name
                seen.append(
                    [scope.name, scope.original_name_scope, bool(scope.reuse), variable, op]
                )
                walk(depth + 1)

    walk(0)
    return seen


def finding(tf, slim, seed):
    """Look variables up in each of slim's ways."""
    for name in ["conv1/weights", "conv1/biases", "conv10/weights", "head/conv1/old_weights"]:
        slim.model_variable(name, [1], trainable="biases" not in name)
    with tf.name_scope("tower"):
        slim.local_variable(0, name="hits")
        tf.Variable(0.0)
        slim.get_or_create_global_step()
    found = [
        slim.get_variables(),
        slim.get_variables("conv1"),
        slim.get_model_variables("conv1/"),
        slim.get_local_variables(),
        slim.get_trainable_variables(suffix="weights"),
        slim.get_variables_by_name("weights"),
        slim.get_variables_by_suffix("weights", "head"),
        slim.get_variables_to_restore(exclude=["conv1/", "global_step"]),
        slim.get_variables_to_restore(["head", "conv"], [".*biases"]),
        slim.filter_variables(slim.get_variables(), ["conv1/"], ["biases"]),
        slim.filter_variables(slim.get_variables(), ["conv1/"], reg_search=False),
    ]
    return [[variable.name for variable in each] for each in found]


CASES = [(scope_walk, seed) for seed in range(40)] + [(finding, 0)]
