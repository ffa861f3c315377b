"""`faultlens fix`."""

import importlib
import sys
from pathlib import Path
from typing import Any

import click

from faultlens.cli.console import deliver, progress_line, wants_colour, warn
from faultlens.cli.exit_statuses import EXIT_CLEAN, EXIT_ERROR, EXIT_FOUND
from faultlens.cli.models import model_options, show_prompts
from faultlens.cli.options import format_for, output_option, read_reports, sandbox_options, since_option
from faultlens.cli.testing import TestingCommand, test_options

_FORMATS = ("terminal", "json", "markdown")


@click.command("fix", cls=TestingCommand)
@test_options
@click.option("--apply", is_flag=True, help="Write the patch to the project.")
@click.option("--format", "form", type=click.Choice(_FORMATS), help="[default: by --output's suffix, or terminal]")
@output_option(advice="To write the patched code, use --apply.")
@click.option("--trace", metavar="FILE", help="Record what every stage does, as JSON Lines.")
@click.option("--max-rounds", type=int, default=3, show_default=True, metavar="N", help="Each round keeps its gain.")
@click.option("--budget", type=float, default=120, show_default=True, metavar="SECONDS", help="Time for candidates.")
@click.option("--allow-doubtful", is_flag=True, help="Offer a passing patch even if it is likely to be wrong.")
@click.option("--findings", metavar="FILE", help="Aim at these findings, from `check` or `review` as JSON.")
@click.option("--no-tests", is_flag=True, help="Run no test, and aim at the findings.")
@since_option
@click.option("--issue", metavar="FILE", help="A bug report, as further evidence; - reads standard input.")
@click.option("--traceback", metavar="FILE", help="A pasted traceback, likewise.")
@sandbox_options
@model_options()
def command(
    form: str | None, output: Path | None, issue: str | None, traceback: str | None, no_tests: bool, **options: Any
) -> int:
    """Find a patch that makes the tests pass, or with no tests, one that removes findings."""
    from faultlens.api.fix import run_fix
    from faultlens.repair.fixing import FixOptions

    is_dry_run = options["model"] and options["model"].dry_run
    if is_dry_run and options["apply"]:
        raise click.UsageError("--show-prompts changes nothing, so it does not go with --apply.")
    form = form or format_for(output, _FORMATS)
    request = FixOptions(report=read_reports(issue, traceback), run_tests=not no_tests, **options)
    with progress_line() as progress:
        result = run_fix(request, progress)
    warn(result.warnings)
    if is_dry_run:
        return show_prompts(result.usage)
    renderer = importlib.import_module(f"faultlens.reports.repair.{form}")
    if form == "terminal" and output is None and sys.stdout.isatty():
        click.echo(renderer.render_for_a_screen(result), nl=False, color=wants_colour(output))
    else:
        deliver(renderer.render(result), output, form)
    if result._lacks_tests or (request.apply and result.changes and not result.applied):
        return EXIT_ERROR
    is_done = result.status == "nothing-to-fix" or (result.status == "fixed" and result.applied)
    return EXIT_CLEAN if is_done and not result.failing else EXIT_FOUND
