"""Whether an experiment has moved its inputs enough, and what to do with one that has not."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from jwnn.data.lags import regress, runs, with_constant
from jwnn.identification.records import LONGEST_BRIDGE, Records

ENOUGH_MOVES = 5  # of an input
_SLACK = 0.02  # of an input's range, within which it counts as held
_MOST_ROWS = 5000
_TOGETHER = 0.01  # of an input's variance, that the others leave unexplained
_FEWEST_AT_REST = 5


def is_weak(records: Records) -> bool:
    """Whether too few moves were made to tell a nonlinear plant from a linear one."""
    counts = _moves(records)
    return bool(len(counts) and counts.mean() < ENOUGH_MOVES)


def shortcomings(records: Records) -> list[str]:
    """Notes on the experiments that are missing."""
    names, counts = np.array(records.inputs.features), _moves(records)
    notes: list[str] = []
    if (is_rare := (counts > 0) & (counts < ENOUGH_MOVES)).any():
        listed = ", ".join(
            f"{name!r} {count} time(s)"
            for name, count in zip(names[is_rare].tolist(), counts[is_rare], strict=True)
        )
        notes.append(
            f"The record moves {listed}, which shows little of the plant. Record "
            f"{2 * ENOUGH_MOVES} steps or more, up and down to different levels, and hold some "
            "until the output is still."
        )
    if len(tied := names[_tied(records)].tolist()) > 1:
        notes.append(
            f"The inputs {', '.join(map(repr, tied))} move together, so the record cannot show "
            "what each does alone. Record them moving one at a time."
        )
    return notes


def with_rest(records: Records) -> Records:
    """With the rest that a step test starts from, if it does, as a long run of its own.

    A few still samples show where the plant rests, but a model would take them for a transient.
    """
    u, y = records.u[records.live], records.y[records.live]
    still = int((np.abs(u - u[0]) > _SLACK * np.ptp(u, axis=0)).any(1).argmax())
    half = still // 2
    if still < _FEWEST_AT_REST:
        return records
    means = np.cumsum(np.vstack([0 * y[:1], y]), axis=0)
    means = (means[half:] - means[:-half]) / half
    changes = np.abs(means[half:] - means[:-half])
    if (changes[0] > 0.2 * np.sqrt(np.mean(changes**2, axis=0))).any():
        return records
    rows = np.resize(np.flatnonzero(records.live)[:still], len(u) // 3 + LONGEST_BRIDGE + 1)
    is_rest = np.arange(len(rows)) < len(u) // 3

    def longer(values: NDArray, empty: float) -> NDArray:
        return np.concatenate([np.where(is_rest, values[rows].T, empty).T, values])

    return replace(
        records,
        u=longer(records.u, np.nan),
        y=longer(records.y, 0),
        measured=longer(records.measured, np.nan),
        live=longer(records.live, False),
    )


def _moves(records: Records) -> NDArray:
    """How often each input starts to rise or to fall."""
    u = records.u[records.live]
    if not u.size:
        return np.zeros(0, int)
    u, slack = u[:: -(-len(u) // _MOST_ROWS)], _SLACK * np.ptp(u, axis=0)
    dragged = np.array(u)  # as through a backlash, which noise does not pass
    for t in range(1, len(u)):
        dragged[t] = np.minimum(np.maximum(dragged[t - 1], u[t] - slack), u[t] + slack)

    def count(path: NDArray, least: float) -> np.integer:
        """Its steps or its turns. After a step, noise still drags it a little further."""
        steps = np.diff(path)
        ends = path[np.vstack([runs(steps > 0), runs(steps < 0)])]
        turns = np.diff(np.sign(steps[steps != 0]), prepend=0)
        return max(np.count_nonzero(np.abs(np.diff(ends)) > least), np.count_nonzero(turns))

    return np.array(list(map(count, dragged.T, slack, strict=True)), int)


def _tied(records: Records) -> NDArray:
    """The numeric inputs that are all but a mixture of the others."""
    widths = [len(column.features) for column in records.inputs.used]
    numeric = np.flatnonzero(np.repeat(np.equal(widths, 1), np.array(widths, int)))
    u = records.u[records.live]
    u = u[:: -(-len(u) // _MOST_ROWS), numeric]

    def is_tied(index: int) -> bool:
        others = with_constant(np.delete(u, index, axis=1))
        left = u[:, index] - others @ regress(others, u[:, index], 1e-10)
        return bool(left.var() < _TOGETHER * u[:, index].var())

    return np.array([own for index, own in enumerate(numeric) if is_tied(index)], int)
