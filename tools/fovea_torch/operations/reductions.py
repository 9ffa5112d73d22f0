"""Operations along axes: sums, means, variances, maxima and softmax."""

from collections.abc import Sequence

import torch

from ..graph import Builder, Layer, Operand, Value, require
from .elements import formula, require_floats
from .table import Rule, maps

Axes = int | Sequence[int] | None


def reduced(b: Builder, mode: str, x: Operand, dim: Axes, keepdim: bool) -> Layer:
    dims = [dim] if isinstance(dim, int) else dim or None
    return b.add("reduce", x, mode=mode, dims=dims, keepdim=keepdim)


def reduction_rule(mode: str) -> Rule:
    def rule(b: Builder, input: Value, dim: Axes = None, keepdim: bool = False) -> Layer:
        require(input.tensor.is_floating_point(), "Fovea has no arithmetic on integers")
        return reduced(b, mode, input, dim, keepdim)

    return rule


def softmax_rule(kind: str) -> Rule:
    def rule(
        b: Builder,
        input: Value,
        dim: int | None = None,
        _stacklevel: int = 3,
        dtype: torch.dtype | None = None,
    ) -> Layer:
        require(b.result.dtype == input.tensor.dtype, "it changes the type")
        implicit = 0 if input.rank in (0, 1, 3) else 1
        return b.add(kind, input, dim=implicit if dim is None else dim)

    return rule


for _name, _mode in {"sum": "sum", "mean": "mean", "amax": "max", "argmax": "argmax"}.items():
    maps(_name)(reduction_rule(_mode))
for _name in ("softmax", "log_softmax"):
    maps(_name)(softmax_rule(_name))


@maps("var", "std")
def spread(
    b: Builder,
    input: Value,
    dim: Axes = None,
    unbiased: bool = True,
    keepdim: bool = False,
    *,
    correction: float | None = None,
) -> Layer:
    require(not isinstance(dim, bool), "give `unbiased` by name")
    squares = formula(b, "({x} - {mean})^2", x=input, mean=reduced(b, "mean", input, dim, True))
    count = input.tensor.numel() // b.result.numel()
    freedom = count - (unbiased if correction is None else correction)
    require(freedom > 0, "it has too few values")
    text = "sqrt({x} * {factor})" if b.operation == "std" else "{x} * {factor}"
    return formula(b, text, x=reduced(b, "mean", squares, dim, keepdim), factor=count / freedom)


@maps("max")
def maximum(
    b: Builder, input: Value, dim: int | Value | None = None, keepdim: bool = False
) -> Layer | list[Layer]:
    if isinstance(dim, Value):
        require_floats(b)
        return formula(b, "max({x}, {y})", x=input, y=dim)
    largest: Layer = reduction_rule("max")(b, input, dim, keepdim)
    return largest if dim is None else [largest, reduced(b, "argmax", input, dim, keepdim)]
