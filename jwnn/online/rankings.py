"""`sweep` and `choose_size`, with a `Fitted` behind each row of their table."""

from jwnn.online.fitted import Fitted, as_fitted
from jwnn.online.jobs import with_learning
from jwnn.regression.fitting import fit_one
from jwnn.sweeps import sizing, sweeping
from jwnn.sweeps.ranking import Ranking, Recipe


def _with_fits(ranking: Ranking[Recipe]) -> Ranking[Fitted]:
    return Ranking(ranking, ranking.settings, lambda row: as_fitted(fit_one(*ranking.refit(row))))


sweep = with_learning(sweeping.sweep, _with_fits)
choose_size = with_learning(sizing.choose_size, _with_fits)
