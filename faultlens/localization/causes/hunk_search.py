"""Finds the smallest set of a diff's hunks whose undoing makes a failing test pass."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass

from faultlens.execution.runs import TestRecord
from faultlens.localization.causes.linking import code_brought_in, linked, only_imports, only_renames, redefined_names
from faultlens.localization.causes.minimizing import minimize
from faultlens.localization.causes.trials import TrialResult, Trials
from faultlens.localization.causes.undoing import Undoer
from faultlens.project.diffs import Hunk

_FIRST_GUESSES, _LAST_GUESSES = 2, 5
# The errors of code whose parts do not fit together.
MISFITS = ("NameError", "UnboundLocalError", "AttributeError", "TypeError", "ImportError", "ModuleNotFoundError")


@dataclass(frozen=True)
class Cure:
    """Hunks whose undoing makes a test pass. Those that are not `guilty` only have to go so that the rest can."""

    hunks: tuple[Hunk, ...]
    guilty: tuple[Hunk, ...]
    new_code: tuple[Hunk, ...] = ()  # added definitions that the test runs, and to which these hunks lead

    @property
    def suspects(self) -> tuple[Hunk, ...]:
        """Beside the new code itself, its imports and the place that it was moved from are of no interest."""
        if not self.new_code:
            return self.guilty
        return (*self.new_code, *(hunk for hunk in self.guilty if hunk.new and not only_imports(hunk)))


class HunkSearch:
    """The search for one test, which fails with no hunk undone. `scores` are the suspicious lines, by path."""

    def __init__(
        self,
        trials: Trials,
        undoer: Undoer,
        test: TestRecord,
        scores: Mapping[str, Mapping[int, float]],
        is_test_file: Callable[[str], bool],
    ) -> None:
        self.best: Sequence[Hunk] = ()  # the smallest set so far whose undoing is enough
        self._trials, self._undoer, self._test, self._scores = trials, undoer, test, scores
        self._results: dict[frozenset[Hunk], TrialResult] = {}
        likelihood = {hunk: self._likelihood(hunk) for hunk in undoer.diff.hunks}
        # A test that has become stricter is not to blame if the code has changed too, so the code comes first.
        self.hunks = sorted(likelihood, key=lambda hunk: (is_test_file(hunk.path), -likelihood[hunk]))
        self.outside_tests = [hunk for hunk in self.hunks if not is_test_file(hunk.path)]
        self._reached = [hunk for hunk in self.outside_tests if likelihood[hunk]]

    def _likelihood(self, hunk: Hunk) -> float:
        """That of its best line. If the test ran only other lines of the function, it counts less."""
        scores = self._scores.get(hunk.path)
        if not scores:
            return 0.0
        own = range(hunk.start + 1, hunk.start + len(hunk.new) + 1) if hunk.new else (hunk.start, hunk.start + 1)
        function = self._undoer.function_of(hunk)
        around = range(function.line, function.unit.end_line + 1) if function else range(0)
        return max([*(scores.get(line, 0.0) for line in own), *(scores.get(line, 0.0) / 4 for line in around)])

    def result_without(self, hunks: Collection[Hunk]) -> TrialResult:
        if (key := frozenset(hunks)) not in self._results:
            self._results[key] = self._trials.run_one(self._test, self._undoer.variant(hunks))
        return self._results[key]

    def is_enough(self, hunks: Sequence[Hunk]) -> bool:
        passes = bool(hunks) and self.result_without(hunks).passes
        if passes and (not self.best or len(hunks) < len(self.best)):
            self.best = hunks
        return passes

    def cure(self) -> Cure | None:
        enough = next(filter(self.is_enough, self._guesses()), None)
        if enough is None:
            return None
        sets = minimize(linked(enough), lambda sets: self.is_enough([hunk for one in sets for hunk in one]))
        needed = minimize([hunk for one in sets for hunk in one], self.is_enough)
        needed.sort(key=self._undoer.diff.hunks.index)
        additions = [hunk for hunk in self._reached if not hunk.old and hunk.kind in ("lines", "new file")]
        return Cure(tuple(needed), tuple(self._guilty(needed)), tuple(code_brought_in(needed, additions)))

    def _guesses(self) -> Iterator[list[Hunk]]:
        yield from ([hunk] for hunk in self._reached[:_FIRST_GUESSES])
        yield from (self._reached, self.outside_tests, self.hunks)
        if self.outside_tests and self.result_without(self.outside_tests).ending != "fails alike":
            # A new test may need some of the changes, and be broken by another.
            yield from linked(self._reached)[:_LAST_GUESSES]
            yield from ([hunk] for hunk in self._reached[:_LAST_GUESSES])

    def _guilty(self, needed: list[Hunk]) -> list[Hunk]:
        """Without those whose staying merely leaves the code in a state that nobody wrote, such as half a rename."""
        if len(needed) == 1:
            return needed

        def is_misfit(result: TrialResult) -> bool:
            is_new_error = result.error in MISFITS and not result.has_message_of(self._test)
            return is_new_error or result.ending in ("broken", "absent")

        guilty = [one for one in needed if not is_misfit(self.result_without(set(needed) - {one}))] or needed
        beyond_renames = [hunk for hunk in guilty if not only_renames(hunk, needed)]
        return beyond_renames or list(filter(redefined_names, guilty)) or guilty
