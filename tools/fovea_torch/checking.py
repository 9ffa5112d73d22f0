"""Comparing a converted model's outputs with PyTorch's."""

import warnings
from dataclasses import dataclass

import torch

from .graph import ConversionError
from .sizes import with_batch
from .tracing import Call
from .translating import leaves

TOLERANCE = 1e-4


@dataclass
class Trial:
    inputs: list[torch.Tensor]
    expected: torch.Tensor


def output_of(call: Call, inputs: list[torch.Tensor]) -> torch.Tensor:
    try:
        result = call([x.clone() for x in inputs])
    except Exception as error:
        shapes = ", ".join(str(list(x.shape)) for x in inputs)
        raise ConversionError(f"PyTorch fails on inputs of shape {shapes}: {error!r}") from error
    if isinstance(result, torch.Tensor):
        return result.clone()
    keys = f" with the keys {list(result)}" if isinstance(result, dict) else ""
    raise ConversionError(
        f"a model has one output, and the module returns a {type(result).__name__}{keys} of"
        f" {len(leaves(result, torch.Tensor))} tensors: choose one with `output`"
    )


def other_values(x: torch.Tensor, generator: torch.Generator) -> torch.Tensor:
    """In the example's range, which is all that the module is known to take."""
    if not x.is_floating_point():
        return x.roll(1, -1)
    shuffled = x.flatten()[torch.randperm(x.numel(), generator=generator)].view(x.shape)
    factors = 0.5 + torch.rand(x.shape, generator=generator, dtype=x.dtype) / 2
    return shuffled * factors if x.any() else factors


def make_trials(call: Call, inputs: list[torch.Tensor]) -> list[Trial]:
    """The example; and if the module takes it, a larger batch of other values."""
    trials = [Trial(inputs, output_of(call, inputs))]
    if trials[0].expected.numel() == 0 or not trials[0].expected.isfinite().all():
        raise ConversionError("PyTorch's output for the example is empty or not finite")
    generator = torch.Generator().manual_seed(0)
    others = [other_values(x, generator) for x in inputs]
    larger = with_batch(others, len(inputs[0]) + 1)
    try:
        expected = output_of(call, larger)
    except ConversionError:
        return trials
    return [*trials, Trial(larger, expected)] if expected.isfinite().all() else trials


def relative_error(got: torch.Tensor, expected: torch.Tensor) -> float:
    """The largest difference, over the largest expected value."""
    if got.shape != expected.shape:
        shapes = f"{list(got.shape)}, and PyTorch's {list(expected.shape)}"
        raise ConversionError(f"Fovea's output has the shape {shapes}")
    difference = (got.double() - expected.double()).abs().max()
    return float(difference / expected.double().abs().max()) if difference != 0 else 0.0


def warn_if_blind(trials: list[Trial], tolerance: float) -> None:
    """A fault early in a network cannot show in an output that ignores the input."""
    first, last = trials[0].expected, trials[-1].expected
    if len(trials) == 1 or first.ndim == 0 or first.shape != last[:-1].shape:
        return
    if relative_error(last[:-1], first) < 10 * tolerance:
        warnings.warn(
            "the output hardly depends on the input, as with untrained weights, so the check"
            " says little",
            stacklevel=3,
        )
