"""`faultlens inspect`."""

import os
from typing import Any

import click

from faultlens.cli.console import EXIT_CLEAN, deliver
from faultlens.cli.options import python_option, timeout_option
from faultlens.cli.testing import CommandWithTestArguments, runner_option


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
def command(form: str, no_warm: bool, compare: bool, compare_with: str | None, **options: Any) -> int:
    """Ask about one test's run: the values at a line, the calls of a function, or where a value came from.

    TEST is an id such as tests/test_cart.py::test_total, or a test's name. With no option, the value that makes it fail
    is followed back.
    """
    from faultlens.servers.inspect_client import ask_warm_process, can_stay_warm, end_warm_process

    testing = [options.pop(name) for name in ("pytest_args", "python", "test_timeout", "runner")]
    request = {"question": options | {"compare": compare_with or compare}, "format": form}
    if can_stay_warm() and not no_warm and not os.environ.get("CI"):
        deliver(ask_warm_process(testing, request), None)
        return EXIT_CLEAN
    from faultlens.servers.inspect_server import answer_once

    end_warm_process()
    deliver(answer_once(testing, request), None)
    return EXIT_CLEAN
