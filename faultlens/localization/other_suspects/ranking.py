"""Scores the clues about data files and tests, and puts the suspects that they give among those of the source.

A suspect's score is its odds against the best suspect of the source. So the source keeps its own order, and its best
suspect gives way only to a decisive clue. The weights are logarithms of odds. They are chosen, and not fitted.
"""

from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np

from faultlens.base.secrets import mask_secrets
from faultlens.base.text import counted
from faultlens.engine.data_files import MAX_ENTRIES, DataFile
from faultlens.execution.data_use import data_files_of
from faultlens.localization.failing_tests.grouping import ScoredGroup
from faultlens.localization.features import FeatureTable, Mask, SparseFeature, Vector
from faultlens.localization.investigation import said_of
from faultlens.localization.other_suspects.clues import Clue, DataContext, Spot, is_test_data, whole_file
from faultlens.localization.other_suspects.evidence import errors, keys, output, own_code
from faultlens.localization.scorer import Scorer
from faultlens.project.snapshot import Snapshot
from faultlens.results.suspects import Ranking, Suspect, SuspectFile

_Entry = TypeVar("_Entry", Suspect, SuspectFile)

_WITHOUT_CLUES = -4.5
_DECISIVE = {
    "error.parser": 8.0,
    "error.in_template": 6.0,
    "error.names": 6.0,
    "test.raises": 7.0,
    "test.contradicts": 5.0,
    "value.odd_and_read": 5.0,
    "spelling.output": 5.0,
    "spelling.unread_key": 5.0,
    "spelling.unknown_name": 3.0,
}
# These are as likely when the fault is in the code, so together they count for no more than `_MOST_CIRCUMSTANTIAL`.
_CIRCUMSTANTIAL = {
    "error.through_template": 3.0,
    "error.mentions": 3.5,
    "error.absent": 2.5,
    "test.fixture": 4.0,
    "test.expected_output": 1.8,
    "value.odd": 3.3,
    "key.held": 3.0,
    "key.named": 1.2,
    "output.value": 3.0,
    "output.like": 2.2,
    "output.query": 3.0,
    "opened.by_failing_only": 0.8,
    "opened.logic": 0.7,
    "code.run_by_passing": 0.6,
}
_MOST_CIRCUMSTANTIAL = 4.0
_TEST_INPUT = -3.5  # a test's own input is meant to be odd, and shows in its output
_LEAST_ODDS, _MAX_SUSPECTS = 0.02, 5


@dataclass(frozen=True)
class OtherSuspect:
    """A suspect beyond the source, as a line and as the entry around it. Both have its odds as their score."""

    line: Suspect
    function: Suspect


def other_suspects(snapshot: Snapshot, group: ScoredGroup) -> tuple[list[OtherSuspect], list[str]]:
    """Best first, and a warning for each file that was searched only in part."""
    context = DataContext(group, data_files_of(group.spectrum.code.run, group.sample, snapshot).values())
    cut = (file for file in context.files if len(file.entries) == MAX_ENTRIES)
    return _scored(context), [
        f"{file.path} was searched for faults only up to line {file.entries[-1].line:,}." for file in cut
    ]


def _scored(context: DataContext) -> list[OtherSuspect]:
    files = {file.path: file for file in context.files}
    clues = [clue for kind in (errors, keys, output, own_code) for clue in kind.clues(context)]
    clues = [clue for clue in clues if clue.spot.unit or clue.spot.path in files]
    with_clues = {clue.spot.path for clue in clues}
    spots = [*dict.fromkeys(clue.spot for clue in clues), *(whole_file(files[p]) for p in files if p not in with_clues)]
    if not spots:
        return []
    table = _table(spots, [*clues, *_about_whole_files(context, spots, files)])
    circumstantial = Scorer(_CIRCUMSTANTIAL).totals(table)
    totals = _WITHOUT_CLUES + Scorer(_DECISIVE).totals(table) + np.minimum(circumstantial, _MOST_CIRCUMSTANTIAL)
    totals += _TEST_INPUT * _is_test_input(context, spots, clues)
    totals += np.array([0 if spot.unit else np.log(_share_that_opened(context, spot.path)) for spot in spots])
    odds = _spread_out(spots, np.exp(totals), np.lexsort((-circumstantial, -totals)).tolist())
    return [_suspect(spots[row], files.get(spots[row].path), odds[row], table.reasons(row)) for row in odds]


def _spread_out(spots: list[Spot], odds: Vector, order: list[int]) -> dict[int, float]:
    """The best rows, each later one with lower odds. Many lines often fit a clue, and would crowd the source out."""
    seen: Counter[str] = Counter()
    within_file = {}
    for row in order:
        seen[spots[row].path] += 1
        within_file[row] = float(odds[row]) / seen[spots[row].path] ** 2
    best = sorted(order, key=lambda row: -within_file[row])[:_MAX_SUSPECTS]
    overall = {row: within_file[row] / position for position, row in enumerate(best, 1)}
    return {row: value for row, value in overall.items() if value >= _LEAST_ODDS}


def _table(spots: list[Spot], clues: list[Clue]) -> FeatureTable:
    rows = {spot: row for row, spot in enumerate(spots)}
    features = {name: SparseFeature(name, len(spots)) for name in (*_DECISIVE, *_CIRCUMSTANTIAL)}
    for clue in clues:
        features[clue.feature].add(rows[clue.spot], clue.value, clue.reason)
    return FeatureTable(features.values())


