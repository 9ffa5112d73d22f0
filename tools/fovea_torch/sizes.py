"""Keeping the example's sizes from making a model wrong for other inputs.

A size that the forward reads becomes a number in a layer. Translating for other sizes too, and
comparing the layers, shows where that matters.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import zip_longest
from typing import Any

import torch
from torch import fx

from .graph import ConversionError, Layer, Network
from .tracing import Call
from .translating import RunFailure, reads_sizes, refuse, translate

Axes = tuple[tuple[int, int], ...]  # the number of an input, and of its axis

# The example may be as large as the module allows, and padding may go by odd and even.
CHANGES: list[Callable[[int], int]] = [
    lambda n: (n + 1) // 2,
    lambda n: 2 * n,
    lambda n: n + 1,
    lambda n: max(n - 1, 1),
]


def resized(x: torch.Tensor, axis: int, size: int) -> torch.Tensor:
    """With its values repeated or cut."""
    return x.index_select(axis, torch.arange(size) % x.shape[axis])


def with_batch(inputs: list[torch.Tensor], size: int) -> list[torch.Tensor]:
    """An input of another length than the first is taken to serve all items."""
    return [resized(x, 0, size) if len(x) == len(inputs[0]) else x for x in inputs]


def axes_to_vary(inputs: list[torch.Tensor]) -> list[Axes]:
    """Sizes that are equal may have to stay so: they change together, and then one at a time."""
    sizes = {(i, axis): n for i, x in enumerate(inputs) for axis, n in enumerate(x.shape) if axis}
    equal = [tuple(other for other in sizes if sizes[other] == n) for n in sizes.values()]
    parallel = [tuple(other for other in sizes if other[1] == axis) for _, axis in sizes]
    return list(dict.fromkeys([*equal, *parallel, *[(one,) for one in sizes]]))


def varied(inputs: list[torch.Tensor], axes: Axes) -> Iterator[list[torch.Tensor]]:
    for change in CHANGES:
        changed = list(inputs)
        for i, axis in axes:
            changed[i] = resized(changed[i], axis, change(changed[i].shape[axis]))
        if any(x.shape != old.shape for x, old in zip(changed, inputs, strict=True)):
            yield changed


def outline(layer: Layer) -> tuple[Any, ...]:
    weights = [w.name or w.tensor.double().numpy().tobytes() for w in layer.weights.values()]
    return layer.origin, layer.type, layer.options, weights


def first_difference(a: Network, b: Network) -> Layer | None:
    for x, y in zip_longest(a.layers, b.layers):
        if not x or not y or outline(x) != outline(y):
            return x or y
    return None


def translate_for_any_batch(
    call: Call, graph: fx.Graph, inputs: list[torch.Tensor]
) -> tuple[Network, list[torch.Tensor]]:
    """The network, and the inputs that it was made from. A batch of 1 would hide the batch axis."""
    usual = (2, 3, 8) if reads_sizes(graph) else (2, 3)
    for batches in (usual, (len(inputs[0]), 2 * len(inputs[0]))):
        try:
            network, *others = [translate(call, graph, with_batch(inputs, n)) for n in batches]
        except RunFailure:
            continue
        for other in others:
            if layer := first_difference(network, other):
                raise refuse([replace(layer, problem="it depends on the size of the batch")])
        return network, with_batch(inputs, batches[0])
    return translate(call, graph, inputs), inputs


def depends_on_sizes(
    call: Call, graph: fx.Graph, network: Network, inputs: list[torch.Tensor]
) -> bool:
    for axes in axes_to_vary(inputs):
        for changed in varied(inputs, axes):
            try:
                if first_difference(network, translate(call, graph, changed)):
                    return True
            except RunFailure:
                continue
            except ConversionError:
                return True
            if not reads_sizes(graph):  # the rules' own use of a size shows at any change
                break
    return False


def refuse_other_sizes(network: Network, inputs: list[torch.Tensor]) -> None:
    """Puts layers first that fail for items of any other shape."""
    path = ("fixed_size",)
    for source, x in zip(network.inputs, inputs, strict=True):
        guards = [Layer("reshape", [source], {"shape": list(x.shape[1:])}, path=path)]
        if x.ndim > 2 and x.is_floating_point():  # as many values in another shape
            options = {"formula": "where(y, x, x)", "inputs": ["x", "y"]}
            guards.append(Layer("formula", [source, guards[0]], options, path=path))
        for layer in network.layers:
            layer.sources = [guards[-1] if s is source else s for s in layer.sources]
        network.layers[:0] = guards
