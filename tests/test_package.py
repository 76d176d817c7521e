import dataclasses
import doctest
import importlib
import inspect
import pickle
import pkgutil
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

import jwnn
from jwnn._support.component import Component
from jwnn.cli.training import MODELS

ROOT = Path(__file__).parents[1]
REFERENCE = (ROOT / "docs/reference.md").read_text("utf-8")
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())


def run(*command, **options):
    return subprocess.run(command, check=True, capture_output=True, text=True, **options).stdout


def test_every_public_name_resolves():
    assert all(getattr(jwnn, name) for name in jwnn.__all__)


@pytest.mark.parametrize("name", ["fit", "classify", "identify", "sweep", "choose_size"])
def test_a_job_can_be_sent_to_another_process_and_shows_its_arguments(name):
    job = getattr(jwnn, name)
    assert pickle.loads(pickle.dumps(job)) is job
    assert "seed" in inspect.signature(job).parameters and job.__doc__


def named_in(text):
    """The names that stand in code type, alone or as a call."""
    return set(re.findall(r"`(?:jwnn\.)?(\w+)[`(]", text))


def row_of(title):
    (row,) = re.findall(rf"^\| \[?{re.escape(title)}\W.*?\|(.*)", REFERENCE, re.MULTILINE)
    return named_in(row)


@pytest.mark.parametrize("name", ["", ".models", ".trainers", ".wavelets"])
def test_every_exported_name_is_in_the_reference(name):
    assert set(importlib.import_module(f"jwnn{name}").__all__) <= named_in(REFERENCE)


@pytest.mark.parametrize("name", ["export", "plots", "tables"])
def test_every_name_of_an_adapter_is_in_its_row_of_the_reference(name):
    assert set(getattr(jwnn, name).__all__) <= row_of(f"`jwnn.{name}")


@pytest.mark.parametrize("name", ["Fitted", "Plant", "Classifier", "Density"])
def test_the_reference_lists_exactly_the_public_methods_of_a_result(name):
    kind, listed = getattr(jwnn, name), row_of(f"`{name}") | row_of("all four")
    fields = {field.name for field in dataclasses.fields(kind)}
    members = {member for member in dir(kind) if not member.startswith("_")}
    assert members - fields - {*dir(Component), *Component.__annotations__} == listed - fields


def test_the_reference_lists_exactly_the_members_of_a_ranking():
    members = set(dir(jwnn.Ranking([], {}, None))) - set(dir(list))
    assert {member for member in members if not member.startswith("_")} == row_of("`Ranking")


def test_the_help_lists_every_model():
    assert set(MODELS) == set(jwnn.models.Model.names())


def test_help_does_not_import_jax():
    program = "import sys, jwnn.cli; jwnn.cli._parser(); print(*sys.modules)"
    assert not {"jax", "numpy", "pandas"} & set(run(sys.executable, "-c", program).split())


def test_importing_changes_no_global_setting_and_loads_no_adapter():
    program = """
import os, sys, warnings, jax, optax, scipy.optimize, scipy.spatial, threadpoolctl
def settings(): return dict(jax.config.values), dict(os.environ), list(warnings.filters)
before = settings()
from jwnn import fit, run, sweep, load
print(settings() == before, *{"pandas", "matplotlib", "sklearn", "rich"} & set(sys.modules))
"""
    assert run(sys.executable, "-c", program).split() == ["True"]


def test_importing_fit_loads_none_of_scipys_slow_parts():
    program = """
import sys, jax, optax
before = set(sys.modules)
from jwnn import fit
slow = {"scipy.linalg", "scipy.optimize", "scipy.spatial", "scipy.special"} - before
print(*slow & set(sys.modules))
"""
    assert run(sys.executable, "-c", program).split() == []


@pytest.mark.long
def test_docstring_examples():
    modules = [info.name for info in pkgutil.walk_packages(jwnn.__path__, "jwnn.")]
    modules.remove("jwnn.__main__")
    results = [doctest.testmod(importlib.import_module(name)) for name in modules]
    assert sum(result.attempted for result in results) > 10
    assert sum(result.failed for result in results) == 0


@pytest.mark.long
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_demo_runs_from_an_empty_environment(source, tmp_path):
    run(sys.executable, "-m", "venv", tmp_path / "env")
    pip, package = tmp_path / "env/bin/pip", f"git+{ROOT.as_uri()}"
    if source == "wheel":
        run(pip, "wheel", "--no-deps", package, cwd=tmp_path)
        (package,) = tmp_path.glob("*.whl")
    run(pip, "install", package)
    assert "robust fit" in run(tmp_path / "env/bin/jwnn", "demo", cwd=tmp_path)
    assert (tmp_path / "jwnn-demo.png").exists()
