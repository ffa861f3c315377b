"""Which commit broke the tests, and which of its hunks."""

import math
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from faultlens.base.secrets import mask_secrets
from faultlens.base.text import counted
from faultlens.execution.runs import TestRecord
from faultlens.localization.causes.before_and_after import confirm
from faultlens.localization.causes.describing import place_of, remarks_on, shown_hunk, some_of, these_tests
from faultlens.localization.causes.history import Bisection
from faultlens.localization.causes.hunk_search import Cure, HunkSearch
from faultlens.localization.causes.revisions import Revisions
from faultlens.localization.causes.suspicion import LineSuspicion
from faultlens.localization.causes.trials import OutOfTime, Trials, Variant
from faultlens.localization.causes.undoing import Undoer
from faultlens.project import git
from faultlens.project.diffs import Diff, Hunk, undoing
from faultlens.results.causes import Cause, Place

_MAX_COMMITS = 20_000
_MAX_PATHS = 200
_FILES_TO_BLAME, _LINES_TO_BLAME, _LIKELY_COMMITS = 3, 40, 2
_SHORT_ID = 10


@dataclass(frozen=True)
class _Turn:
    """Where a test stops passing: the last good commit, and those from the first bad one back to it."""

    good: str | None  # None if the test never passed; the one suspect is then the oldest commit where it failed
    suspects: Sequence[str]


class _GuiltyCommit(NamedTuple):
    """A turn, narrowed down to hunks. Without a `cure`, the test has turned out to end by chance."""

    turn: _Turn
    revisions: Revisions
    undoer: Undoer
    since: Diff  # from the commit to today
    cure: Cure | None
    sentences: list[str]


