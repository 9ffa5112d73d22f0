#!/usr/bin/env python3
"""Count the evaluations that Fovea's L-BFGS and QQN and SciPy's L-BFGS-B need for the same loss.

Both sides call the same NumPy function from the same start, with a history of 10 and their own
tests of convergence off. The goal is SciPy's best loss, plus 1e-10 of the way back to the first.
It needs SciPy, and fails if L-BFGS takes more than 1.2 times SciPy's evaluations on a problem
without bounds: from the usual start, or from all together.
"""

import argparse
import ctypes
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import optimize, special

ROOT = Path(__file__).resolve().parent.parent
GAP = 1e-10
MOST_EVALUATIONS = 20_000
MOST_RATIO = 1.2

Vector: TypeAlias = NDArray[np.float64]
Function = Callable[[Vector], tuple[float, Vector]]


@dataclass
class Problem:
    name: str
    function: Function
    start: Vector
    lower: float = -np.inf
    upper: float = np.inf
    spread: float = 0.5  # of the other starts around the first


def rosenbrock(x: Vector) -> tuple[float, Vector]:
    return optimize.rosen(x), optimize.rosen_der(x)


def logistic(items: int, features: int, widest: float, decay: float) -> Function:
    """The features' deviations run from 1 to `widest`."""
    random = np.random.default_rng(items)
    scales = np.geomspace(1, widest, features)
    data = random.normal(size=(items, features)) * scales
    labels = random.random(items) < special.expit(data @ (random.normal(size=features) / scales))

    def function(w: Vector) -> tuple[float, Vector]:
        logits = data @ w
        loss = np.mean(np.logaddexp(0, logits) - labels * logits) + decay / 2 * w @ w
        return loss, data.T @ (special.expit(logits) - labels) / items + decay * w

    return function


def least_squares(size: int, condition: float) -> Function:
    random = np.random.default_rng(size)
    rotation = np.linalg.qr(random.normal(size=(size, size)))[0]
    matrix = rotation * np.sqrt(np.geomspace(1, condition, size)) @ rotation.T
    solution = random.normal(size=size)

    def function(x: Vector) -> tuple[float, Vector]:
        residual = matrix @ (x - solution)
        return residual @ residual / 2, matrix.T @ residual

    return function


def powell(x: Vector) -> tuple[float, Vector]:
    a, b, c, d = x.reshape(-1, 4).T
    p, q, r, s = a + 10 * b, c - d, b - 2 * c, a - d
    slopes = [2 * p + 40 * s**3, 20 * p + 4 * r**3, 10 * q - 8 * r**3, -10 * q - 40 * s**3]
    return np.sum(p**2 + 5 * q**2 + r**4 + 10 * s**4), np.stack(slopes, axis=1).ravel()


def soft_maximum(terms: int, size: int) -> Function:
    random = np.random.default_rng(terms)
    matrix, offsets = random.normal(size=(terms, size)), random.normal(size=terms)

    def function(x: Vector) -> tuple[float, Vector]:
        z = 10 * (matrix @ x + offsets)
        return special.logsumexp(z) / 10, matrix.T @ special.softmax(z)

    return function


def obstacle(x: Vector) -> tuple[float, Vector]:
    """A loaded string, fixed at both ends."""
    stretch = np.diff(x, prepend=0, append=0) * len(x)
    return stretch @ stretch / (2 * len(x)) + 16 * np.mean(x), 16 / len(x) - np.diff(stretch)


def problems() -> list[Problem]:
    valley = np.tile([-1.2, 1.0], 50)
    easy, hard = logistic(1000, 20, 1, 1e-3), logistic(500, 100, 30, 1e-4)
    squares = least_squares(100, 1e4)
    return [
        Problem("Rosenbrock, 2", rosenbrock, valley[:2]),
        Problem("Rosenbrock, 100", rosenbrock, valley, spread=0.1),
        Problem("logistic regression, 20", easy, np.zeros(20)),
        Problem("logistic regression, 100, badly scaled", hard, np.zeros(100), spread=0.05),
        Problem("least squares, 100, condition 1e4", squares, np.zeros(100)),
        Problem("Powell's singular function, 100", powell, np.tile([3.0, -1, 0, 1], 25)),
        Problem("soft maximum, 50", soft_maximum(300, 50), np.zeros(50)),
        Problem("Rosenbrock, 2, in [-2, 0.5]", rosenbrock, valley[:2], -2, 0.5),
        Problem("Rosenbrock, 100, in [-2, 0.8]", rosenbrock, valley, -2, 0.8, spread=0.1),
        Problem("logistic regression, 100, in [-0.1, 0.1]", hard, np.zeros(100), -0.1, 0.1, 0.05),
        Problem("least squares, 100, not negative", squares, np.zeros(100), 0),
        Problem("string on an obstacle, 200", obstacle, np.zeros(200), -1, spread=0.1),
    ]


class Shape(ctypes.Structure):
    _fields_ = [("rank", ctypes.c_int), ("dims", ctypes.c_int64 * 8)]


Pointer = ctypes.c_void_p
Objective = ctypes.CFUNCTYPE(Pointer, Pointer, ctypes.POINTER(Pointer), ctypes.c_int, Pointer)
F64 = 0


