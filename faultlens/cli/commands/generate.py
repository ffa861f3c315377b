import sys
from pathlib import Path
from typing import Any

import click

from faultlens.base.text import printable_lines
from faultlens.cli.console import EXIT_CLEAN, EXIT_ERROR, EXIT_FOUND, say, warn
from faultlens.cli.models import model_options, show_prompts
from faultlens.cli.testing import clean_up_when_terminated, progress_line, read_reports


@click.command("generate")
@click.option("--task", required=True, metavar="FILE", help="What the code must do; - reads standard input.")
@click.option("--tests", required=True, metavar="FILE", help="pytest tests, or plain assert statements.")
@click.option("-o", "--output", type=click.Path(path_type=Path), help="Save verified code as this new file.")
@click.option("--format", "form", type=click.Choice(["terminal", "json"]), default="terminal", show_default=True)
@click.option("--max-attempts", type=int, default=5, show_default=True, metavar="N", help="From 1 to 5.")
@click.option("--python", metavar="PATH", help="The interpreter or environment that runs the tests.")
@click.option("--test-timeout", type=float, metavar="SECONDS", help="A test that runs longer fails.  [default: 60]")
@click.option("--allow-network", is_flag=True, help="Let the tests and the code reach the network.")
@click.option("--trace", metavar="FILE", help="Record what every stage does, as JSON Lines.")
@model_options(without=("debug_mode",))
def command(task: str, form: str, **options: Any) -> int:
    """Have a model write a module for a task, and verify it with tests."""
    import json
    from dataclasses import asdict

    from faultlens.repair.generating import GenerateOptions, write_module
    from faultlens.reports.generation import summary

    clean_up_when_terminated()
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
            sys.stdout.buffer.write((printable_lines(result.code) if sys.stdout.isatty() else result.code).encode())
    if result.code is None:
        return EXIT_FOUND
    return EXIT_ERROR if options["output"] and not result.written else EXIT_CLEAN
