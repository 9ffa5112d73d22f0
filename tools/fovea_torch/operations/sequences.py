"""Attention and recurrent layers."""

from typing import Any

import torch
from torch import nn

from ..graph import Builder, Layer, Operand, Value, require
from .elements import formula
from .table import maps


def swap_unless_batch_first(b: Builder, m: nn.Module, x: Operand) -> Operand:
    return x if m.batch_first else b.add("permute", x, dims=[1, 0, 2])


def is_causal_mask(mask: Value) -> bool:
    later = torch.ones(mask.shape[-2:], dtype=torch.bool).triu(1)
    added = torch.zeros(later.shape).masked_fill(later, -torch.inf).to(mask.tensor.dtype)  # or True
    return mask.is_constant and torch.equal(mask.tensor, added)


@maps(nn.MultiheadAttention)
def attention(
    b: Builder,
    m: nn.Module,
    weights: dict[str, Value | None],
    query: Value,
    key: Value,
    value: Value,
    key_padding_mask: Value | None = None,
    need_weights: bool = True,
    attn_mask: Value | None = None,
    average_attn_weights: bool = True,
    is_causal: bool = False,
) -> list[Operand]:
    require(query.source is key.source is value.source, "Fovea's is self-attention")
    require(query.rank == 3, "its input needs a batch axis")
    require(m.bias_k is None and not m.add_zero_attn, "Fovea has no add_bias_kv or add_zero_attn")
    require(m.dropout == 0, "Fovea's has no dropout: set the module's `dropout` to 0")
    require(not attn_mask or is_causal_mask(attn_mask), "its attn_mask must be the causal one")
    kept = []
    if key_padding_mask:
        require(key_padding_mask.tensor.dtype == torch.bool, "key_padding_mask must be boolean")
        kept = [formula(b, "{x} == 0", x=key_padding_mask)]
    options = {"embed_dim": m.embed_dim, "num_heads": m.num_heads, "causal": attn_mask is not None}
    x = swap_unless_batch_first(b, m, query)
    layer = b.add_weighted("attention", x, weights, **options, bias=m.in_proj_bias is not None)
    layer.sources += kept
    no_weights = b.add_problem("Fovea's does not return the attention weights", [])
    return [swap_unless_batch_first(b, m, layer), no_weights]


@maps("scaled_dot_product_attention")
def scaled_dot_product_attention(
    b: Builder,
    query: Value,
    key: Value,
    value: Value,
    attn_mask: Value | None = None,
    dropout_p: float = 0,
    is_causal: bool = False,
    scale: float | None = None,
) -> Layer:
    require(attn_mask is None, "Fovea's has no attn_mask")
    is_plain = query.rank == 4 and query.shape[:2] == key.shape[:2] == value.shape[:2]
    require(is_plain, "its inputs must be [N, heads, T, D]")
    return b.add("scaled_dot_product_attention", query, key, value, causal=is_causal, scale=scale)


@maps(nn.LSTM, nn.GRU)
def recurrent(
    b: Builder, m: nn.Module, weights: dict[str, Value | None], input: Value, hx: Any = None
) -> list[Operand]:
    require(hx is None, "Fovea's starts from zeros, and takes no state as an input")
    require(input.rank == 3, "its input needs a batch axis")
    require(m.proj_size == 0, "Fovea has no proj_size")
    require(m.dropout == 0, "Fovea's has no dropout: set the module's `dropout` to 0")
    names = ("input_size", "hidden_size", "num_layers", "bidirectional", "bias")
    x = swap_unless_batch_first(b, m, input)
    layer = b.add_weighted(m.mode.lower(), x, weights, **{name: getattr(m, name) for name in names})
    no_state = b.add_problem("Fovea's does not return its state: take the output's last step", [])
    return [swap_unless_batch_first(b, m, layer), no_state]
