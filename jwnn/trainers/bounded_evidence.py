"""A learnt prior for models in which two groups of weights multiply each other."""

import jax.numpy as jnp
import numpy as np

from jwnn.priors import Evidence
from jwnn.shapes import Number, Vector


class BoundedEvidence(Evidence):
    """`Evidence` that lets no variance rise above `most_variance`.

    Without the bound one group grows while the other shrinks, until no prior holds their product.
    """

    most_variance: Number = 1.0

    def __post_init__(self) -> None:
        self._require_positive("prior_variance", "most_variance")

    def refit(
        self, precision: Vector, offset: Vector, determined: Vector, groups: np.ndarray
    ) -> Vector:
        learnt = super().refit(precision, offset, determined, groups)
        return jnp.maximum(learnt, 1 / self.most_variance)
