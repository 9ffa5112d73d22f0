"""Dense layers, convolutions, matrix products and embeddings."""

from typing import Any

import torch

from ..graph import Builder, Layer, Operand, Value, Weight, require
from .shapes import reshaped
from .table import maps


@maps("linear")
def linear(b: Builder, input: Value, weight: Value, bias: Value | None = None) -> Layer:
    require(weight.rank == 2, "its weight must be a matrix")
    if any(x and not isinstance(x.source, Weight) for x in (weight, bias)):
        product = b.add("matmul", input, b.add("permute", weight, dims=[1, 0]))
        return b.add("add", product, bias) if bias else product
    sizes = {"in_features": weight.shape[1], "out_features": weight.shape[0]}
    weights = {"weight": weight, "bias": bias}
    return b.add_weighted("dense", input, weights, **sizes, bias=bias is not None)


@maps("matmul", "bmm", "mm")
def matmul(b: Builder, input: Value, other: Value) -> Layer:
    return b.add("matmul", input, other)


def add_convolution(
    b: Builder, kind: str, x: Value, weight: Value, bias: Value | None, **options: Any
) -> Layer:
    require(x.rank == weight.rank, "its input needs a batch axis")
    options |= {"in_channels": x.shape[1], "out_channels": b.result.shape[1]}
    options |= {"kernel_size": weight.shape[2:], "bias": bias is not None}
    return b.add_weighted(kind, x, {"weight": weight, "bias": bias}, **options)


@maps("conv1d", "conv2d", "conv3d")
def convolution(
    b: Builder,
    input: Value,
    weight: Value,
    bias: Value | None = None,
    stride: Any = 1,
    padding: Any = 0,
    dilation: Any = 1,
    groups: int = 1,
) -> Layer:
    options = {"stride": stride, "padding": padding, "dilation": dilation, "groups": groups}
    return add_convolution(b, f"conv{weight.rank - 2}d", input, weight, bias, **options)


@maps("conv_transpose2d")
def transposed_convolution(
    b: Builder,
    input: Value,
    weight: Value,
    bias: Value | None = None,
    stride: Any = 1,
    padding: Any = 0,
    output_padding: Any = 0,
    groups: int = 1,
    dilation: Any = 1,
) -> Layer:
    options = {"stride": stride, "padding": padding, "dilation": dilation, "groups": groups}
    options["output_padding"] = output_padding
    return add_convolution(b, "conv_transpose2d", input, weight, bias, **options)


def leading_rows(b: Builder, positions: Value, table: Value) -> Operand:
    count = positions.tensor.numel()
    is_range = torch.equal(positions.tensor.flatten().long(), torch.arange(count))
    require(is_range, "fixed indices must count up from 0")
    rows = b.add("slice", table, dim=0, stop=count)
    return reshaped(b, rows, [count, table.shape[1]], list(b.result.shape))


@maps("embedding")
def embedding(
    b: Builder,
    input: Value,
    weight: Value,
    padding_idx: int | None = None,
    max_norm: float | None = None,
    norm_type: float = 2,
    scale_grad_by_freq: bool = False,
    sparse: bool = False,
) -> Operand:
    require(max_norm is None, "Fovea has no max_norm")
    require(not scale_grad_by_freq, "Fovea has no scale_grad_by_freq")
    if input.is_constant:
        require(padding_idx is None, "fixed indices cannot have a padding_idx")
        return leading_rows(b, input, weight)
    sizes = {"num_embeddings": weight.shape[0], "embedding_dim": weight.shape[1]}
    return b.add_weighted("embedding", input, {"weight": weight}, **sizes, padding_idx=padding_idx)
