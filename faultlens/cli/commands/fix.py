import importlib
import sys
from pathlib import Path
from typing import Any

import click

from faultlens.base.files import save_atomically
from faultlens.cli.console import EXIT_CLEAN, EXIT_ERROR, EXIT_FOUND, wants_colour, warn
from faultlens.cli.models import model_options, show_prompts
from faultlens.cli.testing import TestingCommand, clean_up_when_terminated, progress_line, read_reports, test_options
from faultlens.project.destinations import check_destination

_FORMATS = ("terminal", "json", "markdown")
_BY_SUFFIX = {".json": "json", ".md": "markdown"}


@click.command("fix", cls=TestingCommand)
@test_options
@click.option("--apply", is_flag=True, help="Write the patch to the project.")
@click.option("--format", "form", type=click.Choice(_FORMATS), help="[default: by --output's suffix, or terminal]")
@click.option("-o", "--output", type=click.Path(dir_okay=False, path_type=Path), help="Write the report to this file.")
@click.option("--trace", metavar="FILE", help="Record what every stage does, as JSON Lines.")
@click.option("--max-rounds", type=int, default=3, show_default=True, metavar="N", help="Each round keeps its gain.")
@click.option("--budget", type=float, default=120, show_default=True, metavar="SECONDS", help="Time for candidates.")
@click.option("--findings", metavar="FILE", help="Aim at these findings, from `check` or `review` as JSON.")
@click.option("--no-tests", is_flag=True, help="Run no test, and aim at the findings.")
@click.option("--since", metavar="REV", help="Suspect what changed since this revision, not only uncommitted changes.")
@click.option("--issue", metavar="FILE", help="A bug report, as further evidence; - reads standard input.")
@click.option("--traceback", metavar="FILE", help="A pasted traceback, likewise.")
@click.option("--allow-network", is_flag=True, help="Let tests and patches reach the network.")
@model_options()
def command(
    form: str | None, output: Path | None, issue: str | None, traceback: str | None, no_tests: bool, **options: Any
) -> int:
    """Find a patch that makes the tests pass, or with no tests, one that removes findings."""
    from faultlens.repair.fixing import FixOptions, repair

    if output is not None and output.suffix == ".py":
        raise click.UsageError(f"The report would overwrite {output}. To write the patched code, use --apply.")
    check_destination(output)
    is_dry_run = options["model"] and options["model"].dry_run
    if is_dry_run and options["apply"]:
        raise click.UsageError("--show-prompts changes nothing, so it does not go with --apply.")
    clean_up_when_terminated()
    form = form or _BY_SUFFIX.get(output.suffix.lower() if output else "", "terminal")
    request = FixOptions(report=read_reports(issue, traceback), run_tests=not no_tests, **options)
    with progress_line() as progress:
        result = repair(request, progress)
    warn(result.warnings)
    if is_dry_run:
        return show_prompts(result.usage)
    renderer = importlib.import_module(f"faultlens.reports.repair.{form}")
    if form == "terminal" and output is None and sys.stdout.isatty():
        click.echo(renderer.render_for_a_screen(result), nl=False, color=wants_colour(output))
    elif output is None:
        sys.stdout.buffer.write(renderer.render(result))
    else:
        save_atomically(output, renderer.render(result))
    if request.apply and result.changes and not result.applied:
        return EXIT_ERROR
    is_done = result.status == "nothing-to-fix" or (result.status == "fixed" and result.applied)
    return EXIT_CLEAN if is_done and not result.failing else EXIT_FOUND
