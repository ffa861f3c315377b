"""What one sandboxed process may reach, in terms that every kind of sandbox can follow."""

import json
import sys
from collections.abc import Sequence
from typing import Literal, NamedTuple

_START = """import json, sys
module, sys.path[:], plan = json.loads(sys.argv[1])
from faultlens.execution.sandbox.plan import Layer, Plan
plan = Plan([Layer(*layer) for layer in plan[0]], *plan[1:])
sys.exit(__import__(module, fromlist=["run"]).run(plan, sys.argv[2:]))
"""


class Layer(NamedTuple):
    """A file or folder, and what may be done with all that it holds."""

    access: Literal["hide", "read", "write"]
    path: str  # where the process sees it
    source: str  # what is seen there: another path only in a sandbox that can mount


class Plan(NamedTuple):
    """Everything may be read and nothing written, but for the layers. A later layer lies over an earlier one."""

    layers: list[Layer]
    folder: str  # in which the process starts
    network: bool
    ports: list[int]  # of servers on this machine
    sockets: list[str]
    landlock_level: int = 0

    def paths(self, access: str) -> list[str]:
        return [layer.path for layer in self.layers if layer.access == access]


def through_module(module: str, plan: Plan, command: Sequence[str]) -> list[str]:
    """The command, started by `run(plan, command)` of one of our modules, in a process of its own."""
    import_path = [entry for entry in sys.path if entry]
    return [sys.executable, "-I", "-S", "-c", _START, json.dumps([module, import_path, plan]), *command]


def shell_status(exit_code: int) -> int:
    """A signal is reported as a shell does it, by adding 128."""
    return exit_code if exit_code >= 0 else 128 - exit_code
