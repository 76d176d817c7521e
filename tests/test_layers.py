"""The map of the source shows the layers that `make lint` checks, and rows only ever go down."""

import re
import tomllib
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGE = (ROOT / "docs/layers.md").read_text("utf-8")
CONTRACTS = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["importlinter"]
LAYERS = [set(re.findall(r"\w+", layer)) for layer in CONTRACTS["contracts"][0]["layers"]]


def test_the_map_shows_the_layers_that_are_checked():
    rows = re.findall(r"^\| [\w ]+ \| (`.*?) \|", PAGE.partition("\n## ")[0], re.MULTILINE)
    assert [set(re.findall(r"`(\w+)`", row)) for row in rows] == LAYERS


def test_every_file_on_the_map_exists():
    paths = re.findall(r"`(\w+/[\w/]*(?:\.py)?)`", PAGE)
    assert paths and [path for path in paths if not (ROOT / "jwnn" / path).exists()] == []


@pytest.mark.parametrize("column", [2, 3])
def test_the_way_of_a_row_never_turns_back(column):
    table = PAGE.partition("## The way of one row")[2]
    cells = [row.split("|")[column] for row in re.findall(r"^\|.*", table, re.MULTILINE)[2:]]
    folders = re.findall(r"`(\w+)[/.]", " ".join(cells))
    depths = [next(k for k, layer in enumerate(LAYERS) if one in layer) for one in folders]
    assert depths == sorted(depths) and (folders[0], folders[-1]) == ("cli", "trainers")


def test_each_folder_of_tests_mirrors_one_of_the_source():
    tested = {path.parent.name for path in (ROOT / "tests").glob("*/test_*.py")}
    assert tested <= {path.name for path in (ROOT / "jwnn").iterdir()}
