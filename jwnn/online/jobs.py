"""The jobs as users call them. Each does what its own folder says, and its result can go on
learning, which the job itself knows nothing of."""

from collections.abc import Callable
from functools import wraps
from typing import ParamSpec, TypeVar

from jwnn._support.component import fields_of
from jwnn.classification import classifying
from jwnn.identification import identifying
from jwnn.online.classifier import Classifier
from jwnn.online.fitted import Fitted
from jwnn.online.plants.plant import Plant
from jwnn.regression import fitting
from jwnn.regression.result import Regression
from jwnn.sweeps import sizing, sweeping
from jwnn.sweeps.ranking import Ranking, Recipe

Arguments = ParamSpec("Arguments")
Plain = TypeVar("Plain")
Learning = TypeVar("Learning")


def _public(
    job: Callable[Arguments, Plain], finish: Callable[[Plain], Learning]
) -> Callable[Arguments, Learning]:
    @wraps(job)
    def call(*arguments: Arguments.args, **settings: Arguments.kwargs) -> Learning:
        return finish(job(*arguments, **settings))

    call.__module__ = __name__  # where pickle looks for it
    return call


def _fitted(regression: Regression) -> Fitted:
    return Fitted(**fields_of(regression))


def _with_fits(ranking: Ranking[Recipe]) -> Ranking[Fitted]:
    return Ranking(
        ranking, ranking.settings, lambda row: _fitted(fitting.fit_one(*ranking.refit(row)))
    )


fit = _public(fitting.fit, _fitted)
classify = _public(classifying.classify, lambda found: Classifier(**fields_of(found)))
identify = _public(identifying.identify, lambda found: Plant(**fields_of(found)))
sweep = _public(sweeping.sweep, _with_fits)
choose_size = _public(sizing.choose_size, _with_fits)
