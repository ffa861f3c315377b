"""`faultlens localize`."""

import importlib
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from faultlens.cli.console import deliver, progress_line, wants_colour, warn
from faultlens.cli.exit_statuses import exit_status
from faultlens.cli.models import FOR_WRITING_CODE, model_options, show_prompts
from faultlens.cli.options import format_for, output_option, read_reports, sandbox_options, since_option
from faultlens.cli.testing import TestingCommand, test_options

# Each format with the number of suspects that it lists by default.
if TYPE_CHECKING:
    from faultlens.execution.sandbox.permissions import Permissions

_FORMATS = {"terminal": 5, "json": 20, "html": 10, "markdown": 5, "sarif": 5, "github": 3}


@click.command("localize", cls=TestingCommand)
@test_options
@click.option("--run", "program", metavar="'SCRIPT ARGS'", help="Run a program in place of tests; or '-m MODULE ARGS'.")
@click.option("--expect", metavar="TEXT", help="The program of --run fails unless it prints this.")
@click.option("--passing", metavar="'SCRIPT ARGS'", multiple=True, help="A command with which the program works.")
@click.option(
    "--format", "form", type=click.Choice(list(_FORMATS)), help="[default: by --output's suffix, or terminal]"
)
@output_option()
@click.option("--top", type=int, metavar="N", help="How many suspects to list.")
@click.option("--incremental", is_flag=True, help="Run only the tests that edits may have changed; reuse the rest.")
@since_option
@click.option("--bisect", is_flag=True, help="Also find the commit that broke the tests.")
@click.option("--no-experiments", is_flag=True, help="Undo no change, and follow no value back.")
@click.option(
    "--experiment-budget",
    type=float,
    metavar="SECONDS",
    help="Time for undoing changes.  [default: 30, or 300 with --bisect]",
)
@sandbox_options
@click.option("--issue", metavar="FILE", help="A bug report; - reads standard input.")
@click.option("--traceback", metavar="FILE", help="A pasted traceback; - reads standard input.")
@click.option("--no-tests", is_flag=True, help="Rank from the bug report or traceback alone.")
@click.option("--from", "runs", metavar="RUN...", multiple=True, help="Rank from files that `faultlens record` saved.")
@click.option("--coverage", metavar="FILE", help="Rank from coverage.py's data with test contexts.")
@click.option("--junit", metavar="FILE", help="The outcomes of the tests in --coverage.")
@click.option("--formula", metavar="NAME", help="Rank by ochiai, tarantula, dstar, op2 or ratio alone.")
@click.option("--trace", metavar="FILE", help="Record the ranking, and every prompt and reply, as JSON Lines.")
@model_options(without=FOR_WRITING_CODE)
def command(
    form: str | None,
    output: Path | None,
    top: int | None,
    issue: str | None,
    traceback: str | None,
    no_tests: bool,
    incremental: bool,
    bisect: bool,
    no_experiments: bool,
    experiment_budget: float | None,
    permissions: "Permissions",
    **evidence: Any,
) -> int:
    """Rank the statements and functions most likely at fault, and say why."""
    from faultlens.localization.causes.options import experiment_options
    from faultlens.localization.explaining import IncrementalOptions
    from faultlens.localization.localizing import investigate

    form = form or format_for(output, _FORMATS)
    text = read_reports(issue, traceback)
    experiments = experiment_options(
        wanted=not no_experiments,
        bisect=bisect,
        budget=experiment_budget,
        permissions=permissions,
    )
    with progress_line() as progress:
        top = _FORMATS[form] if top is None else top
        found = investigate(
            top=top,
            report=text,
            run_tests=not no_tests,
            experiments=experiments,
            incremental=IncrementalOptions() if incremental else None,
            progress=progress,
            **evidence,
        )
    warn(found.result.warnings)
    if evidence["model"] and evidence["model"].dry_run:
        return show_prompts(found.result.usage)
    report = importlib.import_module(f"faultlens.reports.localization.{form}").render(found)
    deliver(report if wants_colour(output) else click.unstyle(report), output, form)
    result = found.result
    return exit_status(bool(result.failed or result.flaky or result.files), result.runner_failure)
