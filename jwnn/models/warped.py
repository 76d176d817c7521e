"""A second view of skewed inputs, on a scale that is nearly logarithmic."""

from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.typing import NDArray

from jwnn._support.component import static
from jwnn._support.shapes import Output, Params, Sample, Samples, Targets
from jwnn.models.base import FIXED, Model
from jwnn.models.by_rows import jacobian

_LEAST_SKEW = 1.0
_MOST_COLUMNS = 12
_KNEES = np.array([0.03, 0.1, 0.3, 1, 3])  # in standard deviations


class Warped(Model, listed=False):
    """`inner` on x followed by gain·asinh((x − origin)/knee) − shift for each of `columns`.

    Ages, frequencies and concentrations crowd at one end of their range, where their effect
    changes fastest. A network resolves that far better on such a scale.
    """

    inner: Model
    columns: tuple[int, ...] = static()

    def init(self, key: Array, X: Samples, y: Targets | None = None) -> Params:
        warp = fit_warp(np.asarray(X), self.columns)
        return {"inner": self.inner.init(key, widen(X, self.columns, warp), y), FIXED: warp}

    def apply(self, params: Params, x: Sample) -> Output:
        return self.inner.apply(params["inner"], self._widen(params, x))

    def linearize(self, params: Params, x: Sample) -> tuple[Output, Params]:
        output, derivatives = self.inner.linearize(params["inner"], self._widen(params, x))
        return output, {"inner": derivatives}

    def jacobian(self, params: Params, X: Samples) -> Params:
        widened = widen(jnp.asarray(X), self.columns, params[FIXED])
        return {"inner": jacobian(self.inner, params["inner"], widened)}

    def _widen(self, params: Params, x: Sample) -> Sample:
        return widen(jnp.asarray(x)[None], self.columns, params[FIXED])[0]


def skewed_columns(X: NDArray) -> tuple[int, ...]:
    skews = np.array([abs(_skew(x)) if len(np.unique(x)) > 5 else 0 for x in X.T])
    return tuple(int(j) for j in np.argsort(-skews)[:_MOST_COLUMNS] if skews[j] > _LEAST_SKEW)


def fit_warp(X: NDArray, columns: tuple[int, ...]) -> dict[str, NDArray]:
    """For each column, the warp that leaves the least skew, with mean 0 and deviation 1."""

    def settings(x: NDArray) -> tuple[float, ...]:
        origin = x.min() if _skew(x) > 0 else x.max()
        knee = min(_KNEES * x.std(), key=lambda knee: abs(_skew(np.arcsinh((x - origin) / knee))))
        warped = np.arcsinh((x - origin) / knee)
        return origin, knee, 1 / warped.std(), warped.mean() / warped.std()

    table = np.reshape([settings(X[:, column]) for column in columns], (1, -1, 4))
    return dict(zip(("origin", "knee", "gain", "shift"), np.moveaxis(table, -1, 0), strict=True))


def widen(X: Any, columns: tuple[int, ...], warp: Params) -> Any:
    """Rows of `X`, a NumPy or a JAX array, with the warped columns added."""
    xp = X.__array_namespace__()
    warped = xp.asinh((X[:, np.array(columns, int)] - warp["origin"]) / warp["knee"])
    return xp.concat([X, warp["gain"] * warped - warp["shift"]], axis=1)


def _skew(x: NDArray) -> float:
    return float(np.mean(((x - x.mean()) / x.std()) ** 3))
