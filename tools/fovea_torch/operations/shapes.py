"""Operations that rearrange: reshaping, permuting, slicing, joining and expanding."""

import math
from collections.abc import Sequence
from itertools import accumulate
from typing import Any

import torch

from ..graph import Builder, Layer, Operand, Value, Weight, require
from .elements import formula, require_floats
from .table import maps


def listed(arguments: Sequence[Any]) -> list[int]:
    """Sizes or axes that are given either one by one or as a sequence."""
    is_sequence = len(arguments) == 1 and isinstance(arguments[0], Sequence)
    return list(arguments[0] if is_sequence else arguments)


def reshaped(b: Builder, x: Operand, old: list[int], new: list[int], free: int = 0) -> Operand:
    """Names as few sizes as it can, and never the first. `free` is an axis to leave open."""
    if old == new:
        return x
    require(old and new and 0 not in old, "Fovea cannot reshape a scalar or an empty tensor")
    merged = len(old) - len(new)
    for start in [*range(1, len(new)), 0] if merged > 0 else []:
        end = start + merged
        if [*old[:start], math.prod(old[start : end + 1]), *old[end + 1 :]] == new:
            return b.add("flatten", x, start_dim=start, end_dim=end)
    wide = [axis for axis in range(1, len(new)) if new[axis] != 1]
    if old[0] == new[0]:
        free = free or (wide[0] if len(wide) == 1 else 0)
        return b.add("reshape", x, shape=[-1 if i == free else n for i, n in enumerate(new)][1:])
    # Fovea's reshape keeps the first axis, so everything becomes the one item of a batch.
    column = b.add("reshape", b.add("flatten", x, start_dim=0), shape=[1])
    item = b.add("reshape", b.add("permute", column, dims=[1, 0]), shape=[-1, *new[1:]])
    return b.add("flatten", item, start_dim=0, end_dim=1)


@maps("view", "reshape")
def reshape(b: Builder, input: Value, *sizes: Any, shape: Sequence[int] = ()) -> Operand:
    require(b.result.dtype == input.tensor.dtype, "it reads the bits as another type")
    wanted = listed(sizes) or list(shape)
    free = wanted.index(-1) if -1 in wanted else 0
    return reshaped(b, input, input.shape, list(b.result.shape), free)


@maps("squeeze", "unsqueeze", "unflatten", "view_as", "reshape_as")
def reshape_to_result(b: Builder, input: Value, *args: Any, **kwargs: Any) -> Operand:
    return reshaped(b, input, input.shape, list(b.result.shape))


@maps("flatten")
def flatten(b: Builder, input: Value, start_dim: int = 0, end_dim: int = -1) -> Layer:
    return b.add("flatten", input, start_dim=start_dim, end_dim=end_dim)


@maps("permute")
def permute(b: Builder, input: Value, *axes: Any, dims: Sequence[int] = ()) -> Layer:
    return b.add("permute", input, dims=listed(axes) or list(dims))


@maps("transpose", "swapaxes", "mT")
def transpose(b: Builder, input: Value, dim0: int = -2, dim1: int = -1) -> Layer:
    dims = list(range(input.rank))
    dims[dim0], dims[dim1] = dims[dim1], dims[dim0]
    return b.add("permute", input, dims=dims)


@maps("t", "T")
def reverse_axes(b: Builder, input: Value) -> Layer:
    return b.add("permute", input, dims=list(reversed(range(input.rank))))


@maps("cat", "concat", "concatenate")
def concatenate(b: Builder, tensors: Sequence[Value], dim: int = 0) -> Operand:
    return b.add("concat", *tensors, dim=dim) if len(tensors) > 1 else tensors[0]


@maps("stack")
def stack(b: Builder, tensors: Sequence[Value], dim: int = 0) -> Layer:
    shape = list(b.result.shape)
    shape[dim] = 1
    return b.add("concat", *[reshaped(b, x, x.shape, shape) for x in tensors], dim=dim)


@maps("chunk", "split")
def split(
    b: Builder, input: Value, sizes: Any = None, dim: int = 0, chunks: int = 0
) -> list[Layer]:
    stops = list(accumulate(part.shape[dim] for part in b.result))
    bounds = zip([0, *stops], stops, strict=False)
    return [b.add("slice", input, dim=dim, start=start, stop=stop) for start, stop in bounds]


def select(b: Builder, x: Operand, rank: int, axis: int, index: int) -> Layer:
    require(rank > 1, "Fovea cannot index a vector down to a scalar")
    part = b.add("slice", x, dim=axis, start=index, stop=index + 1 or None)
    start = min(axis, rank - 2)
    return b.add("flatten", part, start_dim=start, end_dim=start + 1)


@maps("unbind")
def unbind(b: Builder, input: Value, dim: int = 0) -> list[Layer]:
    return [select(b, input, input.rank, dim % input.rank, i) for i in range(len(b.result))]


@maps("getitem")
def index(b: Builder, input: Value, key: Any) -> Operand:
    keys = list(key) if isinstance(key, tuple) else [key]
    bounds = [n for k in keys if isinstance(k, slice) for n in (k.start, k.stop, k.step)]
    is_plain = all(k is None or k is ... or type(k) in (int, slice) for k in keys + bounds)
    require(is_plain, "only numbers, slices, None and ... can be indices")
    steps = [k for k in keys if k is not None]
    if ... in steps:
        at = steps.index(...)
        steps[at : at + 1] = [slice(None)] * (input.rank - len(steps) + 1)
    x: Operand = input
    rank = input.rank
    for axis, step in reversed(list(enumerate(steps))):
        if isinstance(step, int):
            x, rank = select(b, x, rank, axis, step), rank - 1
        elif step != slice(None):
            x = b.add("slice", x, dim=axis, start=step.start, stop=step.stop, step=step.step)
    return reshaped(b, x, list(input.tensor[tuple(steps)].shape), list(b.result.shape))


@maps("expand_as")
def expand_as(b: Builder, input: Value, other: Value) -> Layer:
    require_floats(b)
    return formula(b, "where({like}, {x}, {x})", x=input, like=other)


@maps("expand")
def expand(b: Builder, input: Value, *sizes: Any) -> Layer:
    """Multiplies by ones, which a `parameter` layer can repeat for each item of the batch."""
    require_floats(b)
    new = list(b.result.shape)
    old = [1] * (len(new) - input.rank) + input.shape
    shape = [wanted if had == 1 else 1 for had, wanted in zip(old, new, strict=True)]
    batched = shape[0] == b.batch
    ones = b.add("parameter", b.inputs[0], shape=shape[batched:], batched=batched, frozen=True)
    ones.weights["weight"] = Weight(torch.ones(shape[batched:]))
    return b.add("multiply", input, ones)


@maps("pixel_shuffle")
def pixel_shuffle(b: Builder, input: Value, upscale_factor: int) -> Layer:
    require(input.rank == 4, "its input must be [N, C, H, W]")
    return b.add("pixel_shuffle", input, factor=upscale_factor)


@maps("pixel_unshuffle")
def pixel_unshuffle(b: Builder, input: Value, downscale_factor: int) -> Layer:
    require(input.rank == 4, "its input must be [N, C, H, W]")
    return b.add("pixel_unshuffle", input, factor=downscale_factor)
