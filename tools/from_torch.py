#!/usr/bin/env python3
"""Turn a PyTorch module into a Fovea model, and check that both give the same outputs.

    from_torch.py torchvision.models:mobilenet_v2 net.safetensors --shape 1,3,224,224
    from_torch.py my_net.py:Net net.safetensors --weights net.pt --shape 1,8

From Python, call `convert` and `read_state_dict`. The manual's page is pytorch.md.
"""

import argparse
import copy
import importlib
import json
import os
import sys
import tempfile
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

try:
    import torch
    from safetensors.torch import load_file
except ImportError as missing:
    if __name__ != "__main__":
        raise
    sys.exit(f"from_torch.py: {missing}; it needs `pip install torch safetensors numpy`")

from fovea_torch import checking, program, sizes
from fovea_torch.graph import ConversionError
from fovea_torch.model_file import read_state_dict, write_model
from fovea_torch.tracing import Call, trace

__all__ = ["Conversion", "ConversionError", "convert", "read_state_dict"]


@dataclass(frozen=True)
class Conversion:
    error: float  # the largest difference from PyTorch, over its largest output
    fixed_size: bool  # the model refuses items of another shape than the example's
    same_names: bool  # the file is a state dict as it is, without `read_state_dict`


def convert(
    module: torch.nn.Module,
    example: torch.Tensor | Sequence[torch.Tensor],
    path: str | os.PathLike[str],
    *,
    output: int | str | None = None,
    meta: dict[str, Any] | None = None,
    tolerance: float = checking.TOLERANCE,
    device: str = "cpu",
    fovea: str | os.PathLike[str] | None = None,
) -> Conversion:
    """Write `module`, as it behaves in eval mode, to a .safetensors, .json or .c model.

    `example` is the forward's input or inputs, with the batch first. `output` picks from a tuple or
    dict that it returns. The program `fovea` runs the check on `device`. The module is not changed.
    Raises ConversionError, and writes nothing, if an operation cannot be mapped or the check fails.
    """
    found = program.find_program(fovea)
    if not isinstance(meta, dict | None):
        raise ConversionError(f"meta must be an object, got {meta!r}")
    # In inference mode, tensors would not count the writes that show an in-place operation.
    with torch.inference_mode(False), torch.no_grad(), torch.random.fork_rng(devices=[]):
        inputs, own = _inputs_of(example), _copy_of(module).cpu().eval()
        dtype = _precision_of([*own.parameters(), *inputs])
        call = Call(own, len(inputs), output)
        trials = checking.make_trials(call, inputs)
        graph = trace(call)
        network, traced_inputs = sizes.translate_for_any_batch(call, graph, inputs)
        fixed_size = sizes.depends_on_sizes(call, graph, network, traced_inputs)
    if fixed_size:
        sizes.refuse_other_sizes(network, inputs)
    with tempfile.TemporaryDirectory() as folder:
        draft = Path(folder, "model.safetensors")
        same_names = write_model(network, own, dtype, meta or {}, draft)
        errors = [
            checking.relative_error(program.evaluate(found, draft, t.inputs, device), t.expected)
            for t in trials
        ]
        for error in errors:
            if not error <= tolerance:
                raise ConversionError(
                    f"the outputs differ by {error:.1e} of the largest; {tolerance:g} is allowed"
                )
        program.run(found, "convert", draft, Path(path).absolute())
    checking.warn_if_blind(trials, tolerance)
    return Conversion(max(errors), fixed_size, same_names)


def _copy_of(module: torch.nn.Module) -> torch.nn.Module:
    if not isinstance(module, torch.nn.Module):
        raise ConversionError(f"expected an nn.Module, got a {type(module).__name__}")
    if isinstance(module, torch.jit.ScriptModule):
        raise ConversionError("torch.fx cannot trace TorchScript: convert the original module")
    try:
        return copy.deepcopy(module)
    except (RuntimeError, TypeError) as error:
        raise ConversionError(f"the module cannot be copied: {error}") from error


