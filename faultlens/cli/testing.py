"""What the commands that run tests share: their options, and the arguments after `--`."""

from typing import Any

import click

from faultlens.cli.options import Command, python_option, timeout_option

runner_option = click.option(
    "--runner", metavar="NAME", help="In place of pytest: unittest, or a script such as manage.py."
)


class CommandWithTestArguments(click.Command):
    """A command that gets all that follows `--` as the argument `pytest_args`."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        split = args.index("--") if "--" in args else len(args)
        remaining = super().parse_args(ctx, _one_value_each(args[:split]))
        ctx.params["pytest_args"] = args[split + 1 :]
        return remaining

    def collect_usage_pieces(self, ctx: click.Context) -> list[str]:
        return [*super().collect_usage_pieces(ctx), "[-- PYTEST ARGS]"]


class TestingCommand(CommandWithTestArguments):
    """A command that gets all its options for tests as one argument, `testing`."""

    def invoke(self, ctx: click.Context) -> Any:
        from faultlens.execution.options import RunOptions

        for_tests = map(ctx.params.pop, ("pytest_args", "python", "test_timeout", "runner"))
        for_program = {name: ctx.params.pop(name) for name in ("program", "expect", "passing") if name in ctx.params}
        ctx.params["testing"] = RunOptions(*for_tests, **for_program)
        return super().invoke(ctx)


def _one_value_each(args: list[str]) -> list[str]:
    """`--from a b`, as a shell pattern leaves it, becomes `--from a --from b`."""
    expanded: list[str] = []
    for argument in args:
        if expanded[-2:-1] == ["--from"] and not argument.startswith("-"):
            expanded.append("--from")
        expanded.append(argument)
    return expanded


def test_options(command: Command) -> Command:
    path = click.argument("path", default=".")
    return path(python_option(runner_option(timeout_option(command))))
