"""The walls around changed code: bubblewrap, else `unshare`, else only a guard against accidents."""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from faultlens.execution.installation import Installation
from faultlens.execution.supervisor import PROBE_FOLDER
from faultlens.execution.workspace import Workspace

SandboxKind = Literal["bubblewrap", "unshare", "guard"]
Mount = tuple[Literal["hide", "read", "write"], str, str]  # how, what, and where it is seen

_TOOLS: dict[SandboxKind, str] = {"bubblewrap": "bwrap", "unshare": "unshare"}
_BUBBLEWRAP_OPTIONS = {"hide": "--tmpfs", "read": "--ro-bind", "write": "--bind"}
_SECONDS_TO_START = 30
# What tests say when they run into its walls. The sockets of database servers lie in /run.
SIGNS_OF_A_WALL = re.compile(
    "Network is unreachable|name resolution|Connection refused|server (on|through) socket|Read-only file"
    "|faultlens (lets|runs)"
)


@dataclass(frozen=True)
class Sandbox:
    kind: SandboxKind
    allow_network: bool
    needed: tuple[Path, ...]  # what stays readable, even inside a hidden folder

    def seen_root(self, workspace: Workspace) -> Path:
        """The copy is mounted over the project, so that editable installs and absolute paths lead into it."""
        return workspace.root if self.kind == "guard" else workspace.inventory.root

    def wrap(self, command: Sequence[str], workspace: Workspace, writable: Path) -> list[str]:
        """The command, such that it can write only to the copy, to `writable` and to folders that vanish with it."""
        if self.kind == "guard":
            return list(command)
        mounts, root = self._mounts(workspace, writable), str(workspace.inventory.root)
        if self.kind == "unshare":
            spaces = ["--user", "--map-root-user", "--mount", "--ipc", "--pid", "--fork", "--kill-child"]
            spaces += [] if self.allow_network else ["--net"]
            plan = {"mounts": mounts, "folder": root, "ids": [os.getuid(), os.getgid()], "net": self.allow_network}
            script = str(Path(__file__).with_name("namespaces.py"))
            return ["unshare", *spaces, sys.executable, "-I", "-S", script, json.dumps(plan), *command]
        words = ["bwrap", "--unshare-user", "--unshare-ipc", "--unshare-pid", "--cap-drop", "ALL", "--die-with-parent"]
        words += [] if self.allow_network else ["--unshare-net"]
        words += ["--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc"]
        for how, source, target in mounts:
            words += [_BUBBLEWRAP_OPTIONS[how], *([] if how == "hide" else [source]), target]
        return [*words, "--chdir", root, "--", *command]

    def _mounts(self, workspace: Workspace, writable: Path) -> list[Mount]:
        root = workspace.inventory.root
        private = ["/tmp", "/var/tmp", tempfile.gettempdir(), "/home", "/root", os.path.expanduser("~")]
        # A read-only mount does not stop a connection to a socket file, and services keep theirs in /run.
        private += [] if self.allow_network else ["/run"]
        hidden = sorted({Path(os.path.realpath(name)) for name in private if os.path.isdir(name)} - {Path("/")})
        shown = _outermost(
            path
            for path in self.needed
            if any(folder in path.parents for folder in hidden) and path not in hidden and not path.is_relative_to(root)
        )
        mounts: list[Mount] = [("hide", "", str(folder)) for folder in hidden]
        mounts += [("read", str(path), str(path)) for path in (*shown, *workspace.inventory.lent)]
        mounts += [("write", str(workspace.root), str(root)), ("write", str(writable), str(writable))]
        return sorted(mounts, key=lambda mount: len(Path(mount[2]).parts))


def choose_sandbox(
    installation: Installation, workspace: Workspace, *, allow_network: bool
) -> tuple[Sandbox, list[str]]:
    """The first kind in which the project's Python starts, and why each one before it would not do."""
    needed = (*installation.needed_paths(), PROBE_FOLDER)
    refusals: list[str] = []
    for kind, tool in _TOOLS.items() if sys.platform == "linux" else ():
        sandbox = Sandbox(kind, allow_network, needed)
        refusal = _refusal(sandbox, installation, workspace) if shutil.which(tool) else "it is not installed"
        if refusal is None:
            return sandbox, refusals
        refusals.append(f"{kind}: {refusal}")
    return Sandbox("guard", allow_network, needed), refusals or ["sandboxes need Linux"]


def _refusal(sandbox: Sandbox, installation: Installation, workspace: Workspace) -> str | None:
    command = sandbox.wrap([str(installation.executable), "-I", "-S", "-c", ""], workspace, workspace.temporary)
    try:
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, timeout=_SECONDS_TO_START)
    except (OSError, subprocess.TimeoutExpired):
        return "it does not start"
    said = done.stderr.decode("utf-8", "replace").strip().rpartition("\n")[2]
    return (said or f"exit status {done.returncode}") if done.returncode else None


def _outermost(paths: Iterable[Path]) -> list[Path]:
    kept: list[Path] = []
    for path in sorted(paths):
        if not (kept and path.is_relative_to(kept[-1])):
            kept.append(path)
    return kept
