"""Operations that are random in training. They are traced in eval mode, and stay trainable."""

from ..graph import Builder, Layer, Operand, Value, require
from .elements import formula
from .table import maps


def drop_whole(b: Builder, x: Value, p: float, kept_axes: int) -> Operand:
    """One draw for each position along the first `kept_axes` axes."""
    if p == 0:
        return x
    corner: Operand = x
    for axis in range(kept_axes, x.rank):
        corner = b.add("slice", corner, dim=axis, stop=1)
    ones = formula(b, "where({x}, 1, 1)", x=corner)
    return b.add("multiply", x, b.add("dropout", ones, p=p))


@maps("dropout")
def dropout(
    b: Builder, input: Value, p: float = 0.5, training: bool = True, inplace: bool = False
) -> Layer:
    return b.add("dropout", input, p=p)


@maps("dropout1d", "dropout2d", "dropout3d")
def channel_dropout(
    b: Builder, input: Value, p: float = 0.5, training: bool = True, inplace: bool = False
) -> Operand:
    require(input.rank > 2, "its input needs a batch axis")
    return drop_whole(b, input, p, 2)


@maps("stochastic_depth")
def stochastic_depth(
    b: Builder, input: Value, p: float, mode: str, training: bool = True
) -> Operand:
    return drop_whole(b, input, p, 1 if mode == "row" else 0)
