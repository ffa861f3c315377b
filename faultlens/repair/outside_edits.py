"""Puts somebody else's edits through the verifier of `fix`."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from faultlens.base.errors import FaultlensError
from faultlens.base.trace import Trace
from faultlens.execution.interpreter import find_interpreter
from faultlens.execution.options import RunOptions, command_for, quietly
from faultlens.execution.sandbox import Permissions
from faultlens.llm.replies import InvalidReply
from faultlens.repair.model.patches import read_patch
from faultlens.repair.model.replies import Patch, Replacement
from faultlens.repair.sandboxed_tests import SandboxedTests
from faultlens.repair.scope import find_scope
from faultlens.repair.verifier import Verification, Verifier, access_warning


def verify_edits(
    root: Path, edits: Sequence[Replacement], testing: RunOptions, permissions: Permissions, *, needs_sandbox: bool
) -> tuple[Verification, list[str]]:
    """The verdict, and the warnings that go with it."""
    scope = find_scope(root, testing, run_tests=True)
    patch = Patch.model_construct(explanation="", edits=list(edits))
    try:
        files = read_patch(patch, partial(scope.source, scope.start)).files
    except InvalidReply as reason:
        return Verification(str(reason)), []
    after = scope.start.with_edits({new.path: new.data for _, new in files})
    command = command_for(scope.start.project, root, testing)
    with SandboxedTests(command, permissions, Trace(), quietly) as tests:
        run = tests.baseline(scope)
        if run and needs_sandbox and (why := tests.lack_of_a_sandbox):
            raise FaultlensError(
                f"There is no sandbox here to run the patch in ({why}).",
                "Install bubblewrap, or start the server with --no-sandbox.",
            )
        if run and all(test.id in tests.set_aside or test.outcome == "skipped" for test in run.tests):
            raise FaultlensError("Not one test can check the patch.", " ".join(tests.warnings))
        must_fix = run is not None and any(test.id not in tests.set_aside for test in run.failing)
        verifier = Verifier(scope, find_interpreter(scope.start.root, testing.python), tests if run else None, Trace())
        verdict = verifier.verify(scope.start, after, run, tests.set_aside, must_fix=must_fix)
        return verdict, [*(access_warning(*place) for place in verdict.access_checks), *tests.warnings]
