"""Options that several commands have."""

import functools
from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from typing import Any

import click

from faultlens.base.files import read_text

Command = Callable[..., int]

FILE = click.Path(dir_okay=False, path_type=Path)

_FORMAT_BY_SUFFIX = {".json": "json", ".html": "html", ".htm": "html", ".md": "markdown", ".sarif": "sarif"}

paths_argument = click.argument("paths", nargs=-1, metavar="[PATH]...")
python_option = click.option("--python", metavar="PATH", help="The interpreter or environment that runs the tests.")
timeout_option = click.option(
    "--test-timeout", type=float, metavar="SECONDS", help="A test that runs longer fails.  [default: 60]"
)
since_option = click.option(
    "--since", metavar="REV", help="Suspect what changed since this revision, not only uncommitted changes."
)


def sandbox_options(command: Command) -> Command:
    """The command gets them as one argument, `permissions`."""

    @click.option("--allow-network", is_flag=True, help="Let code in the sandbox reach the network.")
    @click.option("--allow-port", type=int, multiple=True, metavar="PORT", help="Let it reach this port of localhost.")
    @click.option("--allow-socket", multiple=True, metavar="FILE", help="Let it reach this Unix socket.")
    @click.option("--allow-env", multiple=True, metavar="NAME", help="Pass this withheld variable on to the sandbox.")
    @functools.wraps(command)
    def with_permissions(
        *,
        allow_network: bool,
        allow_env: Sequence[str],
        allow_port: Sequence[int],
        allow_socket: Sequence[str],
        **others: Any,
    ) -> int:
        from faultlens.execution.sandbox.permissions import Permissions  # late, since `--help` loads this module

        return command(permissions=Permissions(allow_network, allow_env, allow_port, allow_socket), **others)

    return with_permissions


def output_option(
    text: str = "Write the report to this file.", advice: str = "Choose another --output."
) -> Callable[[Command], Command]:
    """A place that cannot take the report is refused before the work is done."""

    def checked(_context: click.Context, _option: click.Parameter, output: Path | None) -> Path | None:
        from faultlens.project.sources import check_destination  # late, since `--help` loads this module

        if output is not None:
            check_destination(output, advice)
        return output

    return click.option("-o", "--output", type=FILE, callback=checked, help=text)


def format_for(output: Path | None, formats: Collection[str]) -> str:
    """The one of `formats` that the file's suffix suggests, or else `terminal`."""
    suggested = _FORMAT_BY_SUFFIX.get(output.suffix.lower(), "") if output else ""
    return suggested if suggested in formats else "terminal"


def read_reports(*names: str | None) -> str | None:
    """The text of the bug reports and tracebacks that were named; `-` is standard input."""
    texts = [read_text(name) for name in dict.fromkeys(names) if name is not None]
    return "\n\n".join(texts) if texts else None
