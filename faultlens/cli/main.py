"""The `faultlens` command: finds its subcommands, and turns errors into messages and exit statuses."""

import gc
import importlib
import io
import os
import pkgutil
import signal
import sys

import click

from faultlens.base.errors import FaultlensError
from faultlens.base.files import STOP_SIGNALS
from faultlens.cli import commands
from faultlens.cli.console import EXIT_ERROR, say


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


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    for number in STOP_SIGNALS:  # a cancelled CI job or a closed terminal is cleaned up after, as Ctrl-C is
        if signal.getsignal(number) == signal.SIG_DFL:
            signal.signal(number, signal.default_int_handler)
    gc.set_threshold(100_000)  # most of what a command builds lives to its end, so frequent collections only cost
    # numpy would start a thread for each core, and each would spin. This is not in `os.environ`, which the tests get.
    os.putenv("OPENBLAS_NUM_THREADS", "1")
    try:
        status = faultlens.main(prog_name="faultlens", standalone_mode=False)
        sys.stdout.flush()
    except click.ClickException as error:
        error.show()
        status = EXIT_ERROR
    except click.Abort:
        say("Interrupted.")
        status = 130
    except FaultlensError as error:
        say(f"error: {error}")
        status = EXIT_ERROR
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or the flush at exit would complain
        status = EXIT_ERROR
    except OSError as error:
        say(f"error: {error}\nCheck the disk's free space and the permissions, then run again.")
        status = EXIT_ERROR
    gc.freeze()  # spares the last collection at exit
    sys.exit(status)
