"""Checks gradients against central differences."""

import numpy as np

import slimlite as slim

STEP = 1e-6


def check_gradients(ys, xs, feeds, orders=1, run=None):
    """Assert that the gradients of `ys` are right, and theirs in turn, up to an order.

    Args:
        ys: Float tensors.
        xs: The float64 placeholders to vary, each along one random direction.
        feeds: A value for every placeholder.
        orders: How many times to differentiate.
        run: `run(fetches, feeds)`; by default, a Session's.
    """
    rng, feeds, xs = np.random.default_rng(0), dict(feeds), list(xs)
    run = run or slim.Session(graph=xs[0].graph, optimize=False).run
    for order in range(1, orders + 1):
        weights = [rng.uniform(0.5, 1.5, np.shape(value)) for value in run(ys, feeds)]
        with xs[0].graph.as_default():
            starts = [slim.placeholder(y.dtype, y.shape) for y in ys]
            gradients = slim.gradients(ys, xs, starts, unconnected_gradients="zero")
        feeds.update(zip(starts, weights))
        for x, found in zip(xs, run(gradients, feeds)):
            assert np.shape(found) == np.shape(feeds[x])
            direction = rng.standard_normal(np.shape(found))
            above, below = (run(ys, feeds | {x: feeds[x] + h * direction}) for h in (STEP, -STEP))
            change = sum(np.sum(w * (a - b)) for w, a, b in zip(weights, above, below))
            expected, slope = change / (2 * STEP), np.sum(found * direction)
            assert abs(slope - expected) <= 1e-7 + 1e-6 * np.abs(found * direction).sum(), (
                f"Order {order}: the slope along {x.name} is {slope}, but should be {expected}."
            )
        # The starting gradients vary too, which is what tries the gradient of a linear op's.
        ys, xs = gradients, xs + starts
