"""Finding and running the program `fovea`."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import torch
from safetensors.torch import load_file, save_file

from .graph import ConversionError


def find_program(given: str | os.PathLike[str] | None) -> str:
    """The given one; else that of this installation or checkout; else the one on the PATH."""
    package = Path(__file__).resolve().parent
    note = package / "program_path.txt"  # written by the installation
    own = package / (note.read_text().strip() if note.exists() else "../../build/fovea")
    for candidate in [os.fspath(given)] if given else [str(own), "fovea"]:
        if found := shutil.which(candidate):
            return found
    raise ConversionError(f"cannot find the program {given or 'fovea: name it with --fovea'}")


def run(program: str, *arguments: str | os.PathLike[str]) -> None:
    done = subprocess.run([program, *arguments], capture_output=True, text=True, check=False)
    if done.returncode != 0:
        raise ConversionError(done.stderr.strip() or f"fovea ended with status {done.returncode}")


def evaluate(program: str, model: Path, inputs: list[torch.Tensor], device: str) -> torch.Tensor:
    with tempfile.TemporaryDirectory() as folder:
        given, made = Path(folder, "in.safetensors"), Path(folder, "out.safetensors")
        save_file({f"input.{i}": x.contiguous().clone() for i, x in enumerate(inputs)}, given)
        run(program, "eval", model, "--inputs", given, "--out", made, "--device", device)
        return load_file(made)["output"].clone()
