"""`faultlens watch`."""

from typing import TYPE_CHECKING

import click

from faultlens.cli.console import wants_colour
from faultlens.cli.exit_statuses import EXIT_CLEAN
from faultlens.cli.options import sandbox_options
from faultlens.cli.testing import TestingCommand, test_options

if TYPE_CHECKING:
    from faultlens.execution.options import RunOptions
    from faultlens.execution.sandbox.permissions import Permissions


@click.command("watch", cls=TestingCommand)
@test_options
@click.option("--top", type=click.IntRange(1), default=3, show_default=True, metavar="N", help="How many suspects.")
@click.option("--no-experiments", is_flag=True, help="Undo no change, and follow no value back.")
@sandbox_options
def command(path: str, testing: "RunOptions", top: int, no_experiments: bool, permissions: "Permissions") -> int:
    """On each save, run the tests that it may have changed, and show the cause of what fails."""
    from faultlens.localization.causes.options import ExperimentOptions
    from faultlens.servers.watching.loop import WatchOptions, watch
    from faultlens.servers.watching.screen import Screen

    experiments = None if no_experiments else ExperimentOptions(permissions=permissions)
    watch(
        WatchOptions(path=path, testing=testing, top=top, experiments=experiments),
        Screen(has_colour=wants_colour(None)),
    )
    return EXIT_CLEAN