class CommitSearch:
    """Sorts failing tests by the commit that broke them. What it has found stays valid if the time runs out."""

    def __init__(self, trials: Trials, suspicion: LineSuspicion, is_test_file: Callable[[str], bool]) -> None:
        self.causes: list[Cause] = []
        self.settled: set[str] = set()
        self._notes: list[str] = []
        self._skipped_commits = False
        self._never_passed: list[TestRecord] = []
        self._not_searched: list[TestRecord] = []
        self._trials, self._suspicion, self._is_test_file = trials, suspicion, is_test_file
        self._today = trials.today.snapshot
        self._root = self._today.root

    def run(self, tests: Sequence[TestRecord], head: str, edited: Collection[str]) -> None:
        """`edited` are the files with uncommitted changes. Raises OutOfTime."""
        tests = self._oldest_first(tests)
        while waiting := [test for test in tests if test.id not in self.settled]:
            test, *others = waiting
            guilty = self._search(test, head, edited)
            self.settled.add(test.id)
            if guilty is not None:
                self._report(test, [*others, *self._unexplained()], guilty)
            else:
                self._never_passed.append(test)
                self._not_searched += [other for other in others if _signature(other) == _signature(test)]
                self.settled.update(other.id for other in self._not_searched)

    def _unexplained(self) -> list[TestRecord]:
        explained = {name for cause in self.causes for name in cause.tests}
        return [test for test in (*self._never_passed, *self._not_searched) if test.id not in explained]

    def notes(self) -> list[str]:
        notes, unexplained = list(self._notes), {test.id for test in self._unexplained()}
        if names := [test.id for test in self._never_passed if test.id in unexplained]:
            unjudged = " At some, it could not run or failed in another way." if self._skipped_commits else ""
            shallow = f" This is a shallow clone. {git.FETCH_HISTORY}" if git.is_shallow(self._root) else ""
            notes.append(f"{some_of(names)} passed at none of the commits that were tried.{unjudged}{shallow}")
        if names := [test.id for test in self._not_searched if test.id in unexplained]:
            notes.append(f"{some_of(names)} failed at the same line as a test that never passed, and got no search.")
        return notes

    def _oldest_first(self, tests: Sequence[TestRecord]) -> list[TestRecord]:
        """A recent test may need code that is newer than the bug, and then it has never passed."""
        places = [test.place for test in tests if test.place]
        written: dict[tuple[str, int], int] = {}
        for path, _ in Counter(path for path, _ in places).most_common(_FILES_TO_BLAME if len(tests) > 1 else 0):
            lines = sorted({line for other, line in places if other == path})[:_LINES_TO_BLAME]
            written |= {(path, line): time for line, (_, time) in git.last_to_write(self._root, path, lines).items()}
        return sorted(tests, key=lambda test: written.get(test.place or ("", 0), math.inf))

    def _search(self, test: TestRecord, head: str, edited: Collection[str]) -> _GuiltyCommit | None:
        """Where a commit only added the test or made it stricter, that version of it is carried further back."""
        revisions = Revisions(self._trials, test, self._is_test_file)
        has_new_tests = any(map(self._is_test_file, edited))  # then HEAD's own are not known to fail
        is_bad = not has_new_tests or revisions.verdict(head) == "bad"
        turn = self._find_turn(test, revisions, head) if is_bad else _Turn(None, [head])
        guilty = self._narrow(test, revisions, turn) if turn.good else None
        if guilty and not (guilty.cure and all(self._is_test_file(hunk.path) for hunk in guilty.cure.suspects)):
            return guilty
        oldest = turn.suspects[0]
        carried = self._today if oldest == head else revisions.snapshot(oldest)
        revisions = Revisions(self._trials, test, self._is_test_file, carried)
        turn = self._find_turn(test, revisions, oldest)
        return self._narrow(test, revisions, turn) if turn.good else guilty

    def _find_turn(self, test: TestRecord, revisions: Revisions, tip: str) -> _Turn:
        """Along first parents, and then into the branch that a guilty merge brought in."""
        self._trials.doing = "Trying earlier commits"
        line = git.first_parent_line(self._root, tip, _MAX_COMMITS)
        number_of = {commit: number for number, commit in enumerate(line)}
        scores = self._suspicion.of(test)
        paths = sorted(scores, key=lambda path: -max(scores[path].values()))[:_MAX_PATHS]
        touching = git.first_parent_line(self._root, tip, _MAX_COMMITS, paths)
        search = Bisection(
            len(line),
            lambda number: revisions.verdict(line[number]),
            likely=[number_of[commit] for commit in self._last_to_write(scores) if commit in number_of],
            relevant=[number_of[commit] for commit in touching if commit in number_of],
        )
        try:
            search.run()
        except OutOfTime:
            if search.good is not None:
                good, bad = (line[number][:_SHORT_ID] for number in (search.good, search.bad))
                self._notes.append(f"{some_of([test.id])} passes at commit {good}, and fails at {bad}.")
            raise
        if search.good is None:
            self._skipped_commits = self._skipped_commits or search.has_unknown()
            return _Turn(None, [line[search.bad]])
        turn = _Turn(line[search.good], line[search.bad : search.good])
        if len(turn.suspects) == 1:
            for branch in git.parents_of(self._root, turn.suspects[0])[1:]:
                if revisions.verdict(branch) == "bad":
                    inside = self._find_turn(test, revisions, branch)
                    return inside if inside.good else turn
        return turn

    def _last_to_write(self, scores: dict[str, dict[int, float]]) -> list[str]:
        """The commits that wrote the most suspicious lines; of equals, the newer first."""
        lines = [
            (score, path, line)
            for path in scores
            if not self._is_test_file(path)
            for line, score in scores[path].items()
        ]
        best = sorted(lines, reverse=True)[:_LINES_TO_BLAME]
        written: list[tuple[float, int, str]] = []
        for path in list(dict.fromkeys(path for _, path, _ in best))[:_FILES_TO_BLAME]:
            authors = git.last_to_write(self._root, path, [line for _, other, line in best if other == path])
            written += [(scores[path][line], time, commit) for line, (commit, time) in authors.items()]
        return list(dict.fromkeys(commit for _, _, commit in sorted(written, reverse=True)))[:_LIKELY_COMMITS]

    def _narrow(self, test: TestRecord, revisions: Revisions, turn: _Turn) -> _GuiltyCommit:
        self._trials.doing = "Undoing parts of the commit"
        assert turn.good is not None
        diff = Diff(revisions.snapshot(turn.good), revisions.snapshot(turn.suspects[0]))
        undoer, since = Undoer(diff), Diff(diff.new, self._today)
        scores = _scores_then(self._suspicion.of(test), diff, since)
        cure: Cure | None = Cure(tuple(diff.hunks), tuple(diff.hunks))
        try:
            if len(diff.hunks) > 1:
                cure = HunkSearch(self._trials, undoer, test, scores, self._is_test_file).cure()
            sentences = confirm(self._trials, undoer, test, cure) if cure and cure.hunks else None
        except OutOfTime:
            if len(turn.suspects) == 1:
                self.causes.append(self._bare_cause(turn.suspects[0], [test.id]))
            raise
        return _GuiltyCommit(turn, revisions, undoer, since, None if sentences is None else cure, sentences or [])

    def _report(self, test: TestRecord, others: Sequence[TestRecord], guilty: _GuiltyCommit) -> None:
        turn, revisions, undoer, since, cure, sentences = guilty
        if cure is None:
            self._notes.append(f"{some_of([test.id])} passed and failed by chance, so earlier commits show nothing.")
            return
        commit = self._first_with(cure.guilty, turn, revisions)
        cause = self._with_places(self._bare_cause(commit, [test.id]), undoer.diff, since, cure, sentences)
        if len(turn.suspects) > 1:
            unknown = counted(len(turn.suspects) - 1, "commit")
            remark = f"the test could not be judged at {unknown}, so this one was picked by the lines that it wrote"
            cause = replace(cause, details=(*cause.details, remark))
        self.causes.append(cause)
        names = [test.id, *self._also_cured(test, others, undoer, since, cure)]
        self.settled.update(names)
        self.causes[-1] = replace(cause, tests=tuple(names), summary=self._bare_cause(commit, names).summary)
        self._join_last()

    def _also_cured(
        self, test: TestRecord, others: Sequence[TestRecord], undoer: Undoer, since: Diff, cure: Cure
    ) -> list[str]:
        """The hunks are undone in today's code if they can be, since other tests may need what has come since."""
        if not others:
            return []
        moved = list(filter(None, map(since.moved, cure.hunks)))
        if len(moved) == len(cure.hunks):
            results = self._trials.run([test, *others], Variant(self._today.with_edits(undoing(self._today, moved))))
            if results[test.id].passes:
                return [other.id for other in others if results[other.id].passes]
        before = self._trials.run(others, undoer.variant(cure.hunks))
        cured = [other for other in others if before[other.id].passes]
        after = self._trials.run(cured, Variant(undoer.diff.new)) if cured else {}
        return [name for name, result in after.items() if result.ending == "fails alike"]

    def _join_last(self) -> None:
        """One commit is one cause, even if its tests need different hunks undone."""
        last = self.causes[-1]
        for position, one in enumerate(self.causes[:-1]):
            if one.commit == last.commit and one.commit is not None:
                self.causes[position] = replace(
                    self._bare_cause(one.commit, [*one.tests, *last.tests]),
                    places=tuple(dict.fromkeys([*one.places, *last.places])),
                    hunks=tuple(dict.fromkeys([*one.hunks, *last.hunks])),
                    details=tuple(dict.fromkeys([*one.details, *last.details])),
                )
                self.causes.pop()

    def _first_with(self, guilty: Sequence[Hunk], turn: _Turn, revisions: Revisions) -> str:
        """Of commits that could not all be judged, the oldest that has made the guilty changes."""
        assert turn.good is not None
        for commit in reversed(turn.suspects[1:]):
            made = Diff(revisions.snapshot(turn.good), revisions.snapshot(commit)).hunks
            if all(any(_overlap(hunk, other) for other in made) for hunk in guilty):
                return commit
        return turn.suspects[0]

    def _bare_cause(self, commit: str, tests: Sequence[str]) -> Cause:
        subject = mask_secrets(git.subject_of(self._root, commit))
        summary = f"Commit {commit[:_SHORT_ID]} broke {these_tests(len(tests), self._trials.test_noun)}: {subject}"
        return Cause(kind="commit", tests=tuple(tests), summary=summary, commit=commit)

    def _with_places(self, cause: Cause, diff: Diff, since: Diff, cure: Cure, sentences: Sequence[str]) -> Cause:
        places, hunks, remarks = [], [], remarks_on(cure)
        for hunk in (*cure.new_code, *cure.guilty):
            place = place_of(hunk, diff)
            if moved := since.newer_place(place.path, place.line, place.end_line):
                place = Place(path=moved[0], line=moved[1], end_line=moved[2])
                places += [place] if hunk in cure.suspects else []
            else:
                remarks.append(f"{place.path} has been deleted since")
            hunks += [shown_hunk(hunk, place)] if hunk in cure.guilty else []
        if len(cure.hunks) < len(diff.hunks):
            remarks.insert(0, f"undoing {len(cure.hunks)} of its {len(diff.hunks)} changes is enough")
        return replace(cause, places=tuple(dict.fromkeys(places)), hunks=tuple(hunks), details=(*sentences, *remarks))


def _signature(test: TestRecord) -> object:
    return test.failure and test.failure.signature


def _scores_then(today: dict[str, dict[int, float]], diff: Diff, since: Diff) -> dict[str, dict[int, float]]:
    """The first line of each hunk gets the best score of the lines that the hunk has become."""
    scores: dict[str, dict[int, float]] = {}
    for hunk in diff.hunks:
        if moved := since.newer_place(hunk.path, hunk.start + 1, hunk.start + max(1, len(hunk.new))):
            path, first, last = moved
            best = max(today.get(path, {}).get(line, 0.0) for line in range(first, last + 1))
            scores.setdefault(hunk.path, {})[hunk.start + 1] = best
    return scores


def _overlap(one: Hunk, other: Hunk) -> bool:
    """For two hunks that start from the same snapshot: whether the second has all the lines that the first writes."""
    touches = one.old_start <= other.old_start + len(other.old) and other.old_start <= one.old_start + len(one.old)
    return one.old_path == other.old_path and touches and set(one.new) <= set(other.new)
