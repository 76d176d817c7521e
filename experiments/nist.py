"""Levenberg–Marquardt on the 27 nonlinear regression problems of NIST's StRD collection."""

import re
from pathlib import Path
from typing import NamedTuple

import jax
import numpy as np
from jax.numpy import arctan, cos, exp, pi, sin
from numpy.typing import NDArray

import jwnn
from experiments import report
from jwnn.models import Function

DIGITS = 4
TRAINER = jwnn.trainers.LevenbergMarquardt(
    loss="squared", prior=None, convex_epochs=0, tolerance=1e-14, epochs=2000
)


def saturation(b, x):
    return b[0] * (1 - exp(-b[1] * x))


def chwirut(b, x):
    return exp(-b[0] * x) / (b[1] + b[2] * x)


def exponentials(b, x):
    return (b[::2] * exp(-b[1::2] * x)).sum()


def peaks(b, x):
    return b[0] * exp(-b[1] * x) + (b[2::3] * exp(-(((x - b[3::3]) / b[4::3]) ** 2))).sum()


def rational(b, x):
    degree = len(b) // 2
    numerator = sum(b[power] * x**power for power in range(degree + 1))
    return numerator / (1 + sum(b[degree + power] * x**power for power in range(1, degree + 1)))


def cycles(b, x):
    terms = ((12, b[1], b[2]), b[3:6], b[6:9])
    return b[0] + sum(c * cos(2 * pi * x / t) + s * sin(2 * pi * x / t) for t, c, s in terms)


FORMULAS = {
    "Bennett5": lambda b, x: b[0] * (b[1] + x) ** (-1 / b[2]),
    "BoxBOD": saturation,
    "Chwirut1": chwirut,
    "Chwirut2": chwirut,
    "DanWood": lambda b, x: b[0] * x ** b[1],
    "ENSO": cycles,
    "Eckerle4": lambda b, x: b[0] / b[1] * exp(-(((x - b[2]) / b[1]) ** 2) / 2),
    "Gauss1": peaks,
    "Gauss2": peaks,
    "Gauss3": peaks,
    "Hahn1": rational,
    "Kirby2": rational,
    "Lanczos1": exponentials,
    "Lanczos2": exponentials,
    "Lanczos3": exponentials,
    "MGH09": lambda b, x: b[0] * (x**2 + x * b[1]) / (x**2 + x * b[2] + b[3]),
    "MGH10": lambda b, x: b[0] * exp(b[1] / (x + b[2])),
    "MGH17": lambda b, x: b[0] + b[1] * exp(-x * b[3]) + b[2] * exp(-x * b[4]),
    "Misra1a": saturation,
    "Misra1b": lambda b, x: b[0] * (1 - (1 + b[1] * x / 2) ** -2),
    "Misra1c": lambda b, x: b[0] * (1 - (1 + 2 * b[1] * x) ** -0.5),
    "Misra1d": lambda b, x: b[0] * b[1] * x / (1 + b[1] * x),
    "Nelson": lambda b, x: b[0] - b[1] * x[0] * exp(-b[2] * x[1]),  # of ln y
    "Rat42": lambda b, x: b[0] / (1 + exp(b[1] - b[2] * x)),
    "Rat43": lambda b, x: b[0] / (1 + exp(b[1] - b[2] * x)) ** (1 / b[3]),
    "Roszman1": lambda b, x: b[0] - b[1] * x - arctan(b[2] / (x - b[3])) / pi,
    "Thurber": rational,
}


class Problem(NamedTuple):
    X: NDArray
    y: NDArray
    models: dict[str, Function]  # from the "near" and the "far" start
    certified: NDArray

    def digits(self, params: NDArray) -> float:
        """The fewest significant digits that any parameter shares with its certified value."""
        errors = np.nan_to_num(np.abs(np.asarray(params) / self.certified - 1), nan=1)
        return float(-np.log10(np.clip(errors.max(), 1e-11, 1))) + 0.0


def read(data: Path, name: str) -> Problem:
    lines = (data / "nist" / f"{name}.dat").read_text().splitlines()
    values = [line.split()[2:5] for line in lines[:60] if re.match(r"\s*b\d+ =", line)]
    far, near, certified = np.array(values, float).T
    table = np.loadtxt(lines[60:])
    y = np.log(table[:, 0]) if name == "Nelson" else table[:, 0]
    models = {"near": Function(FORMULAS[name], near), "far": Function(FORMULAS[name], far)}
    return Problem(table[:, 1:], y, models, certified)


def solve(data: Path, name: str) -> dict[str, float]:
    """The certified digits reached from each start."""
    problem = read(data, name)
    with jax.enable_x64():
        return {
            start: problem.digits(jwnn.run(model, TRAINER, model.start, *problem[:2]).params)
            for start, model in problem.models.items()
        }


def summary(data: Path) -> str:
    digits = {name: solve(data, name) for name in FORMULAS}

    def row(start: str) -> list[object]:
        reached = {name: found[start] for name, found in digits.items()}
        missed = [name for name in reached if reached[name] < DIGITS]
        solved = f"{len(reached) - len(missed)} of {len(reached)}"
        median = f"{np.median(list(reached.values())):.1f}"
        return [start, solved, median, ", ".join(missed) or "none"]

    header = ["Start", f"Solved to {DIGITS} digits", "Median digits", "Missed"]
    return report.table(header, map(row, ("near", "far")))


def main(data: Path | None, write: bool) -> None:
    if data is None:
        print("The NIST problems are skipped: they need --data, a folder that holds nist/*.dat.")
    else:
        report.publish("papers/survey.md", "nist", summary(data), write)


if __name__ == "__main__":
    main(**vars(report.options(__doc__).parse_args()))
