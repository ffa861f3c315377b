"""`localize` for tests that the user's own pytest has just run."""

from dataclasses import replace

from faultlens.execution.embedded import EmbeddedRecording
from faultlens.execution.recording import examined, with_data_use
from faultlens.execution.runs import Run
from faultlens.execution.session import Session
from faultlens.localization.causes.options import ExperimentOptions
from faultlens.localization.explaining import LiveRun
from faultlens.localization.investigation import Investigation
from faultlens.localization.pipeline import locate


def investigate_embedded(recording: EmbeddedRecording, top: int, *, finds_causes: bool) -> Investigation:
    """Unless it `finds_causes`, no test runs again."""
    run, increment = recording.run(), recording.increment
    session = Session(recording.command, snapshot=recording.snapshot)
    if not (finds_causes and run.failing):
        live = LiveRun(session, _kept(run, recording), increment)
        return _with_reuse(live.added_to(locate(recording.snapshot, run=live.run, top=top, beyond_source=True)))
    with session:
        session.started = recording.started
        run = examined(session, lambda: run)
        live = LiveRun(session, _kept(run, recording) if increment else with_data_use(session, run), increment)
        live.experiment(None, ExperimentOptions(), may_run_all=False)
        evidence, changes = live.evidence(traces_origins=True), live.changes_in_doubt(None, None)
        return _with_reuse(
            live.added_to(locate(recording.snapshot, changes=changes, top=top, beyond_source=True, **evidence))
        )


def _kept(run: Run, recording: EmbeddedRecording) -> Run:
    """pytest may have stopped early, as with `-x`, and nothing can make up for a surprise but the next run."""
    if (increment := recording.increment) is None:
        return run
    is_whole = all(name in run.by_id for name in run.execution.collected or ())
    if surprise := increment.surprise_in(run) or increment.surprise_in_imports(run):
        run = replace(run, warnings=(*run.warnings, f"{surprise}, so next time all tests will run."))
    return increment.save(run, distrust=surprise or "") if is_whole else run


def _with_reuse(found: Investigation) -> Investigation:
    return replace(found, setting=f"{found.result.reused:,} reused") if found.result.reused else found
