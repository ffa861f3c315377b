"""Runs failing tests again, to see all that they run and whether they fail by their own doing."""

from dataclasses import dataclass, field, replace

from faultlens.execution.runs import HANG, Block, TestRecord, block_keys, make_block
from faultlens.execution.supervisor import Supervisor

_MAX_RERUNS = 20
_MAX_RERUNS_WITHOUT_FORK = 8
_MAX_FRESH_CHECKS = 2
_MAX_SEARCHES = 3
_SECONDS_TO_RETRACE_A_HANG = 5.0


@dataclass
class Examination:
    tests: dict[str, TestRecord] = field(default_factory=dict)  # the records that it has improved
    import_time: list[Block] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def examine_failures(supervisor: Supervisor, tests: dict[str, TestRecord], sequences: list[list[str]]) -> Examination:
    """`sequences` holds, for each process of the run, the tests that it ran in order."""
    examiner = _Examiner(supervisor, tests)
    failing = most_varied_first([test for test in tests.values() if _is_worth_running_again(test)])
    passed_alone, count = [], 0
    for count, test in enumerate(failing, 1):
        supervisor.progress(f"Running failing tests alone: {count} of {min(len(failing), _MAX_RERUNS)}")
        if examiner.passes_alone(test):
            passed_alone.append(test.id)
        if count >= (_MAX_RERUNS if supervisor.has_spare else _MAX_RERUNS_WITHOUT_FORK):
            break
    for sequence in sequences:
        if victims := [name for name in sequence if name in passed_alone]:
            examiner.replay(victims, [name for name in sequence if not tests[name].is_collector])
    if passed_alone and count < len(failing):
        examiner.found.warnings.append(
            f"Only {count} of {len(failing)} failing tests were run again alone; the others are taken at their word."
        )
    return examiner.found


def _hung(test: TestRecord) -> bool:
    return test.failure is not None and test.failure.killed and test.failure.signature[0] == HANG


def _is_worth_running_again(test: TestRecord) -> bool:
    return test.failure is not None and not test.is_collector


def most_varied_first(tests: list[TestRecord]) -> list[TestRecord]:
    """One of each kind of failure, then a second of each, and so on."""
    seen: dict[object, int] = {}
    turns = {}
    for test in sorted(tests, key=lambda test: test.id):
        kind = test.failure and test.failure.signature
        turns[test.id] = seen[kind] = seen.get(kind, 0) + 1
    return sorted(tests, key=lambda test: (turns[test.id], test.id))


class _Examiner:
    def __init__(self, supervisor: Supervisor, tests: dict[str, TestRecord]) -> None:
        self.found = Examination()
        self._supervisor = supervisor
        self._tests = tests
        self._fresh_checks = 0
        self._hangs_retraced = 0
        self._searches = 0
        self._polluters: list[str] = []

    def passes_alone(self, test: TestRecord) -> bool:
        if _hung(test):
            self._hangs_retraced += 1
            if self._hangs_retraced > _MAX_SEARCHES:
                return False
        again, imported = self._alone(test, fresh=False)
        differs = again is None or (again.failure is not None and not _fails_alike(again, test))
        if differs and self._supervisor.has_spare and self._fresh_checks < _MAX_FRESH_CHECKS:
            self._fresh_checks += 1
            again, imported = self._alone(test, fresh=True)
            if again is not None and _fails_alike(again, test):
                self._supervisor.stop_forking()  # something that was imported does not survive a fork
        if again is None:
            return False
        self.found.import_time += imported
        if again.failure is not None:
            self.found.tests[test.id] = replace(
                test, blocks=_without_imports(test, again, imported), alone=again.blocks
            )
        return again.outcome == "passed"

    def _alone(self, test: TestRecord, *, fresh: bool) -> tuple[TestRecord | None, list[Block]]:
        limit = _SECONDS_TO_RETRACE_A_HANG if _hung(test) else 10 + 20 * test.seconds
        if test.failure is not None and test.failure.killed and not _hung(test):
            limit = self._supervisor.timeout  # how long it took to crash is not known
        results = self._supervisor.run_again([test.id], min(limit, self._supervisor.timeout), fresh=fresh)
        return results.tests.get(test.id), results.import_time

    def replay(self, victims: list[str], sequence: list[str]) -> None:
        """Tell leaked state from chance, for tests that failed in `sequence` and pass alone."""
        self._supervisor.progress("Replaying tests in their first order")
        replayed = self._supervisor.run_again(sequence[: sequence.index(victims[-1]) + 1], self._supervisor.timeout)
        for name in victims:
            test, again = self._tests[name], replayed.tests.get(name)
            if again is None:
                continue
            earlier = sequence[: sequence.index(name)]
            polluters = self._find_polluters(name, earlier) if again.failure and earlier else None
            if polluters is None:
                self.found.tests[name] = replace(test, outcome="flaky")
            elif polluters:
                self.found.tests[name] = replace(test, polluters=tuple(polluters))
            else:
                self.found.warnings.append(f"{name} passes alone and fails after other tests, which leak state.")

    def _find_polluters(self, victim: str, earlier: list[str]) -> list[str] | None:
        """The few earlier tests that make it fail; empty if they were not found; None if it fails by chance."""
        self._supervisor.progress(f"Looking for the test that breaks {victim}")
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
        test = self._supervisor.run_again([*earlier, victim], self._supervisor.timeout).tests.get(victim)
        return test is not None and test.failure is not None


def _fails_alike(one: TestRecord, other: TestRecord) -> bool:
    return bool(one.failure and other.failure and one.failure.signature[0] == other.failure.signature[0])


def _without_imports(first: TestRecord, again: TestRecord, imported: list[Block]) -> tuple[Block, ...]:
    """The C tracer cannot tell an import's lines from the test's own, but the second run can."""
    only_imported = set(block_keys(b"".join(imported))).difference(block_keys(b"".join(again.blocks)))
    if not only_imported:
        return first.blocks
    return tuple(make_block(key for key in block_keys(block) if key not in only_imported) for block in first.blocks)
