"""`faultlens mcp`."""

import importlib.util
import os
from typing import TYPE_CHECKING

import click

from faultlens.base.errors import FaultlensError
from faultlens.cli.exit_statuses import EXIT_CLEAN
from faultlens.cli.options import sandbox_options
from faultlens.cli.testing import TestingCommand, test_options

if TYPE_CHECKING:
    from faultlens.execution.options import RunOptions
    from faultlens.execution.sandbox.permissions import Permissions


@click.command("mcp", cls=TestingCommand)
@test_options
@click.option("--no-sandbox", is_flag=True, help="Run an agent's patches and expressions even where no sandbox works.")
@sandbox_options
def command(path: str, testing: "RunOptions", no_sandbox: bool, permissions: "Permissions") -> int:
    """Serve a project to a coding agent, by the Model Context Protocol on standard input and output."""
    if importlib.util.find_spec("mcp") is None:
        raise FaultlensError("The MCP SDK is not installed.", 'Install the extra: pip install "faultlens[mcp]"')
    from faultlens.project.root import find_project
    from faultlens.servers.mcp.server import serve
    from faultlens.servers.mcp.tools import ServerOptions

    root = find_project(path).root
    testing = testing.seen_from(root)
    os.chdir(root)  # where nothing marks a root, the working folder is taken for it
    serve(ServerOptions(root, testing, permissions, needs_sandbox=not no_sandbox))
    return EXIT_CLEAN
