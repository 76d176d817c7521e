"""Any Optax optimiser, on a robust loss, in minibatches."""

import inspect
from collections.abc import Callable
from functools import cache
from numbers import Real
from typing import TYPE_CHECKING, Any

import jax
import jax.numpy as jnp
from jax import Array

from jwnn._support.component import static
from jwnn._support.errors import InputError, unknown
from jwnn._support.shapes import Number, Params, PerCell, PerOutput, Scalar
from jwnn.losses import Huber, Loss
from jwnn.models.base import Model
from jwnn.models.vector import Flat
from jwnn.scales import Learnt, Scale, median_scale
from jwnn.trainers.base import Rows, State, Trainer, mean_absolute

if TYPE_CHECKING:  # Optax is imported when it is used, since that takes a while
    import optax

_Carry = tuple[Params, Any]


class OptaxState(State):
    optimiser: list[Array]  # the leaves of Optax's state, whose classes a model file cannot hold
    noise: PerOutput


class Optax(Trainer):
    """Descends the mean of σ²ρ(e/σ) over `batch_size` rows at a time; σ is revised each epoch.

    `optimiser` is the name of one in Optax, a function of `learning_rate` such as `optax.adam`,
    or a ready-made `GradientTransformation`. The first two take `learning_rate`, which can be
    swept in one program. A model file loads by itself if the optimiser is one of Optax's names.

    >>> import optax
    >>> Optax(optimiser=optax.sgd) == Optax(optimiser="sgd")
    True
    """

    epochs: int = static(default=100)
    shuffle: bool = static(default=True)
    optimiser: str | Callable[..., Any] | optax.GradientTransformation = static(default="adam")
    learning_rate: Number = 0.01
    batch_size: int = static(default=32)
    loss: Loss = Huber()
    scale: Scale = Learnt()

    def __post_init__(self) -> None:
        self._require_count("epochs", "batch_size")
        self._require_positive("learning_rate")
        self._resolve(loss=Loss, scale=Scale)
        if callable(self.learning_rate):
            raise InputError("Give a schedule to the optimiser: optimiser=optax.adam(schedule).")
        if isinstance(self.optimiser, str):
            if self.optimiser not in _factories():
                raise unknown("optimiser", self.optimiser, _factories())
        elif callable(self.optimiser):
            names = (name for name, known in _factories().items() if known is self.optimiser)
            object.__setattr__(self, "optimiser", next(names, self.optimiser))
        elif not (hasattr(self.optimiser, "init") and hasattr(self.optimiser, "update")):
            raise InputError(f"Expected an Optax optimiser or its name, not {self.optimiser!r}.")
        elif isinstance(self.learning_rate, Real) and self.learning_rate != Optax.learning_rate:
            raise InputError(
                "A ready-made optimiser has its own learning rate. To set learning_rate, give "
                "the optimiser by name, or as a function such as optax.adam."
            )

    def init(self, model: Model, params: Params, rows: Rows) -> OptaxState:
        leaves = jax.tree.leaves(self._transformation().init(params))
        return OptaxState([jnp.asarray(leaf) for leaf in leaves], self.scale.start(rows.y))

    def update(
        self, model: Model, params: Params, state: OptaxState, rows: Rows
    ) -> tuple[Params, OptaxState, Array]:
        optimiser, flat, noise = self._transformation(), Flat(model, params), state.noise[None]

        def step(carry: _Carry, batch: Rows) -> tuple[_Carry, PerCell]:
            used = (batch.weights > 0).any(1).sum(dtype=batch.X.dtype)

            def cost(params: Params) -> tuple[Scalar, PerCell]:
                predicted = flat.predict(flat.flatten(params), batch.X)
                residuals = jnp.where(batch.weights > 0, batch.y - predicted, 0)
                losses = batch.weights * noise**2 * self.loss.rho(residuals / noise)
                return losses.sum() / jnp.maximum(used, 1), residuals

            params, inner = carry
            (value, residuals), gradient = jax.value_and_grad(cost, has_aux=True)(params)
            extras = {"value": value, "grad": gradient, "value_fn": lambda at: cost(at)[0]}
            with jax.numpy_dtype_promotion("standard"):  # Optax mixes step counts with floats
                updates, inner = optimiser.update(gradient, inner, params, **extras)
            # The way through θ undoes any weight decay of the fixed arrays.
            moved = flat.unflatten(flat.flatten(params) + flat.flatten(updates)), inner
            kept = jax.tree.map(lambda new, old: jnp.where(used > 0, new, old), moved, carry)
            return kept, residuals

        # Weightless rows go last, where they fill no batch and their steps are skipped.
        order = jnp.argsort((rows.weights <= 0).all(1), stable=True)
        batches = Rows(*(part[order] for part in rows)).in_blocks(min(self.batch_size, len(order)))
        structure = jax.tree.structure(jax.eval_shape(optimiser.init, params))
        start = params, jax.tree.unflatten(structure, state.optimiser)
        (params, inner), residuals = jax.lax.scan(step, start, batches)
        estimate = median_scale(
            jax.lax.collapse(residuals, 0, 2), jax.lax.collapse(batches.weights, 0, 2)
        )
        revised = jnp.where(rows.weights.any(0), self.scale.revise(state.noise, estimate), noise[0])
        errors = jax.vmap(mean_absolute)(residuals, batches.weights)
        return params, OptaxState(jax.tree.leaves(inner), revised), errors

    def _transformation(self) -> optax.GradientTransformationExtraArgs:
        import optax

        made = _factories()[self.optimiser] if isinstance(self.optimiser, str) else self.optimiser
        made = made(learning_rate=self.learning_rate) if callable(made) else made
        return optax.with_extra_args_support(made)


@cache
def _factories() -> dict[str, Callable[..., Any]]:
    """Optax's optimisers by name. A model file can name these and nothing else."""
    import optax

    return {
        name: function
        for name, function in inspect.getmembers(optax, inspect.isfunction)
        if function.__module__ == optax.adam.__module__
        and "learning_rate" in inspect.signature(function).parameters
    }
