"""The rules that make layers for PyTorch's operations.

A rule takes the builder and then its operation's arguments, under PyTorch's names, with a Value
for each tensor. It returns what gives the result, or raises Unmappable. A call with an argument
that the rule does not list is refused.
"""

from . import dropout, elements, norms, products, reductions, sequences, shapes, windows
from .table import MODULES, rule_for

__all__ = [
    "MODULES",
    "dropout",
    "elements",
    "norms",
    "products",
    "reductions",
    "rule_for",
    "sequences",
    "shapes",
    "windows",
]
