"""Each kind of operation gives PyTorch's outputs, at another batch size than the example's."""

import warnings
from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F
from harness import Case, Net, as_if_trained
from torch import Tensor, nn

IMAGE, SEQUENCE = (4, 7, 6), (5, 8)

ELEMENTS: list[Callable[[Tensor], Any]] = [
    lambda x: torch.relu(x) + x.sigmoid() - torch.tanh(x) * F.gelu(x) / (2 + F.silu(x)),
    lambda x: (1 - x) * 0.5 + 3 / (x.abs() + 1) - 2**x + x**2 + (-x) * -1e-3,
    lambda x: torch.add(x, x.exp(), alpha=-2).sub(1, alpha=3).div(4).mul(x.sin()).pow(3),
    lambda x: x.square().add(1).rsqrt() + x.cos().erf() + x.abs().sqrt().log1p() + x.expm1(),
    lambda x: (x * x + 1).log() + (x * x + 1).reciprocal() + x.floor(),
    lambda x: x.clamp(-0.5, 0.3) + x.clamp(max=0.1) + x.clamp_min(0.2),
    lambda x: torch.maximum(x, -x) + torch.minimum(x, x * x) + torch.max(x, 2 * x),
    lambda x: torch.where((x > 0) & ~(x >= 1) | (x < -1), x, 0.25) + (x <= 0).float(),
    lambda x: x.where(x > 0, x * x) + x * (x != 0.5),
    lambda x: x.masked_fill(x < x.mean(-1, keepdim=True), -torch.inf).softmax(-1),
    lambda x: x * torch.tensor([1.0, 2, 3, 4]).view(1, 4, 1, 1) + torch.tensor(2.0),
]
SHAPES: list[Callable[[Tensor], Any]] = [
    lambda x: x.view(x.size(0), -1),
    lambda x: x.reshape(-1, 168),
    lambda x: x.reshape(x.shape[0], 2, 2, -1).transpose(1, 2).contiguous().flatten(1, 2),
    lambda x: x.reshape(-1, 7, 3).softmax(1).reshape(x.shape[0], 7, -1),
    lambda x: x.permute(0, 2, 3, 1).mT + torch.permute(x, (0, 2, 1, 3)),
    lambda x: x[:, 1:3, ::2, -1] + x[:, -1, None, 3:, 0] + x[..., :2, :4, 2],
    lambda x: x.unsqueeze(2).unflatten(1, (2, 2)).squeeze(3),
    lambda x: torch.cat(x.chunk(3, dim=2)[::-1], 2),
    lambda x: torch.cat(torch.split(x, [1, 3], 1)[::-1], dim=1),
    lambda x: torch.stack(x.unbind(1), dim=-1),
    lambda x: x * x.mean((2, 3), keepdim=True).expand_as(x) + x[:, :1].expand(-1, 4, -1, -1),
    lambda x: x.sum(1) + x.amax(dim=1) + x.max(1).values + torch.max(x, dim=1)[0] + x.mean([1]),
    lambda x: x.argmax(1),
    lambda x: x.std(1) + x.var(axis=1, unbiased=False) + x.var((1, 2), correction=2)[:, None],
    lambda x: x - x.mean() + x.max(),
    lambda x: x @ x.transpose(-1, -2) / x.size(-1) ** 0.5,
    lambda x: F.scaled_dot_product_attention(x, x * 2, x + 1, is_causal=True),
    lambda x: F.normalize(x, dim=2) + F.log_softmax(x, 1),
    lambda x: F.interpolate(x, size=x.shape[2:][::-1], mode="bilinear"),
    lambda x: F.interpolate(x[:, :, :6], scale_factor=0.5),
    lambda x: x,
]


def image_modules() -> list[nn.Module]:
    return [
        *[nn.ReLU6(), nn.Hardswish(), nn.Hardsigmoid(), nn.Mish(), nn.GELU("tanh"), nn.SELU()],
        *[nn.ELU(), nn.ELU(0.3), nn.LeakyReLU(0.2), nn.Softplus(), nn.Softplus(3, 2)],
        *[nn.Hardtanh(-0.4, 0.7), nn.Softsign(), nn.Tanhshrink(), nn.LogSigmoid(), nn.PReLU(4)],
        nn.Conv2d(4, 6, (3, 2), (2, 1), (1, 0), (1, 2), groups=2, bias=False),
        nn.Conv2d(4, 2, 3, padding="same"),
        nn.Conv2d(4, 2, 3, padding=1, padding_mode="reflect"),
        nn.ConvTranspose2d(4, 6, 3, 2, 1, 1, groups=2),
        nn.Sequential(nn.Unflatten(1, (2, 2)), nn.Conv3d(2, 3, 2), nn.BatchNorm3d(3)),
        nn.Sequential(nn.Unflatten(1, (2, 2)), nn.AdaptiveAvgPool3d(1)),
        *[nn.MaxPool2d(3, 2, ceil_mode=True), nn.MaxPool2d((2, 3), padding=1)],
        nn.AvgPool2d(3, 2, 1, ceil_mode=True, count_include_pad=False),
        *[nn.AdaptiveAvgPool2d((3, None)), nn.AdaptiveMaxPool2d(1), nn.AdaptiveMaxPool2d((1, 3))],
        *[nn.BatchNorm2d(4, eps=0.1), nn.BatchNorm2d(4, affine=False), nn.GroupNorm(2, 4)],
        *[nn.InstanceNorm2d(4, affine=True), nn.LayerNorm((7, 6), bias=False), nn.RMSNorm(6)],
        nn.LocalResponseNorm(3, alpha=1),
        *[nn.Upsample(scale_factor=(2, 3)), nn.UpsamplingBilinear2d(size=(9, 4))],
        *[nn.ConstantPad2d((1, 0, -1, 2), 0.5), nn.ReplicationPad2d(2)],
        nn.Sequential(nn.PixelShuffle(2), nn.Softmax(2), nn.PixelUnshuffle(2)),
        nn.Sequential(nn.Dropout(), nn.Dropout2d(), nn.Identity(), nn.Flatten(), nn.Linear(168, 3)),
    ]


