"""Which rule belongs to which function, method or module."""

from collections.abc import Callable
from typing import Any, TypeVar

import torch

from ..graph import require

Rule = Callable[..., Any]
SomeRule = TypeVar("SomeRule", bound=Rule)

FUNCTIONS: dict[str, Rule] = {}
MODULES: dict[type, Rule] = {}  # those that torch.fx cannot trace through

KNOWN_PACKAGES = {"torch", "torchvision", "_operator", "builtins"}
# These have the names of torch.nn.functional's, and other arguments.
NAMESAKES = (torch.batch_norm, torch.embedding)


def maps(*targets: str | type) -> Callable[[SomeRule], SomeRule]:
    """Registers a rule for functions and methods by name, or for classes of module. A module's
    rule takes the module and its weights before the arguments."""

    def register(rule: SomeRule) -> SomeRule:
        for target in targets:
            if isinstance(target, str):
                FUNCTIONS[target] = rule
            else:
                MODULES[target] = rule
        return rule

    return register


def rule_for(target: Any, name: str) -> Rule:
    package = "torch" if isinstance(target, str) else getattr(target, "__module__", None) or "torch"
    is_known = package.partition(".")[0] in KNOWN_PACKAGES and target not in NAMESAKES
    name = name.removesuffix("_")
    require(is_known and name in FUNCTIONS, "Fovea has no such operation")
    return FUNCTIONS[name]
