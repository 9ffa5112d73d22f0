"""Element-wise operations: activations, arithmetic, comparisons and conversions."""

import math
from typing import Any

import torch

from ..graph import Builder, Layer, Operand, Value, require
from .table import Rule, maps

Term = Operand | float

ACTIVATIONS = ("relu", "relu6", "sigmoid", "tanh", "silu", "mish", "hardswish", "hardsigmoid")
UNARY = {
    **{name: f"{name}({{x}})" for name in "exp expm1 log log1p sqrt sin cos erf abs floor".split()},  # noqa: SIM905
    "neg": "-{x}",
    "square": "{x}^2",
    "rsqrt": "1 / sqrt({x})",
    "reciprocal": "1 / {x}",
    "softsign": "{x} / (1 + abs({x}))",
    "tanhshrink": "{x} - tanh({x})",
    "log_sigmoid": "min({x}, 0) - log1p(exp(-abs({x})))",
    "selu": "1.0507009873554805 * where({x} > 0, {x}, 1.6732632423543772 * expm1(min({x}, 0)))",
}
BINARY = {
    "pow ipow": "{x}^{y}",
    "maximum": "max({x}, {y})",
    "minimum": "min({x}, {y})",
}
CONDITIONS = {
    "lt": "{x} < {y}",
    "le": "{x} <= {y}",
    "gt": "{x} > {y}",
    "ge": "{x} >= {y}",
    "eq": "{x} == {y}",
    "ne": "{x} != {y}",
    "and iand logical_and": "({x} != 0) * ({y} != 0)",
    "or ior logical_or": "max({x} != 0, {y} != 0)",
}


def number_text(number: float) -> str:
    require(isinstance(number, int | float) and not math.isnan(number), f"an operand is {number}")
    if math.isinf(number):
        return "(1/0)" if number > 0 else "(-1/0)"
    return repr(float(number)) if number >= 0 else f"({float(number)!r})"


def formula(b: Builder, text: str, **terms: Term) -> Layer:
    """A formula layer. Each {name} in the text is an input or a number."""
    inputs = {name: term for name, term in terms.items() if isinstance(term, Value | Layer)}
    words = {
        name: name if isinstance(term, Value | Layer) else number_text(term)
        for name, term in terms.items()
    }
    return b.add("formula", *inputs.values(), formula=text.format(**words), inputs=list(inputs))


def require_floats(b: Builder) -> None:
    require(b.result.is_floating_point(), "Fovea has no arithmetic on integers")


def require_booleans(b: Builder) -> None:
    require(b.result.dtype == torch.bool, "Fovea has no operations on bits")


def activation_rule(mode: str) -> Rule:
    def rule(b: Builder, input: Value, inplace: bool = False) -> Layer:
        require_floats(b)
        return b.add("activation", input, mode=mode)

    return rule


def unary_rule(text: str) -> Rule:
    def rule(b: Builder, input: Value, inplace: bool = False) -> Layer:
        require_floats(b)
        return formula(b, text, x=input)

    return rule


def binary_rule(text: str, is_condition: bool) -> Rule:
    def rule(b: Builder, input: Term, other: Term) -> Layer:
        (require_booleans if is_condition else require_floats)(b)
        return formula(b, text, x=input, y=other)

    return rule


for _mode in ACTIVATIONS:
    maps(_mode)(activation_rule(_mode))
for _name, _text in UNARY.items():
    maps(_name)(unary_rule(_text))
for _names, _text in (BINARY | CONDITIONS).items():
    maps(*_names.split())(binary_rule(_text, _names in CONDITIONS))


def arithmetic(b: Builder, kind: str, sign: str, x: Term, y: Term, alpha: float = 1) -> Layer:
    require_floats(b)
    if alpha != 1:
        return formula(b, f"{{x}} {sign} {{alpha}} * {{y}}", x=x, y=y, alpha=alpha)
    floats = [t for t in (x, y) if isinstance(t, Value) and t.tensor.is_floating_point()]
    return b.add(kind, *floats) if len(floats) == 2 else formula(b, f"{{x}} {sign} {{y}}", x=x, y=y)


@maps("add", "iadd")
def add(b: Builder, input: Term, other: Term, *, alpha: float = 1) -> Layer:
    return arithmetic(b, "add", "+", input, other, alpha)


