#!/usr/bin/env python3
"""Time `fovea bench` and PyTorch in turns, and print a table of milliseconds a step.

Run it with a Python that has PyTorch. A ratio above 1 means that Fovea is faster.
"""

import argparse
import json
import os
import shlex
import statistics
import subprocess
import sys
from collections import defaultdict
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
MODELS = ("mlp", "cnn")
Figures = dict[str, Any]


def run(command: list[str], threads: int) -> list[Figures]:
    """The JSON lines that a timing program prints."""
    limits = dict.fromkeys(("FOVEA_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS"), str(threads))
    environment = {**os.environ, **limits, "FOVEA_STRICT": "1"}
    try:
        lines = subprocess.check_output(command, env=environment, text=True).splitlines()
    except (OSError, subprocess.CalledProcessError) as error:
        sys.exit(f"compare.py: {error}")
    figures = [json.loads(line) for line in lines if line.startswith("{")]
    if not figures:
        sys.exit(f"compare.py: {shlex.join(command)} printed no figures")
    return figures


def cell(runs: list[Figures]) -> tuple[float, str]:
    """The median time, and the same in words with its range."""
    times = [figures["step_ms"] for figures in runs]
    median = statistics.median(times)
    return median, f"{median:.4g} ({min(times):.4g} to {max(times):.4g})"


def compare(model: str, args: argparse.Namespace) -> str:
    """Print a row for each mode that the peer reports, and return what the figures came from."""
    flags = [str(ROOT / "serialized" / f"{model}.json"), "--shape", f"{args.batch},1,28,28"]
    flags += ["--device", args.device, "--precision", args.precision, *["--infer"] * args.infer]
    ours: list[Figures] = []
    theirs: dict[str, list[Figures]] = defaultdict(list)
    for _ in range(args.turns):  # in turns, so that a busy spell slows both
        ours += run([args.fovea, "bench", *flags, "--json"], args.threads)
        for figures in run([sys.executable, *args.peer, *flags], args.threads):
            theirs[figures["mode"]].append(figures)
    our_ms, our_text = cell(ours)
    for mode, runs in theirs.items():
        their_ms, their_text = cell(runs)
        ratio = their_ms / our_ms
        print(f"| {model} | {our_text} | {their_text} | {mode} | {ratio:.2f} |", flush=True)
    return f"Fovea {ours[0]['fovea']} and PyTorch {runs[0]['torch']} on {ours[0]['device']}"


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--precision", choices=["f32", "tf32", "bf16"], default="f32")
    parser.add_argument("--infer", action="store_true", help="time the forward pass alone")
    parser.add_argument("--batch", type=positive, default=128)
    parser.add_argument("--threads", type=positive, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--turns", type=positive, default=3, help="runs of each program")
    parser.add_argument("--fovea", default=str(ROOT / "build" / "fovea"))
    parser.add_argument(
        "--peer",
        type=shlex.split,
        default=[str(ROOT / "bench" / "peer.py")],
        help="another script, and any flags of its own, that is called and prints as peer.py does",
    )
    args = parser.parse_args()

    print("| model | Fovea, ms | PyTorch, ms | PyTorch's mode | ratio |")
    print("| --- | --- | --- | --- | --- |", flush=True)
    sources = [compare(model, args) for model in MODELS]
    work = "inference" if args.infer else "training"
    print(f"\n{sources[0]}: {work}, {args.precision}, batch {args.batch}, {args.threads} threads.")


if __name__ == "__main__":
    main()
