"""Every code block of the README and the manual, run as a reader would run it."""

import ast
import json
import os
import re
import runpy
import shlex
import shutil
import subprocess
import sys
import tomllib
from argparse import ArgumentParser
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

from jwnn._support.component import KINDS
from jwnn.cli import main

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
EVERY_PAGE = pytest.mark.parametrize(
    "page", PAGES, ids=[str(page.relative_to(ROOT)) for page in PAGES]
)
SLOW = ("classification", "guide", "streams", "tutorial-plant")  # each has whole searches
EXTRAS = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]


def git(*arguments):
    return subprocess.run(["git", *arguments], cwd=ROOT, capture_output=True, text=True).stdout


RELEASED = "5ce0f4b"  # version 0.2.0; without that history, there is no page to run
RELEASED_PAGES = re.findall(r".*\.md", git("ls-tree", "-r", "--name-only", RELEASED))


def tokens(page):
    return MarkdownIt().enable("table").parse(page.read_text("utf-8"))


@pytest.fixture
def reader(tmp_path, monkeypatch):
    """A copy of the samples to work in. Classes that a page defines are forgotten afterwards."""
    monkeypatch.chdir(shutil.copytree(ROOT / "docs/samples", tmp_path / "samples"))
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    yield
    for kind in KINDS.values():
        for name in [name for name, one in kind.registry.items() if one.__module__ == "page"]:
            del kind.registry[name]


def run_line(line):
    """Installs and benchmarks take minutes, so those are checked as far as their options."""
    match words := shlex.split(line, comments=True):
        case []:
            pass
        case ["cd", "docs/samples"]:
            assert Path.cwd().name == "samples"
        case ["make", *targets]:
            subprocess.run(["make", "--dry-run", *targets], cwd=ROOT, check=True)
        case ["pip", "install", package]:
            extras = re.fullmatch(r"\.(?:\[(.+)\])?", package)[1]
            assert not extras or set(extras.split(",")) <= set(EXTRAS)
        case ["python", "-m", module, *options] if module.startswith("experiments"):
            parse_only(module, options)
        case ["jwnn", *arguments] if not {"|", ">", "<", "&&"} & set(words):
            try:
                assert main(arguments) == 0, line
            except SystemExit as stop:  # --help and --version
                assert stop.code == 0, line
        case _:
            subprocess.run(["bash", "-o", "pipefail", "-c", line], check=True)


def parse_only(module, options):
    class Parsed(Exception):
        pass

    def parse_and_stop(parser, *_):
        assert not parser.parse_known_args(options)[1]
        raise Parsed

    with pytest.MonkeyPatch.context() as patch, pytest.raises(Parsed):
        patch.setattr(ArgumentParser, "parse_args", parse_and_stop)
        patch.delitem(sys.modules, module, raising=False)  # or runpy warns
        runpy.run_module(module, run_name="__main__")


@pytest.mark.parametrize(
    "page",
    [pytest.param(page, marks=[pytest.mark.long] * (page.stem in SLOW)) for page in PAGES],
    ids=[str(page.relative_to(ROOT)) for page in PAGES],
)
def test_code_runs(page, reader):
    run_page(page)


@pytest.mark.long
@pytest.mark.parametrize("name", RELEASED_PAGES)
def test_the_released_manual_runs_unchanged(name, reader):
    """But for its experiments, which are not part of the product."""
    text = git("show", f"{RELEASED}:{name}")
    if name == "docs/export.md":  # the changelog's step for a formula that lacks the newer terms
        text = text.replace("--target flow -o", "--target flow --units 6 -o")
    Path("page.md").write_text(re.sub(r"(?m)^python -m experiments.*", "", text), "utf-8")
    run_page(Path("page.md"))


def run_page(page):
    namespace = {"__name__": "page"}
    for block in (token for token in tokens(page) if token.type == "fence"):
        match block.info:
            case "python":
                code = "\n" * (block.map[0] + 1) + block.content  # for true line numbers
                exec(compile(code, page, "exec", dont_inherit=True), namespace)
            case "sh":
                for line in block.content.replace("\\\n", " ").splitlines():
                    run_line(line)
            case "json":
                json.loads(block.content)
            case other:
                assert other == "text", f"Tag line {block.map[0] + 1} as python, sh, json or text."


def test_each_new_part_in_the_manual_takes_under_40_lines():
    blocks = [own for own in tokens(ROOT / "docs/extending.md") if own.info == "python"]
    nodes = [node for block in blocks for node in ast.parse(block.content).body]
    classes = [node for node in nodes if isinstance(node, ast.ClassDef)]
    assert {"Loss", "Network"} <= {node.bases[0].attr for node in classes}
    assert all(node.end_lineno - node.lineno < 39 for node in classes)


@EVERY_PAGE
def test_links_lead_somewhere(page):
    inline = (child for token in tokens(page) for child in token.children or ())
    links = (child.attrs.get("href") or child.attrs.get("src") for child in inline)
    for link in (link for link in links if link and "://" not in link):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        assert target.exists(), link
        if anchor:
            titles = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            slugs = [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles]
            assert anchor in slugs, link
