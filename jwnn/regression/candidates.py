"""The default fit's candidates for one target: families and sizes, within a budget of work."""

from jwnn.data.dataset import Data
from jwnn.models import Elliptical, Linear, Model, Network, Ridge
from jwnn.regression.members import ROUNDS
from jwnn.regression.scoring import CappedSquares
from jwnn.selection.search import Pool
from jwnn.selection.trials import Entry, Survivor, survivors

_FIRST_PARAMETERS = 900  # at most, in a network of the first generation
_RIDGE = Ridge(units=16, linear=True)
_SMALL = _RIDGE.replace(units=3)


def first_table(inputs: int) -> list[Model]:
    elliptical = Elliptical(units=10, linear=True, rank=2 if inputs > 2 else None)
    networks = [_capped(network, inputs) for network in (_RIDGE, elliptical)]
    return [*([one for one in networks if one.units > _SMALL.units] or networks[:1]), Linear()]


def successors(data: Data, pool: Pool[Entry], generation: int) -> list[Model]:
    """The best network doubles, for as long as that gains 3 % and the budget lasts."""
    (line, *networks), tried = line_first(pool), [entry.trained.model for entry in pool[0]]
    if not networks or (generation > 1 and tried[-1] == _SMALL):
        return []
    if generation > 1:
        *before, newest = _errors(data, [line, *networks], judged_by=len(networks))
        if newest > 0.97 * min(before):
            return []
    linear_error, *errors = _errors(data, [line, *networks])
    # Where a line does about as well, the networks may be too large for the data.
    if linear_error < 1.1 * min(errors):
        return [] if _SMALL in tried else [_SMALL]
    best = networks[errors.index(min(errors))].model
    assert isinstance(best, Network)
    larger, rows, inputs = (
        best.replace(units=2 * best.units),
        len(data.training(0)),
        data.size.inputs,
    )
    sizes = [parameters(one, inputs) for one in (*tried, larger) if isinstance(one, Network)]
    spent = data.fold_count * sum(work(size, rows, ROUNDS) for size in sizes)
    is_affordable = spent <= allowance(rows, inputs) and 3 * sizes[-1] <= rows
    return [larger] if is_affordable and larger not in tried else []


def line_first(pool: Pool[Entry]) -> list[Survivor]:
    return sorted(survivors(pool), key=lambda one: not isinstance(one.model, Linear))


def _errors(data: Data, found: list[Survivor], judged_by: int | None = None) -> list[float]:
    """With a cap that suits the first `judged_by` of them."""
    score = CappedSquares(data, [one.held_out for one in found[:judged_by]])
    return [score.error(one.held_out) for one in found]


def work(parameters: int, rows: int, rounds: int) -> float:
    """The cost of training, in about the seconds of one core.

    It is reckoned and not timed, so that a fit gives the same model on any machine.
    """
    return rounds * (rows * parameters * (parameters + 150) + 2 * parameters**3) / 2.5e9


def allowance(rows: int, inputs: int) -> float:
    """The work that a search may take."""
    return 3 * (max(rows, 1000) / 1000) ** 0.95 * max(1, inputs / 8) ** 0.6


def parameters(network: Network, inputs: int) -> int:
    per_unit = inputs + 2 if isinstance(network, Ridge) else 3 * inputs + 1
    return network.units * per_unit + inputs + 1


def _capped(network: Network, inputs: int) -> Network:
    units = _FIRST_PARAMETERS // (parameters(network.replace(units=1), inputs) - inputs - 1)
    return network.replace(units=max(1, min(network.units, units)))
