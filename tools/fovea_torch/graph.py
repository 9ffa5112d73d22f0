"""A network as a flat list of Fovea's layers, which the rules for operations add to."""

from dataclasses import dataclass, field
from typing import Any

import torch

Path = tuple[str, ...]


class ConversionError(Exception):
    """The module cannot become a faithful Fovea model. The message says why."""


class Unmappable(Exception):
    """Raised by a rule, with what Fovea lacks for this use of its operation."""


def require(condition: object, reason: str) -> None:
    if not condition:
        raise Unmappable(reason)


@dataclass(eq=False)
class Weight:
    tensor: torch.Tensor
    name: str | None = None  # in the state dict
    is_parameter: bool = False


@dataclass(eq=False)
class Layer:
    """An entry of a network, an input, or the stand-in for an operation with a `problem`."""

    type: str
    sources: list["Layer"] = field(default_factory=list)
    options: dict[str, Any] = field(default_factory=dict)
    weights: dict[str, Weight] = field(default_factory=dict)
    path: Path = ("input",)
    origin: str = ""  # the operation and its place, for messages
    problem: str | None = None


@dataclass(eq=False)
class Value:
    """A tensor of the traced run, and what gives it in Fovea."""

    tensor: torch.Tensor
    source: Layer | Weight

    def __post_init__(self) -> None:
        # Kept apart, since a rule sees its operands after an in-place operation has run.
        self.shape: list[int] = list(self.tensor.shape)

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def is_constant(self) -> bool:
        return isinstance(self.source, Weight) and not self.source.is_parameter


Operand = Value | Layer


class Builder:
    """Collects layers. Its other fields describe the operation being mapped."""

    def __init__(self, inputs: list[Layer], batch: int):
        self.inputs, self.batch = inputs, batch
        self.layers: list[Layer] = []
        self.path: Path = ()
        self.operation = self.origin = ""
        self.result: Any = None

    def add(self, kind: str, *operands: Operand, **options: Any) -> Layer:
        sources = [self.layer_of(operand) for operand in operands]
        self.layers.append(Layer(kind, sources, options, path=self.path, origin=self.origin))
        return self.layers[-1]

    def add_weighted(
        self, kind: str, x: Operand, weights: dict[str, Value | None], **options: Any
    ) -> Layer:
        layer = self.add(kind, x, **options)
        for name, value in weights.items():
            if value is None:
                continue
            if not isinstance(value.source, Weight):
                raise Unmappable(f"its {name} is computed, and Fovea's must be stored")
            layer.weights[name] = value.source
        return layer

    def add_problem(self, reason: str, operands: list[Value]) -> Layer:
        layer = self.add("problem", *[x for x in operands if isinstance(x.source, Layer)])
        layer.problem = reason
        return layer

    def layer_of(self, operand: Operand) -> Layer:
        source = operand.source if isinstance(operand, Value) else operand
        if isinstance(source, Layer):
            return source
        require(source.tensor.numel() > 0, "a stored tensor is empty")
        layer = self.add("parameter", shape=list(source.tensor.shape))
        layer.weights["weight"] = source
        if not source.is_parameter:
            layer.options["frozen"] = True
        return layer


@dataclass
class Network:
    inputs: list[Layer]
    layers: list[Layer]
    output: Layer
