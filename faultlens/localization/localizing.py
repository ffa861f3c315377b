"""The whole of `localize`: gets the run that the options name, and hands it to the ranking pipeline."""

import contextlib
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from faultlens.base.errors import FaultlensError, suggestion
from faultlens.base.trace import open_trace
from faultlens.execution.interpreter import find_interpreter
from faultlens.execution.options import Progress, RunOptions, command_for, quietly
from faultlens.execution.recording import refuse_broken_run
from faultlens.execution.runners import PYTEST
from faultlens.execution.runs import Run
from faultlens.execution.session import Session
from faultlens.llm.connection import connect
from faultlens.llm.options import AnyModel
from faultlens.localization.causes.options import ExperimentOptions
from faultlens.localization.explaining import IncrementalOptions, LiveRun
from faultlens.localization.investigation import Investigation
from faultlens.localization.pipeline import locate
from faultlens.project import git
from faultlens.project.changes import find_changes
from faultlens.project.root import Project, StrPath, find_project
from faultlens.project.snapshot import Snapshot
from faultlens.results.diagnoses import Diagnosis

FORMULA_NAMES = ("ochiai", "tarantula", "dstar", "op2", "ratio")


def investigate(
    *,
    path: StrPath,
    testing: RunOptions,
    top: int,
    formula: str | None = None,
    since: str | None = None,
    runs: Sequence[StrPath] = (),
    coverage: StrPath | None = None,
    junit: StrPath | None = None,
    report: str | None = None,
    run_tests: bool = True,
    experiments: ExperimentOptions | None = None,
    incremental: IncrementalOptions | None = None,
    model: AnyModel | None = None,
    trace: StrPath | None = None,
    progress: Progress = quietly,
) -> Investigation:
    """`localize`, with all that the reports show. Without `experiments` none is made, and no origin is traced."""
    is_saved = bool(runs) or coverage is not None
    if top < 1:
        raise FaultlensError(f"--top is {top}.", "Give a number from 1.")
    if formula not in (None, *FORMULA_NAMES):
        raise FaultlensError(f"There is no formula {formula!r}.", suggestion(formula, FORMULA_NAMES))
    if formula is not None and report is not None:
        raise FaultlensError("--formula ranks by coverage alone, so it cannot use a bug report.", "Leave one out.")
    if formula is not None and model is not None:
        raise FaultlensError("--formula ranks by coverage alone, so it cannot use a model.", "Add --model none.")
    if (coverage is None) != (junit is None):
        raise FaultlensError("--coverage and --junit go together.", "Give both files of one pytest run.")
    if runs and coverage is not None:
        raise FaultlensError("--from and --coverage are two sources for the same evidence.", "Give one of them.")
    if is_saved or not run_tests:
        testing.refuse_if_set()
        if experiments is not None and experiments.bisect:
            raise FaultlensError("No tests will run, so --bisect would do nothing.", "Leave it out.")
        if incremental is not None:
            raise FaultlensError("No tests will run, so --incremental would do nothing.", "Leave it out.")
    if not run_tests and not is_saved and report is None:
        raise FaultlensError("With --no-tests there is no evidence to rank.", "Add --issue FILE or --traceback FILE.")

    connection = connect(model)
    project = find_project(path)
    snapshot = Snapshot(project)
    changes = find_changes(project.root, since) if since is not None else None  # fails before tests run
    if experiments is not None and experiments.bisect and git.head(project.root) is None:
        raise git.refusal(project.root) or FaultlensError(
            f"--bisect needs a git history, and {project.root} has none.", "Leave it out."
        )
    with contextlib.ExitStack() as cleanup:
        log = cleanup.enter_context(open_trace(trace))
        client = connection.client(log) if connection else None
        session, live, run = None, None, _saved_run(project, runs, coverage, junit)
        if run is None and run_tests:
            session = cleanup.enter_context(Session(command_for(project, path, testing), progress, snapshot))
            live = LiveRun.record(session, incremental)
            run = live.run
        if run is not None:
            refuse_broken_run(run)
            passed = sum(test.outcome == "passed" for test in run.tests)
            log.note("detect", "run-tests", passed=passed, failing=[test.id for test in run.failing])
        if live is not None and experiments is not None:
            live.experiment(since, experiments)
            run, changes = live.run, live.changes_in_doubt(changes, since)
        evidence: dict[str, Any] = live.evidence(traces_origins=experiments is not None) if live else {"run": run}

        def ask_model(ranked: Investigation) -> list[Diagnosis]:
            from faultlens.inspection.inspector import Inspector
            from faultlens.inspection.sessions import OneSession, in_sandbox
            from faultlens.llm.code import MaskedCode
            from faultlens.localization.simulation.causes import diagnose_groups

            assert client is not None
            progress("Asking the model")
            permissions = (experiments or ExperimentOptions()).permissions
            confine = in_sandbox(permissions, needs_sandbox=client.options.needs_sandbox)
            sessions = cleanup.enter_context(OneSession(session, confine)) if session else None
            code = MaskedCode(snapshot, with_notes=client.options.reply_cache)
            python = partial(find_interpreter, project.root, testing.python)
            inspector = Inspector(code, python, sessions, run.failing if run else ())
            return diagnose_groups(ranked, client, inspector, report, run, session)

        progress("Ranking")
        found = locate(
            snapshot,
            report=report,
            changes=changes,
            formula=formula,
            top=top,
            beyond_source=True,
            ask_model=ask_model if client else None,
            trace=log,
            **evidence,
        )
    found = live.added_to(found) if live else found
    if client is not None:
        warnings = tuple(dict.fromkeys([*found.result.warnings, *client.warnings]))
        found = replace(found, result=replace(found.result, usage=client.usage(), warnings=warnings))
    return replace(found, setting=_setting(run, session)) if run else found


def _saved_run(
    project: Project, runs: Sequence[StrPath], coverage: StrPath | None, junit: StrPath | None
) -> Run | None:
    if runs:
        from faultlens.execution.merging import merge_runs
        from faultlens.execution.run_files import load_run

        run = merge_runs([load_run(Path(file)) for file in runs])
        if not any((project.root / path).exists() for path in run.table.offsets):
            raise FaultlensError(
                f"None of the run's files is in {project.root}.", "Give the path of the project that was recorded."
            )
        return run
    if coverage is not None and junit is not None:
        from faultlens.execution.coverage_data import import_run

        return import_run(project, Path(coverage), Path(junit))
    return None


def _setting(run: Run, session: Session | None) -> str:
    if session is None:
        return f"recorded with Python {run.python}" if run.python else "from coverage.py's data"
    command = session.command
    parts = [f"Python {run.python.rpartition('.')[0]} {command.python.origin}", f"{run.seconds:.1f} s"]
    if run.execution.reused:
        parts.insert(1, f"{len(run.execution.reused):,} reused")
    if skipped := sum(test.outcome == "skipped" for test in run.tests):
        parts.insert(1, f"{skipped:,} skipped")
    if command.runner.name != PYTEST and not run.ran_program:
        parts.insert(1, command.runner.name)
    return ", ".join(parts)
