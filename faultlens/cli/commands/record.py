"""`faultlens record`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from faultlens.base.text import printable
from faultlens.cli.console import progress_line, warn
from faultlens.cli.exit_statuses import exit_status
from faultlens.cli.options import FILE
from faultlens.cli.testing import TestingCommand, test_options

if TYPE_CHECKING:
    from faultlens.execution.options import RunOptions


@click.command("record", cls=TestingCommand)
@click.option("-o", "--output", required=True, type=FILE, help="The run file.")
@test_options
def command(path: str, output: Path, testing: "RunOptions") -> int:
    """Run the tests and save the evidence, for `localize --from`."""
    from faultlens.api.record import record_to

    with progress_line() as progress:
        run = record_to(output, path, testing, progress)
    warn(run.warnings)
    click.echo(printable(f"Recorded {run.ran} tests in {output}; {len(run.failing)} failed."))
    return exit_status(bool(run.failing or run.flaky), run.runner_failure)
