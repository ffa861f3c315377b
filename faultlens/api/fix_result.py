"""What the loop of `fix` has reached, as a result and on disk."""

from dataclasses import replace

from faultlens.api.fix_targets import Scope
from faultlens.base.errors import FaultlensError
from faultlens.base.trace import Trace
from faultlens.engine.edits import write_source
from faultlens.execution.sandbox import SIGNS_OF_A_WALL
from faultlens.repair.for_findings import Findings
from faultlens.repair.for_tests import FailingTests
from faultlens.repair.loop import Work
from faultlens.repair.versions import Version
from faultlens.results.repairs import FixResult, Status, StopReason

_SHOWN_SUSPECTS = 5


def result_of(work: Work, scope: Scope, first: Version, goal: FailingTests | Findings, reason: StopReason) -> FixResult:
    tests = work.run.tests if work.run else ()
    flaky = sorted(work.flaky.union(test.id for test in tests if test.outcome == "flaky"))
    statuses: tuple[Status, Status] = ("nothing-to-fix", "fixed") if reason == "clean" else ("unfixed", "partial")
    shown = {*work.version.patched, *(first.originals if scope.is_one_file else ())}
    confinement = work.verifier.confinement
    return FixResult(
        root=first.root,
        status=statuses[bool(work.changes)],
        stop_reason=reason,
        applied=False,
        changes=tuple(work.changes),
        rounds=tuple(work.rounds),
        sandbox=confinement.sandbox.kind if confinement else None,
        passed=sum(test.outcome == "passed" for test in tests),
        failing=tuple(test.id for test in tests if test.outcome == "failed" and test.id not in flaky),
        flaky=tuple(flaky),
        findings=tuple(goal.remaining(work)) if isinstance(goal, Findings) else (),
        suspects=tuple(goal.suspects(work)[:_SHOWN_SUSPECTS]) if isinstance(goal, FailingTests) else (),
        warnings=tuple(dict.fromkeys([*scope.warnings, *_warnings(work, flaky)])),
        _found=tuple(goal.remaining(work, first)) if isinstance(goal, Findings) else (),
        _files={path: (first.content(path), work.version.content(path)) for path in sorted(shown)},
    )


def _warnings(work: Work, flaky: list[str]) -> list[str]:
    said, confinement = [*work.warnings, *work.verifier.linter.warnings], work.verifier.confinement
    said += [f"{name} is flaky: it failed, then passed with no change. It is set aside." for name in flaky]
    if confinement is None or work.run is None:
        return said
    if confinement.sandbox.kind == "guard":
        said.append(
            f"There is no sandbox here ({'; '.join(confinement.refusals)}), so patches ran on a copy with only a "
            "guard against accidents. On Linux, install bubblewrap."
        )
    walled = [test.id for test in work.run.failing if test.failure and SIGNS_OF_A_WALL.search(test.failure.summary)]
    if walled:
        said.append(
            f"{walled[0]} may fail only because tests run without network and cannot write outside the project. "
            "Add --allow-network, or leave such tests out after `--`."
        )
    return [*said, *work.run.warnings]


def applied(result: FixResult, trace: Trace) -> FixResult:
    """All files or none: half of a patch has passed no test."""
    written: list[str] = []
    try:
        for path, (old, new) in result._files.items():
            if old != new:
                write_source(result.root, path, old=old, new=new)
                written.append(path)
    except FaultlensError as error:
        for path in written:
            old, new = result._files[path]
            assert old is not None  # a new file comes last
            write_source(result.root, path, old=new, new=old)
        trace.note("apply", "write", error=error.cause, paths=[])
        return replace(
            result, warnings=(*result.warnings, f"The patch was not applied. {error.cause} {error.next_step}")
        )
    trace.note("apply", "write", paths=written)
    return replace(result, applied=True)
