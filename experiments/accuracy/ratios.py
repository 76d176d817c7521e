"""From records to tables of ratios to the best peer."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy.stats import gmean

from experiments import report
from experiments.accuracy.records import OURS, Record
from experiments.accuracy.suite import Case, Suite


class Line(NamedTuple):
    """One row of a table. Each error is the mean over the row's splits."""

    title: str
    ours: float
    failed: bool
    others: dict[str, float]  # jwnn's figures that no peer is compared on
    best_peer: str
    theirs: float
    earlier: float  # that of the release which it is compared with; NaN if there is none


class Group(NamedTuple):
    """The rows that share a geometric mean."""

    title: str
    suite: Suite
    lines: list[Line]

    @property
    def ratios(self) -> list[float]:
        return [line.ours / line.theirs for line in self.lines]

    @property
    def changes(self) -> list[float]:
        return [line.ours / line.earlier for line in self.lines]


def _means(record: Record, cases: Sequence[Case]) -> dict[str, dict[str, dict[str, float]]]:
    """By row, method and figure. A method that lacks a case is left out."""
    found: dict = defaultdict(lambda: defaultdict(lambda: defaultdict(list)))
    for method in set.intersection(*(set(record.get(case, ())) for case in cases)):
        for case in cases:
            for row, figures in record[case][method].figures.items():
                for name, value in figures.items():
                    found[row][method][name].append(value)
    return {
        row: {
            method: {name: float(np.mean(values)) for name, values in figures.items()}
            for method, figures in methods.items()
        }
        for row, methods in found.items()
    }


def groups(
    suite: Suite, cases: Sequence[Case], ours: Record, peers: Record, earlier: Record
) -> Iterator[Group]:
    def lines(error: str, own: list[Case]) -> Iterator[Line]:
        theirs, before = _means(peers, own), _means(earlier, own)
        failed = any(ours[case][OURS].failure for case in own)
        for row, methods in _means(ours, own).items():
            figures = methods[OURS]
            others = {name: figures[name] for name in figures if name not in suite.errors}
            least, best = min((found[error], peer) for peer, found in theirs[row].items())
            was = before[row][OURS][error] if before else np.nan
            yield Line(row, figures[error], failed, others, best, least, was)

    for error in suite.errors:
        for dirty in sorted({case.dirty for case in cases}):
            by_name = defaultdict(list)
            for case in (case for case in cases if case.dirty == dirty):
                by_name[case.name].append(case)
            title = f"{suite.name}, {error}" + f", with {suite.dirt}" * dirty
            yield Group(title, suite, [x for own in by_name.values() for x in lines(error, own)])


def _shown(value: float | None, form: str = ".3g") -> str:
    return "–" if value is None or np.isnan(value) else f"{value:{form}}".replace("e+0", "e")


def details(group: Group, release: str) -> str:
    others = list(dict.fromkeys(name for line in group.lines for name in line.others))
    published = group.suite.published
    header = [group.title, "jwnn", "best peer", "its error", "jwnn / peer", f"jwnn / {release}"]
    rows = [
        [
            *(line.title, _shown(line.ours) + " (no answer)" * line.failed, line.best_peer),
            *(_shown(line.theirs), _shown(ratio, ".2f"), _shown(change, ".3f")),
            *(_shown(line.others.get(name), ".3f") for name in others),
            *[_shown(published.get(line.title))] * bool(published),
        ]
        for line, ratio, change in zip(group.lines, group.ratios, group.changes, strict=True)
    ]
    return report.table([*header, *others, *["best published"] * bool(published)], rows)


def overview(all_groups: Sequence[Group], release: str) -> str:
    def row(group: Group) -> list[object]:
        worst, line = max(zip(group.ratios, group.lines, strict=True))
        known = [change for change in group.changes if not np.isnan(change)]
        mean, change = gmean(group.ratios), gmean(known) if known else np.nan
        return [
            group.title,
            len(group.lines),
            f"{mean:.2f}",
            f"{worst:.2f} ({line.title})",
            _shown(change, ".3f"),
        ]

    header = ["Geometric means", "rows", "jwnn / best peer", "the worst", f"jwnn / {release}"]
    return report.table(header, map(row, all_groups))
