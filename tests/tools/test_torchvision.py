"""torchvision's networks convert, with their own names, for images of any size."""

import sys
import warnings

import torch
import torchvision
from harness import Case, as_if_trained
from safetensors import safe_open
from torch import nn


def with_narrow_head(vgg: nn.Module) -> nn.Module:
    """Its own has 120 million weights, which take long to make and to write."""
    for position, sizes in {0: (512 * 7 * 7, 64), 3: (64, 64), 6: (64, 10)}.items():
        vgg.classifier[position] = nn.Linear(*sizes)
    return vgg


def make(name: str) -> nn.Module:
    if name != "vgg11_bn":
        return torchvision.models.get_model(name, num_classes=10)
    with torch.device("meta"):
        vgg = torchvision.models.vgg11_bn(init_weights=False)
    vgg = with_narrow_head(vgg).to_empty(device="cpu")
    for module in vgg.modules():
        if isinstance(module, nn.BatchNorm2d):
            module.reset_running_stats()
    return vgg


class Torchvision(Case):
    def check(self, name: str) -> None:
        net = as_if_trained(make(name), torch.randn(8, 3, 64, 64))
        with warnings.catch_warnings():
            warnings.simplefilter("error")
            done = self.convert(net, torch.randn(1, 3, 64, 64))
        print(f"{done.error:.1e} ", end="", file=sys.stderr)
        self.assertFalse(done.fixed_size)
        self.assert_agrees(net, torch.randn(1, 3, 71, 58))
        with safe_open(self.model, "pt") as file:
            names = {name for name in net.state_dict() if "num_batches" not in name}
            self.assertEqual(set(file.keys()), names)

    def test_resnet34(self) -> None:
        self.check("resnet34")

    def test_vgg11_bn(self) -> None:
        self.check("vgg11_bn")

    def test_mobilenet_v2(self) -> None:
        self.check("mobilenet_v2")

    def test_mobilenet_v3_small(self) -> None:
        self.check("mobilenet_v3_small")

    def test_squeezenet1_1(self) -> None:
        self.check("squeezenet1_1")

    def test_densenet121(self) -> None:
        self.check("densenet121")

    def test_efficientnet_b0(self) -> None:
        self.check("efficientnet_b0")
