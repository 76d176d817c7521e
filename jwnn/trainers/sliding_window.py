"""Limited-memory least squares: a fit to the latest rows, which forgets the others outright."""

import jax
import jax.numpy as jnp
from jax import Array

from jwnn._support.component import static
from jwnn._support.shapes import Number, Params, PerCell, PerOutput, Samples
from jwnn.losses import Huber, Loss
from jwnn.models.base import Model
from jwnn.models.vector import Flat
from jwnn.scales import Learnt, Scale
from jwnn.trainers.base import Rows, State, Trainer, mean_absolute
from jwnn.trainers.least_squares import LeastSquares, LeastSquaresState
from jwnn.trainers.normal_equations import residuals


class WindowState(State):
    X: Samples  # the window, oldest row first; weightless where it is not yet full
    y: PerCell
    weights: PerCell
    noise: PerOutput


_Carry = tuple[Params, WindowState]
_Solve = tuple[Params, LeastSquaresState]


class SlidingWindow(Trainer):
    """`LeastSquares` on the last `window` usable rows, which the state carries between calls.

    It solves after every `stride` rows and at the end of a call, with up to `reweightings`
    epochs from the last solution. Each solve starts from the rows themselves, so rounding errors
    cannot build up as they do when old rows are subtracted. `ridge` tames the weights of units
    that the window barely reaches. The curve has each row's error before it was learnt.
    """

    window: int = static(default=500)
    stride: int = static(default=32)
    reweightings: int = static(default=20)
    loss: Loss = Huber()
    scale: Scale = Learnt()
    ridge: Number = 1e-6
    tolerance: Number = 1e-4

    def __post_init__(self) -> None:
        self._require_count("epochs", "window", "stride", "reweightings")
        self._resolve(loss=Loss, scale=Scale)
        self._solver()  # checks its own settings

    def init(self, model: Model, params: Params, rows: Rows) -> WindowState:
        X, y, weights = (jnp.repeat(part[:1], self.window, axis=0) for part in rows)
        empty = Rows(X, 0 * y, 0 * weights)
        return WindowState(*empty, self._solver().init(model, params, empty).noise)

    def update(
        self, model: Model, params: Params, state: WindowState, rows: Rows
    ) -> tuple[Params, WindowState, Array]:
        flat = Flat(model, params)

        def advance(carry: _Carry, new: Rows) -> tuple[_Carry, Array]:
            params, state = carry
            errors = jax.vmap(mean_absolute)(
                residuals(flat, flat.flatten(params), new), new.weights
            )
            window = _latest(Rows(state.X, state.y, state.weights), new)
            fitted = jax.lax.cond(
                new.weights.any(), lambda: self._fit(model, params, window), lambda: carry
            )
            return fitted, errors

        blocks = rows.in_blocks(min(self.stride, len(rows.X)))
        (params, state), errors = jax.lax.scan(advance, (params, state), blocks)
        return params, state, errors.ravel()[: len(rows.X)]

    def _fit(self, model: Model, params: Params, window: Rows) -> _Carry:
        solver = self._solver()

        def reweight(last: _Solve, _: None) -> tuple[_Solve, None]:
            done = solver.converged(last[1])
            return jax.lax.cond(
                done, lambda: last, lambda: solver.update(model, *last, window)[:2]
            ), None

        start = params, solver.init(model, params, window)
        params, state = jax.lax.scan(reweight, start, length=self.reweightings)[0]
        return params, WindowState(*window, state.noise)

    def _solver(self) -> LeastSquares:
        return LeastSquares(
            loss=self.loss, scale=self.scale, ridge=self.ridge, tolerance=self.tolerance
        )


def _latest(window: Rows, new: Rows) -> Rows:
    """The window after the usable ones of the `new` rows have pushed out its oldest."""
    both = jax.tree.map(lambda *parts: jnp.concatenate(parts), window, new)
    kept = jnp.argsort(both.weights.any(1), stable=True)[len(new.X) :]
    return Rows(*(part[kept] for part in both))
