"""The fewest members that run as all of them do."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from jwnn._support.parallel import in_parallel
from jwnn.identification.ensemble import interquartile_mean
from jwnn.identification.scoring import squared_errors
from jwnn.identification.trials import SegmentSet, Trial
from jwnn.selection.stacking import stack

_NEGLIGIBLE = 0.03  # of the ensemble's squared error
_BEYOND = 1.2  # members differ most where the record ends, and a later one will go further


def fewest(members: list[Trial], segments: SegmentSet, horizon: int) -> list[Trial]:
    """On the record, which they have learnt, and on larger inputs that none has seen."""
    if len(members) == 1:
        return members

    def runs(segments: SegmentSet) -> NDArray:
        return np.array(in_parallel(lambda one: one.run(segments, horizon)[1], members))

    seen, records = runs(segments), segments.cut.records
    squares, weights = squared_errors(segments, interquartile_mean(seen))
    tolerance = _NEGLIGIBLE * np.average(squares, (0, 1), weights + 1e-300)

    u, known = records.u.copy(), np.isfinite(records.u).all(1)
    u[known] = _BEYOND * u[known][::-1]
    unseen = runs(segments._replace(cut=segments.cut._replace(records=replace(records, u=u))))
    after_start = np.concatenate([seen, unseen], axis=1)[:, :, segments.cut.warmup :]
    each = np.clip(np.nan_to_num(after_start), -1e3, 1e3)
    together = interquartile_mean(each)

    def distance(chosen: list[int]) -> float:
        squares = (interquartile_mean(each[chosen]) - together) ** 2
        return float(np.max(squares.mean((0, 1)) / tolerance))

    for size in range(1, len(members)):
        if distance(chosen := stack(range(len(members)), distance, size)) < 1:
            return [members[index] for index in sorted(chosen)]
    return members
