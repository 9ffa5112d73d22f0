#!/usr/bin/env python3
"""Time eager PyTorch on a model file, by the method of `fovea bench`, and print one line of JSON.

It reads a plain sequence of dense, conv2d, max_pool2d, flatten and ReLU layers.
"""

import argparse
import json
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from torch import nn

MODULES: dict[str, Callable[..., nn.Module]] = {
    "dense": nn.Linear,
    "conv2d": nn.Conv2d,
    "max_pool2d": nn.MaxPool2d,
    "flatten": nn.Flatten,
}
Step = Callable[[], object]


def build(layer: dict[str, Any]) -> nn.Module:
    options = {key: layer[key] for key in layer.keys() - {"type", "name", "comment"}}
    if layer["type"] == "activation" and options == {"mode": "relu"}:
        return nn.ReLU()
    if layer["type"] not in MODULES:
        sys.exit(f"peer.py cannot build {layer}")
    return MODULES[layer["type"]](**options)


def make_step(args: argparse.Namespace) -> Step:
    model = nn.Sequential(*map(build, json.loads(args.model.read_text())["layers"])).to(args.device)
    x = torch.randn([int(size) for size in args.shape.split(",")], device=args.device)
    labels = torch.randint(model(x[:1]).shape[-1], (len(x),), device=args.device)
    if x.ndim == 4:  # the faster layout for PyTorch's convolutions
        model.to(memory_format=torch.channels_last)  # type: ignore[call-overload, unused-ignore]
        x = x.to(memory_format=torch.channels_last)
    bfloat16 = args.precision == "bf16"
    if args.infer:
        if bfloat16:
            model, x = model.bfloat16(), x.bfloat16()
        model.eval()
        torch.set_grad_enabled(False)
        return lambda: model(x)
    on_gpu = args.device == "cuda"
    optimizer = torch.optim.AdamW(model.parameters(), 1e-4, fused=True, capturable=on_gpu)

    def step() -> None:
        optimizer.zero_grad(set_to_none=True)
        with torch.autocast(args.device, torch.bfloat16, bfloat16, cache_enabled=False):
            loss = nn.functional.cross_entropy(model(x), labels)
        loss.backward()
        optimizer.step()

    return step


def seconds_each(step: Step, count: int, device: str) -> float:
    wait = torch.cuda.synchronize if device == "cuda" else lambda: None
    wait()
    start = time.perf_counter()
    for _ in range(count):
        step()
    wait()
    return (time.perf_counter() - start) / count


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("--shape", required=True)
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--precision", choices=["f32", "tf32", "bf16"], default="f32")
    parser.add_argument("--infer", action="store_true")
    args = parser.parse_args()
    torch.backends.cudnn.benchmark = True
    torch.backends.cudnn.allow_tf32 = args.precision != "f32"
    torch.backends.cuda.matmul.allow_tf32 = args.precision != "f32"

    step = make_step(args)
    seconds_each(step, 3, args.device)
    count = max(1, round(0.3 / seconds_each(step, 3, args.device)))
    step_ms = statistics.median(1e3 * seconds_each(step, count, args.device) for _ in range(5))
    print(json.dumps({"mode": "eager", "step_ms": step_ms, "torch": torch.__version__}))


if __name__ == "__main__":
    main()
