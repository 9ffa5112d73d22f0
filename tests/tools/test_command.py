"""from_torch.py as a command."""

import contextlib
import io
import sys
from unittest import mock

import from_torch
import harness
import torch
from harness import Case
from safetensors.torch import save_file
from torch import nn


class Command(Case):
    def command(self, module: str, *flags: object) -> str:
        words = ["from_torch.py", module, self.model, "--fovea", harness.FOVEA, *flags]
        printed = io.StringIO()
        with (
            mock.patch.object(sys, "argv", [*map(str, words)]),
            contextlib.redirect_stdout(printed),
        ):
            from_torch.main()
        return printed.getvalue()

    def test_a_file_with_arguments_and_saved_weights(self) -> None:
        source, weights = self.folder / "my_net.py", self.folder / "net.pt"
        source.write_text("from torch import nn\ndef make(n): return nn.Linear(n, 2)\n")
        net = nn.Linear(3, 2)
        nn.init.normal_(net.weight)
        torch.save(net.state_dict(), weights)
        self.model = self.folder / "model.json"
        flags = ["--args", '{"n": 3}', "--weights", weights, "--shape", "1,3"]
        self.assertIn("agrees with PyTorch", self.command(f"{source}:make", *flags))
        self.assert_agrees(net, torch.randn(4, 3))

    def test_inputs_from_a_file(self) -> None:
        inputs = self.folder / "in.safetensors"
        save_file({"input.0": torch.tensor([[0, 3, 1]])}, inputs)
        sizes = '{"num_embeddings": 4, "embedding_dim": 2}'
        printed = self.command("torch.nn:Embedding", "--args", sizes, "--inputs", inputs)
        self.assertIn("agrees with PyTorch", printed)

    def test_bad_calls_name_their_cause(self) -> None:
        for module, flags, words in [
            ("ReLU", [], "MODULE:NAME"),
            ("torch.nn:Nothing", [], "Nothing"),
            ("torch.nn:ReLU", ["--weights", "missing.pt"], "missing.pt"),
            ("torch.nn:ReLU", ["--fovea", "missing"], "cannot find the program missing"),
            ("torch.nn:Softshrink", [], "softshrink"),
        ]:
            with self.subTest(words), self.assertRaisesRegex(SystemExit, words):
                self.command(module, "--shape", "2,3", *flags)
