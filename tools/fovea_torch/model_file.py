"""Writing a network as a model file, and reading its weights back under PyTorch's names."""

import json
import os
from pathlib import Path
from typing import Any

import torch
from safetensors import safe_open
from safetensors.torch import save_file
from torch import nn

from .graph import ConversionError, Network, Weight
from .nesting import nest

COUNTER = "num_batches_tracked"


def write_model(
    network: Network, module: nn.Module, dtype: torch.dtype, meta: dict[str, Any], path: Path
) -> bool:
    """Returns whether the file's names are exactly those of the module's state dict."""
    model, places = nest(network)
    names: dict[Weight, str] = {}
    ties = {}
    for layer in network.layers:
        for key, weight in layer.weights.items():
            name = f"{places[layer]}.{key}"
            if names.setdefault(weight, name) != name:
                ties[name] = names[weight]
    kept = {weight.name for weight in names}
    skipped = [n for n in module.state_dict() if n not in kept and not n.endswith(COUNTER)]
    rules = [
        {"to": name, "from": w.name} for w, name in names.items() if w.name not in (name, None)
    ]
    constants = [name for weight, name in names.items() if weight.name is None]
    frozen = [name for w, name in names.items() if w.is_parameter and not w.tensor.requires_grad]
    optional = {
        "tie": ties,
        "trainable": dict.fromkeys(frozen, False),
        "import": {"skip": skipped, "rules": rules} if skipped or rules else None,
        "meta": meta | ({"torch_constants": constants} if constants else {}),
    }
    model = {"fovea": 1, "precision": "f64" if dtype == torch.float64 else "f32", **model}
    model |= {key: value for key, value in optional.items() if value}
    tensors = {
        name: weight.tensor.detach().to(dtype).clone(memory_format=torch.contiguous_format)
        for weight, name in names.items()
    }
    save_file(tensors, path, {"fovea": json.dumps(model)})
    return not (skipped or rules or constants)


def read_state_dict(path: str | os.PathLike[str], module: nn.Module) -> dict[str, torch.Tensor]:
    """The weights of a converted .safetensors model, for `module.load_state_dict`.

    Shared weights are given under all their names. What the conversion left out, such as an unused
    head and the norms' counts of batches, keeps the module's values.
    """
    with safe_open(path, "pt") as file:
        text = (file.metadata() or {}).get("fovea")
        if text is None:
            raise ConversionError(f"{path} is not a Fovea model")
        model = json.loads(text)
        imported = model.get("import", {})
        renamed = {rule["to"]: rule["from"] for rule in imported.get("rules", [])}
        constants = model.get("meta", {}).get("torch_constants", [])
        names = [n for n in file.keys() if n not in constants and not n.startswith("checkpoint/")]  # noqa: SIM118
        state = {renamed.get(name, name): file.get_tensor(name) for name in names}
    own = module.state_dict(keep_vars=True)
    by_identity = {id(own[name]): tensor for name, tensor in state.items() if name in own}
    for name, tensor in own.items():
        if name not in state and (name in imported.get("skip", []) or name.endswith(COUNTER)):
            state[name] = by_identity.get(id(tensor), tensor.detach())
    return state