@maps("sub", "isub", "subtract")
def subtract(b: Builder, input: Term, other: Term, *, alpha: float = 1) -> Layer:
    return arithmetic(b, "subtract", "-", input, other, alpha)


@maps("mul", "imul", "multiply")
def multiply(b: Builder, input: Term, other: Term) -> Layer:
    return arithmetic(b, "multiply", "*", input, other)


@maps("div", "truediv", "itruediv", "divide", "true_divide")
def divide(b: Builder, input: Term, other: Term, *, rounding_mode: str | None = None) -> Layer:
    require(rounding_mode is None, "Fovea has no rounding_mode")
    return arithmetic(b, "divide", "/", input, other)


@maps("gelu")
def gelu(b: Builder, input: Value, approximate: str = "none") -> Layer:
    return b.add("activation", input, mode="gelu_tanh" if approximate == "tanh" else "gelu")


@maps("leaky_relu")
def leaky_relu(
    b: Builder, input: Value, negative_slope: float = 0.01, inplace: bool = False
) -> Layer:
    return b.add("activation", input, mode="leaky_relu", slope=negative_slope)


@maps("elu")
def elu(b: Builder, input: Value, alpha: float = 1, inplace: bool = False) -> Layer:
    if alpha == 1:
        return b.add("activation", input, mode="elu")
    return formula(b, "where({x} > 0, {x}, {alpha} * expm1(min({x}, 0)))", x=input, alpha=alpha)


@maps("softplus")
def softplus(b: Builder, input: Value, beta: float = 1, threshold: float = 20) -> Layer:
    if (beta, threshold) == (1, 20):
        return b.add("activation", input, mode="softplus")
    text = "where({beta} * {x} > {t}, {x}, log1p(exp(min({beta} * {x}, {t}))) / {beta})"
    return formula(b, text, x=input, beta=beta, t=threshold)


@maps("prelu")
def prelu(b: Builder, input: Value, weight: Value) -> Layer:
    require(weight.rank == 1, "its weight must be a vector")
    return b.add_weighted("prelu", input, {"weight": weight}, num_parameters=weight.shape[0])


@maps("hardtanh")
def hardtanh(
    b: Builder, input: Value, min_val: float = -1, max_val: float = 1, inplace: bool = False
) -> Layer:
    if (min_val, max_val) == (0, 6):
        return b.add("activation", input, mode="relu6")
    text = "where({x} <= {low}, {low}, where({x} >= {high}, {high}, {x}))"
    return formula(b, text, x=input, low=min_val, high=max_val)


@maps("clamp", "clip", "clamp_min")
def clamp(b: Builder, input: Value, min: Term | None = None, max: Term | None = None) -> Operand:
    """With `where`, a value on a bound gets the whole gradient, as in PyTorch."""
    require_floats(b)
    x = input if min is None else formula(b, "where({x} < {y}, {y}, {x})", x=input, y=min)
    return x if max is None else formula(b, "where({x} > {y}, {y}, {x})", x=x, y=max)


@maps("masked_fill")
def masked_fill(b: Builder, input: Term, mask: Value, value: Term) -> Layer:
    require_floats(b)
    return formula(b, "where({mask}, {y}, {x})", x=input, mask=mask, y=value)


@maps("where")
def where(b: Builder, condition: Value, input: Term, other: Term) -> Layer:
    if condition.tensor.dtype != torch.bool and isinstance(input, Value):  # x.where(condition, y)
        return masked_fill(b, other, input, condition)
    return masked_fill(b, other, condition, input)


@maps("invert", "logical_not")
def invert(b: Builder, input: Value) -> Layer:
    require_booleans(b)
    return formula(b, "{x} == 0", x=input)


@maps("to", "float", "double", "long", "bool", "type", "type_as", "contiguous", "clone", "cpu")
def convert(b: Builder, input: Value, *args: Any, **kwargs: Any) -> Operand:
    require(isinstance(b.result, torch.Tensor), "Fovea has no such operation")
    old, new = input.tensor.dtype, b.result.dtype
    if old == new or (new == torch.int64 and old == torch.int32):
        return input
    if new == torch.bool:
        return formula(b, "{x} != 0", x=input)
    require(new.is_floating_point and not old.is_floating_point, f"it converts {old} to {new}")
    return formula(b, "{x}", x=input)
