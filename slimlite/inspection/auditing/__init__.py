"""`audit`: the mistakes that slim programs make without an error."""

from __future__ import annotations

from slimlite.inspection.auditing import layer_checks, training_checks
from slimlite.inspection.auditing.findings import Finding, Findings
from slimlite.inspection.auditing.subject import Subject
from slimlite.inspection.entries import OutputsLike
from slimlite.layers.utils import n_positive_integers
from slimlite.scoping.calls import brief

__all__ = ["Finding", "Findings", "audit"]

_CHECKS = (
    layer_checks.relu_on_logits,
    layer_checks.training_mode,
    training_checks.updates_not_run,
    training_checks.frozen_updates,
    training_checks.slow_decay,
    layer_checks.unused_setting,
    training_checks.regularizer_left_out,
)


def audit(outputs: OutputsLike, *, steps: int | None = None) -> Findings:
    """Look for mistakes that raise no error, such as a ReLU left on the logits. Nothing is run.

    >>> logits = slim.fully_connected(slim.placeholder("float32", [None, 4]), 3, scope="logits")
    >>> [(each.kind, each.layer) for each in slim.audit(slim.softmax(logits))]
    [('relu_on_logits', 'logits')]

    Call it once the graph is complete, since losses and training ops count wherever they are in it.

    Args:
        outputs: Tensors or training ops, alone, in a list or in a mapping; or a collection's name.
            The layers behind them are audited.
        steps: How many steps training will take, to check batch norm's decay against.

    Returns:
        The findings, each with its layer, line and remedy. They are false if there are none.
    """
    try:
        steps = None if steps is None else n_positive_integers(1, [steps])[0]
    except ValueError:
        raise ValueError(f"steps must be a positive whole number, not {brief(steps)!r}.") from None
    subject = Subject(outputs, steps)
    return Findings(finding for check in _CHECKS for finding in check(subject))
