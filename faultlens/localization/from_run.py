"""From a recorded run to ranked suspects."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from faultlens.execution.runs import Run, TestRecord
from faultlens.execution.second_look import Visit, Watch
from faultlens.localization.case import Scene
from faultlens.localization.codebase import Codebase
from faultlens.localization.formulas import Vector
from faultlens.localization.fusion import Verdict, Weights, shipped_weights
from faultlens.localization.grouping import find_causes
from faultlens.localization.investigation import Tally
from faultlens.localization.near_misses import with_near_misses
from faultlens.localization.ranking import formula_scores, rank
from faultlens.localization.spectrum import Spectrum
from faultlens.localization.watching import observations, watches_for
from faultlens.project.changes import Changes
from faultlens.project.root import Project
from faultlens.results.suspects import Ranking

_WATCHED_STATEMENTS = 12
_WATCHED_FUNCTIONS = 10
_MAX_LOOKS = 4  # at failing tests, each with its nearest passing one
_MAX_DOUBTS = 5
_WEAK_BELOW = 0.25  # for the first function; docs/benchmarks/localize.md gives how often it is right then
_LEAST_PASSING_FOR_CALIBRATION = 50


class RunAnalysis:
    """Weighs the evidence of a run that has failures. `visits` may be filled in before the rankings are asked for."""

    def __init__(self, project: Project, run: Run, changes: Changes, weights: Weights | None = None) -> None:
        self.spectrum = Spectrum(Codebase(project, with_near_misses(run, project.root)))
        self.scene = Scene(self.spectrum, changes)
        self._weights = shipped_weights() if weights is None else weights
        self.causes = find_causes(self.scene, self._weights)
        self.visits: list[Visit] = []

    def likeliest_files(self, count: int) -> list[str]:
        best = np.argsort(-self.causes.chances, kind="stable")[: 10 * count]
        return list(dict.fromkeys(self.spectrum.sites[site].path for site in best if self.causes.chances[site]))[:count]

    def add_findings(self, findings: dict[tuple[str, int], str]) -> None:
        if findings:
            self.scene.findings = findings
            self.causes = find_causes(self.scene, self._weights)

    def looks(self) -> list[tuple[TestRecord, list[Watch]]]:
        """The tests that are worth a second look, and what to watch in each."""
        planned: list[tuple[TestRecord, list[Watch]]] = []
        for group in self.causes.groups[:_MAX_LOOKS]:
            sites = self._leading_sites(group.chances)
            watches = watches_for([self.spectrum.sites[site] for site in sites])
            if watches:
                test = max(group.case.witnesses, key=lambda test: group.chances[self.spectrum.rows[test.id]].sum())
                others = (self.spectrum.code.tests_by_id[one.id] for one in self.scene.neighbours.get(test.id, ()))
                nearest = next((other for other in others if other.failure is None), None)
                planned += [(one, watches) for one in (test, nearest) if one is not None]
        return planned

    def _leading_sites(self, chances: Vector) -> list[int]:
        order = [site for site in np.argsort(-chances, kind="stable").tolist() if chances[site]]
        in_unit = self.spectrum.sum_of_unit(chances)
        best_of_unit = {self.spectrum.unit_of[site]: site for site in reversed(order)}
        functions = sorted(best_of_unit.values(), key=lambda site: (-in_unit[site], site))
        return list(dict.fromkeys(order[:_WATCHED_STATEMENTS] + functions[:_WATCHED_FUNCTIONS]))

    def overall(self, top: int, formula: str | None) -> Ranking:
        def reasons(site: int) -> tuple[str, ...]:
            return self._reasons(max(self.causes.groups, key=lambda group: group.chances[site]), site)

        if formula is None:
            return rank(self.spectrum, self.causes.chances, reasons, top)
        return self._ranking(self.causes.whole, top, formula)

    def by_group(self, top: int, formula: str | None) -> list[tuple[Sequence[TestRecord], Ranking]]:
        return [(group.case.tests, self._ranking(group, top, formula)) for group in self.causes.groups]

    def _ranking(self, verdict: Verdict, top: int, formula: str | None) -> Ranking:
        scores = None if formula is None else formula_scores(verdict, formula)
        return rank(self.spectrum, verdict.chances, lambda site: self._reasons(verdict, site), top, scores)

    def _reasons(self, verdict: Verdict, site: int) -> tuple[str, ...]:
        tests = {test.id for test in verdict.case.witnesses}
        return (*verdict.reasons(site), *observations(self.spectrum.sites[site], self.visits, tests))

    @property
    def is_calibrated(self) -> bool:
        """Only in the circumstances in which the scores were checked against real bugs."""
        unchecked = ("changed", "has_finding", "leaks_state", "stopped_here")
        return (
            len(self.causes.groups) == 1
            and self.causes.whole.features.isdisjoint(unchecked)
            and self.causes.whole.case.reaches_source
            and len(self.spectrum.passing) >= _LEAST_PASSING_FOR_CALIBRATION
            and any(test.alone for test in self.spectrum.failing)
            and not self.spectrum.code.changed
        )

    def tallies(self) -> dict[str, dict[int, Tally]]:
        found: defaultdict[str, dict[int, Tally]] = defaultdict(dict)
        failed, passed, chances = self.causes.whole.case.failed, self.spectrum.passed, self.causes.chances
        for number in np.flatnonzero(chances).tolist():
            site = self.spectrum.sites[number]
            found[site.path][site.line] = Tally(
                site.end_line, int(failed[number]), int(passed[number]), chances[number]
            )
        return found

    def warnings(self) -> list[str]:
        code = self.spectrum.code
        said = [f"{path} cannot be ranked line by line: {why}." for path, why in sorted(code.problems.items())]
        if changed := sorted(code.changed):
            more = f" and {len(changed) - 5} more" if len(changed) > 5 else ""
            said.append(
                f"The source has changed since the run, so lines may be off: {', '.join(changed[:5])}{more}. "
                "Record it again, or check out the commit that was tested."
            )
        return said + list(filter(None, map(self._doubt, self.causes.groups)))[:_MAX_DOUBTS]

    def _doubt(self, group: Verdict) -> str | None:
        first, others = group.case.tests[0], len(group.case.tests) - 1
        subject = first.id + (f" and {others} more" if others else "")
        if not group.case.reaches_source:
            return (
                f"No code of the project's own ran in {subject}: {first.failure and first.failure.summary}. "
                "The fault may lie in the test or its environment; `faultlens doctor` shows what counts as source."
            )
        if self.spectrum.sum_of_unit(group.chances).max() < _WEAK_BELOW:
            return f"The evidence is weak for {subject}: no function stands out. A smaller failing test would help."
        if not self.spectrum.passing and first.failure and not first.is_collector:
            return "The evidence is weak: no test passes, so none clears any code. Run more of the suite."
        return None
