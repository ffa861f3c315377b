"""Puts somebody else's edits through the verifier of `fix`, on a copy of the project."""

import tempfile
from collections.abc import Sequence
from pathlib import Path

from faultlens.base.errors import FaultlensError
from faultlens.base.trace import Trace
from faultlens.execution.confinement import Confinement
from faultlens.execution.interpreter import find_interpreter
from faultlens.execution.options import RunOptions, make_supervisor, quietly
from faultlens.llm.replies import InvalidReply
from faultlens.project.snapshot import Snapshot
from faultlens.repair.linting import VersionLinter
from faultlens.repair.model.patches import read_patch
from faultlens.repair.model.replies import Patch, Replacement
from faultlens.repair.scope import find_scope
from faultlens.repair.verifier import Verification, Verifier
from faultlens.repair.versions import first_version


def verify_edits(root: Path, edits: Sequence[Replacement], testing: RunOptions, *, needs_sandbox: bool) -> Verification:
    scope = find_scope(root, testing, run_tests=True)
    before = first_version(scope.project.root, scope.editable)
    try:
        rewrite = read_patch(Patch.model_construct(explanation="", edits=list(edits)), before.source).change
    except InvalidReply as reason:
        return Verification(str(reason))
    after = before.changed({new.path: new.data for _, new in rewrite.files})
    linter = VersionLinter(scope.linter, Snapshot(scope.project))
    if not scope.has_tests:
        python = find_interpreter(scope.project.root, testing.python)
        return Verifier(python, linter, None, Trace(), quietly).verify(before, after, None, must_fix=False)
    with tempfile.TemporaryDirectory(prefix="faultlens-", ignore_cleanup_errors=True) as scratch:
        plain = make_supervisor(scope.project, root, testing, quietly)
        confinement = Confinement(plain, Path(scratch).resolve(), allow_network=False)
        if needs_sandbox and confinement.sandbox.kind == "guard":
            raise FaultlensError(
                f"There is no sandbox here to run the patch in ({'; '.join(confinement.refusals)}).",
                "Install bubblewrap, or start the server with --no-sandbox.",
            )
        baseline = confinement.record({}, quietly)
        verifier = Verifier(confinement.python, linter, confinement, Trace(), quietly)
        return verifier.verify(before, after, baseline, must_fix=bool(baseline.failing))
