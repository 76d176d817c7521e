"""The change detector: Page's CUSUMs of standardised innovations, for each of several signals.

Each sums the log-likelihood ratio of one fault, so in healthy running it exceeds h on a share of
the rows that is proportional to exp(−h). That turns a false-alarm rate into a limit.
"""

import math
from typing import Any, Self

import jax.numpy as jnp
import numpy as np

from jwnn._support.component import Component

FAULTS = RISE, FALL, MORE_NOISE, STUCK = range(4)
_SHIFT, _LOUDER = 2.0, 3.0  # the faults that are found soonest, in σ
_LARGEST = 3.0  # innovation that counts in full, so that one spike is no lasting fault
_HEADROOM = 12.0  # above the limit: little enough that an alarm ends soon after its fault
_TAILS = 0.45  # P(any evidence > h) · exp(h), for white normal innovations


def limit_for(false_alarms: float, signals: int = 1) -> float:
    """The evidence that healthy `signals` exceed on this share of their rows."""
    return math.log(_TAILS * signals / false_alarms)


class ChangeDetector(Component):
    """Signals are on the leading axes, and `FAULTS` on the last."""

    evidence: Any
    duration: Any  # rows since the evidence left zero, which dates the start of a fault

    @classmethod
    def quiet(cls, *signals: int) -> Self:
        return cls(*np.zeros((2, *signals, len(FAULTS))))

    def after(self, innovation: Any, repeat_surprise: Any, limit: Any) -> Self:
        """One row on. A healthy `innovation` is white and standard normal; NaN says nothing.

        `repeat_surprise` is −ln of the chance that a healthy sensor repeats its last value, where
        it has done so, and −∞ where it has moved.
        """
        z = jnp.clip(innovation, -_LARGEST, _LARGEST)
        ratios = jnp.stack(
            [
                _SHIFT * (z - _SHIFT / 2),
                _SHIFT * (-z - _SHIFT / 2),
                z**2 * (1 - _LOUDER**-2) / 2 - math.log(_LOUDER),
                repeat_surprise,
            ],
            axis=-1,
        )
        known = ~jnp.isnan(ratios)
        evidence = jnp.clip(self.evidence + jnp.where(known, ratios, 0), 0, limit + _HEADROOM)
        return type(self)(evidence, jnp.where(evidence > 0, self.duration + known, 0))
