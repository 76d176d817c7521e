"""The default fit's search over families and sizes, for one target, within a budget of work."""

from jwnn._support.parallel import Progress
from jwnn.data.dataset import Data
from jwnn.models import Elliptical, Linear, Network, Ridge
from jwnn.regression.candidates import ROUNDS, Candidate, Judge, try_models
from jwnn.trainers import LevenbergMarquardt

_FIRST_PARAMETERS = 900  # at most, in a network of the first round
_SMALL_UNITS = 3


def search(
    data: Data, trainer: LevenbergMarquardt, seed: int, progress: Progress | None
) -> list[Candidate]:
    """The linear model first, and then networks. The best one doubles while that pays."""
    rows, inputs = len(data.training(0)), data.X.shape[1]
    ridge = Ridge(units=16, linear=True)
    elliptical = Elliptical(units=10, linear=True, rank=2 if inputs > 2 else None)
    first = [_capped(network, inputs) for network in (ridge, elliptical)]
    first = [network for network in first if network.units > _SMALL_UNITS] or first[:1]
    found = try_models([*first, Linear()], trainer, seed, data, progress)
    found = found[-1:] + found[:-1]

    def cost(network: Network) -> float:
        return data.fold_count * work(parameters(network, inputs), rows, ROUNDS)

    budget = allowance(rows, inputs) - sum(map(cost, first))
    while len(found) > 1:
        judge = Judge(data, [candidate.held_out for candidate in found])
        errors = [judge.error(candidate.held_out) for candidate in found]
        best = found[1 + errors[1:].index(min(errors[1:]))]
        assert isinstance(best.model, Network)
        # Where a line does about as well, the networks may be too large for the data.
        nearly_linear = errors[0] < 1.1 * min(errors[1:])
        units = _SMALL_UNITS if nearly_linear else 2 * best.model.units
        following = (ridge if nearly_linear else best.model).replace(units=units)
        budget -= cost(following)
        too_large = budget < 0 or 3 * parameters(following, inputs) > rows
        if following in [c.model for c in found] or (too_large and not nearly_linear):
            break
        tried = try_models([following], trainer, seed, data, progress)
        found += tried
        if not tried or nearly_linear or judge.error(tried[0].held_out) > 0.97 * min(errors):
            break
    return found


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
