"""Nesting a flat list of layers as the modules were, so that weights keep their names.

A Fovea network runs in one piece and has one output. A module that does not is dissolved into its
parent, and its weights get other names.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import count
from typing import Any

from .graph import Layer, Network, Path, Weight


@dataclass
class Entry:
    """A layer, or with `members` a network whose output is that layer's."""

    layer: Layer
    path: Path
    holds_names: bool  # of the state dict
    members: list["Entry"] = field(default_factory=list)


def entries_of(layers: list[Layer]) -> Iterator[Entry]:
    """The first layer to use a weight goes where the weight's name says."""
    seen: set[Weight] = set()
    for layer in layers:
        new = [(key, w.name) for key, w in layer.weights.items() if w.name and w not in seen]
        seen.update(layer.weights.values())
        if not new or new[0][0] == new[0][1]:  # the top module's own weights have no path
            yield Entry(layer, layer.path, False)
            continue
        key, name = new[0]
        yield Entry(layer, tuple(name.removesuffix("." + key).split(".")), True)


def is_inside(entry: Entry, module: str) -> bool:
    return len(entry.path) > 1 and entry.path[0] == module


def exits_of(span: list[Entry], later: list[Entry], output: Layer) -> list[Layer]:
    read = {output, *(source for entry in later for source in entry.layer.sources)}
    return [entry.layer for entry in span if entry.layer in read]


def leading_network(entries: list[Entry], output: Layer) -> Entry | None:
    """The network that starts at the first entry. It may take in others that hold no names."""
    module = entries[0].path[0]
    holders = [i for i, e in enumerate(entries) if e.holds_names and is_inside(e, module)]
    shortest = longest = holders[-1] + 1 if holders else 1
    if any(e.holds_names and not is_inside(e, module) for e in entries[:shortest]):
        return None
    while longest < len(entries) and is_inside(entries[longest], module):
        longest += 1
    for end in range(longest, shortest - 1, -1):
        exits = exits_of(entries[:end], entries[end:], output)
        if len(exits) != 1:
            continue
        members = entries[:end]
        for entry in members:
            entry.path = entry.path[1:] if is_inside(entry, module) else ("_".join(entry.path),)
        return Entry(exits[0], (module,), bool(holders), members)
    return None


def grouped(entries: list[Entry], output: Layer) -> Iterator[Entry]:
    while entries:
        first, module = entries[0], entries[0].path[0]
        whole = first if len(first.path) == 1 else leading_network(entries, output)
        if whole:
            yield whole
            entries = entries[len(whole.members) or 1 :]
            continue
        for entry in entries if first.holds_names else [first]:
            if is_inside(entry, module):
                entry.path = (f"{module}_{entry.path[1]}", *entry.path[2:])


def sources_of(entry: Entry) -> list[Layer]:
    if not entry.members:
        return entry.layer.sources
    inside = {member.layer for member in entry.members}
    read = (source for member in entry.members for source in member.layer.sources)
    return list(dict.fromkeys(source for source in read if source not in inside))


def names_for(inputs: list[Layer], entries: list[Entry]) -> dict[Layer, str]:
    wishes = [(e.layer, e.path[0]) for e in entries if e.holds_names]
    wishes += [(layer, "input") for layer in inputs]
    wishes += [(e.layer, e.path[0] or "layer") for e in entries if not e.holds_names]
    names: dict[str, Layer] = {}
    for layer, wish in wishes:
        choices = (f"{wish}_{n}" if n > 1 else wish for n in count(1))
        names[next(name for name in choices if name not in names)] = layer
    return {layer: name for name, layer in names.items()}


def describe(
    inputs: list[Layer], flat: list[Entry], output: Layer, prefix: str, places: dict[Layer, str]
) -> dict[str, Any]:
    inputs = inputs or [Layer("input")]  # a network of constants still takes one
    entries = list(grouped(flat, output))
    names = names_for(inputs, entries)
    described, previous = [], inputs[0]
    for entry in entries:
        layer, name, sources = entry.layer, names[entry.layer], sources_of(entry)
        item: dict[str, Any] = {"name": name}
        if sources and sources != [previous]:
            item["from"] = [names[source] for source in sources]
        if entry.members:
            item |= describe(sources, entry.members, layer, f"{prefix}{name}.", places)
        else:
            item |= {"type": layer.type, **layer.options}
            places[layer] = prefix + name
        described.append(item)
        previous = layer
    input_names = [names[layer] for layer in inputs]
    return {"type": "network", "inputs": input_names, "layers": described, "output": names[output]}


def nest(network: Network) -> tuple[dict[str, Any], dict[Layer, str]]:
    """The network's JSON, and the dotted name that each layer has in it."""
    places: dict[Layer, str] = {}
    entries = list(entries_of(network.layers))
    return describe(network.inputs, entries, network.output, "", places), places
