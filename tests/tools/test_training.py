"""A converted model trains as the module would, and its weights go back into the module."""

import copy

import harness
import torch
import torchvision
from fovea_torch import program
from from_torch import read_state_dict
from harness import Case, Net, as_if_trained
from safetensors.torch import load_file, save_file
from torch import Tensor, nn


def tangled_forward(m: nn.Module, ids: Tensor) -> Tensor:
    x = m.table(ids) * m.gain + m.offset + torch.linspace(0, 1, 6)
    for dense, norm in zip(m.denses, m.norms, strict=True):
        x = norm(dense(x).transpose(1, 2)).transpose(1, 2).relu()
    left, right = m.fork(m.block(m.block(x)))
    return m.head(m.fixed(left * right).mean(1))


def tangled() -> nn.Module:
    """With all that keeps a state dict from being a model's weights."""
    net = Net(
        tangled_forward,
        table=nn.Embedding(5, 6),
        gain=nn.Parameter(torch.ones(6)),
        offset=torch.randn(6),
        denses=nn.ModuleList(nn.Linear(6, 6) for _ in range(2)),
        norms=nn.ModuleList(nn.BatchNorm1d(6) for _ in range(2)),
        block=nn.Sequential(nn.Linear(6, 6), nn.BatchNorm1d(4), nn.Tanh()),
        fork=Net(lambda m, x: (m.a(x), m.b(x)), a=nn.Linear(6, 6), b=nn.Linear(6, 6)),
        fixed=nn.Linear(6, 6).requires_grad_(False),
        head=nn.Linear(6, 5),
        unused=nn.Linear(2, 2),
    )
    net.head.weight = net.table.weight
    return net


class Training(Case):
    def train(self, x: Tensor, labels: Tensor, rate: float) -> None:
        """One step of SGD, after which self.model is the trained one."""
        data, out = self.folder / "data.safetensors", self.folder / "trained.safetensors"
        save_file({"input.0": x, "target": labels}, data)
        flags = ["--optimizer", f'{{"type": "sgd", "lr": {rate}}}', "--device", harness.DEVICE]
        program.run(harness.FOVEA, "train", self.model, "--data", data, "--out", out, *flags)
        self.model = out

    def test_a_fine_tuned_file_is_a_state_dict(self) -> None:
        x = torch.randn(8, 3, 64, 64)
        net = as_if_trained(torchvision.models.efficientnet_b0(num_classes=3), x)
        before = copy.deepcopy(net.state_dict())
        self.assertTrue(self.convert(net, x[:1]).same_names)
        self.train(x + 0.1, torch.arange(8) % 3, 1e-3)
        net.load_state_dict(load_file(self.model), strict=True)
        for name in ("features.0.0.weight", "features.8.1.running_mean", "classifier.1.bias"):
            self.assertFalse(torch.equal(net.state_dict()[name], before[name]), name)
        self.assert_agrees(net, x[:2])

    def test_a_tangled_module_takes_the_same_step(self) -> None:
        ids, labels = torch.randint(5, (8, 4)), torch.arange(8) % 5
        net = as_if_trained(tangled(), ids)
        self.assertFalse(self.convert(net, ids).same_names)
        self.train(ids, labels, 0.1)
        loaded = copy.deepcopy(net)
        loaded.load_state_dict(read_state_dict(self.model, loaded), strict=True)
        self.assert_agrees(loaded, ids)

        nn.functional.cross_entropy(net.train()(ids), labels).backward()
        torch.optim.SGD(net.parameters(), lr=0.1).step()
        for name, expected in net.state_dict().items():
            if expected.is_floating_point():
                with self.subTest(name):
                    self.assert_close(loaded.state_dict()[name], expected)

    def test_a_state_dict_loads_into_a_model_with_other_names(self) -> None:
        net = Net(lambda m, x: x * m.gain, gain=nn.Parameter(torch.ones(3)), spare=torch.ones(1))
        x, weights = torch.randn(2, 3), self.folder / "weights.safetensors"
        self.convert(net, x)
        save_file(as_if_trained(net, x).state_dict(), weights)
        program.run(harness.FOVEA, "convert", self.model, self.model, "--weights", weights)
        self.assert_agrees(net, x)

    def test_whole_items_and_channels_are_dropped_in_training(self) -> None:
        cases = [(torchvision.ops.StochasticDepth(0.25, "row"), 1), (nn.Dropout2d(0.25), 2)]
        for module, kept_axes in cases:
            x = torch.rand(400, 2, 3, 3) + 1
            self.convert(module, x[:1])
            given, made = self.folder / "in.safetensors", self.folder / "out.safetensors"
            save_file({"input.0": x}, given)
            flags = ["--training", "--device", harness.DEVICE]
            program.run(harness.FOVEA, "eval", self.model, "--inputs", given, "--out", made, *flags)
            factors = (load_file(made)["output"] / x).flatten(kept_axes)
            is_kept = factors[..., :1] != 0
            self.assert_close(factors, is_kept.expand_as(factors) / 0.75)
            self.assertAlmostEqual(float(is_kept.float().mean()), 0.75, delta=0.08)
            self.assertEqual(bool((is_kept[:, 0] != is_kept[:, -1]).any()), kept_axes == 2)

    def test_the_module_is_left_as_it_was(self) -> None:
        net = nn.Sequential(nn.BatchNorm1d(3), Net(lambda _, x: x + torch.ones(3))).train()
        self.convert(net, torch.randn(4, 3))
        self.assertTrue(net.training and net[0].num_batches_tracked == 0)
