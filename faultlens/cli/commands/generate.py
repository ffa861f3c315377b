"""`faultlens generate`."""

from pathlib import Path
from typing import Any

import click

from faultlens.cli.console import deliver, progress_line, say, warn
from faultlens.cli.exit_statuses import EXIT_CLEAN, EXIT_ERROR, EXIT_FOUND
from faultlens.cli.models import model_options, show_prompts
from faultlens.cli.options import python_option, read_reports, sandbox_options, timeout_option


@click.command("generate")
@click.option("--task", required=True, metavar="FILE", help="What the code must do; - reads standard input.")
@click.option("--tests", required=True, metavar="FILE", help="pytest tests, or plain assert statements.")
@click.option("-o", "--output", type=click.Path(path_type=Path), help="Save verified code as this new file.")
@click.option("--format", "form", type=click.Choice(["terminal", "json"]), default="terminal", show_default=True)
@click.option("--max-attempts", type=int, default=5, show_default=True, metavar="N", help="From 1 to 5.")
@python_option
@timeout_option
@click.option("--trace", metavar="FILE", help="Record what every stage does, as JSON Lines.")
@sandbox_options
@model_options(without=("debug_mode",))
def command(task: str, form: str, **options: Any) -> int:
    """Have a model write a module for a task, and verify it with tests."""
    import json
    from dataclasses import asdict

    from faultlens.repair.generating import GenerateOptions, write_module
    from faultlens.reports.generation import summary

    with progress_line() as progress:
        result = write_module(GenerateOptions(task=read_reports(task) or "", **options), progress)
    warn(result.warnings)
    if options["model"].dry_run:
        return show_prompts(result.usage)
    if form == "json":
        print(json.dumps({"schema": 1, **asdict(result)}, indent=2))
    else:
        say(summary(result, options["output"]))
        if result.code is not None and not result.written:
            deliver(result.code.encode(), None)
    if result.code is None:
        return EXIT_FOUND
    return EXIT_ERROR if options["output"] and not result.written else EXIT_CLEAN
