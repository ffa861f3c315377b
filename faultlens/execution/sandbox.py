"""The sandbox around changed code: bubblewrap, else `unshare`, else only a guard against accidents."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

from faultlens.base.errors import FaultlensError
from faultlens.base.secrets import is_model_setting, opens_a_service
from faultlens.execution.interpreter import Installation
from faultlens.execution.workspace import SCRATCH_PREFIX, Inventory, Workspace
from faultlens.project import git

PROBE_FOLDER = Path(__file__).with_name("probe")

SandboxKind = Literal["bubblewrap", "unshare", "guard"]
Mount = tuple[Literal["hide", "read", "write"], str, str]  # how, what, and where it is seen

_TOOLS: dict[SandboxKind, str] = {"bubblewrap": "bwrap", "unshare": "unshare"}
_BUBBLEWRAP_OPTIONS = {"hide": "--tmpfs", "read": "--ro-bind", "write": "--bind"}
_SECONDS_TO_START = 30


@dataclass(frozen=True)
class Permissions:
    """What the user lets the tests have in the sandbox."""

    network: bool = False
    variables: Sequence[str] = ()

    def __post_init__(self) -> None:
        if isinstance(self.variables, str):
            raise FaultlensError("allow_env is one string.", 'Give a list, such as ["SHOP_TOKEN"].')
        for name in self.variables:
            if not name.isidentifier():  # it is not shown, since it may be NAME=value
                raise FaultlensError("--allow-env takes only a variable's name.", "Set its value in your shell.")
            if is_model_setting(name):
                raise FaultlensError(f"{name} belongs to a model's provider, and no patch may see it.", "Leave it out.")


@dataclass(frozen=True)
class Sandbox:
    """What changed code may see and do."""

    kind: SandboxKind
    installation: Installation
    allow_network: bool
    withheld: tuple[str, ...]  # the names of the user's variables that it does not get
    needed: tuple[Path, ...]  # what stays readable, even inside a hidden folder
    git_settings: dict[str, str]  # stand in for those in the home folder
    refusals: tuple[str, ...] = ()  # why each better kind would not do

    def what_is_withheld(self) -> str:
        """And how to allow it."""
        withheld = []
        if names := self.withheld:
            allowable = [name for name in names if not is_model_setting(name)]
            how = " ".join(f"--allow-env {name}" for name in allowable) or "a model's keys cannot be allowed"
            withheld.append(f"{', '.join(f'${name}' for name in names)} ({how})")
        if not self.allow_network:
            withheld.append("the network (--allow-network)")
        withheld.append("your home folder, /tmp, and writing outside the project (move such files into the project)")
        return f"The sandbox withholds {'; '.join(withheld)}."

    def seen_root(self, workspace: Workspace) -> Path:
        """The copy is mounted over the project, so that editable installs and absolute paths lead into it."""
        return workspace.root if self.kind == "guard" else workspace.inventory.root

    def environment(self, variables: dict[str, str], workspace: Workspace, writable: Path) -> dict[str, str]:
        """The variables that changed code gets in place of these."""
        # Settings for bytecode would protect only a copy, and slow every start.
        dropped = {*self.withheld, "PYTHONPYCACHEPREFIX", "PYTHONDONTWRITEBYTECODE"}
        kept = {name: value for name, value in variables.items() if name not in dropped}
        if self.kind != "guard":
            kept["GIT_DISCOVERY_ACROSS_FILESYSTEM"] = "1"  # the copy is a mount, and its repository may lie above it
            return kept | {"TMPDIR": "/tmp", "GIT_CONFIG_GLOBAL": str(self._write_git_settings(writable))}
        # With no mount to do it, the import path must lead to the copy before an editable install is found.
        root = workspace.inventory.root
        entries = (*self.installation.import_path, root / "src")
        copied = [workspace.root / entry.relative_to(root) for entry in entries if entry.is_relative_to(root)]
        probe, *given = variables["PYTHONPATH"].split(os.pathsep)
        kept["PYTHONPATH"] = os.pathsep.join(map(str, [probe, *filter(Path.exists, copied), *given]))
        (writable / "tmp").mkdir()
        return kept | dict.fromkeys(("TMPDIR", "TEMP", "TMP"), str(writable / "tmp"))

    def _write_git_settings(self, folder: Path) -> Path:
        lines = []
        for key, value in {**self.git_settings, "safe.directory": "*"}.items():
            section, name = key.split(".")
            lines.append(f"[{section}]\n{name} = {json.dumps(value, ensure_ascii=False)}\n")
        (folder / "gitconfig").write_bytes(os.fsencode("".join(lines)))
        return folder / "gitconfig"

    def guard_rules(self, workspace: Workspace, writable: Path) -> dict[str, Any] | None:
        """For the probe's audit hook, which is all that there is without a sandbox."""
        if self.kind != "guard":
            return None
        return {"writable": [str(workspace.root), str(writable)], "network": self.allow_network}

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
    installation: Installation, inventory: Inventory, has_namespaces: bool, permissions: Permissions
) -> Sandbox:
    """The first kind in which the project's Python starts."""
    root = inventory.root
    credentials = {name for name in os.environ if opens_a_service(name)}.difference(permissions.variables)
    withheld = sorted(credentials.union(filter(is_model_setting, os.environ)))
    needed = [*installation.needed_paths(), PROBE_FOLDER]
    if top := git.repository_root(root):  # the project may be a subfolder, a worktree or a submodule
        needed += [top / ".git", *git.storage_folders(root)]
    guard = Sandbox("guard", installation, permissions.network, tuple(withheld), tuple(needed), git.user_settings(root))
    if not has_namespaces:
        return replace(guard, refusals=("sandboxes need Linux",))
    refusals: list[str] = []
    for kind, tool in _TOOLS.items():
        sandbox = replace(guard, kind=kind, refusals=tuple(refusals))
        refusal = _refusal(sandbox, inventory) if shutil.which(tool) else "it is not installed"
        if refusal is None:
            return sandbox
        refusals.append(f"{kind}: {refusal}")
    return replace(guard, refusals=tuple(refusals))


def _refusal(sandbox: Sandbox, inventory: Inventory) -> str | None:
    try:
        with tempfile.TemporaryDirectory(prefix=SCRATCH_PREFIX, ignore_cleanup_errors=True) as scratch:
            folder, start = Path(scratch).resolve(), [str(sandbox.installation.executable), "-I", "-S", "-c", ""]
            command = sandbox.wrap(start, Workspace(inventory, folder / "copy"), folder)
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
