import re
from pathlib import Path

FOLDER = Path(__file__).parent


def test_every_hard_case_names_tests_that_exist():
    source = "".join(path.read_text("utf-8") for path in FOLDER.rglob("test_*.py"))
    defined = set(re.findall(r"^def (test_\w+)", source, re.MULTILINE))
    page = (FOLDER.parent / "docs/hard-cases.md").read_text("utf-8")
    rows = [row for row in re.findall(r"^\| .*", page, re.MULTILINE) if "| Test |" not in row]
    named = [re.findall(r"`(test_\w+)`", row) for row in rows if "---" not in row]
    assert named and all(named)
    assert {name for row in named for name in row} <= defined
