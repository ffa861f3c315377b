"""`faultlens doctor`."""

import click

from faultlens.base.text import printable
from faultlens.cli.exit_statuses import EXIT_CLEAN, EXIT_FOUND
from faultlens.cli.options import python_option


@click.command("doctor")
@click.argument("path", default=".")
@python_option
def command(path: str, python: str | None) -> int:
    """Show what was found: the root, the source, the tests, the interpreter and the sandbox."""
    from faultlens.api.doctor import doctor

    checkup = doctor(path, python=python)
    for topic, fact in checkup.facts.items():
        click.echo(printable(f"{topic:<8} {fact}"))
    for problem in checkup.problems:
        click.echo(printable(f"problem: {problem}"))
    return EXIT_FOUND if checkup.problems else EXIT_CLEAN
