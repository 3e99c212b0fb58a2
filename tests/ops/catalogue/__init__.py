"""Calls of every op, written against `tf` so that they run in TensorFlow 1.15 and in slimlite.

After adding or changing a row, run `tests/ops/record.py`.
"""

from tests.ops.catalogue import arithmetic, arrays, flow, images, matrices, networks, node_types
from tests.ops.catalogue.rows import numbered

FAMILIES = arithmetic, arrays, flow, images, matrices, networks, node_types
ROWS = numbered(row for family in FAMILIES for row in family.ROWS)
