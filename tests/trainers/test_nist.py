import pytest

import jwnn
from experiments import nist


@pytest.mark.parametrize("name", ["Misra1a", "Hahn1", "Rat43"])
def test_certified_parameters_are_reached_from_both_starts(data_folder, name):
    assert min(nist.solve(data_folder, name).values()) >= 6


def fitted_digits(data_folder, name):
    problem = nist.read(data_folder, name)
    fitted = jwnn.fit(problem.X, problem.y, model=problem.models["near"], loss="squared")
    return problem.digits(fitted.params)


def test_fit_reaches_them_too(data_folder):
    assert fitted_digits(data_folder, "Thurber") >= 4


@pytest.mark.long
@pytest.mark.parametrize("name", ["Bennett5", "DanWood", "Hahn1", "Lanczos1", "MGH10", "Nelson"])
def test_fit_reaches_them_on_awkward_problems(data_folder, name):
    assert fitted_digits(data_folder, name) >= 4


@pytest.mark.long
def test_the_whole_collection(data_folder):
    digits = [nist.solve(data_folder, name) for name in nist.FORMULAS]
    assert len(digits) == 27
    assert sum(found["near"] >= 4 for found in digits) >= 26
    assert sum(found["far"] >= 4 for found in digits) >= 24
