"""Normalisation."""

from collections.abc import Sequence

import torch
from torch import nn

from ..graph import Builder, Layer, Value, require
from .elements import formula
from .table import maps


def is_affine(weight: Value | None, bias: Value | None) -> bool:
    require((weight is None) == (bias is None), "it needs both a weight and a bias, or neither")
    return weight is not None


@maps("batch_norm")
def batch_norm(
    b: Builder,
    input: Value,
    running_mean: Value | None,
    running_var: Value | None,
    weight: Value | None = None,
    bias: Value | None = None,
    training: bool = False,
    momentum: float | None = 0.1,
    eps: float = 1e-5,
) -> Layer:
    require(running_mean and not training, "Fovea's uses running statistics in inference")
    require(momentum is not None, "Fovea has no cumulative average (momentum=None)")
    weights = {"weight": weight, "bias": bias}
    weights |= {"running_mean": running_mean, "running_var": running_var}
    options = {"eps": eps, "momentum": momentum, "affine": is_affine(weight, bias)}
    return b.add_weighted("batch_norm", input, weights, num_features=input.shape[1], **options)


@maps(nn.BatchNorm1d, nn.BatchNorm2d, nn.BatchNorm3d, nn.SyncBatchNorm)
def batch_norm_module(b: Builder, m: nn.Module, weights: dict[str, Value], input: Value) -> Layer:
    mean, variance, weight, bias = map(
        weights.get, ("running_mean", "running_var", "weight", "bias")
    )
    return batch_norm(b, input, mean, variance, weight, bias, m.training, m.momentum, m.eps)


@maps("group_norm")
def group_norm(
    b: Builder,
    input: Value,
    num_groups: int,
    weight: Value | None = None,
    bias: Value | None = None,
    eps: float = 1e-5,
) -> Layer:
    options = {"num_groups": num_groups, "num_channels": input.shape[1], "eps": eps}
    weights = {"weight": weight, "bias": bias}
    return b.add_weighted("group_norm", input, weights, **options, affine=is_affine(weight, bias))


@maps(nn.InstanceNorm1d, nn.InstanceNorm2d, nn.InstanceNorm3d)
def instance_norm(b: Builder, m: nn.Module, weights: dict[str, Value], input: Value) -> Layer:
    require(not m.track_running_stats, "Fovea's has no running statistics")
    require(input.rank > m._get_no_batch_dim(), "its input needs a batch axis")
    return group_norm(b, input, input.shape[1], weights.get("weight"), weights.get("bias"), m.eps)


@maps("layer_norm")
def layer_norm(
    b: Builder,
    input: Value,
    normalized_shape: Sequence[int],
    weight: Value | None = None,
    bias: Value | None = None,
    eps: float = 1e-5,
) -> Layer:
    require(weight or not bias, "a bias needs a weight")
    options = {"normalized_shape": list(normalized_shape), "eps": eps}
    options |= {"elementwise_affine": weight is not None, "bias": bias is not None}
    return b.add_weighted("layer_norm", input, {"weight": weight, "bias": bias}, **options)


@maps("rms_norm")
def rms_norm(
    b: Builder,
    input: Value,
    normalized_shape: Sequence[int],
    weight: Value | None = None,
    eps: float | None = None,
) -> Layer:
    eps = torch.finfo(input.tensor.dtype).eps if eps is None else eps
    options = {"normalized_shape": list(normalized_shape), "elementwise_affine": weight is not None}
    return b.add_weighted("rms_norm", input, {"weight": weight}, **options, eps=eps)


@maps("local_response_norm")
def local_response_norm(
    b: Builder, input: Value, size: int, alpha: float = 1e-4, beta: float = 0.75, k: float = 1
) -> Layer:
    return b.add("local_response_norm", input, size=size, alpha=alpha, beta=beta, k=k)


@maps("normalize")
def normalize(
    b: Builder, input: Value, p: float = 2, dim: int = 1, eps: float = 1e-12, out: None = None
) -> Layer:
    require(p == 2 and isinstance(dim, int) and out is None, "only p=2 along one axis is mapped")
    squares = b.add("reduce", formula(b, "{x}^2", x=input), mode="sum", dims=[dim], keepdim=True)
    return formula(b, "{x} / sqrt(max({s}, {least}))", x=input, s=squares, least=eps**2)
