"""Puts somebody else's edits through the verifier of `fix`. They may also be to data files and, if asked, to tests."""

from collections.abc import Sequence
from pathlib import Path

from faultlens.base.errors import FaultlensError
from faultlens.base.trace import Trace
from faultlens.execution.interpreter import find_interpreter
from faultlens.execution.options import Progress, RunOptions, command_for
from faultlens.execution.runs import Run
from faultlens.execution.sandbox.advice import how_to_get_a_better_one
from faultlens.execution.sandbox.permissions import Permissions
from faultlens.execution.workspace import is_tool_output
from faultlens.llm.replies import InvalidReply
from faultlens.project.root import ROOT_MARKERS
from faultlens.project.snapshot import Snapshot
from faultlens.project.sources import Source, UnusableSource
from faultlens.repair.model.added_tests import keeps_its_doctests
from faultlens.repair.model.patches import edited, forbidden, forbidden_in_source, located_edits
from faultlens.repair.model.replies import Replacement
from faultlens.repair.sandboxed_tests import SandboxedTests
from faultlens.repair.scope import RepairScope, find_scope
from faultlens.repair.verifier import Verification, Verifier, access_warning


def verify_edits(
    root: Path,
    edits: Sequence[Replacement],
    testing: RunOptions,
    permissions: Permissions,
    progress: Progress,
    *,
    needs_sandbox: bool,
    may_edit_tests: bool,
) -> tuple[Verification, list[str]]:
    """The verdict, and the warnings that go with it."""
    scope = find_scope(root, testing, run_tests=True)
    try:
        files = _patched_files(scope, edits)
    except InvalidReply as reason:
        return Verification(str(reason)), []
    after = scope.start.with_edits({new.path: new.data for _, new in files})
    if (judges := _judges_among(files, scope, after, None)) and not may_edit_tests:
        return _refusal(judges), []
    command = command_for(scope.start.project, root, testing)
    with SandboxedTests(command, permissions, Trace(), progress) as tests:
        run = tests.baseline(scope)
        if run and needs_sandbox and (why := tests.lack_of_a_sandbox):
            raise FaultlensError(
                f"There is no sandbox here to run the patch in ({why}).",
                f"Start the server with --no-sandbox to run it all the same. {how_to_get_a_better_one(tests.sandbox)}",
            )
        if run and all(test.id in tests.set_aside or test.outcome == "skipped" for test in run.tests):
            raise FaultlensError("Not one test can check the patch.", " ".join(tests.warnings))
        if (judges := _judges_among(files, scope, after, run)) and not may_edit_tests:  # the run has named more tests
            return _refusal(judges), []
        must_fix = run is not None and any(test.id not in tests.set_aside for test in run.failing)
        python = find_interpreter(scope.start.root, testing.python)
        other_files = {*judges, *(path for path in after.edits if path not in scope.originals)}
        verifier = Verifier(scope, python, tests if run else None, Trace(), other_files)
        verdict = verifier.verify(scope.start, after, run, tests.set_aside, must_fix=must_fix)
        warnings = [*(access_warning(*place) for place in verdict.access_checks), *tests.warnings]
        if judges:
            warnings.insert(0, f"The judge changed: the patch edits {', '.join(judges)}, so passing tests prove less.")
        return verdict, warnings


def _patched_files(scope: RepairScope, edits: Sequence[Replacement]) -> list[tuple[Source, Source]]:
    """Each that changes, before and after. Raises InvalidReply."""
    by_file = located_edits(edits, lambda path: _text_file(scope.start, path))
    files = [(old, new) for old, own in by_file.items() if (new := edited(old, own)).data != old.data]
    for old, new in files:
        if what := (forbidden_in_source if old.path in scope.originals else forbidden)(old.text, new.text):
            raise InvalidReply(f"it {what}")
    if not files:
        raise InvalidReply("it changes nothing")
    return files


def _text_file(snapshot: Snapshot, path: str) -> Source | None:
    """Hidden files hold keys and history, and whether a text is found in one would give it away."""
    if any(part.startswith(".") for part in path.split("/")) or is_tool_output(snapshot.root, path):
        return None
    try:
        return snapshot.source(path)
    except UnusableSource:
        return None


def _judges_among(
    files: Sequence[tuple[Source, Source]], scope: RepairScope, after: Snapshot, run: Run | None
) -> list[str]:
    """Those that decide whether tests pass: tests, their data, settings and helpers, and files with doctests."""
    is_test_file = scope.start.project.test_file_check(run.test_files if run else (), run.test_patterns if run else ())

    def is_a_judge(old: Source, new: Source) -> bool:
        if old.path in scope.originals:
            return bool(scope.support.objection(old.path, after)) or not keeps_its_doctests(old, new)
        is_run_as_a_test = run is not None and any(test.id.partition("::")[0] == old.path for test in run.tests)
        is_a_setting = old.path.rpartition("/")[2] in ROOT_MARKERS
        return old.path.endswith(".py") or is_test_file(old.path) or is_run_as_a_test or is_a_setting

    return [old.path for old, new in files if is_a_judge(old, new)]


def _refusal(judges: Sequence[str]) -> Verification:
    return Verification(f"the tests rely on {judges[0]} to judge the code, and it may be edited only with edit_tests")
