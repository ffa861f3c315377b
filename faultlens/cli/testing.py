"""What the commands that run tests share: options, the arguments after `--`, and progress."""

import contextlib
import shutil
import signal
import sys
import time
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import click

from faultlens.base.files import read_text
from faultlens.base.text import printable

_Command = TypeVar("_Command", bound=Callable[..., Any])

_SECONDS_BEFORE_PROGRESS = 1.0
_SECONDS_BETWEEN_LOG_LINES = 30.0


class TestingCommand(click.Command):
    """Gathers the options for tests as `testing`, with what follows `--`, so that it is never mistaken for PATH."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        split = args.index("--") if "--" in args else len(args)
        remaining = super().parse_args(ctx, _one_value_each(args[:split]))
        ctx.params["pytest_args"] = args[split + 1 :]
        return remaining

    def invoke(self, ctx: click.Context) -> Any:
        from faultlens.execution.options import RunOptions

        ctx.params["testing"] = RunOptions(*map(ctx.params.pop, ("pytest_args", "python", "test_timeout", "runner")))
        return super().invoke(ctx)

    def collect_usage_pieces(self, ctx: click.Context) -> list[str]:
        return [*super().collect_usage_pieces(ctx), "[-- PYTEST ARGS]"]


def _one_value_each(args: list[str]) -> list[str]:
    """`--from a b`, as a shell pattern leaves it, becomes `--from a --from b`."""
    expanded: list[str] = []
    for argument in args:
        if expanded[-2:-1] == ["--from"] and not argument.startswith("-"):
            expanded.append("--from")
        expanded.append(argument)
    return expanded


def test_options(command: _Command) -> _Command:
    for decorate in (
        click.option(
            "--test-timeout", type=float, metavar="SECONDS", help="A test that runs longer fails.  [default: 60]"
        ),
        click.option("--runner", metavar="NAME", help="In place of pytest: unittest, or a script such as manage.py."),
        click.option("--python", metavar="PATH", help="The interpreter or environment that runs the tests."),
        click.argument("path", default="."),
    ):
        command = decorate(command)
    return command


def read_reports(*names: str | None) -> str | None:
    """The text of the bug reports and tracebacks that were named; `-` is standard input."""
    if not (given := [name for name in dict.fromkeys(names) if name is not None]):
        return None
    return "\n\n".join(map(read_text, given))


@contextlib.contextmanager
def progress_line() -> Iterator[Callable[[str], None]]:
    """One line that rewrites itself on a terminal; in a log, a line now and then."""
    interactive = sys.stderr.isatty()
    next_time = time.monotonic() + (_SECONDS_BEFORE_PROGRESS if interactive else _SECONDS_BETWEEN_LOG_LINES)
    shown = ""

    def show(message: str) -> None:
        nonlocal next_time, shown
        if time.monotonic() < next_time or message == shown:
            return
        shown = message
        if interactive:
            sys.stderr.write(f"\r\x1b[K{printable(message)[: shutil.get_terminal_size().columns - 1]}")
        else:
            sys.stderr.write(f"{printable(message)}\n")
            next_time = time.monotonic() + _SECONDS_BETWEEN_LOG_LINES
        sys.stderr.flush()

    try:
        yield show
    finally:
        if interactive and shown:
            sys.stderr.write("\r\x1b[K")


def clean_up_when_terminated() -> None:
    """A cancelled CI job or a closed terminal ends the tests as Ctrl-C does."""
    for name in ("SIGTERM", "SIGHUP"):
        if hasattr(signal, name) and signal.getsignal(getattr(signal, name)) == signal.SIG_DFL:
            signal.signal(getattr(signal, name), signal.default_int_handler)
