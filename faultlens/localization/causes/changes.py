"""Which of the user's changes break the tests, and which tests fail without them too."""

from collections.abc import Callable, Container, Sequence
from dataclasses import dataclass, field, replace

from faultlens.base.text import counted
from faultlens.execution.runs import TestRecord
from faultlens.localization.causes.before_and_after import confirm
from faultlens.localization.causes.describing import effect_on, forgotten_use, place_of, remarks_on, shown_hunk, some_of
from faultlens.localization.causes.hunk_search import Cure, HunkSearch
from faultlens.localization.causes.suspicion import LineSuspicion
from faultlens.localization.causes.trials import OutOfTime, TrialResult, Trials, Variant
from faultlens.localization.causes.undoing import Undoer
from faultlens.project.diffs import Diff, Hunk, undoing
from faultlens.results.causes import Cause

_BY_CHANCE = "passed and failed by chance, so undoing changes shows nothing."
# Undoing a change to one of these does nothing until something is built or installed again.
_NEEDS_A_BUILD = (".c", ".cc", ".cpp", ".h", ".hpp", ".pyx", ".pxd", ".rs", ".lock", "requirements.txt", "setup.py")


@dataclass
class _CuredTests:
    """Tests that pass once some hunks are undone."""

    cure: Cure
    tests: list[TestRecord]
    sentences: list[str] = field(default_factory=list)


