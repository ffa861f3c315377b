"""The last word on a patch. Nothing that a proposer or a quick trial says is taken on trust here."""

from collections.abc import Callable, Collection
from dataclasses import dataclass

from faultlens.base.errors import FaultlensError
from faultlens.base.trace import Trace
from faultlens.execution.confinement import Confinement
from faultlens.execution.installation import compile_error
from faultlens.execution.interpreter import Interpreter
from faultlens.execution.runs import Run, TestRecord, block_keys
from faultlens.repair.linting import VersionLinter
from faultlens.repair.versions import Version

_IN_WORDS = {"skipped": "was skipped", "flaky": "was flaky", "gone": "did not run"}


@dataclass(frozen=True)
class Verification:
    objection: str | None
    run: Run | None = None
    fixed: tuple[str, ...] = ()


@dataclass(frozen=True)
class Verifier:
    python: Interpreter
    linter: VersionLinter
    confinement: Confinement | None  # None where no test runs
    trace: Trace
    progress: Callable[[str], None]

    def verify(
        self, before: Version, after: Version, baseline: Run | None, flaky: Collection[str] = (), *, must_fix: bool
    ) -> Verification:
        edited = sorted(path for path, content in after.patched.items() if content != before.patched.get(path))
        for action, check in (("files", self._files), ("compile", self._compile), ("check", self._findings)):
            objection = check(before, after, edited)
            self.trace.note("verify", action, error=objection, paths=edited)
            if objection:
                return Verification(objection)
        if baseline is None:
            return Verification(None)
        verdict = self._whole_run(after, baseline, flaky, edited if must_fix else None)
        if verdict.objection and verdict.run and any(test.outcome == "flaky" for test in verdict.run.tests):
            return self._whole_run(after, baseline, flaky, edited if must_fix else None)
        return verdict

    def _files(self, _before: Version, after: Version, edited: list[str]) -> str | None:
        return next((f"{path} may not be edited" for path in edited if path not in after.originals), None)

    def _compile(self, before: Version, after: Version, edited: list[str]) -> str | None:
        for path in edited:
            error = compile_error(self.python, after.root, after.content(path))
            # With no tests, the Python that was found may simply be older than the file.
            if error and (self.confinement or error != compile_error(self.python, after.root, before.content(path))):
                return f"{path} does not compile with {self.python.path}: {error}"
        return None

    def _findings(self, before: Version, after: Version, _edited: list[str]) -> str | None:
        errors = self.linter.new_errors(before, after)
        return next((f"it adds {one.rule} at {one.path}:{one.line}: {one.message}" for one in errors), None)

    def _whole_run(
        self, after: Version, baseline: Run, flaky: Collection[str], needed: list[str] | None
    ) -> Verification:
        assert self.confinement is not None
        try:
            run = self.confinement.record(after.patched, self.progress)
        except FaultlensError as error:  # the patch may be the cause, and earlier rounds' gains must not be lost
            self.trace.note("verify", "run-tests", error=error.cause, passed=0, failing=[])
            return Verification(f"the tests cannot run with it ({error.cause})")
        now = {test.id: test for test in run.tests}
        fixed = tuple(test.id for test in baseline.failing if test.id not in flaky and _is_mended(test, now))
        objection = _harm(baseline, now, {*flaky, *fixed})
        objection = objection or next((f"{path} holds tests" for path in run.test_files if path in after.patched), None)
        if needed is not None and not objection:
            unseen = (f"the tests never ran the patched {path}" for path in needed if not _was_run(run, path))
            objection = next(unseen, None) if fixed else "no failing test passes in the whole run"
        passed = sum(test.outcome == "passed" for test in run.tests)
        self.trace.note("verify", "run-tests", error=objection, passed=passed, failing=[t.id for t in run.failing])
        return Verification(objection, run, fixed)


def collector_of(test: TestRecord) -> str | None:
    """For a failure to collect, what the ids of the tests that it hides begin with."""
    if not test.is_collector:
        return None
    return "" if test.id in ("conftest.py", "pytest start-up", ".") else test.id


def _is_mended(test: TestRecord, now: dict[str, TestRecord]) -> bool:
    collector = collector_of(test)
    if collector is None or test.id in now:
        return test.id in now and now[test.id].outcome == "passed"
    prefixes = (f"{collector}::", f"{collector}/") if collector else ("",)
    revealed = [other for name, other in now.items() if name.startswith(prefixes)]
    return any(other.outcome in ("passed", "failed") and collector_of(other) is None for other in revealed)


def _harm(baseline: Run, now: dict[str, TestRecord], excused: set[str]) -> str | None:
    for test in baseline.tests:
        outcome = now[test.id].outcome if test.id in now else "gone"
        if test.id not in excused and test.outcome != "flaky" and outcome not in ("passed", test.outcome):
            before, after = (_IN_WORDS.get(one, one) for one in (test.outcome, outcome))
            return f"{test.id} {before} before, and with it {after}"
    return None


def _was_run(run: Run, path: str) -> bool:
    """The probe records a line only from the copy's own file, or from one with the very same content."""
    first = run.table.offsets.get(path)
    if first is None:
        return False
    last = first + next(file.line_count for file in run.table.files if file.path == path)
    blocks = (*run.import_time, *(block for test in run.tests for block in test.blocks))
    return any(first < key <= last for block in blocks for key in block_keys(block))
