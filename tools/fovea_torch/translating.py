"""Running a traced graph on tensors, and making Fovea's layers for each node on the way."""

import inspect
import operator
from collections import namedtuple
from collections.abc import Callable
from typing import Any

import torch
from torch import fx

from .graph import Builder, ConversionError, Layer, Network, Unmappable, Value, Weight, require
from .operations import MODULES, rule_for
from .tracing import Call

# What these tell of a tensor does not depend on its values.
QUERIES = {"size", "shape", "dim", "ndim", "ndimension", "numel", "len", "dtype", "device"}
NUMPYS_KEYWORDS = {"axis": "dim", "keepdims": "keepdim"}


def map_leaves(item: Any, kind: type, change: Callable[[Any], Any]) -> Any:
    if isinstance(item, kind):
        return change(item)
    if isinstance(item, dict):
        return {key: map_leaves(part, kind, change) for key, part in item.items()}
    if isinstance(item, list | tuple) and leaves(item, kind):
        parts = [map_leaves(part, kind, change) for part in item]
        return like(item, parts)
    return item


def like(model: Any, parts: list[Any]) -> Any:
    """The parts as a tuple, under the model's field names if it has any."""
    fields = getattr(model, "__match_args__", None)
    return namedtuple("Fields", fields)(*parts) if fields else tuple(parts)


def leaves(item: Any, kind: type) -> list[Any]:
    if isinstance(item, dict | list | tuple):
        parts = item.values() if isinstance(item, dict) else item
        return [leaf for part in parts for leaf in leaves(part, kind)]
    return [item] if isinstance(item, kind) else []


def constant(tensor: torch.Tensor) -> Value:
    return Value(tensor, Weight(tensor.clone()))


def share_memory(a: torch.Tensor, b: torch.Tensor) -> bool:
    return bool(a.untyped_storage().data_ptr() == b.untyped_storage().data_ptr())


def name_of(node: fx.Node) -> str:
    if node.op == "call_module":
        return "forward"
    if node.target is getattr:
        return str(node.args[1])
    return str(getattr(node.target, "__name__", node.target))


def reads_sizes(graph: fx.Graph) -> bool:
    return any(name_of(node) in QUERIES for node in graph.nodes)


def refuse(problems: list[Layer]) -> ConversionError:
    lines = dict.fromkeys(f"  {layer.origin}: {layer.problem}" for layer in problems)
    count = f"{len(lines)} operation{'s' if len(lines) > 1 else ''}"
    return ConversionError("\n".join([f"cannot map {count}:", *lines]))


class RunFailure(ConversionError):
    """PyTorch itself does not take these inputs."""


