"""The exact recursive step in float64 beside its peers, and a sweep beside its runs in turn."""

import time
from collections.abc import Callable
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from dynamax.nonlinear_gaussian_ssm import ParamsNLGSSM, extended_kalman_filter
from numpy.typing import NDArray
from scipy.linalg.blas import dsymv, dsyr

import jwnn
from experiments import report
from jwnn.models.vector import Flat

C, PRIOR_VARIANCE = 2.0, 3.0
LOSSES = ["huber", "log-cosh", "fair", "arctan", "andrews", "geman-mcclure", "welsch"]


def seconds(work: Callable[[], object], repeats: int = 5) -> tuple[float, float]:
    """The first call, which compiles, and the best of the later ones."""
    times = []
    for _ in range(repeats + 1):
        start = time.perf_counter()
        jax.block_until_ready(work())
        times.append(time.perf_counter() - start)
    return times[0], min(times[1:])


def blas_loop(params: dict, X: NDArray, y: NDArray) -> NDArray:
    """(20) and (21) with Welsch's loss and hand-written derivatives. Gives the output weights."""
    units = params["units"]
    theta = np.append(
        params["bias"], np.vstack([units[k] for k in ("centres", "shapes", "weights")])
    )
    t1, t2, l11, l21, l22, weights = theta[1:].reshape(6, -1)
    gradient = np.ones(len(theta))
    by_unit = gradient[1:].reshape(6, -1)
    covariance = np.asfortranarray(PRIOR_VARIANCE * np.eye(len(theta)))
    for (x1, x2), target in zip(X.tolist(), y.tolist(), strict=True):
        d1, d2 = x1 - t1, x2 - t2
        z1, z2 = l11 * d1, l21 * d1 + l22 * d2
        distance = z1 * z1 + z2 * z2
        decay = np.exp(-distance)
        slope = 2 * weights * (distance - 2) * decay
        s1, s2 = slope * z1, slope * z2
        by_unit[0], by_unit[1] = -(s1 * l11 + s2 * l21), -s2 * l22
        by_unit[2], by_unit[3], by_unit[4] = s1 * d1, s2 * d1, s2 * d2
        by_unit[5] = (1 - distance) * decay
        residual = target - theta[0] - weights @ by_unit[5]
        trust = np.exp(-((residual / C) ** 2))
        direction = dsymv(1.0, covariance, gradient)
        gain = trust / (1 + trust * (gradient @ direction))
        theta += direction * (gain * residual)
        dsyr(-gain, direction, a=covariance, overwrite_a=True)
    return weights


def dynamax_filter(model: jwnn.models.Model, params: dict) -> Callable:
    """The network's parameters as a constant state. Only the filtered means are kept."""
    flat = Flat(model, params)
    identity = jnp.eye(flat.size)
    system = ParamsNLGSSM(
        initial_mean=flat.flatten(params),
        initial_covariance=PRIOR_VARIANCE * identity,
        dynamics_function=lambda theta, x: theta,
        dynamics_covariance=0 * identity,
        emission_function=lambda theta, x: model.apply(flat.unflatten(theta), x)[None],
        emission_covariance=jnp.eye(1),
    )
    return jax.jit(
        lambda X, y: extended_kalman_filter(
            system, y[:, None], X, output_fields=["filtered_means"]
        ).filtered_means[-1]
    )


def steps(units: int, beta: float) -> list[str]:
    X, y = jwnn.datasets.noisy_ripple(beta=beta)
    model = jwnn.models.Elliptical(units=units)
    params = model.init(jax.random.key(0), X)
    published = jwnn.trainers.Recursive(
        loss=jwnn.losses.Welsch(C), scale=jwnn.scales.Fixed(1.0), prior_variance=PRIOR_VARIANCE
    )
    ours = partial(jwnn.run, model, published, params)
    # The same work, or the comparison means nothing. Rounding grows along a pass, so keep it short.
    np.testing.assert_allclose(
        ours(X[:50], y[:50]).params["units"]["weights"],
        blas_loop(params, X[:50], y[:50]),
        atol=1e-7,
    )
    first, exact = seconds(partial(ours, X, y))
    default = seconds(partial(jwnn.run, model, jwnn.trainers.Recursive(), params, X, y))[1]
    blas = seconds(partial(blas_loop, params, X, y))[1]
    few = len(X) // 10
    dynamax = 10 * seconds(partial(dynamax_filter(model, params), X[:few], y[:few]), 3)[1]
    micro = 1e6 / len(X)
    peers = [f"{peer * micro:.1f} ({peer / exact:.1f}×)" for peer in (blas, dynamax)]
    return [str(units), f"{exact * micro:.2f}", f"{default * micro:.2f}", *peers, f"{first:.1f} s"]


def sweeps() -> list[list[str]]:
    X, y = jwnn.datasets.noisy_ripple()
    model = jwnn.models.Elliptical(units=15)
    over = {"loss": LOSSES, "c": [0.1, 0.5, 1, 1.25, 1.5, 1.75, 2, 2.5, 10], "seed": range(4)}
    init = jax.jit(lambda seed, X: model.init(jax.random.key(seed), X))
    predict = jax.jit(jax.vmap(model.apply, (None, 0)))

    def in_turn() -> None:
        """The leanest loop that a user could write, on as many rows as the sweep trains on."""
        for name in over["loss"]:
            for c in over["c"]:
                for seed in over["seed"]:
                    trainer = jwnn.trainers.Recursive(loss=jwnn.losses.Loss.named(name, c=c))
                    result = jwnn.run(model, trainer, init(seed, X), X[:8000], y[:8000])
                    jwnn.metrics.robust_rmse(y[8000:], predict(result.params, X[8000:]))

    together, apart = seconds(partial(jwnn.sweep, X, y, model, over=over), 3), seconds(in_turn, 3)
    return [
        [when, f"{ours:.2f} s", f"{theirs:.2f} s", f"{ours / theirs:.2f}"]
        for when, ours, theirs in zip(("with compiling", "compiled"), together, apart, strict=True)
    ]


def main() -> None:
    write = report.options(__doc__).parse_args().write
    with jax.enable_x64():
        header = ["units", "jwnn", "jwnn, learnt scale", "NumPy on BLAS", "Dynamax", "first call"]
        text = report.table(header, [steps(15, 1.0), steps(45, 0.4)])
        report.publish("results.md", "step", f"{text}\n\nOn {report.machine()}.", write)
        text = report.table(["", "`sweep`", "one after another", "ratio"], sweeps())
        report.publish("results.md", "sweep", text, write)


if __name__ == "__main__":
    main()
