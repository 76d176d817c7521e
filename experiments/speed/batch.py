"""Levenberg–Marquardt beside SciPy's and Optimistix's: the time to reach the same loss."""

import time
from collections.abc import Callable
from contextlib import suppress

import jax
import numpy as np
from numpy.typing import NDArray

import jwnn
from experiments import report
from experiments.speed.measuring import duration, times
from jwnn.models.vector import Flat

ROWS, NOISE, SEEDS, MOST_STEPS = 10_000, 0.1, 3, 200
GOAL = 1.05 * NOISE**2  # the mean squared residual
MODEL = jwnn.models.Elliptical(units=15)
PLAIN = jwnn.trainers.LevenbergMarquardt(
    epochs=1, loss="squared", scale=jwnn.scales.Fixed(1.0), prior=None, convex_epochs=0
)

Solver = Callable[[NDArray], NDArray]  # from the starting θ to one that reaches the goal


class Problem:
    def __init__(self) -> None:
        rng = np.random.default_rng(0)
        self.X = rng.uniform(-1, 1, (ROWS, 2))
        self.y = jwnn.datasets.ripple(self.X) + NOISE * rng.standard_normal(ROWS)
        starts = [MODEL.init(jax.random.key(seed), self.X) for seed in range(SEEDS)]
        self.flat = flat = Flat(MODEL, starts[0])
        self.starts = [np.asarray(flat.flatten(params)) for params in starts]
        self.residuals = jax.jit(lambda theta: flat.predict(theta, self.X)[:, 0] - self.y)
        self.jacobian = jax.jit(lambda theta: flat.gradients(theta, self.X).T)

    def has_reached(self, theta: NDArray) -> bool:
        return bool(np.mean(np.square(self.residuals(theta))) <= GOAL)


def ours(problem: Problem) -> Solver:
    """One call for each epoch, with the loss checked in between, as SciPy's is."""
    flatten, unflatten = map(jax.jit, (problem.flat.flatten, problem.flat.unflatten))

    def solve(start: NDArray) -> NDArray:
        params, state = unflatten(start), None
        for _ in range(MOST_STEPS):
            params, state, *_ = jwnn.run(MODEL, PLAIN, params, problem.X, problem.y, state)
            if problem.has_reached(theta := flatten(params)):
                break
        return theta

    return solve


def with_scipy(problem: Problem, method: str) -> Solver:
    from scipy.optimize import least_squares

    def jacobian(theta: NDArray) -> NDArray:
        return np.array(problem.jacobian(theta))

    def solve(start: NDArray) -> NDArray:
        tried = []

        def residuals(theta: NDArray) -> NDArray:
            tried.append(theta.copy())
            found = np.asarray(problem.residuals(theta))
            if np.mean(found**2) <= GOAL:
                raise StopIteration
            return found

        with suppress(StopIteration):
            least_squares(residuals, start, jacobian, method=method, max_nfev=MOST_STEPS)
        return tried[-1]

    return solve


def with_optimistix(problem: Problem, factorisation: str) -> Solver:
    import lineax
    import optimistix

    class ToTheGoal(optimistix.LevenbergMarquardt):
        def terminate(self, fn, y, args, options, state, tags):
            loss = 2 * state.f_info.as_min() / ROWS
            return ~state.first_step & (loss <= GOAL), state.result

    linear = {"QR": lineax.QR(), "Cholesky": lineax.Normal(lineax.Cholesky())}[factorisation]
    solver = ToTheGoal(1e-12, 1e-12, linear_solver=linear)

    @jax.jit
    def solve(start: NDArray) -> NDArray:
        return optimistix.least_squares(
            lambda theta, _: problem.residuals(theta), solver, start, max_steps=MOST_STEPS
        ).value

    return solve


def seconds(problem: Problem, solver: Solver) -> float:
    """The median over the starts, without compiling."""
    solver(problem.starts[0])
    spent = []
    for start in problem.starts:
        began = time.perf_counter()
        theta = np.asarray(solver(start))
        spent.append(time.perf_counter() - began)
        assert problem.has_reached(theta)
    return float(np.median(spent))


def run(write: bool) -> None:
    with jax.enable_x64():
        problem = Problem()
        solvers = {"jwnn": ours(problem)}
        solvers |= {f"SciPy, `{name}`": with_scipy(problem, name) for name in ("trf", "lm")}
        solvers |= {f"Optimistix, {k}": with_optimistix(problem, k) for k in ("QR", "Cholesky")}
        spent = {name: seconds(problem, solver) for name, solver in solvers.items()}
    lines = [[name, duration(own), times(own / spent["jwnn"])] for name, own in spent.items()]
    text = report.table(["solver", "time", "in units of jwnn's"], lines)
    report.publish("speed.md", "batch", text, write)