class Translator(fx.Interpreter):  # type: ignore[misc, unused-ignore]
    """Its environment holds a Value wherever PyTorch's would hold a tensor."""

    def __init__(self, call: Call, graph: fx.Graph, builder: Builder):
        super().__init__(call, graph=graph)
        self.extra_traceback = False
        self.builder = builder
        self.side_effects: list[Layer] = []  # problems even if nothing reads their results
        self.attributes: dict[str, Any] = {}
        names = {id(t): n for n, t in reversed(call.module.state_dict(keep_vars=True).items())}
        self.stored = {
            id(t): Value(t, Weight(t, names.get(id(t)), isinstance(t, torch.nn.Parameter)))
            for t in [*call.module.parameters(), *call.module.buffers()]
        }

    def value_of(self, tensor: torch.Tensor) -> Value:
        return self.stored.get(id(tensor)) or constant(tensor.clone())

    def get_attr(self, target: str, args: Any, kwargs: Any) -> Any:
        if target not in self.attributes:
            found = self.fetch_attr(target)
            self.attributes[target] = map_leaves(found, torch.Tensor, self.value_of)
        return self.attributes[target]

    def run_node(self, node: fx.Node) -> Any:
        if not node.op.startswith("call_"):
            return super().run_node(node)
        args, kwargs = self.fetch_args_kwargs_from_env(node)
        if node.target in (operator.getitem, getattr) and not any(type(a) is Value for a in args):
            return node.target(*args)  # a part of a tuple, or of a shape
        b, name = self.builder, name_of(node)
        b.path, b.operation, b.origin = node.meta["path"], name, f"{name} in {node.meta['place']}"
        operands = leaves((args, kwargs), Value)
        versions, random_state = [x.tensor._version for x in operands], torch.get_rng_state()
        b.result = self.run_in_torch(node, args, kwargs)
        written = [x for x, old in zip(operands, versions, strict=True) if x.tensor._version != old]

        is_random = not torch.equal(random_state, torch.get_rng_state())
        is_fixed = all(x.is_constant for x in operands) and node.op != "call_module"
        if is_random:
            made = self.problem("it draws random numbers in eval mode", operands)
        elif is_fixed or name in QUERIES or name == "_assert":
            made = map_leaves(b.result, torch.Tensor, constant)
        else:
            made = self.apply_rule(node, name, args, kwargs)
        if written:
            self.follow_write(written[0], made, is_fixed and not is_random)
        return made

    def run_in_torch(self, node: fx.Node, args: Any, kwargs: Any) -> Any:
        args, kwargs = map_leaves((args, kwargs), Value, lambda x: x.tensor)
        try:
            return getattr(self, node.op)(node.target, args, kwargs)
        except Exception as error:
            raise RunFailure(f"PyTorch fails at {self.builder.origin}: {error}") from error

    def apply_rule(self, node: fx.Node, name: str, args: Any, kwargs: Any) -> Any:
        operands = leaves((args, kwargs), Value)
        try:
            if node.op == "call_module":
                require(not node.meta["problem"], node.meta["problem"])
                module = self.fetch_attr(node.target)
                weights = module.state_dict(keep_vars=True)
                rule = MODULES[type(module)]
                args = (module, map_leaves(weights, torch.Tensor, self.value_of), *args)
            else:
                rule = rule_for(node.target, name)
                args = args[:1] if node.target is getattr else args
                kwargs = {NUMPYS_KEYWORDS.get(key, key): given for key, given in kwargs.items()}
            try:
                inspect.signature(rule).bind(self.builder, *args, **kwargs)
            except TypeError as error:
                raise Unmappable(f"this form is not mapped ({error})") from None
            return self.pair(self.builder.result, rule(self.builder, *args, **kwargs))
        except Unmappable as error:
            return self.problem(str(error), operands)

    def pair(self, result: Any, made: Any) -> Any:
        """Joins a rule's layers to PyTorch's tensors. One layer may stand for a whole tuple."""
        if isinstance(made, list | tuple):
            return like(result, [self.pair(*both) for both in zip(result, made, strict=True)])
        source = made.source if isinstance(made, Value) else made
        return map_leaves(result, torch.Tensor, lambda tensor: Value(tensor, source))

    def problem(self, reason: str, operands: list[Value]) -> Any:
        layer = self.builder.add_problem(reason, operands)
        if not leaves(self.builder.result, torch.Tensor):
            self.side_effects.append(layer)
        return self.pair(self.builder.result, layer)

    def follow_write(self, target: Value, made: Any, is_fixed: bool) -> None:
        """After an in-place operation, gives each name of that memory its new meaning."""
        b, tensor = self.builder, target.tensor
        if any(share_memory(x.tensor, tensor) for x in self.stored.values()):
            self.side_effects.append(b.add_problem("it changes a parameter or a buffer", []))
            return
        if made is None:  # reported as a side effect
            return
        for value in leaves([self.env, self.attributes], Value):
            if not share_memory(value.tensor, tensor):
                continue
            if is_fixed:
                value.source = constant(value.tensor).source
            elif value.tensor is tensor and isinstance(made, Value):
                value.source, value.shape = made.source, made.shape
            else:
                reason = "it works in place, on memory that is read later through another view"
                value.source = b.add_problem(reason, [value, *leaves(made, Value)])


def needed_for(roots: list[Layer], layers: list[Layer]) -> list[Layer]:
    needed = set(roots)
    for layer in reversed(layers):
        if layer in needed:
            needed.update(layer.sources)
    return [layer for layer in layers if layer in needed]


def translate(call: Call, graph: fx.Graph, inputs: list[torch.Tensor]) -> Network:
    """The layers that the output needs. Raises a ConversionError with all that it cannot map."""
    builder = Builder([Layer("input") for _ in inputs], len(inputs[0]))
    values = [Value(x.clone(), layer) for x, layer in zip(inputs, builder.inputs, strict=True)]
    translator = Translator(call, graph, builder)
    result = translator.run(values)
    builder.path = ("output",)
    output = builder.layer_of(result)
    if not builder.layers or output in builder.inputs:
        output = builder.add("activation", output, mode="identity")
    layers = needed_for([output, *translator.side_effects], builder.layers)
    problems = [layer for layer in layers if layer.problem]
    if problems:
        raise refuse(problems)
    return Network(builder.inputs, layers, output)