def sequence_modules() -> list[nn.Module]:
    causal = nn.Transformer.generate_square_subsequent_mask(5)
    return [
        nn.Sequential(nn.Conv1d(5, 3, 2), nn.BatchNorm1d(3), nn.MaxPool1d(2, ceil_mode=True)),
        nn.Sequential(nn.AvgPool1d(3, 1, 1), nn.AdaptiveAvgPool1d(3)),
        Net(lambda m, x: m.rnn(x)[0][:, -1], rnn=nn.LSTM(8, 3, 2, True, True, bidirectional=True)),
        Net(lambda m, x: m.rnn(x.transpose(0, 1))[0][-1], rnn=nn.GRU(8, 3, bias=False)),
        Net(
            lambda m, x: m.mix(x, x, x, attn_mask=m.causal)[0],
            mix=nn.MultiheadAttention(8, 2, batch_first=True),
            causal=causal,
        ),
        Net(
            lambda m, x: m.mix(x, x, x, key_padding_mask=x[:, :, 0] > 1)[0],
            mix=nn.MultiheadAttention(8, 2, batch_first=True),
        ),
        Net(
            lambda m, x: torch.cat([m.token.expand(x.shape[0], -1, -1), x * m.gain - m.mean], 1),
            token=nn.Parameter(torch.randn(1, 1, 8)),
            gain=nn.Parameter(torch.tensor(1.5)),
            mean=torch.randn(8),
        ),
        nn.TransformerEncoder(nn.TransformerEncoderLayer(8, 2, 6, 0, batch_first=True), 2),
        nn.TransformerEncoderLayer(8, 2, 6, 0, "gelu", norm_first=True),
        Net(lambda m, x: F.linear(x, m.w.t() * 2), w=nn.Parameter(torch.randn(8, 3))),
        Net(lambda m, x: x + m.at(torch.arange(x.size(1))[None]), at=nn.Embedding(9, 8)),
    ]


def writes_under_another_name(m: nn.Module, x: Tensor) -> Tensor:
    y = m.fc(x)
    same, before = y, y * 2
    y += 1
    m.relu(y)
    y.mul_(before)
    return same + before


class Operations(Case):
    def check(self, module: nn.Module, item: tuple[int, ...]) -> None:
        as_if_trained(module, torch.randn(8, *item))
        with warnings.catch_warnings():
            warnings.simplefilter("error")
            self.convert(module, torch.randn(1, *item))
        self.assert_agrees(module, torch.randn(5, *item))

    def test_functions_and_methods(self) -> None:
        for function in ELEMENTS + SHAPES:
            with self.subTest(line=function.__code__.co_firstlineno):
                self.check(Net(lambda m, x: m.body(x), body=function), IMAGE)

    def test_modules(self) -> None:
        for modules, item in ((image_modules(), IMAGE), (sequence_modules(), SEQUENCE)):
            for number, module in enumerate(modules):
                with self.subTest(number=number, module=module):
                    self.check(module, item)

    def test_in_place_operations_reach_every_name(self) -> None:
        self.check(Net(writes_under_another_name, fc=nn.Linear(8, 8), relu=nn.ReLU(True)), SEQUENCE)

    def test_in_place_operations_are_seen_in_inference_mode(self) -> None:
        with torch.inference_mode():
            self.test_in_place_operations_reach_every_name()

    def test_several_inputs_of_several_types(self) -> None:
        net = Net(
            lambda m, a, ids, on: (a + m.table(ids)) * on[..., None], table=nn.Embedding(9, 3)
        )
        inputs = torch.randn(4, 5, 3), torch.randint(9, (4, 5)), torch.rand(4, 5) > 0.3
        self.assertFalse(self.convert(net, *[x[:2, :4] for x in inputs]).fixed_size)
        self.assert_agrees(net, *inputs)

    def test_doubles_stay_doubles(self) -> None:
        done = self.convert(nn.Linear(8, 3).double(), torch.randn(2, 8).double())
        self.assertLess(done.error, 1e-14)

    def test_one_of_several_outputs(self) -> None:
        net, x = Net(lambda _, x: {"a": x.cumsum(1), "b": x * 2}), torch.randn(2, 3)
        self.assertIn("['a', 'b']", self.refusal(net, x))
        self.convert(net, x, output="b")
        self.assert_agrees(Net(lambda _, x: x * 2), x)
