"""Tracing a module with torch.fx, through PyTorch's own modules down to functions."""

import operator
import traceback
import warnings
from collections import Counter
from collections.abc import Callable
from functools import partial
from pathlib import Path as FilePath
from typing import Any

import torch
from torch import fx, nn

from .graph import ConversionError, Path
from .operations import MODULES
from .transformers import FORWARDS

LIBRARY_FOLDERS = (FilePath(torch.__file__).parent, FilePath(__file__).parent)


class Call(nn.Module):  # type: ignore[misc, unused-ignore]
    """Calls a module as a user would, so that its defaults and hooks are traced too."""

    def __init__(self, module: nn.Module, input_count: int, output: int | str | None):
        super().__init__()
        self.module, self.input_count, self.output = module, input_count, output

    def forward(self, inputs: list[torch.Tensor]) -> Any:
        result = self.module(*[inputs[i] for i in range(self.input_count)])
        return result if self.output is None else result[self.output]


class InPlaceProxy(fx.Proxy):  # type: ignore[misc, unused-ignore]
    """fx itself records `x += y` as `x + y`, which is wrong if x has another name."""


def _record(name: str) -> Callable[..., Any]:
    function = getattr(operator, name)
    return lambda *args: args[0].tracer.create_proxy("call_function", function, args, {})


for _name in ("iadd", "isub", "imul", "itruediv", "ipow", "iand", "ior", "setitem"):
    setattr(InPlaceProxy, f"__{_name}__", _record(_name))


def users_line(frames: traceback.StackSummary) -> str:
    """The innermost line that is neither PyTorch's nor ours, as `, FILE:LINE`."""
    for frame in frames:
        file = FilePath(frame.filename)
        if frame.name == "trace" and file == FilePath(__file__):
            break
        if not any(file.is_relative_to(folder) for folder in LIBRARY_FOLDERS):
            return f", {file.name}:{frame.lineno}"
    return ""


class Tracer(fx.Tracer):  # type: ignore[misc, unused-ignore]
    """Gives each node a `path` for its layers and a `place` for messages. A module that cannot be
    traced becomes one node with a `problem`, so that the rest is still looked at."""

    proxy_buffer_attributes = True

    def __init__(self, call: Call):
        super().__init__()
        self.names = {module: name for name, module in call.module.named_modules()}
        self.callers: list[tuple[nn.Module, Path]] = [(call.module, ())]
        self.calls: Counter[Path] = Counter()

    def proxy(self, node: fx.Node) -> fx.Proxy:
        return InPlaceProxy(node, self)

    def create_node(self, *args: Any, **kwargs: Any) -> fx.Node:
        node = super().create_node(*args, **kwargs)
        module, path = self.callers[-1]
        is_whole_module = path and (
            node.op == "call_module" or not any(True for _ in module.children())
        )
        node.meta["path"] = path if is_whole_module else (*path, node.name.rstrip("_0123456789"))
        frames = traceback.StackSummary.extract(traceback.walk_stack(None), lookup_lines=False)
        node.meta["place"] = self.describe(module) + users_line(frames)
        node.meta["stops_gradient"] = node.op.startswith("call_") and not torch.is_grad_enabled()
        return node

    def describe(self, module: nn.Module) -> str:
        name, kind = self.names[module], type(module).__name__
        return f'"{name}" ({kind})' if name else kind

    def path_of_call(self, module: nn.Module) -> Path:
        """A repeated call gets a path of its own, which leaves the first one its weights' names."""
        caller, path = self.callers[-1]
        above, own = self.names[caller], self.names[module]
        if not own:
            return path
        is_inside = not above or own.startswith(above + ".")
        steps = own[len(above) :].lstrip(".").split(".") if is_inside else own.split(".")[-1:]
        self.calls[(*path, *steps)] += 1
        count = self.calls[(*path, *steps)]
        return (*path, *steps) if count == 1 else (*path, f"{'_'.join(steps)}_{count}")

    def call_module(
        self, module: nn.Module, forward: Callable[..., Any], args: Any, kwargs: Any
    ) -> Any:
        if module not in self.names:  # made inside a forward
            return forward(*args, **kwargs)
        self.callers.append((module, self.path_of_call(module)))
        try:
            kind = type(module)
            if kind not in MODULES and kind not in FORWARDS:
                return self.trace_through(module, forward, args, kwargs)
            if module._forward_hooks or module._forward_pre_hooks:
                return self.whole(module, args, kwargs, "it has hooks")
            if kind in FORWARDS:
                return self.trace_through(module, partial(FORWARDS[kind], module), args, kwargs)
            return self.whole(module, args, kwargs, None)
        finally:
            self.callers.pop()

    def trace_through(
        self, module: nn.Module, forward: Callable[..., Any], args: Any, kwargs: Any
    ) -> Any:
        try:
            return forward(*args, **kwargs)
        except Exception as error:  # noqa: BLE001 - a forward may raise anything at a proxy
            frames = traceback.extract_tb(error.__traceback__)
            frames.reverse()
            cause = str(error).partition("\n")[0]
            problem = f"torch.fx cannot trace it{users_line(frames)}: {cause}"
            return self.whole(module, args, kwargs, problem)

    def whole(self, module: nn.Module, args: Any, kwargs: Any, problem: str | None) -> fx.Proxy:
        proxy = self.create_proxy("call_module", self.path_of_module(module), args, kwargs)
        proxy.node.meta["problem"] = problem
        return proxy


def trace(call: Call) -> fx.Graph:
    random_state = torch.get_rng_state()
    with torch.enable_grad():  # so that it shows where the forward switches gradients off
        graph = Tracer(call).trace(call)
    if not torch.equal(random_state, torch.get_rng_state()):
        raise ConversionError("the forward draws random numbers, which would become constants")
    places = [node.meta["place"] for node in graph.nodes if node.meta.get("stops_gradient")]
    if places:
        warnings.warn(
            f"gradients are switched off in {places[0]}, but in Fovea they pass: to train the"
            " model, freeze the weights that must stay",
            stacklevel=3,
        )
    return graph