class Fovea:
    def __init__(self, library: Path, device: str) -> None:
        self.library = ctypes.CDLL(str(library))
        self.library.fv_error.restype = ctypes.c_char_p
        self.ctx = self.make("context_new", f"device={device}, strict=true".encode())

    def make(self, name: str, *arguments: Any) -> Pointer:
        """Calls a function that returns an object."""
        function = self.library[f"fv_{name}"]
        function.restype = Pointer
        return Pointer(function(*arguments))

    def tensor(self, x: Vector) -> Pointer:
        shape = Shape(1, (ctypes.c_int64 * 8)(len(x)))
        return self.make("tensor_new", F64, shape, np.ascontiguousarray(x).ctypes)

    def tangent(self, function: Function, watched: Pointer, size: int) -> Pointer:
        """A result with the function's value and gradient at the input."""
        x = np.empty(size)
        values = self.make("result_tensor", watched)
        self.library.fv_tensor_read(values, F64, x.ctypes, ctypes.c_int64(size))
        loss, gradient = function(x)
        operands = self.make("ref", watched), self.make("detach", watched)
        zeros = self.make("maths_subtract", self.ctx, *operands)
        slopes = self.make("constant_take", self.tensor(gradient))
        terms = self.make("maths_multiply", self.ctx, zeros, slopes)
        zero = self.make("maths_sum", self.ctx, terms, None)
        number = self.make("maths_number", ctypes.c_double(loss))
        return self.make("maths_add", self.ctx, zero, number)

    def minimize(self, function: Function, start: Vector, method: str, options: str) -> None:
        variables, x = self.make("dict_new"), self.tensor(start)
        self.library.fv_dict_put(variables, b"x", x)
        optimizer = self.make("optimizer_over", variables, method.encode(), options.encode())
        objective = Objective(
            lambda _ctx, inputs, _count, _user: (
                self.tangent(function, Pointer(inputs[0]), len(start)).value
            )
        )
        if self.library.fv_minimize(self.ctx, optimizer, objective, None) != 0:
            sys.exit(self.library.fv_error().decode())
        for made in (optimizer, x, variables):
            self.library.fv_unref(made)


def noting(function: Function, losses: list[float]) -> Function:
    def noted(x: Vector) -> tuple[float, Vector]:
        loss, gradient = function(x)
        losses.append(loss)
        return loss, gradient

    return noted


def evaluations_to(goal: float, losses: list[float]) -> float:
    return next((count for count, loss in enumerate(losses, 1) if loss <= goal), np.inf)


def compare(fovea: Fovea, problem: Problem, start: Vector) -> list[float]:
    """The evaluations of SciPy, L-BFGS and QQN; infinity for one that ends above the goal."""
    losses: list[float] = []
    optimize.minimize(
        noting(problem.function, losses),
        start,
        jac=True,
        method="L-BFGS-B",
        bounds=optimize.Bounds(problem.lower, problem.upper),
        options={"ftol": 0, "gtol": 0, "maxfun": MOST_EVALUATIONS},
    )
    goal = min(losses) + GAP * (losses[0] - min(losses))
    counts = [evaluations_to(goal, losses)]
    options = (
        f"lower={max(problem.lower, -1e308)}, upper={min(problem.upper, 1e308)}, target={goal}, "
        f"max_eval={MOST_EVALUATIONS}, tolerance_grad=0, tolerance_change=0"
    )
    for method in ("lbfgs", "qqn"):
        losses = []
        fovea.minimize(noting(problem.function, losses), start, method, options)
        counts.append(evaluations_to(goal, losses))
    return counts


def summary(ours: Vector, theirs: Vector) -> tuple[float, str]:
    """The ratio of the totals over the starts where ours met the goal, and a cell about it."""
    met = np.isfinite(ours)
    ratio = ours[met].sum() / theirs[met].sum() if met.any() else np.inf
    missed = "" if met.all() else f"; {np.sum(~met)} ended higher"
    return ratio, f"{ratio:.2f} (at most {np.max(ours / theirs, where=met, initial=0):.2f}{missed})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--starts", type=int, default=20, help="the usual one, and random others")
    parser.add_argument("--library", type=Path, default=ROOT / "build" / "libfovea.so")
    args = parser.parse_args()

    fovea = Fovea(args.library, args.device)
    print(
        f"| problem | SciPy | L-BFGS | QQN | L-BFGS / SciPy, {args.starts} starts | QQN / SciPy |"
    )
    print("| --- | --- | --- | --- | --- | --- |")
    worst = 0.0
    for problem in problems():
        shifts = np.random.default_rng(0).normal(size=(args.starts, len(problem.start)))
        shifts[0] = 0
        starts = problem.start + problem.spread * shifts
        counts = np.array([compare(fovea, problem, start) for start in starts])
        (ratio, lbfgs), (_, qqn) = (summary(counts[:, i], counts[:, 0]) for i in (1, 2))
        first = " | ".join(f"{count:.0f}" for count in counts[0])
        print(f"| {problem.name} | {first} | {lbfgs} | {qqn} |", flush=True)
        if np.isinf(problem.lower):
            worst = max(worst, ratio, counts[0, 1] / counts[0, 0])
    sys.exit(1 if worst > MOST_RATIO else 0)


if __name__ == "__main__":
    main()
