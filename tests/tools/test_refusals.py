"""What cannot be converted faithfully is named, and leaves no file."""

from collections.abc import Callable
from typing import Any
from unittest import mock

import torch
import torch.nn.functional as F
from fovea_torch.operations.table import FUNCTIONS
from from_torch import ConversionError
from harness import Case, Net
from torch import Tensor, nn


def writes_through_a_view(x: Tensor) -> Tensor:
    y = x * 2
    y[:, 0].relu_()
    return y


def assigns_to_a_slice(x: Tensor) -> Tensor:
    y = x * 2
    y[:, 0] = 0
    return y


FUNCTIONS_REFUSED: list[tuple[Callable[[Tensor], Any], str]] = [
    (writes_through_a_view, "through another view"),
    (assigns_to_a_slice, "setitem"),
    (lambda x: x if x.sum() > 0 else -x, "cannot trace"),
    (lambda x: x * x.mean().item(), "item in"),
    (lambda x: x / x.size(0), "size of the batch"),
    (lambda x: x * (x.size(0) // 4 + 1), "size of the batch"),
    (lambda x: x[:, :0], "empty"),
    (lambda x: x.detach() * x, "detach"),
    (lambda x: F.dropout(x), "random numbers"),
    (lambda x: x + torch.randn_like(x), "random numbers"),
    (lambda x: x + torch.randn(6), "random numbers"),
    (lambda x: x.half().float(), "float16"),
    (lambda x: x.argmax(1) + 1, "integers"),
    (lambda x: x[:, [0, 2]], "can be indices"),
    (lambda x: torch.div(x, 2, rounding_mode="floor"), "rounding_mode"),
    (lambda x: x.sum(1, dtype=torch.float64), "dtype"),
    (lambda x: F.interpolate(x, scale_factor=1.3), "whole sides"),
    (lambda x: x.log(), "not finite"),
    (lambda x: x.view(5, 5), "PyTorch fails"),
]


def modules_refused() -> list[tuple[nn.Module, str]]:
    hooked = nn.BatchNorm2d(4)
    hooked.register_forward_hook(lambda _, inputs, y: y * 2)
    return [
        (nn.MaxPool2d(2, dilation=2), "dilation"),
        (nn.AvgPool2d(2, divisor_override=3), "divisor_override"),
        (nn.AdaptiveMaxPool2d(4), "must divide"),
        (nn.Upsample(scale_factor=2, mode="bicubic"), "bicubic"),
        (nn.Conv2d(4, 4, 3, padding=1, padding_mode="circular"), "circular"),
        (nn.BatchNorm2d(4, track_running_stats=False), "running statistics"),
        (nn.BatchNorm2d(4, momentum=None), "momentum"),
        (hooked, "hooks"),
        (Net(lambda m, x: x + m.calls.add_(1), calls=torch.zeros(1)), "changes a parameter"),
        (Net(lambda m, x: m.rnn(x[:, 0])[1][0], rnn=nn.LSTM(6, 2, batch_first=True)), "its state"),
        (Net(lambda m, x: F.conv2d(x, m.w * 2), w=nn.Parameter(torch.ones(1, 4, 1, 1))), "stored"),
    ]


class Refusals(Case):
    def test_each_cause_is_named(self) -> None:
        cases = [(Net(lambda m, x: m.body(x), body=f), words) for f, words in FUNCTIONS_REFUSED]
        for module, words in cases + modules_refused():
            with self.subTest(words):
                self.assertIn(words, self.refusal(module, torch.randn(2, 4, 6, 6)))

    def test_all_are_listed_at_once_with_their_places(self) -> None:
        net = nn.Sequential(
            Net(lambda _, x: x.cumsum(1)),
            Net(lambda _, x: x if x.sum() > 0 else -x),
            nn.Sequential(nn.ReLU(), nn.MaxPool2d(2, dilation=2)),
        )
        lines = self.refusal(net, torch.randn(2, 4, 6, 6)).splitlines()
        self.assertEqual(lines[0], "cannot map 3 operations:")
        self.assertRegex(lines[1], r'cumsum in "0" \(Net\), test_refusals.py:\d+: ')
        self.assertRegex(lines[2], r'"1" \(Net\).*cannot trace it, test_refusals.py:\d+: ')
        self.assertRegex(lines[3], r'max_pool2d in "2.1" \(MaxPool2d\): .*dilation')

    def test_the_check_catches_a_wrong_rule_at_any_scale(self) -> None:
        net = Net(lambda _, x: torch.sigmoid(x) * 1e-9)
        with mock.patch.dict(FUNCTIONS, sigmoid=FUNCTIONS["hardsigmoid"]):
            self.assertIn("outputs differ", self.refusal(net, torch.randn(2, 8)))
            self.assertIn("outputs differ", self.refusal(net, torch.zeros(2, 8)))  # both give 1/2

    def test_a_check_that_cannot_fail_gets_a_warning(self) -> None:
        with self.assertWarnsRegex(UserWarning, "hardly depends"):
            self.convert(Net(lambda _, x: x * 1e-6 + 1), torch.randn(2, 8))

    def test_a_part_that_pytorch_would_not_train_gets_a_warning(self) -> None:
        def forward(m: nn.Module, x: Tensor) -> Tensor:
            with torch.no_grad():
                x = m.body(x)
            return m.head(x)

        net, x = Net(forward, head=nn.Linear(4, 2), body=nn.Linear(8, 4)), torch.randn(2, 8)
        with self.assertWarnsRegex(UserWarning, 'switched off in "body"'):
            self.convert(net, x)
        self.assert_agrees(net, x)

    def test_a_model_made_for_one_size_refuses_others(self) -> None:
        net = Net(lambda _, x: x.sum(2) / x.size(2))
        self.assertTrue(self.convert(net, torch.randn(1, 3, 4)).fixed_size)
        self.assert_agrees(net, torch.randn(5, 3, 4))
        for item in ((3, 8), (2, 6)):
            with self.assertRaisesRegex(ConversionError, "fixed_size"):
                self.assert_agrees(net, torch.randn(1, *item))

    def test_sizes_matter_where_doubling_would_not_show_it(self) -> None:
        by_parity = Net(lambda _, x: F.pad(x, (0, x.size(1) % 2)))
        longest = Net(lambda m, x: (x + m.at[: x.size(1)]) / x.size(1), at=torch.randn(8))
        for net in (by_parity, longest):
            self.assertTrue(self.convert(net, torch.randn(1, 8)).fixed_size)

    def test_half_precision_is_refused(self) -> None:
        self.assertIn("float16", self.refusal(nn.Linear(2, 2).half(), torch.ones(1, 2).half()))
