"""Forwards for PyTorch's transformer encoders, whose own choose a path by looking at tensors."""

from collections.abc import Callable
from typing import Any

from torch import Tensor, nn


def encoder_layer(
    m: nn.Module,
    src: Tensor,
    src_mask: Tensor | None = None,
    src_key_padding_mask: Tensor | None = None,
    is_causal: bool | None = False,
) -> Tensor:
    masks = {"attn_mask": src_mask, "key_padding_mask": src_key_padding_mask}

    def attend(x: Tensor) -> Tensor:
        return m.dropout1(m.self_attn(x, x, x, need_weights=False, **masks)[0])

    def feed_forward(x: Tensor) -> Tensor:
        return m.dropout2(m.linear2(m.dropout(m.activation(m.linear1(x)))))

    x = src
    for norm, block in ((m.norm1, attend), (m.norm2, feed_forward)):
        x = x + block(norm(x)) if m.norm_first else norm(x + block(x))
    return x


def encoder(
    m: nn.Module,
    src: Tensor,
    mask: Tensor | None = None,
    src_key_padding_mask: Tensor | None = None,
    is_causal: bool | None = None,
) -> Tensor:
    if src_key_padding_mask is not None and m.use_nested_tensor:
        raise ValueError("with a padding mask it needs enable_nested_tensor=False")
    for layer in m.layers:
        src = layer(src, mask, src_key_padding_mask)
    return src if m.norm is None else m.norm(src)


FORWARDS: dict[type, Callable[..., Any]] = {
    nn.TransformerEncoderLayer: encoder_layer,
    nn.TransformerEncoder: encoder,
}
