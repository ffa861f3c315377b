"""Runs failing tests again, to see all that they run and whether they fail by their own doing."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from faultlens.execution.requests import Selection
from faultlens.execution.runs import Block, Run, TestRecord, block_keys, each_once, make_block
from faultlens.execution.session import Session
from faultlens.execution.workspace import FileStamps, changed_files
from faultlens.project.snapshot import Snapshot

_MAX_RERUNS = 20
_MAX_RERUNS_WITHOUT_FORK = 8
_MAX_FRESH_CHECKS = 2
_MAX_SEARCHES = 3
_SECONDS_TO_RETRACE_A_HANG = 5.0


def examine_failures(
    session: Session, snapshot: Snapshot, hash_seed: int | None, run: Run, files_before: FileStamps | None
) -> Run:
    """The run with what second runs have shown. `files_before` is None where each new process gets clean files."""
    examiner = _Examiner(session, snapshot, hash_seed, run, files_before)
    failing = most_varied_first([test for test in run.failing if not test.is_collector])
    passed_alone, count = [], 0
    for count, test in enumerate(failing, 1):
        session.progress(f"Running failing tests alone: {count} of {min(len(failing), _MAX_RERUNS)}")
        if examiner.passes_alone(test):
            examiner.tests[test.id] = replace(test, passes_alone=True)
            passed_alone.append(test.id)
        if count >= (_MAX_RERUNS if session.is_forking else _MAX_RERUNS_WITHOUT_FORK):
            break
    for sequence in run.execution.sequences:
        if victims := [name for name in sequence if name in passed_alone]:
            examiner.replay(victims, [name for name in sequence if not run.by_id[name].is_collector])
    if passed_alone and count < len(failing):
        examiner.warnings.append(
            f"Only {count} of {len(failing)} failing tests were run again alone; the others are taken at their word."
        )
    return replace(
        run,
        tests=tuple(examiner.tests.values()),
        import_time=(*run.import_time, *examiner.import_time),
        warnings=(*run.warnings, *examiner.warnings),
    )


def most_varied_first(tests: Sequence[TestRecord]) -> list[TestRecord]:
    """One of each kind of failure, then a second of each, and so on."""
    seen: Counter[object] = Counter()
    turns = {}
    for test in sorted(tests, key=lambda test: test.id):
        kind = test.failure and test.failure.signature
        seen[kind] += 1
        turns[test.id] = seen[kind]
    return sorted(tests, key=lambda test: (turns[test.id], test.id))


class _Examiner:
    """Runs the failing tests of one run alone and after others, and improves their records."""

    def __init__(
        self, session: Session, snapshot: Snapshot, hash_seed: int | None, run: Run, files_before: FileStamps | None
    ) -> None:
        self.tests = dict(run.by_id)
        self.import_time: list[Block] = []
        self.warnings: list[str] = []
        self._session, self._snapshot, self._hash_seed = session, snapshot, hash_seed
        self._first_run = run
        self._files_before = files_before
        self._fresh_checks = self._hangs_retraced = self._searches = 0
        self._polluters: list[str] = []

    def _run(self, ids: Sequence[str], timeout: float | None = None, *, fresh: bool = False) -> Run:
        return self._session.run(Selection(ids, timeout), self._snapshot, fresh=fresh, hash_seed=self._hash_seed)

    def passes_alone(self, test: TestRecord) -> bool:
        timeout: float | None = 10 + 20 * test.seconds
        if test.hung:
            self._hangs_retraced += 1
            if self._hangs_retraced > _MAX_SEARCHES:
                return False
            timeout = _SECONDS_TO_RETRACE_A_HANG
        elif test.failure is not None and test.failure.killed:
            timeout = None  # how long it took to crash is not known
        run = self._run([test.id], timeout)
        again = run.by_id.get(test.id)
        differs = again is None or (again.failure is not None and not _fails_alike(again, test))
        if differs and self._session.is_forking and self._fresh_checks < _MAX_FRESH_CHECKS:
            self._fresh_checks += 1
            run = self._run([test.id], timeout, fresh=True)
            again = run.by_id.get(test.id)
            if again is not None and _fails_alike(again, test):
                self._session.stop_serving()  # something that was imported does not survive a fork
        elif again is not None and again.failure is None and not self._session.is_forking:
            run = self._run_with_all_files(test, timeout)
            again = run.by_id.get(test.id)
        if again is None:
            return False
        self.import_time += run.import_time
        if again.failure is not None:
            opened = each_once((*again.opened, *test.opened))  # alone, it finds no file cached by an earlier test
            self.tests[test.id] = replace(
                test, blocks=self._without_imports(test, run), alone=again.blocks, opened=opened
            )
        return again.outcome == "passed"

    def _run_with_all_files(self, test: TestRecord, timeout: float | None) -> Run:
        """A new process imports only the test's own file, and importing another may be what makes it fail.

        That is believed if it fails twice.
        """
        tests = Selection([test.id, ""], timeout, only_collected=[""])
        run = self._session.run(tests, self._snapshot, hash_seed=self._hash_seed)
        return self._session.run(tests, self._snapshot, hash_seed=self._hash_seed) if run.failing else run

    def _without_imports(self, test: TestRecord, alone: Run) -> tuple[Block, ...]:
        """The C tracer cannot tell an import's lines from the test's own, but the second run can.

        A file that the first run also imported elsewhere is imported anew for each test, and its lines stay.
        """
        imported = set(block_keys(b"".join(alone.import_time)))
        imported.difference_update(block_keys(b"".join(alone.by_id[test.id].blocks)))
        imported.intersection_update(block_keys(b"".join(test.blocks)))
        if not imported:
            return test.blocks
        run = self._first_run
        elsewhere = {*run.import_time, *(block for other in run.tests if other is not test for block in other.blocks)}
        first_lines = {run.table.place(key)[0]: key for key in sorted(imported, reverse=True)}
        seen = set(first_lines.values()).intersection(block_keys(b"".join(elsewhere)))
        dropped = {key for key in imported if first_lines[run.table.place(key)[0]] not in seen}
        return tuple(make_block(key for key in block_keys(block) if key not in dropped) for block in test.blocks)

    def replay(self, victims: list[str], sequence: list[str]) -> None:
        """Tell leaked state from chance, for tests that failed in `sequence` and pass alone."""
        self._session.progress("Replaying tests in their first order")
        replayed = self._run(sequence[: sequence.index(victims[-1]) + 1]).by_id
        passed_again = []
        for name in filter(replayed.__contains__, victims):
            earlier = sequence[: sequence.index(name)]
            polluters = self._find_polluters(name, earlier) if replayed[name].failure and earlier else None
            if polluters is None:
                passed_again.append(name)
            elif polluters:
                self.tests[name] = replace(self.tests[name], polluters=tuple(polluters))
            else:
                self.warnings.append(f"{name} passes alone and fails after other tests, which leak state.")
        if passed_again:
            self._set_flaky_aside(passed_again, sequence[: sequence.index(passed_again[-1]) + 1])

    def _set_flaky_aside(self, names: list[str], sequence: list[str]) -> None:
        """A test is flaky only if it has passed from the same start as when it failed.

        A fork shares what the first run has used up, and any process sees the files that the first run has changed.
        """
        if self._files_before is not None and (changed := changed_files(self._snapshot.root, self._files_before)):
            self.warnings += [
                f"{name} passed when it ran again, but by then the tests had changed the project's files "
                f"({', '.join(changed[:3])}). It counts as failing."
                for name in names
            ]
            return
        flaky = set() if self._session.is_forking else set(names)
        for _ in range(_MAX_FRESH_CHECKS):
            if not flaky.issuperset(names):
                flaky |= {test.id for test in self._run(sequence, fresh=True).tests if test.outcome == "passed"}
        for name in flaky.intersection(names):
            self.tests[name] = replace(self.tests[name], outcome="flaky")

    def _find_polluters(self, victim: str, earlier: list[str]) -> list[str] | None:
        """The few earlier tests that make it fail; empty if they were not found; None if it fails by chance."""
        self._session.progress(f"Looking for the test that breaks {victim}")
        for known in self._polluters:
            if known in earlier and self._fails_after([known], victim):
                return [known]
        self._searches += 1
        if self._searches > _MAX_SEARCHES:
            return []
        needed: list[str] = []
        while len(needed) < _MAX_SEARCHES:
            last = self._shortest_breaking_prefix(earlier, needed, victim)
            needed, earlier = [earlier[last], *needed], earlier[:last]
            if self._fails_after(needed, victim):
                if self._fails_after([], victim) or not self._fails_after(needed, victim):
                    return None
                self._polluters += needed
                return needed
            if not earlier:
                return None
        return []

    def _shortest_breaking_prefix(self, earlier: list[str], needed: list[str], victim: str) -> int:
        """The position of a test that the failure needs, given that all of `earlier` brings it about."""
        start, low, high = 0, 0, len(earlier) - 1
        while low < high:
            middle = (low + high) // 2
            if self._fails_after([*earlier[start : middle + 1], *needed], victim):
                high = middle
            else:
                low = middle + 1
                # Mostly one test is to blame, and then the innocent first half need not run again.
                if start < low and self._fails_after([*earlier[low : high + 1], *needed], victim):
                    start = low
        return low

    def _fails_after(self, earlier: list[str], victim: str) -> bool:
        test = self._run([*earlier, victim]).by_id.get(victim)
        return test is not None and test.failure is not None


def _fails_alike(one: TestRecord, other: TestRecord) -> bool:
    return bool(one.failure and other.failure and one.failure.signature[0] == other.failure.signature[0])
