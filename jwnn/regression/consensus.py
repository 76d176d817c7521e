"""What most members of an average agree on. One in a few dozen bends to a clump of outliers."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from jwnn.data.dataset import Data
from jwnn.metrics import MEDIAN_OF_NORMAL
from jwnn.models import Linear
from jwnn.regression.members import Member

_COMPARED_ROWS = 2000


def without_gross_outliers(data: Data, members: Sequence[Member]) -> Data:
    """`data` with no weight on rows that are far from the members' median."""
    median = np.median([trained.predict(data.X) for _, trained in members], axis=0)
    return replace(data, weights=data.weights * ~are_gross(np.abs(data.y - median).ravel(), data))


def are_gross(sizes: NDArray, data: Data) -> NDArray:
    """Which errors are large beside both the noise and the target's own spread."""
    noise = max(np.median(sizes) / MEDIAN_OF_NORMAL, data.scaling.noise_floor.item())
    return sizes > max(0.5, 6 * noise)


def agreeing(members: Sequence[Member], X: NDArray) -> list[Member]:
    """The members less any network that strays on `X`. The others take over its share."""
    lines = [member for member in members if isinstance(member.trained.model, Linear)]
    networks = [member for member in members if not isinstance(member.trained.model, Linear)]
    if len(networks) < 3:
        return list(members)
    predictions = np.array([trained.predict(X[:_COMPARED_ROWS]) for _, trained in networks])
    strays = np.sqrt(np.mean((predictions - np.median(predictions, axis=0)) ** 2, axis=(1, 2)))
    kept = [
        one for one, stray in zip(networks, strays, strict=True) if stray <= 3 * np.median(strays)
    ]
    gain = sum(share for share, _ in networks) / sum(share for share, _ in kept)
    return lines + [Member(gain * share, trained) for share, trained in kept]
