"""`faultlens document`."""

from pathlib import Path
from typing import Any

import click

from faultlens.base.text import counted
from faultlens.cli.console import deliver, progress_line, report_errors, say, warn
from faultlens.cli.exit_statuses import EXIT_CLEAN, EXIT_ERROR
from faultlens.cli.models import FOR_WRITING_CODE, model_options, show_prompts
from faultlens.cli.options import output_option, paths_argument


@click.command("document")
@paths_argument
@click.option("--write", is_flag=True, help="Add missing docstrings to Python files.")
@click.option("--diff", is_flag=True, help="Print those docstrings as a patch, and write nothing.")
@click.option("--format", "form", type=click.Choice(["markdown", "json"]), default="markdown", show_default=True)
@output_option("Write the result to this file.")
@click.option("--trace", metavar="FILE", help="Record every prompt and reply, as JSON Lines.")
@model_options(without=(*FOR_WRITING_CODE, "debug_mode"))
def command(paths: tuple[str, ...], write: bool, diff: bool, form: str, output: Path | None, **options: Any) -> int:
    """Document a project: its architecture, files and functions, and with a model single lines too."""
    from faultlens.documentation.describing import document_paths
    from faultlens.reports import documentation
    from faultlens.reports.diagnoses import usage_line

    shows_prompts = options["model"] and options["model"].dry_run
    with progress_line() as progress:
        result = document_paths(
            [Path(path) for path in paths or ["."]],
            write=write or diff,
            dry_run=bool(diff or shows_prompts),
            show=progress,
            announce=say,
            **options,
        )
    warn(result.warnings)
    if shows_prompts:
        return show_prompts(result.usage)
    if diff:
        deliver(result.diff(), output)
    elif output or form == "json" or not write:
        deliver((documentation.as_json if form == "json" else documentation.as_markdown)(result), output, form)
    report_errors(result.errors)
    if write or diff:
        count = len(result._changes)
        done = f"{'Would add' if diff else 'Added'} docstrings to {counted(count, 'file')}."
        say(done if count else "No docstring was added: none is missing, or there is no text for it.")
    if result.usage:
        say(usage_line(result.usage))
    return EXIT_ERROR if result.errors else EXIT_CLEAN
