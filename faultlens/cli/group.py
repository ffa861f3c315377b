"""The group of subcommands, each of which is a module of `cli.commands`."""

import importlib
import pkgutil

import click

from faultlens.cli import commands
from faultlens.cli.exit_statuses import EXIT_ERROR


class _Commands(click.Group):
    """The modules of `cli.commands`, each loaded when it is needed."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(module.name for module in pkgutil.iter_modules(commands.__path__))

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        command: click.Command = importlib.import_module(f"{commands.__name__}.{cmd_name}").command
        return command


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="faultlens")
def faultlens() -> None:
    """Find where a bug is, and why.

    Exit status: 0 nothing is wrong, 1 failures or findings remain, 2 faultlens could not do its job.
    """


def run_subcommand() -> int:
    try:
        return int(faultlens.main(prog_name="faultlens", standalone_mode=False))
    except click.ClickException as error:
        error.show()
        return EXIT_ERROR
    except click.Abort:
        raise KeyboardInterrupt from None
