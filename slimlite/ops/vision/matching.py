"""Pairing the rows of a matrix of distances with its columns."""

from __future__ import annotations

from slimlite.graph import Tensor, TensorLike, name_scope
from slimlite.ops.arithmetic import elementwise, reductions
from slimlite.ops.arrays import filling, reshaping, selection
from slimlite.ops.base import convert_to_tensor, declare
from slimlite.ops.core import sources
from slimlite.ops.flow import checks, dependencies
from slimlite.ops.flow.while_loop import while_loop

__all__ = ["bipartite_match"]


@declare(
    "BipartiteMatch(distance_mat: float32, num_valid_rows: float32; top_k=-1) -> "
    "row_to_col_match_indices: int32, col_to_row_match_indices: int32"
)
def bipartite_match(
    distance_mat: TensorLike,
    num_valid_rows: TensorLike,
    top_k: int = -1,
    name: str | None = "bipartite_match",
) -> tuple[Tensor, Tensor]:
    """Greedily pair the nearest row and column that are both free, at most `top_k` times.

    Only the first `num_valid_rows` rows take part; a negative number means all. Of equal distances,
    the first counts.

    >>> [x.numpy().tolist() for x in bipartite_match([[0.5, 0.1, 0.8], [0.3, 0.2, 0.9]], -1)]
    [[1, 0], [1, 0, -1]]

    Returns:
        The column of each row, and the row of each column. -1 means none.
    """
    with name_scope(name, "bipartite_match", [distance_mat, num_valid_rows]):
        distances = sources.of_rank(convert_to_tensor(distance_mat, "float32"), 2, "distance_mat")
        height, width = sources.sizes_of(distances)
        valid = sources.to_int32(reshaping.reshape(num_valid_rows, []))
        valid = dependencies.with_dependencies([checks.assert_less_equal(valid, height)], valid)
        valid = selection.where_v2(valid < 0, height, valid)
        pairs = elementwise.minimum(valid, width)
        pairs = elementwise.minimum(pairs, top_k) if top_k > 0 else pairs
        rows, columns = filling.range_(height), filling.range_(width)
        finite = elementwise.minimum(distances, distances.dtype.max)

        def match(done: Tensor, of_rows: Tensor, of_columns: Tensor) -> list[Tensor]:
            free = ((of_rows < 0) & (rows < valid))[:, None] & (of_columns < 0)
            left = reshaping.reshape(selection.where_v2(free, finite, float("inf")), [-1])
            best = reductions.argmin(left, output_type="int32")
            row, column = best // width, best % width
            return [
                done + 1,
                selection.where_v2(elementwise.equal(rows, row), column, of_rows),
                selection.where_v2(elementwise.equal(columns, column), row, of_columns),
            ]

        start = [0, filling.fill([height], -1), filling.fill([width], -1)]
        _, of_rows, of_columns = while_loop(lambda done, *_: done < pairs, match, start)
        return of_rows, of_columns
