"""The last word on a patch. Nothing that a proposer or a quick trial says is taken on trust here."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, replace

from faultlens.base.errors import FaultlensError
from faultlens.base.trace import Trace
from faultlens.execution.interpreter import Interpreter, compile_error
from faultlens.execution.recording import START_UP
from faultlens.execution.runs import Run, TestRecord
from faultlens.project.snapshot import Snapshot
from faultlens.repair.coverage import lines_run
from faultlens.repair.proposals import edits_between
from faultlens.repair.risks import changed_access_check, missing_dependency
from faultlens.repair.sandboxed_tests import SandboxedTests
from faultlens.repair.scope import RepairScope
from faultlens.repair.seed_check import SeedCheck
from faultlens.rules.registry import SYNTAX_ERROR

_IN_WORDS = {"skipped": "was skipped", "flaky": "was flaky", "gone": "did not run"}


@dataclass(frozen=True)
class Verification:
    """What the verifier made of a patch. It may be kept if there is no objection."""

    objection: str | None
    run: Run | None = None
    fixed: tuple[str, ...] = ()
    access_checks: tuple[tuple[str, int], ...] = ()  # those that it changes, by path and line


@dataclass(frozen=True)
class Verifier:
    """Checks a patch by every means that does not depend on who proposed it."""

    scope: RepairScope
    python: Interpreter
    tests: SandboxedTests | None  # None where no test runs
    trace: Trace
    other_files: Collection[str] = ()  # data and tests that the caller lets a patch edit

    def verify(
        self,
        before: Snapshot,
        after: Snapshot,
        baseline: Run | None,
        excused: Collection[str] = (),
        *,
        must_fix: bool,
        expected: Collection[str] = (),
    ) -> Verification:
        """`baseline` is the run of `before`. The `excused` tests count neither for nor against the patch.

        `expected` are the tests that it is thought to fix. Naming them only makes the check quicker.
        """
        edited = sorted(path for path, content in after.edits.items() if content != before.edits.get(path))
        for action, check in (("files", self._files), ("compile", self._compile), ("check", self.new_error)):
            objection = check(before, after, edited)
            self.trace.note("verify", action, error=objection, paths=edited)
            if objection:
                return Verification(objection)
        verdict = Verification(None)
        if baseline is not None:
            assert self.tests is not None
            seeds = SeedCheck(self.scope, self.tests, before, after, edited, baseline)
            with seeds.started_early(expected):
                verdict = self._whole_run(after, baseline, excused, edited if must_fix else None)
                if verdict.objection and verdict.run and self._deserves_another_run(baseline, verdict.run):
                    verdict = self._whole_run(after, baseline, excused, edited if must_fix else None)
                if verdict.objection is None and verdict.run:
                    verdict = replace(verdict, objection=seeds.objection(verdict.run))
                    self.trace.note("verify", "hash-seeds", error=verdict.objection, paths=edited)
        places = ((path, self._access_check(before, after, path)) for path in edited)
        return replace(verdict, access_checks=tuple((path, line) for path, line in places if line))

    def _deserves_another_run(self, baseline: Run, run: Run) -> bool:
        """A test was flaky, or one is missing whose id may be made from the time."""
        assert self.tests is not None
        if missing := [test.id for test in baseline.tests if test.id not in run.by_id and "[" in test.id]:
            self.tests.notice_changing_ids(self.scope.start, missing)
        return bool(missing) or any(test.outcome == "flaky" for test in run.tests)

    def _files(self, _before: Snapshot, after: Snapshot, edited: list[str]) -> str | None:
        for path in edited:
            if path not in self.scope.originals and path not in self.other_files:
                return f"{path} may not be edited"
            is_guarded = self.tests and path not in self.other_files
            if is_guarded and (objection := self.scope.support.objection(path, after)):
                return objection
        return None

    def _compile(self, before: Snapshot, after: Snapshot, edited: list[str]) -> str | None:
        for path in (path for path in edited if path not in self.other_files or path.endswith(".py")):
            old = before.read_bytes(path) if path in self.other_files else self.scope.content(before, path)
            error = compile_error(self.python, after.root, after.read_bytes(path))
            # With no tests, the Python that was found may simply be older than the file.
            if error and (self.tests or error != compile_error(self.python, after.root, old)):
                return f"{path} does not compile with {self.python.path}: {error}"
        return None

    def new_error(self, before: Snapshot, after: Snapshot, edited: list[str]) -> str | None:
        """Of `check`. A file that did not parse was hiding its own and those about it: they are not new."""
        old, new = ([one for one in self.scope.findings(files) if one.severity == "error"] for files in (before, after))
        mended = {one.path for one in old if one.rule == SYNTAX_ERROR}.intersection(edited)
        if mended == set(edited):
            added = [one for one in new if one.rule == SYNTAX_ERROR and one.path in edited]
        else:
            grown = Counter((one.path, one.rule) for one in new) - Counter((one.path, one.rule) for one in old)
            added = [one for one in new if (one.path, one.rule) in grown and one.path not in mended]
        known = {one.message for one in old}
        added.sort(key=lambda one: one.message in known)
        return next((f"it adds {one.rule} at {one.path}:{one.line}: {one.message}" for one in added), None)

    def _access_check(self, before: Snapshot, after: Snapshot, path: str) -> int | None:
        old, new = self.scope.parsed(before, path), self.scope.source(after, path)
        if old is None or new is None:
            return None
        return changed_access_check(old, edits_between(old.source.text, new.text))

    def _whole_run(
        self, after: Snapshot, baseline: Run, excused: Collection[str], must_run: list[str] | None
    ) -> Verification:
        assert self.tests is not None
        try:
            run = self.tests.record(after)
        except FaultlensError as error:  # the patch may be the cause, and earlier rounds' gains must not be lost
            self.trace.note("verify", "run-tests", error=error.cause, passed=0, failing=[])
            return Verification(f"the tests cannot run with it ({error.cause})")
        # A test that fails only under some other seed is for the SeedCheck to judge.
        now = {test.id: test if test.hash_seed is None else replace(test, outcome="passed") for test in run.tests}
        mended = [test for test in baseline.failing if test.id not in excused and _is_mended(test, now)]
        fixed = tuple(test.id for test in mended)
        objections = _harm(baseline, now, {*excused, *fixed})
        if run.runner_failure and (run.runner_failure.broke_off or not (baseline.failing or baseline.runner_failure)):
            objections.insert(0, f"with it, {' '.join(run.runner_failure.reason.split())}")
        sources = (self.scope.originals.keys() & after.edits).difference(self.other_files)
        objections += [f"{path} holds tests" for path in run.test_files if path in sources]
        missing = filter(None, (missing_dependency(test, after) for test in mended))
        objections += [f"it does without {name}, which is not installed" for name in missing]
        if must_run is not None and not fixed:
            objections.append("no failing test passes in the whole run")
        # The probe records a line only from the copy's own file, or from one with the very same content.
        ran = lines_run(run, {*run.import_time, *(block for test in run.tests for block in test.blocks)})
        unseen = set(must_run or ()).difference(ran, self.other_files)
        objections += [f"the tests never ran the patched {path}" for path in sorted(unseen)]
        objection = next(iter(objections), None)
        passed = sum(test.outcome == "passed" for test in run.tests)
        self.trace.note("verify", "run-tests", error=objection, passed=passed, failing=[t.id for t in run.failing])
        return Verification(objection, run, fixed)


def access_warning(path: str, line: int) -> str:
    return (
        f"The patch changes what looks like a permission or authentication check, at {path}:{line}. It may loosen it."
    )


def collector_of(test: TestRecord) -> str | None:
    """For a failure to collect, what the ids of the tests that it hides begin with."""
    if not test.is_collector:
        return None
    return "" if test.id in ("conftest.py", START_UP, ".") else test.id


def _is_mended(test: TestRecord, now: dict[str, TestRecord]) -> bool:
    collector = collector_of(test)
    if collector is None or test.id in now:
        return test.id in now and now[test.id].outcome == "passed"
    prefixes = (f"{collector}::", f"{collector}/") if collector else ("",)
    revealed = [other for name, other in now.items() if name.startswith(prefixes)]
    return any(other.outcome in ("passed", "failed") and not other.is_collector for other in revealed)


def _harm(baseline: Run, now: dict[str, TestRecord], excused: set[str]) -> list[str]:
    said = []
    for test in baseline.tests:
        outcome = now[test.id].outcome if test.id in now else "gone"
        if test.id not in excused and test.outcome != "flaky" and outcome not in ("passed", test.outcome):
            before, after = (_IN_WORDS.get(one, one) for one in (test.outcome, outcome))
            said.append(f"{test.id} {before} before, and with it {after}")
    if not any(test.is_collector for test in baseline.tests):  # or else new tests are ones that were hidden
        new = (test for name, test in now.items() if name not in baseline.by_id and name not in excused)
        said += [f"it adds {test.id}, which fails" for test in new if test.outcome == "failed"]
    return said
