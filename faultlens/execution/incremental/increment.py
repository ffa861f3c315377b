"""One incremental run: what it may reuse, and what it leaves for the next."""

import os
from collections.abc import Collection
from dataclasses import replace

from faultlens.execution.incremental.code_impact import ReachesAll
from faultlens.execution.incremental.contents import FilesNow
from faultlens.execution.incremental.dependencies import changed_dependencies
from faultlens.execution.incremental.reusing import joined
from faultlens.execution.incremental.saved import Checkpoint, SavedRun, load_saved, save
from faultlens.execution.incremental.selection import SETTINGS_FILES, ReachedTests
from faultlens.execution.incremental.surroundings import read_surroundings
from faultlens.execution.options import TestCommand
from faultlens.execution.requests import Reuse
from faultlens.execution.runners import PYTEST
from faultlens.execution.runs import FileTable, Run
from faultlens.execution.workspace import MAX_STAMPED, stamp_of
from faultlens.project.snapshot import Snapshot
from faultlens.results.causes import ChangedDependency

_SECONDS_WORTH_WORKERS = 5.0  # fewer are over before xdist's workers have started


class Increment:
    """Made just before the tests run. `reuse` tells the runner what to leave out, and `complete` puts that back."""

    def __init__(self, command: TestCommand, snapshot: Snapshot, table: FileTable) -> None:
        self._command, self._table = command, table
        self._files = FilesNow(snapshot, table)
        self.surroundings = read_surroundings(command.python, snapshot.root)
        self._saved = load_saved(command)
        self._reached: ReachedTests | None = None
        self.reuse = Reuse()
        self.why_all: str | None = None  # as a clause, if no test is reused
        try:
            self._plan()
        except ReachesAll as reason:
            self.reuse_nothing(str(reason))

    @property
    def checkpoint(self) -> Checkpoint | None:
        return self._saved.checkpoint if self._saved else None

    def reuse_nothing(self, reason: str) -> None:
        self._reached, self.reuse, self.why_all = None, Reuse(), reason

    def _plan(self) -> None:
        if (saved := self._saved) is None:
            raise ReachesAll("there is no earlier run of these tests")
        self._files.drop_stale_bytecode(saved.stamps)
        self._files.take_over(saved.stamps, saved.fingerprints)
        self._files.keep(_inputs_of(saved.run))  # now, since the tests may touch them
        if self._command.runner.programs:
            raise ReachesAll("a program is run in place of tests")
        if len(self._files.stamps) >= MAX_STAMPED:
            raise ReachesAll(f"the project has over {MAX_STAMPED:,} files")
        if reason := saved.distrust or self.surroundings.difference_from(saved.surroundings):
            raise ReachesAll(reason)
        if (old := self._files.as_it_was(saved.fingerprints)) is None:
            raise ReachesAll("the cache no longer has the earlier files")
        changed = self._files.changed_since(saved.stamps, saved.fingerprints)
        self._reached = ReachedTests(saved.run, old, self._files.snapshot, self._table, changed, set(saved.stamps))
        self.reuse = self._reuse_of(saved.run, self._reached)

    def _reuse_of(self, earlier: Run, reached: ReachedTests) -> Reuse:
        failed = [test for test in earlier.tests if test.outcome in ("failed", "flaky")]
        first = tuple(dict.fromkeys(name for test in failed for name in (*test.polluters, test.id)))
        again = reached.tests.union(first)
        reused = [test.id for test in earlier.tests if test.id not in again]
        runner = self._command.runner
        # A failure that is no test stands for tests that are not known yet. pytest insists on ids in its arguments.
        collects_all = (
            reached.changes_imports
            or runner.name != PYTEST
            or any("::" not in name for name in again)
            or any("::" in argument for argument in runner.arguments)
        )
        uncollected = set() if collects_all else _files_of(reused) - _files_of(again)
        seconds = sum(earlier.by_id[name].seconds for name in again if name in earlier.by_id)
        changed, fills = reached.to_watch()
        return Reuse(
            changed=changed,
            cache_fills=fills,
            tests=reused,
            files=sorted(uncollected),
            first=first,
            is_short=seconds < _SECONDS_WORTH_WORKERS and bool(reused),
            is_all=not again and not collects_all,
        )

    def plan_for_one_pass(self) -> None:
        """For a runner that collects all tests and cannot be started again, so that no cache can be watched."""
        if self._saved and self._reached:
            self._reached.add_all_served()
            self.reuse = Reuse(tests=self._reuse_of(self._saved.run, self._reached).tests)

    def complete(self, fresh: Run) -> Run:
        """The run with the reused tests."""
        has_started = self.reuse.is_all or fresh.execution.collected is not None
        if self._saved is None or self._reached is None or not has_started:
            return fresh
        return joined(fresh, self._saved.run, self._reached.mover, set(self.reuse.tests), set(self.reuse.files))

    def widen_after(self, fresh: Run) -> bool:
        """True if that run has shown that more tests must run, which `reuse` then no longer leaves out."""
        if self._saved is None or self._reached is None or fresh.execution.collected is None:
            return False
        if surprise := self.surprise_in_imports(fresh):
            self.reuse_nothing(surprise)
            return True
        found, ran = (
            set(fresh.execution.found),
            (test.id for test in self._saved.run.tests if test.outcome != "skipped"),
        )
        lost = {
            name
            for name in ran
            if (name in fresh.by_id and fresh.by_id[name].outcome == "skipped")
            or (name not in found and name.partition("::")[0] not in self.reuse.files)
        }
        if not (self._reached.add_served_by(fresh.execution.cache_fills) | self._reached.add_served_by_lost(lost)):
            return False
        self.reuse = self._reuse_of(self._saved.run, self._reached)
        return True

    def surprise_in_imports(self, fresh: Run) -> str | None:
        if self._reached is None or not self._reached.changes_imports or not self.reuse.tests:
            return None
        for test in (test for test in fresh.failing if not test.is_collector):
            if imports := [frame.path for frame in test.raised[0].frames if frame.function == "<module>"]:
                return f"{imports[0]} cannot be imported, and any test may try to"
        return self._reached.surprise_in_imports(fresh)

    def surprise_in(self, run: Run) -> str | None:
        """As a clause: a sign that the tests depend on something unseen, so that no reused one can be trusted."""
        if self._saved is None or self._reached is None or not run.execution.reused:
            return None
        for test in self._saved.run.failing:
            now = run.by_id.get(test.id)
            if now and now.outcome == "passed" and self._reached.tests.isdisjoint((test.id, *test.polluters)):
                return f"{test.id} now passes, though no change reaches it"
        return None

    def surprise_among(self, not_cured: Collection[str]) -> str | None:
        """Likewise, of the tests that still fail when all edits are undone."""
        earlier = self._saved.run.by_id if self._saved and self.reuse.tests else {}
        passed = (name for name in not_cured if name in earlier and earlier[name].outcome == "passed")
        return next((f"{name} fails without the tests that were left out, whatever is undone" for name in passed), None)

    def changed_dependencies(self, run: Run) -> tuple[ChangedDependency, ...]:
        if self.checkpoint is None:
            return ()
        return tuple(changed_dependencies(run, self._files.snapshot, self.checkpoint, self.surroundings.packages))

    def before_the_failures(self, run: Run) -> Snapshot | None:
        """The project when the failing tests last passed. None if that is not known of any of them."""
        checkpoint = self.checkpoint
        if checkpoint is None or checkpoint.failing.issuperset(test.id for test in run.failing):
            return None
        return self._files.as_it_was(checkpoint.fingerprints)

    def save(self, run: Run, *, distrust: str = "") -> Run:
        """Returns the run, with a warning if it cannot be kept. `distrust` is a reason to reuse none of it."""
        if edited := self._files.edited_meanwhile():
            return _warned(run, f"{edited} changed while the tests ran, so this run is not kept for the next.")
        if not run.execution.collected:  # the runner did not start; once that is mended, the earlier run serves again
            return run
        reads = [read for own in run.execution.reads.values() for read in own]
        fingerprints = self._files.keep(_inputs_of(run))
        outside = {read.path: stamp_of(read.path) for read in reads if os.path.isabs(read.path)}
        failing = frozenset(test.id for test in run.failing)
        checkpoint = self.checkpoint
        if checkpoint is None or failing <= checkpoint.failing:
            versions = {name: package.version for name, package in self.surroundings.packages.items()}
            checkpoint = Checkpoint(fingerprints, versions, failing)
        saved = SavedRun(
            run=run,
            stamps=self._files.stamps | {path: stamp for path, stamp in outside.items() if stamp},
            fingerprints=fingerprints,
            surroundings=self.surroundings,
            checkpoint=checkpoint,
            distrust=distrust or _distrust(run),
        )
        return run if save(self._command, saved) else _warned(run, "This run is too large to keep for the next.")


def _inputs_of(run: Run) -> set[str]:
    return {read.path for own in run.execution.reads.values() for read in own if read.kind == "file"} | SETTINGS_FILES


def _distrust(run: Run) -> str:
    if run.runner_failure is not None:
        return "the last run failed as a whole"
    for test in run.failing:
        if test.hash_seed is not None:
            return f"{test.id} depends on the hash seed"
        if test.passes_alone and not test.polluters:
            return f"{test.id} failed only after other tests"
    return ""


def _warned(run: Run, warning: str) -> Run:
    return replace(run, warnings=(*run.warnings, warning))


def _files_of(tests: Collection[str]) -> set[str]:
    return {name.partition("::")[0] for name in tests}
