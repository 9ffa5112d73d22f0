"""Pooling, resizing and padding."""

from collections.abc import Sequence
from typing import Any

from ..graph import Builder, Layer, Operand, Value, require
from .table import maps

Sizes = int | Sequence[int]


def each_axis(sizes: Any, count: int) -> list[Any]:
    given = list(sizes) if isinstance(sizes, Sequence) else [sizes]
    return given * count if len(given) == 1 else given


def axis_count(b: Builder) -> int:
    """From a name such as max_pool2d."""
    return int(b.operation[-2])


def pool(b: Builder, kind: str, x: Value, sizes: dict[str, Sizes], **options: Any) -> Layer:
    """A sequence is pooled as an image of width 1."""
    axes = axis_count(b)
    require(x.rank == axes + 2, "its input needs a batch axis")
    for name, size in sizes.items():
        options[name] = each_axis(size, axes) + [0 if name == "padding" else 1] * (2 - axes)
    if axes == 2:
        return b.add(kind, x, **options)
    image = b.add("reshape", x, shape=[x.shape[1], -1, 1])
    return b.add("flatten", b.add(kind, image, **options), start_dim=2)


@maps("max_pool1d", "max_pool2d")
def max_pool(
    b: Builder,
    input: Value,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: Sizes = 0,
    dilation: Sizes = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
) -> Layer:
    require(set(each_axis(dilation, 1)) == {1}, "Fovea's pooling has no dilation")
    require(not return_indices, "Fovea's pooling returns no indices")
    sizes = {"kernel_size": kernel_size, "stride": stride or kernel_size, "padding": padding}
    return pool(b, "max_pool2d", input, sizes, ceil_mode=ceil_mode)


@maps("avg_pool1d", "avg_pool2d")
def avg_pool(
    b: Builder,
    input: Value,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: Sizes = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
) -> Layer:
    require(divisor_override is None, "Fovea's pooling has no divisor_override")
    sizes = {"kernel_size": kernel_size, "stride": stride or kernel_size, "padding": padding}
    options = {"ceil_mode": ceil_mode, "count_include_pad": count_include_pad}
    return pool(b, "avg_pool2d", input, sizes, **options)


def global_pool(b: Builder, mode: str, x: Value, output_size: Any) -> Layer:
    require(set(each_axis(output_size, 1)) == {1}, "in 3 dimensions, output_size must be 1")
    return b.add("reduce", x, mode=mode, dims=list(range(-axis_count(b), 0)), keepdim=True)


@maps("adaptive_avg_pool1d", "adaptive_avg_pool2d", "adaptive_avg_pool3d")
def adaptive_avg_pool(b: Builder, input: Value, output_size: Any) -> Layer:
    if axis_count(b) == 3:
        return global_pool(b, "mean", input, output_size)
    return pool(b, "adaptive_avg_pool2d", input, {"output_size": list(b.result.shape[2:])})


@maps("adaptive_max_pool1d", "adaptive_max_pool2d", "adaptive_max_pool3d")
def adaptive_max_pool(
    b: Builder, input: Value, output_size: Any, return_indices: bool = False
) -> Layer:
    require(not return_indices, "Fovea's pooling returns no indices")
    if axis_count(b) == 3 or set(each_axis(output_size, 1)) == {1}:
        return global_pool(b, "max", input, output_size)
    sides = list(zip(input.shape[2:], b.result.shape[2:], strict=True))
    require(all(old % new == 0 for old, new in sides), "the output's sides must divide the input's")
    return pool(b, "max_pool2d", input, {"kernel_size": [old // new for old, new in sides]})


@maps("interpolate")
def interpolate(
    b: Builder,
    input: Value,
    size: Any = None,
    scale_factor: Any = None,
    mode: str = "nearest",
    align_corners: bool | None = None,
    recompute_scale_factor: bool | None = None,
    antialias: bool = False,
) -> Layer:
    require(mode in ("nearest", "bilinear"), f'Fovea has no mode "{mode}"')
    require(not antialias, "Fovea has no antialias")
    options = {"mode": mode, "align_corners": align_corners}
    sides = list(b.result.shape[2:])
    if scale_factor is not None:
        factors = each_axis(scale_factor, len(sides))
        if all(factor == int(factor) for factor in factors):
            return b.add("upsample", input, scale_factor=[int(f) for f in factors], **options)
        is_exact = [f * n for f, n in zip(factors, input.shape[2:], strict=True)] == sides
        require(is_exact or recompute_scale_factor, "scale_factor must give whole sides")
    return b.add("upsample", input, size=sides, **options)


@maps("pad")
def pad(
    b: Builder, input: Value, pad: Sequence[int], mode: str = "constant", value: float | None = None
) -> Operand:
    require(mode != "circular", 'Fovea has no mode "circular"')
    require(abs(value or 0) < float("inf"), "its value must be finite")
    return b.add("pad", input, pad=list(pad), mode=mode, value=value or 0)
