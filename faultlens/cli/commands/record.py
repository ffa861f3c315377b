from pathlib import Path

import click

from faultlens.cli.console import EXIT_CLEAN, EXIT_FOUND, check_destination, warn
from faultlens.cli.testing import PytestCommand, clean_up_when_terminated, progress_line, test_options
from faultlens.reports.text import printable


@click.command("record", cls=PytestCommand)
@click.option("-o", "--output", required=True, type=click.Path(dir_okay=False, path_type=Path), help="The run file.")
@test_options
def command(path: str, output: Path, python: str | None, test_timeout: float | None, pytest_args: list[str]) -> int:
    """Run the tests and save the evidence, for `localize --from`."""
    from faultlens.api.record import record

    check_destination(output)
    clean_up_when_terminated()
    with progress_line() as progress:
        run = record(path, output, pytest_args, python, test_timeout, progress)
    warn(run.warnings)
    ran = sum(test.outcome != "skipped" for test in run.tests)
    click.echo(printable(f"Recorded {ran} tests in {output}; {len(run.failing)} failed."))
    return EXIT_FOUND if run.failing else EXIT_CLEAN