def _inputs_of(example: torch.Tensor | Sequence[torch.Tensor]) -> list[torch.Tensor]:
    inputs = [example] if isinstance(example, torch.Tensor) else list(example)
    if not inputs or not all(isinstance(x, torch.Tensor) and x.ndim and x.numel() for x in inputs):
        raise ConversionError("each input must be a tensor with a batch axis, and not empty")
    return [x.detach().cpu().clone() for x in inputs]


def _precision_of(tensors: list[torch.Tensor]) -> torch.dtype:
    types = {x.dtype for x in tensors if x.is_floating_point() or x.is_complex()} or {torch.float32}
    if types not in ({torch.float32}, {torch.float64}):
        raise ConversionError(
            f"weights and inputs must be all float32 or all float64, got {sorted(map(str, types))}:"
            " convert `module.float()`, and choose the precision in Fovea"
        )
    return types.pop()


def _make_module(name: str, arguments: dict[str, Any], weights: Path | None) -> torch.nn.Module:
    place, _, maker = name.rpartition(":")
    if not place:
        raise ConversionError(f'expected MODULE:NAME or FILE.py:NAME, got "{name}"')
    is_file = place.endswith(".py")
    sys.path.insert(0, str(Path(place).parent if is_file else Path.cwd()))
    found = getattr(importlib.import_module(Path(place).stem if is_file else place), maker)
    module = found if isinstance(found, torch.nn.Module) else found(**arguments)
    if not isinstance(module, torch.nn.Module):
        raise ConversionError(f"{name} gives a {type(module).__name__}, not an nn.Module")
    if weights and weights.suffix == ".safetensors":
        module.load_state_dict(load_file(weights))
    elif weights:
        module.load_state_dict(torch.load(weights, map_location="cpu", weights_only=True))
    return module


def _make_example(shapes: list[list[int]] | None, file: Path | None) -> list[torch.Tensor]:
    if shapes:
        return [torch.randn(shape) for shape in shapes]
    tensors = load_file(file)
    names = [f"input.{i}" for i in range(len(tensors))]
    return [tensors[name] for name in names if name in tensors]


def _parse_arguments() -> argparse.Namespace:
    def shape(text: str) -> list[int]:
        return [int(size) for size in text.split(",")]

    def key(text: str) -> int | str:
        return int(text) if text.removeprefix("-").isdigit() else text

    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("module", help="MODULE:NAME or FILE.py:NAME, of an nn.Module or of what makes one")
    add("out", type=Path, help="the model; ends in .safetensors, .json or .c")
    example = parser.add_mutually_exclusive_group(required=True).add_argument
    example("--shape", type=shape, action="append", help="of an input of noise; one for each")
    example("--inputs", type=Path, help="a tensor file with input.0, input.1, ...")
    add("--args", type=json.loads, default={}, help="NAME's keyword arguments, as JSON")
    add("--weights", type=Path, help="a state dict, from torch.save or as .safetensors")
    add("--output", type=key, help="the index or key to take, if the module returns several")
    add("--meta", type=json.loads, help="a JSON object to keep in the model")
    add("--tolerance", type=float, default=checking.TOLERANCE, help="over the largest output")
    add("--device", default="cpu", help="where Fovea runs for the check")
    add("--fovea", help="the program; by default that of this installation")
    return parser.parse_args()


def main() -> None:
    args = _parse_arguments()
    warnings.formatwarning = lambda message, *_, **__: f"from_torch.py: warning: {message}\n"
    torch.manual_seed(0)
    try:
        module = _make_module(args.module, args.args, args.weights)
        example = _make_example(args.shape, args.inputs)
    except Exception as error:  # noqa: BLE001 - this ran the user's code
        sys.exit(f"from_torch.py: {type(error).__name__}: {error}")
    options = {
        name: getattr(args, name) for name in ("output", "meta", "tolerance", "device", "fovea")
    }
    try:
        done = convert(module, example, args.out, **options)
    except ConversionError as error:
        sys.exit(f"from_torch.py: {error}")
    print(f"{args.out}: agrees with PyTorch to {done.error:.1e} of the largest output")
    if done.fixed_size:
        print("It takes any batch, but only items of the example's shape.")
    if not done.same_names:
        print("To load its weights back into the module, use from_torch.read_state_dict.")


if __name__ == "__main__":
    main()
