"""What the user lets the tests have in the sandbox."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from faultlens.base.errors import FaultlensError
from faultlens.base.secrets import is_model_setting

_PORTS = range(1024, 65536)  # a sandbox with a network of its own could not listen on a lower one


@dataclass(frozen=True)
class Permissions:
    """The network, withheld variables, and servers on this machine."""

    network: bool = False
    variables: Sequence[str] = ()
    ports: Sequence[int] = ()
    sockets: Sequence[str | os.PathLike[str]] = ()

    def __post_init__(self) -> None:
        if isinstance(self.variables, str):
            raise FaultlensError("allow_env is one string.", 'Give a list, such as ["SHOP_TOKEN"].')
        if isinstance(self.ports, int | str) or isinstance(self.sockets, str | os.PathLike):
            raise FaultlensError("allow_ports or allow_sockets is one value.", "Give a list, such as [5432].")
        for name in self.variables:
            if not name.isidentifier():  # it is not shown, since it may be NAME=value
                raise FaultlensError("--allow-env takes only a variable's name.", "Set its value in your shell.")
            if is_model_setting(name):
                raise FaultlensError(f"{name} belongs to a model's provider, and no patch may see it.", "Leave it out.")
        for port in self.ports:
            if port not in _PORTS:
                raise FaultlensError(
                    f"--allow-port takes a number from {_PORTS[0]} to {_PORTS[-1]}, not {port!r}.",
                    "For a lower port, use --allow-network.",
                )
        for path in self.sockets:
            if not Path(path).is_socket():
                raise FaultlensError(
                    f"--allow-socket {os.fspath(path)} is not the socket of a running server.",
                    "Start the server, and name the file itself, such as /run/postgresql/.s.PGSQL.5432.",
                )

    @property
    def reach_outside(self) -> bool:
        """Whether two runs of the tests may meet in some server."""
        return bool(self.network or self.ports or self.sockets)
