"""From a recorded run with failures to ranked statements, functions and files, with their reasons."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from functools import cache

import numpy as np

from faultlens.base.secrets import mask_secrets
from faultlens.execution.runs import Run, TestRecord, Visit, Watch
from faultlens.localization.failing_tests.failures import RunContext
from faultlens.localization.failing_tests.formulas import FORMULAS
from faultlens.localization.failing_tests.grouping import Grouping, ScoredGroup
from faultlens.localization.failing_tests.recorded_code import RecordedCode
from faultlens.localization.failing_tests.spectrum import Spectrum
from faultlens.localization.failing_tests.values import (
    describe_values,
    failing_visit,
    plan_watches,
    values_by_expression,
)
from faultlens.localization.features import Vector
from faultlens.localization.investigation import Tally, said_of
from faultlens.localization.scorer import Scorer, fitted_scorer
from faultlens.project.changes import Changes
from faultlens.project.snapshot import Snapshot
from faultlens.results.suspects import Ranking, Suspect, SuspectFile
from faultlens.rules.linter import bug_findings

_FILES_TO_LINT = 3
_GROUPS_TO_WATCH = 4
_MAX_DOUBTS = 5
_WEAK_BELOW = 0.25  # for the first function; docs/benchmarks/localize.md gives how often it is right then
_LEAST_PASSING_FOR_CALIBRATION = 10


class RunRanker:
    """The scored failures of one run, which can be ranked together or group by group."""

    def __init__(
        self,
        snapshot: Snapshot,
        run: Run,
        changes: Changes,
        scorer: Scorer | None,
        proven: Sequence[Collection[str]] = (),
    ) -> None:
        self.spectrum = Spectrum(RecordedCode(snapshot, run))
        self.visits: list[Visit] = []
        self.value_reasons: set[str] = set()
        self._scorer = scorer or fitted_scorer("tests")
        context = RunContext(self.spectrum, changes)
        self.grouping = Grouping(context, self._scorer, proven)
        context.findings = bug_findings(snapshot, self._likeliest_files())
        if context.findings:
            self.grouping = Grouping(context, self._scorer, proven)

    def _likeliest_files(self) -> list[str]:
        chances = self.grouping.chances
        best = np.argsort(-chances, kind="stable")[: 10 * _FILES_TO_LINT]
        return list(dict.fromkeys(self.spectrum.statements[row].path for row in best if chances[row]))[:_FILES_TO_LINT]

    def watch_values(self, observe: Callable[[TestRecord, Sequence[Watch]], Iterable[Visit]]) -> None:
        """The values become reasons. They change no score."""
        for group in self.grouping.groups[:_GROUPS_TO_WATCH]:
            for test, watches in plan_watches(group):
                self.visits += observe(test, watches)

    def rank_all(self, top: int, formula: str | None) -> Ranking:
        if formula is not None:
            return self.rank_group(self.grouping.whole, top, formula)
        return self._rank(self.grouping.groups, self.grouping.chances, None, top)

    def rank_group(self, group: ScoredGroup, top: int, formula: str | None) -> Ranking:
        counts = (group.failing_reach, self.spectrum.passing_reach, len(group.tests), len(self.spectrum.clearing))
        return self._rank([group], group.chances, FORMULAS[formula](*counts) if formula else None, top)

    def _rank(self, groups: list[ScoredGroup], chances: Vector, by_formula: Vector | None, top: int) -> Ranking:
        """Chances add up within a function and a file. A formula's scores do not: there the best statement counts."""
        statements, chances = self.spectrum.statements, _rounded(chances)
        scores = chances if by_formula is None else _rounded(by_formula)
        of_unit = _rounded(self.spectrum.sum_of_unit(chances)) if by_formula is None else scores
        candidates = np.flatnonzero(chances > 0)
        order = candidates[np.lexsort((-chances[candidates], -scores[candidates]))].tolist()
        best_of_unit: dict[int, int] = {}
        in_file: defaultdict[str, list[float]] = defaultdict(list)
        for row in order:
            best_of_unit.setdefault(int(self.spectrum.unit_of[row]), row)
            in_file[statements[row].path].append(scores[row])
        of_file = {path: sum(found) if by_formula is None else found[0] for path, found in in_file.items()}

        masked = cache(mask_secrets)  # most sentences stand beside many statements

        def suspect(row: int, *, whole_unit: bool) -> Suspect:
            statement, group = statements[row], max(groups, key=lambda group: group.chances[row])
            values = describe_values(group, statement, self.visits)
            self.value_reasons.update(values)
            reasons = [masked(reason) for reason in (*group.table.reasons(row), *values)]
            if whole_unit and statement.unit.is_function:
                reasons = [said_of(statement.line, reason) for reason in reasons]
            span = statement.unit if whole_unit else statement
            visit = None if whole_unit else failing_visit(group, statement, self.visits)
            seen = values_by_expression(visit) if visit else {}
            return Suspect(
                path=statement.path,
                line=span.line,
                end_line=span.end_line,
                name=statement.unit.name,
                score=float(of_unit[row] if whole_unit else scores[row]),
                reasons=tuple(reasons),
                values={mask_secrets(name): mask_secrets(text) for name, text in seen.items()},
                call_path=visit.calls if visit else (),
            )

        functions = sorted(best_of_unit.values(), key=lambda row: -of_unit[row])
        files = sorted(of_file, key=lambda path: -of_file[path])
        return Ranking(
            files=tuple(SuspectFile(path=path, score=float(f"{of_file[path]:.5g}")) for path in files[:top]),
            functions=tuple(suspect(row, whole_unit=True) for row in functions[:top]),
            lines=tuple(suspect(row, whole_unit=False) for row in order[:top]),
        )

    @property
    def why_uncalibrated(self) -> str | None:
        """A clause, or None in the circumstances in which the scores were checked against real bugs."""
        whole = self.grouping.whole
        in_play = [feature for feature in whole.table.features if whole.table.column(feature).any()]
        if len(self.grouping.groups) > 1:
            return "the failures have several causes"
        if self.grouping.is_proven(whole):
            return "the cause is known"
        if not whole.reaches_source:
            return "the failing tests ran none of the project's code"
        if len(self.spectrum.clearing) < _LEAST_PASSING_FOR_CALIBRATION:
            return f"fewer than {_LEAST_PASSING_FOR_CALIBRATION} passing tests ran"
        if any(feature.name not in self._scorer.weights or feature.kind == "changes" for feature in in_play):
            return "some of the evidence, such as recent edits, has no measured weight"
        if not any(test.alone for test in self.spectrum.failing):
            return "no failing test was run alone"
        return "the source has changed since the run" if self.spectrum.code.changed else None

    @property
    def has_a_favourite(self) -> bool:
        """Whether some function stands out for each group of failures."""
        return not any(self._is_open(one) for one in self.grouping.groups if not self.grouping.is_proven(one))

    def _is_open(self, group: ScoredGroup) -> bool:
        return group.reaches_source and bool(self.spectrum.sum_of_unit(group.chances).max() < _WEAK_BELOW)

    def tallies(self) -> dict[tuple[str, int], Tally]:
        whole = self.grouping.whole
        counts = zip(whole.statements, whole.failing_runs.tolist(), whole.context.passing_runs.tolist(), strict=True)
        return {(one.path, one.line): Tally(failing, passing) for one, failing, passing in counts if failing}

    def warnings(self) -> list[str]:
        code = self.spectrum.code
        said = [f"{path} cannot be ranked line by line: {why}." for path, why in sorted(code.problems.items())]
        if changed := sorted(code.changed):
            more = f" and {len(changed) - 5} more" if len(changed) > 5 else ""
            said.append(
                f"The source has changed since the run, so lines may be off: {', '.join(changed[:5])}{more}. "
                "Record it again, or check out the commit that was tested."
            )
        guessed = (group for group in self.grouping.groups if not self.grouping.is_proven(group))
        return said + list(filter(None, map(self._doubt, guessed)))[:_MAX_DOUBTS]

    def _doubt(self, group: ScoredGroup) -> str | None:
        first, others = group.tests[0], len(group.tests) - 1
        subject = f"{first.id} and {others} more" if others else first.id
        if not group.reaches_source:
            what = "function" if any(test.is_collector for test in group.tests) else "code"  # imports did run
            return (
                f"No {what} of the project's own was seen to run in {subject}. "
                "The fault may lie in the test or its environment; `faultlens doctor` shows what counts as source."
            )
        if self.spectrum.code.run.ran_program and not self.spectrum.clearing:
            return "The evidence is weak: no passing run clears any code. Add --passing with a command that works."
        if self._is_open(group):
            return f"The evidence is weak for {subject}: no function stands out. A smaller failing test would help."
        if not self.spectrum.clearing and not first.is_collector:
            return "The evidence is weak: no passing test clears any code. Run more of the suite."
        return None


def _rounded(values: Vector) -> Vector:
    """To five digits, so that noise in the last bits cannot reorder a tie."""
    return np.array([float(f"{value:.5g}") if value else 0.0 for value in values.tolist()])