def _about_whole_files(context: DataContext, spots: list[Spot], files: dict[str, DataFile]) -> Iterator[Clue]:
    group, passing = context.group, context.group.context.passing
    by_failing = Counter(one.path for test in group.tests for one in test.opened)
    by_passing = Counter(one.path for test in passing for one in test.opened)
    on_import = {one.path for one in context.code.run.opened_on_import}
    reasons = {path: _how_opened(context, path, by_failing[path], by_passing[path]) for path in files}
    code_is_shared = bool(group.context.passing_runs[group.chances.argmax()])
    for spot in spots:
        if spot.path in files:
            is_exclusive = by_failing[spot.path] == len(group.tests) and not by_passing[spot.path]
            # The least of values, so that the reason is given in any case.
            value = 1.0 if is_exclusive and spot.path not in on_import else 1e-6
            yield Clue(spot, "opened.by_failing_only", reasons[spot.path], value)
            yield Clue(spot, "opened.logic", "", files[spot.path].kind in ("template", "sql"))
            yield Clue(spot, "code.run_by_passing", "", code_is_shared)


def _how_opened(context: DataContext, path: str, failing: int, passing: int) -> str:
    run, tests, noun = context.code.run, context.group.tests, context.code.run.test_noun
    openings = (*(one for test in tests for one in test.opened), *run.opened_on_import)
    if (first := next((one for one in openings if one.path == path), None)) is None:
        return ""
    where = f" from {first.by.path}:{first.by.line}" if first.by else ""
    if not failing:
        return f"its file is opened{where} outside tests, as on import"
    who = f"the failing {noun}" if len(run.failing) == 1 else counted(failing, f"failing {noun}")
    others = f", and by {counted(passing, 'passing one') if passing else 'no passing one'}"
    return f"its file is opened{where} by {who}{others if context.group.context.passing else ''}"


def _share_that_opened(context: DataContext, path: str) -> float:
    """A file explains only the failures of tests that opened it. Of a test that never ran alone, that is not known."""
    known = [test for test in context.tests if test.alone]
    opened = sum(any(file.path == path for file in context.files_of(test)) for test in known)
    return max(opened, 1) / max(len(known), 1)


def _is_test_input(context: DataContext, spots: list[Spot], clues: list[Clue]) -> Mask:
    """Test data is as suspect as any if it is an expected output, or if the error never reached the source."""
    source = context.code.source_paths
    stays_in_tests = all(
        test.failure and not test.failure.is_wrong_value and not any(f.path in source for f in test.raised[0].frames)
        for test in context.tests
    )
    expected = {clue.spot for clue in clues if clue.feature == "test.expected_output"}
    decided = {clue.spot for clue in clues if clue.feature in ("error.parser", "error.names") and stays_in_tests}
    return np.array([not spot.unit and is_test_data(spot.path) and spot not in expected | decided for spot in spots])


def _suspect(spot: Spot, file: DataFile | None, odds: float, reasons: list[str]) -> OtherSuspect:
    if file is not None:
        file.remember_secrets_near(spot.line)
    name = spot.unit.name if spot.unit else spot.path.rpartition("/")[2]
    if file is not None and file.kind != "csv" and spot.line == spot.end_line:
        on_line = [entry for entry in file.entries if entry.line == spot.line]
        name = mask_secrets(".".join(on_line[0].keys)) if len(on_line) == 1 and on_line[0].keys else name
    line = Suspect(
        path=spot.path,
        line=spot.line,
        end_line=spot.end_line,
        name=name,
        score=odds,
        reasons=tuple(map(mask_secrets, reasons)),
    )
    if spot.unit is None or not spot.unit.is_function:
        return OtherSuspect(line, line)
    said = tuple(said_of(spot.line, reason) for reason in line.reasons)
    return OtherSuspect(line, replace(line, line=spot.unit.line, end_line=spot.unit.end_line, reasons=said))


def with_other_suspects(ranking: Ranking, others: Sequence[OtherSuspect]) -> Ranking:
    files = [SuspectFile(path=one.line.path, score=one.line.score) for one in others]
    return Ranking(
        files=_mixed(ranking.files, files, lambda one: one.path),
        functions=_mixed(ranking.functions, [one.function for one in others], lambda one: (one.path, one.line)),
        lines=_mixed(ranking.lines, [one.line for one in others], lambda one: (one.path, one.line)),
    )


def _mixed(
    ranked: Sequence[_Entry], others: Sequence[_Entry], identify: Callable[[_Entry], Hashable]
) -> tuple[_Entry, ...]:
    """The scores of `others` are odds against the first of `ranked`. Afterwards all add up to what they did."""
    best = ranked[0].score if ranked else 1.0
    added: dict[Hashable, _Entry] = {}
    for one in sorted(others, key=lambda one: -one.score):
        added.setdefault(identify(one), replace(one, score=best * one.score))
    scale = 1 / (bool(ranked) + sum(one.score for one in added.values()))
    entries = [_joined(added.pop(identify(one)), one) if identify(one) in added else one for one in ranked]
    entries += added.values()
    entries.sort(key=lambda one: -one.score)
    return tuple(replace(one, score=float(f"{scale * one.score:.5g}")) for one in entries)


def _joined(new: _Entry, old: _Entry) -> _Entry:
    """Test code is among the source's suspects where the tests reach nothing else."""
    joined: dict[str, Any] = {"score": new.score + old.score}
    if isinstance(old, Suspect):
        joined["reasons"] = (*new.reasons, *old.reasons)
    return replace(old, **joined)