class ChangeSearch:
    """Sorts failing tests by the hunks that cure them. What it has found stays valid if the time runs out."""

    def __init__(
        self,
        trials: Trials,
        diff: Diff,
        since: str | None,
        suspicion: LineSuspicion,
        is_test_file: Callable[[str], bool],
    ) -> None:
        self.cleared: list[str] = []
        self.not_cured: list[str] = []
        self.settled: set[str] = set()  # the tests about which there is something to say, if only a note
        self._trials, self._diff, self._suspicion, self._is_test_file = trials, diff, suspicion, is_test_file
        self._undoer = Undoer(diff, suspicion.import_lines)
        self._older: list[str] = []
        self._cured: list[_CuredTests] = []
        self._remarks: dict[str, list[str]] = {}  # the rest of a sentence about tests, and those tests
        count = len(diff.hunks)
        self._changes = f"your {counted(count, 'change') if count > 1 else 'change'}" + (
            f" since {since}" if since else ""
        )

    def run(self, tests: Sequence[TestRecord]) -> None:
        """Raises OutOfTime."""
        self._trials.doing = "Undoing changes"
        while waiting := [test for test in tests if test.id not in self.settled]:
            test, *others = waiting
            search = HunkSearch(self._trials, self._undoer, test, self._suspicion.of(test), self._is_test_file)
            try:
                cure = search.cure()
            except OutOfTime:
                if search.best:
                    where = some_of(list(dict.fromkeys(hunk.path for hunk in search.best)))
                    self._remark(
                        test,
                        f"passed with {counted(len(search.best), 'change')} in {where} undone. "
                        "The time ran out before that was confirmed or narrowed down.",
                    )
                raise
            if cure is None:
                self._sort_out(search, test, others)
            elif (sentences := confirm(self._trials, self._undoer, test, cure)) is None:
                self._remark(test, _BY_CHANCE)
            else:
                self._add(_CuredTests(cure, [test], sentences), others)

    def _add(self, found: _CuredTests, others: Sequence[TestRecord]) -> None:
        """One bug is one cause, even if some tests need more of it undone than others."""
        self._cured.append(found)
        self.settled.add(found.tests[0].id)
        if others:
            results = self._trials.run(others, self._undoer.variant(found.cure.hunks))
            found.tests += [test for test in others if results[test.id].passes]
            self.settled.update(test.id for test in found.tests)
        related = [one for one in self._cured if not set(one.cure.guilty).isdisjoint(found.cure.guilty)]
        if len(related) == 1:
            return
        hunks = [hunk for hunk in self._diff.hunks if any(hunk in one.cure.hunks for one in related)]
        guilty = [hunk for hunk in hunks if any(hunk in one.cure.guilty for one in related)]
        tests = [test for one in related for test in one.tests]
        if all(result.passes for result in self._trials.run(tests, self._undoer.variant(hunks)).values()):
            new_code = tuple(dict.fromkeys(hunk for one in related for hunk in one.cure.new_code))
            sentences = [
                *related[0].sentences,
                *(self._needs_less(one) for one in related if len(one.cure.guilty) < len(guilty)),
            ]
            joined = _CuredTests(Cure(tuple(hunks), tuple(guilty), new_code), tests, sentences)
            self._cured = [*(one for one in self._cured if one not in related), joined]

    def _needs_less(self, found: _CuredTests) -> str:
        places = [f"{hunk.path}:{place_of(hunk, self._diff).line}" for hunk in found.cure.guilty]
        return f"for {some_of([test.id for test in found.tests])}, undoing {some_of(places)} is enough"

    def _sort_out(self, search: HunkSearch, test: TestRecord, others: Sequence[TestRecord]) -> None:
        """No undoing cures this test. Two more experiments settle all the others that are like it."""

        def results_without(hunks: list[Hunk]) -> dict[str, TrialResult]:
            variant = Variant(self._diff.new.with_edits(undoing(self._diff.new, hunks)))
            return self._trials.run([test, *others], variant, with_messages=True)

        with_old_tests = with_new_tests = results_without(search.hunks)
        if search.outside_tests != search.hunks:
            with_new_tests = results_without(search.outside_tests)
        for one in (test, *others):
            old, new = with_old_tests[one.id], with_new_tests[one.id]
            if not old.passes and not new.passes:
                self._explain_failure(one, old, new)
            elif one is test:
                self._remark(test, _BY_CHANCE)

    def _explain_failure(self, test: TestRecord, old: TrialResult, new: TrialResult) -> None:
        self.not_cured.append(test.id)
        built = [hunk.path for hunk in self._diff.hunks if hunk.path.endswith(_NEEDS_A_BUILD)]
        result = new if old.ending == "absent" else old
        failed = (
            f"came with {self._changes}, and failed on the older code"
            if old.ending == "absent"
            else f"failed with {self._changes} undone"
        )
        if built:
            rest = f"{failed}, but nothing was built or installed again, as {built[0]} may need."
        elif test.hung and result.ending == "fails alike":
            rest = f"{failed}, by running past a shorter time limit."
        elif result.ending == "fails alike" and result.has_message_of(test):
            self.cleared.append(test.id)
            rest = f"{failed} in the same way, so for that the changes are cleared."
        elif result.ending in ("fails alike", "fails otherwise"):
            rest = f"{failed}, but in another way, so the changes are not cleared."
        else:
            rest = f"cannot run with {self._changes} undone, so no change can be blamed or cleared."
        if result.ending == "fails alike":
            self._older.append(test.id)
        self._remark(test, rest)

    def _remark(self, test: TestRecord, rest_of_sentence: str) -> None:
        self._remarks.setdefault(rest_of_sentence, []).append(test.id)
        self.settled.add(test.id)

    def notes(self) -> list[str]:
        return [f"{some_of(names)} {rest}" for rest, names in self._remarks.items()]

    def with_an_older_bug(self) -> set[str]:
        """The tests that fail without the changes too, and those that a change to test files has made fail."""
        return {*self._older, *(test.id for one in self._cured if self._is_in_tests(one.cure) for test in one.tests)}

    def _is_in_tests(self, cure: Cure) -> bool:
        return all(self._is_test_file(hunk.path) for hunk in cure.suspects)

    def causes(self, without: Container[str]) -> list[Cause]:
        left = (replace(one, tests=[test for test in one.tests if test.id not in without]) for one in self._cured)
        return [self._cause(found) for found in left if found.tests]

    def _cause(self, found: _CuredTests) -> Cause:
        cure, count = found.cure, len(found.cure.hunks)
        which = self._changes if count == len(self._diff.hunks) else f"{count} of {self._changes}"
        details = [*found.sentences, *forgotten_use(found.tests[0], cure, self._diff.new), *remarks_on(cure)]
        if self._is_in_tests(cure):
            details.append("the change is to the tests: it is wrong, or has found a bug in the code")
        return Cause(
            kind="change",
            tests=tuple(test.id for test in found.tests),
            summary=f"Undoing {which} {effect_on(found.tests, self._trials.test_noun)}",
            places=tuple(dict.fromkeys(place_of(hunk, self._diff) for hunk in cure.suspects)),
            hunks=tuple(shown_hunk(hunk, place_of(hunk, self._diff)) for hunk in cure.guilty),
            details=tuple(details),
        )
