"""The C kernels. Arrays are aligned, C-contiguous float32 unless noted, and every size is checked.

"Padded" means to a multiple of 16 along the last axis. Results go to the last array.

The forward kernels return their command, for a tape. Except for `resize`, their `x` may be some of
the channels of a contiguous array, and so may `out` if there is no residual.
"""

from slimlite._types import Array
from slimlite.kernels.native.arguments import Axes, Engine, Finish

def instruction_sets() -> list[str]:
    """The variants that this CPU runs, fastest first."""

def pack(engine: Engine, weights: Array, packed: Array, /) -> bool:
    """Reorder `[h, w, in, out]` weights, with any strides; return whether all are finite."""

def winograd_pack(
    engine: Engine, packed: Array, filters: int, side: int, transformed: Array, /
) -> bool:
    """Transform packed 3x3 weights, and return whether they suit Winograd's method.

    The result is `padded in` gains, and then `[side + 2, side + 2, in, padded out]` values. Given
    room for the gains alone, `convolve` transforms the weights as it goes.
    """

def convolve(
    engine: Engine,
    axes: Axes,
    packed: Array,
    finite: bool,
    side: int,
    transformed: Array | None,
    finish: Finish,
    x: Array,
    residual: Array | None,
    out: Array,
    /,
) -> object:
    """Convolve: in Winograd tiles of this side if there are transformed weights, else directly.

    If the weights are `finite`, the direct method skips inputs that are zero.
    """

def depthwise(
    engine: Engine,
    axes: Axes,
    weights: Array,
    finish: Finish,
    x: Array,
    residual: Array | None,
    out: Array,
    /,
) -> object:
    """Convolve each channel with its own finite weights, given as `[h, w, padded channels]`."""

def max_pool(engine: Engine, axes: Axes, x: Array, out: Array, /) -> object: ...
def avg_pool(engine: Engine, axes: Axes, x: Array, out: Array, /) -> object: ...
def scale(
    engine: Engine,
    period: int,
    center: Array | None,
    scale: Array | None,
    finish: Finish,
    x: Array,
    residual: Array | None,
    out: Array,
    /,
) -> object:
    """Finish `(x - center) * scale`. The padded terms are for `period` values, of whole pixels."""

def gate(engine: Engine, x: Array, factors: Array, out: Array, /) -> object: ...
def softmax(engine: Engine, x: Array, out: Array, /) -> object: ...
def mean(engine: Engine, x: Array, centers: Array | None, out: Array, /) -> object: ...
def resize(
    engine: Engine, down: tuple[Array, Array], across: tuple[Array, Array], x: Array, out: Array, /
) -> object:
    """Resize, given each axis's int64 indices and their weights, both `[outputs, taps]`."""

def make_tape(commands: list[tuple[object, bool]], arrays: list[Array], /) -> object | None:
    """As `Backend.tape`. The tape keeps the commands' weights, but not their images."""

def replay(tape: object, arrays: list[Array], /) -> bool:
    """Run a tape, unless the arrays differ in shape, strides or overlap from its first ones."""

def max_pool_grad(
    engine: Engine, axes: Axes, x: Array, y: Array, dy: Array, out: Array, /
) -> None: ...
def filter_grad(engine: Engine, axes: Axes, x: Array, dy: Array, parts: Array, /) -> None:
    """Write `[groups, taps, in, padded out]` parts, whose sum is the gradient."""

def winograd_filter_grad(
    engine: Engine, axes: Axes, x: Array, dy: Array, doubts: Array, parts: Array, /
) -> None:
    """The same for 3x3, marking in int32 `doubts` the channels and then filters to do directly."""

def depthwise_filter_grad(engine: Engine, axes: Axes, x: Array, dy: Array, parts: Array, /) -> None:
    """Write `[groups, taps, 1, padded channels]` float64 parts, whose sum is the gradient."""

def affine(
    engine: Engine,
    period: int,
    center: Array,
    scale: Array,
    finish: Finish,
    x: Array,
    residual: Array | None,
    dy: Array | None,
    dy_scale: Array | None,
    gate: Array | tuple[Array, Array] | None,
    out: Array,
    /,
) -> None:
    """Finish `(x - center) * scale + dy * dy_scale`, where the padded terms repeat every `period`.

    Here and in `column_sums`, `dy` counts as zero where there is a `gate` that is not positive.
    A pair `(scale, bias)` stands for the gate `(x - center) * scale + bias`.
    """

def column_sums(
    engine: Engine,
    period: int,
    center: Array,
    x: Array,
    dy: Array | None,
    gate: Array | tuple[Array, Array] | None,
    parts: Array,
    /,
) -> None:
    """Sum `d` and `d * (x - center)` into `[groups, 2, padded period]` float64 parts.

    `d` is `dy`, or without one `x - center`.
    """

def relu_grad(engine: Engine, dy: Array, y: Array, out: Array, /) -> None: ...
def update(
    engine: Engine,
    rule: tuple[int, float, float, float, float],
    gradient: Array,
    before: tuple[Array, ...],
    after: tuple[Array, ...],
    /,
) -> None:
    """Step a variable and its slots by a `Rule` whose kind is a number."""
