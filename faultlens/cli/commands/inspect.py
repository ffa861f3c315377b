"""`faultlens inspect`."""

import contextlib
import importlib
from typing import TYPE_CHECKING, Any

import click

from faultlens.cli.console import deliver
from faultlens.cli.exit_statuses import EXIT_CLEAN
from faultlens.cli.options import python_option, timeout_option
from faultlens.cli.testing import CommandWithTestArguments, runner_option

if TYPE_CHECKING:
    from faultlens.inspection.warm import WarmInspector


@click.command("inspect", cls=CommandWithTestArguments)
@click.argument("test")
@click.option("--at", metavar="PATH:LINE", help="Show the variables just before this line runs, each time.")
@click.option("--eval", "expressions", metavar="EXPR", multiple=True, help="Show this expression in their place.")
@click.option("--when", metavar="EXPR", help="Only the times at which this is true.")
@click.option("--origin", metavar="NAME", help="Follow this variable back from the last time that the line runs.")
@click.option("--calls", metavar="FUNCTION", help="Show each call of this function, with its arguments and result.")
@click.option("--compare", is_flag=True, help="Show the same in a passing test like this one, side by side.")
@click.option("--compare-with", metavar="TEST", help="Show the same in that test, side by side.")
@click.option("--limit", type=int, default=10, metavar="N", help="How many times or calls to show.  [default: 10]")
@click.option("--skip", type=int, default=0, metavar="N", help="Leave out the first N; -N keeps only the last N.")
@click.option("--format", "form", type=click.Choice(["terminal", "json"]), default="terminal", show_default=True)
@python_option
@runner_option
@timeout_option
@click.option("--no-warm", is_flag=True, help="Leave no process behind for the next question, and end one that waits.")
def command(**options: Any) -> int:
    """Ask about one test's run: the values at a line, the calls of a function, or where a value came from.

    TEST is an id such as tests/test_cart.py::test_total, or a test's name. With no option, the value that makes it fail
    is followed back.
    """
    from faultlens.cli.warm_client import end_warm_process

    end_warm_process()
    with contextlib.closing(Answerer()) as answerer:
        deliver(answerer.answer(options), None)
    return EXIT_CLEAN


class Answerer:
    """Answers the command's questions, and keeps its Inspector for as long as the tests are run in the same way."""

    def __init__(self) -> None:
        self._inspector: WarmInspector | None = None
        self._testing: list[Any] = []

    def answer(self, options: dict[str, Any]) -> str:
        from faultlens.execution.options import RunOptions
        from faultlens.inspection.questions import RunQuestion
        from faultlens.inspection.warm import WarmInspector

        testing = [options[name] for name in ("pytest_args", "python", "test_timeout", "runner")]
        if self._inspector is None or testing != self._testing:
            self.close()
            self._inspector, self._testing = WarmInspector(".", RunOptions(*testing)), testing
        asked = {
            name: options[name] for name in ("test", "at", "expressions", "when", "origin", "calls", "limit", "skip")
        }
        found = self._inspector.ask(RunQuestion(**asked, compare=options["compare_with"] or options["compare"]))
        return str(importlib.import_module(f"faultlens.reports.inspection.{options['form']}").render(found))

    def close(self) -> None:
        if self._inspector is not None:
            self._inspector.close()
            self._inspector = None
