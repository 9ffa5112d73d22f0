"""What the tests share. run.py sets the paths and the device."""

import tempfile
import unittest
from collections.abc import Callable
from pathlib import Path
from typing import Any

import from_torch
import torch
from fovea_torch import program
from torch import nn

FOVEA, LIBRARY, DEVICE = "", "", ""


class Net(nn.Module):  # type: ignore[misc, unused-ignore]
    """A module from a function of itself and its inputs. Tensors become buffers."""

    def __init__(self, function: Callable[..., Any], **parts: Any):
        super().__init__()
        self.function = function
        for name, part in parts.items():
            if type(part) is torch.Tensor:
                self.register_buffer(name, part)
            else:
                setattr(self, name, part)

    def forward(self, *inputs: torch.Tensor) -> Any:
        return self.function(self, *inputs)


def as_if_trained(module: nn.Module, *inputs: torch.Tensor) -> nn.Module:
    """Keeps the signal alive to the output. New networks lose it, and would hide any fault."""
    norms = [m for m in module.modules() if isinstance(m, nn.modules.batchnorm._BatchNorm)]
    momenta = [norm.momentum for norm in norms]
    with torch.no_grad():
        for name, weight in module.named_parameters():
            if weight.ndim == 1:
                weight.uniform_(*((-0.2, 0.2) if "bias" in name else (0.6, 1.2)))
            elif weight.ndim > 1:
                nn.init.kaiming_uniform_(weight)
        module.eval()
        for norm in norms:
            norm.train().momentum = 1.0
        module(*[x.clone() for x in inputs])
    for norm, momentum in zip(norms, momenta, strict=True):
        norm.momentum = momentum
    return module.eval()


class Case(unittest.TestCase):
    def setUp(self) -> None:
        torch.manual_seed(0)
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)
        self.model = self.folder / "model.safetensors"

    def convert(self, module: nn.Module, *inputs: torch.Tensor, **options: Any) -> Any:
        return from_torch.convert(module, inputs, self.model, fovea=FOVEA, device=DEVICE, **options)

    def assert_close(self, got: torch.Tensor, expected: torch.Tensor) -> None:
        allowed = 1e-4 * float(expected.detach().abs().max())
        torch.testing.assert_close(got.double(), expected.double(), rtol=0, atol=allowed)

    def assert_agrees(self, module: nn.Module, *inputs: torch.Tensor) -> None:
        """Of the saved model, and apart from the converter's own check."""
        got = program.evaluate(FOVEA, self.model, list(inputs), DEVICE)
        with torch.no_grad():
            self.assert_close(got, module.eval()(*[x.clone() for x in inputs]))

    def refusal(self, module: nn.Module, *inputs: torch.Tensor, **options: Any) -> str:
        self.model.unlink(missing_ok=True)
        with self.assertRaises(from_torch.ConversionError) as caught:
            self.convert(module, *inputs, **options)
        self.assertFalse(self.model.exists())
        return str(caught.exception)
