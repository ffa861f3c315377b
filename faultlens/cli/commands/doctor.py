import click

from faultlens.base.text import printable
from faultlens.cli.console import EXIT_CLEAN, EXIT_FOUND


@click.command("doctor")
@click.argument("path", default=".")
@click.option("--python", metavar="PATH", help="The interpreter or environment that runs the tests.")
def command(path: str, python: str | None) -> int:
    """Show what was found: the root, the source, the tests and the interpreter."""
    from faultlens.api.doctor import doctor

    checkup = doctor(path, python=python)
    for topic, fact in checkup.facts.items():
        click.echo(printable(f"{topic:<8} {fact}"))
    for problem in checkup.problems:
        click.echo(printable(f"problem: {problem}"))
    return EXIT_FOUND if checkup.problems else EXIT_CLEAN
