"""The recursive step, exact and in blocks, beside hand-written loops and Dynamax."""

from collections.abc import Callable
from functools import cache, partial

import jax
import jax.numpy as jnp
import numpy as np
from numpy.typing import NDArray
from scipy.linalg.blas import dsymv, dsyr

import jwnn
from experiments import report
from jwnn.models.vector import Flat

C, PRIOR_VARIANCE = 2.0, 3.0
BLOCK = 16
ROUNDS = 7


def starting_vector(params: dict) -> NDArray:
    units = params["units"]
    return np.append(
        params["bias"], np.vstack([units[k] for k in ("centres", "shapes", "weights")])
    )


def blas_loop(params: dict, X: NDArray, y: NDArray) -> NDArray:
    """(20) and (21) with Welsch's loss and hand-written derivatives. Gives the output weights."""
    theta = starting_vector(params)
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
    from dynamax.nonlinear_gaussian_ssm import ParamsNLGSSM, extended_kalman_filter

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


def numba_loop(params: dict, X: NDArray, y: NDArray) -> NDArray:
    """The same as `blas_loop`, in the dtype of `X`. Like jwnn, it keeps P in float64 and its
    square root in float32."""
    theta = starting_vector(params).astype(X.dtype)
    is_root = X.dtype == np.float32
    padded = -(-len(theta) // 16) * 16
    matrix = np.eye(padded, dtype=X.dtype) * PRIOR_VARIANCE ** (0.5 if is_root else 1)
    _compiled_by_numba()(theta, matrix, X, y.astype(X.dtype), is_root)
    return theta[1:].reshape(6, -1)[5]


@cache
def _compiled_by_numba() -> Callable:
    import numba

    @numba.njit(fastmath=True, error_model="numpy")
    def loop(theta, matrix, X, y, is_root):
        size, units, real = len(matrix), len(theta) // 6, theta.dtype.type
        one, two = real(1), real(2)
        gradient, direction = np.zeros(size, theta.dtype), np.zeros(size, theta.dtype)
        left, right, half = (
            np.zeros_like(gradient),
            np.zeros_like(gradient),
            np.zeros_like(gradient),
        )
        t1, t2, l11, l21, l22, weights = theta[1:].reshape(6, units)
        by_unit = gradient[1 : len(theta)].reshape(6, units)
        gradient[0] = 1
        for k in range(len(y)):
            residual = y[k] - theta[0]
            for u in range(units):
                d1, d2 = X[k, 0] - t1[u], X[k, 1] - t2[u]
                z1, z2 = l11[u] * d1, l21[u] * d1 + l22[u] * d2
                distance = z1 * z1 + z2 * z2
                decay = np.exp(-min(distance, real(30 if is_root else 300)))  # no denormals
                slope = two * weights[u] * (distance - two) * decay
                s1, s2 = slope * z1, slope * z2
                by_unit[0, u], by_unit[1, u] = -(s1 * l11[u] + s2 * l21[u]), -s2 * l22[u]
                by_unit[2, u], by_unit[3, u], by_unit[4, u] = s1 * d1, s2 * d1, s2 * d2
                by_unit[5, u] = (one - distance) * decay
                residual -= weights[u] * by_unit[5, u]
            # One sweep makes the last sample's downdate and this sample's product.
            half[:] = 0
            for i in range(size):
                row, factor, entry = matrix[i], left[i], gradient[i]
                for j in range(size):
                    row[j] -= factor * right[j]
                    half[j] += entry * row[j]
            variance = real(0)
            for i in range(size):
                total = half[i]
                if is_root:
                    row, total = matrix[i], real(0)
                    for j in range(size):
                        total += row[j] * half[j]
                direction[i] = total
                variance += gradient[i] * total
            trust = np.exp(-((residual / real(C)) ** 2))
            gain = real(trust / (one + trust * variance))
            for i in range(len(theta)):
                theta[i] += direction[i] * (gain * residual)
            if is_root:
                gain /= one + np.sqrt(one - gain * variance)
            for i in range(size):
                left[i], right[i] = gain * direction[i], half[i]

    return loop


def fastest(works: list[Callable[[], object]]) -> NDArray:
    """The least seconds of each, taken in turns so that all meet the same machine."""
    return np.min([[report.seconds(work, 0)[0] for work in works] for _ in range(ROUNDS)], 0)


def steps(units: int, beta: float, dtype: type) -> list[str]:
    X, y = (array.astype(dtype) for array in jwnn.datasets.noisy_ripple(beta=beta))
    model = jwnn.models.Elliptical(units=units)
    params = jax.device_get(jax.jit(model.init)(jax.random.key(0), X))
    published = jwnn.trainers.Recursive(
        loss=jwnn.losses.Welsch(C), scale=jwnn.scales.Fixed(1.0), prior_variance=PRIOR_VARIANCE
    )
    exact, blocks = (
        partial(jwnn.run, model, published.replace(block=n), params) for n in (1, BLOCK)
    )
    is_double = dtype == np.float64
    loops = [partial(loop, params) for loop in (numba_loop, blas_loop)[: 1 + is_double]]
    # The same work, or the comparison means nothing. Rounding grows along a pass, so keep it short.
    ours = exact(X[:20], y[:20]).params["units"]["weights"]
    for loop in loops:
        np.testing.assert_allclose(ours, loop(X[:20], y[:20]), atol=1e-7 if is_double else 1e-2)
    micro = fastest([partial(work, X, y) for work in (exact, blocks, *loops)]) * 1e6 / len(X)
    cells = [f"{time:.2f}" for time in micro[:3]]
    cells += [f"{micro[a] / micro[b]:.2f}" for a, b in ((0, 2), (0, 1), (2, 1))]
    peers = ["", ""]
    if is_double:
        few = len(X) // 20
        dynamax = report.seconds(partial(dynamax_filter(model, params), X[:few], y[:few]), 2)[1]
        peers = [f"{micro[3]:.1f}", f"{dynamax * 1e6 / few:.0f}"]
    return [str(units), np.dtype(dtype).name, *cells, *peers]


def run(write: bool) -> None:
    header = ["units", "precision", "exact", f"blocks of {BLOCK}", "Numba", "exact / Numba"]
    header += ["exact / blocks", "Numba / blocks", "NumPy on BLAS", "Dynamax"]
    with jax.enable_x64():
        sizes = (15, 1.0), (45, 0.4)
        rows = [steps(*size, dtype) for size in sizes for dtype in (np.float64, np.float32)]
    text = f"{report.table(header, rows)}\n\nOn {report.machine()}."
    report.publish("speed.md", "step", text, write)


if __name__ == "__main__":
    run(report.options(__doc__).parse_args().write)
