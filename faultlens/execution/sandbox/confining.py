"""A chosen sandbox, and how it changes the command and the variables of a process."""

import json
import os
import tempfile
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from faultlens.base.secrets import is_model_setting
from faultlens.execution.interpreter import Installation
from faultlens.execution.sandbox.mounts import in_bubblewrap, in_unshare
from faultlens.execution.sandbox.permissions import Permissions
from faultlens.execution.sandbox.plan import Layer, Plan, through_module
from faultlens.execution.sandbox.seatbelt import in_seatbelt
from faultlens.execution.workspace import Workspace

PROBE_FOLDER = Path(__file__).parents[1] / "probe"

SandboxKind = Literal["bubblewrap", "unshare", "landlock", "seatbelt", "guard"]

_PRIVATE_FOLDERS = ("/tmp", "/var/tmp", "/home", "/root", "/Users")
_SETTINGS_FOLDERS = ("XDG_CACHE_HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME", "XDG_RUNTIME_DIR")


@dataclass(frozen=True)
class Sandbox:
    """What changed code may see and do. The kind "guard" is no sandbox, only an audit hook against accidents."""

    kind: SandboxKind
    installation: Installation
    permissions: Permissions
    withheld: tuple[str, ...]  # the names of the user's variables that it does not get
    needed: tuple[Path, ...]  # what stays readable, even inside a hidden folder
    git_settings: dict[str, str]  # stand in for those in the home folder
    refusals: tuple[str, ...] = ()  # why each better kind would not do
    landlock_level: int = 0

    @property
    def can_mount(self) -> bool:
        """Such a sandbox also has a network and process ids of its own."""
        return self.kind in ("bubblewrap", "unshare")

    @property
    def protects_other_processes(self) -> bool:
        """Whether changed code, and what it starts, cannot send signals outside."""
        if self.kind != "landlock":
            return self.kind != "guard"
        from faultlens.execution.sandbox.landlock.file_rules import LEVEL_OF_SIGNALS

        return self.landlock_level >= LEVEL_OF_SIGNALS

    def what_is_withheld(self) -> str:
        """And how to allow it."""
        withheld = []
        if names := self.withheld:
            allowable = [name for name in names if not is_model_setting(name)]
            how = " ".join(f"--allow-env {name}" for name in allowable) or "a model's keys cannot be allowed"
            withheld.append(f"{', '.join(f'${name}' for name in names)} ({how})")
        if not self.permissions.network:
            withheld.append("the network (--allow-port or --allow-socket for a database, or --allow-network)")
        withheld.append("your home folder, /tmp, and writing outside the project (move such files into the project)")
        return f"The sandbox withholds {'; '.join(withheld)}."

    def seen_root(self, workspace: Workspace) -> Path:
        """The copy is mounted over the project, so that editable installs and absolute paths lead into it."""
        return workspace.inventory.root if self.can_mount else workspace.root

    def environment(self, variables: dict[str, str], workspace: Workspace, writable: Path) -> dict[str, str]:
        """The variables that changed code gets in place of these."""
        # Settings for bytecode would protect only a copy, and slow every start.
        dropped = {*self.withheld, "PYTHONPYCACHEPREFIX", "PYTHONDONTWRITEBYTECODE"}
        kept = {name: value for name, value in variables.items() if name not in dropped}
        if self.kind != "guard":
            kept["GIT_CONFIG_GLOBAL"] = str(self._write_git_settings(writable))
        if self.can_mount:
            # The copy is a mount, and its repository may lie above it.
            return kept | {"TMPDIR": "/tmp", "GIT_DISCOVERY_ACROSS_FILESYSTEM": "1"}
        # With no mount to do it, the import path must lead to the copy before an editable install is found.
        root = workspace.inventory.root
        entries = (*self.installation.import_path, root / "src")
        copied = [workspace.root / entry.relative_to(root) for entry in entries if entry.is_relative_to(root)]
        probe, *given = variables["PYTHONPATH"].split(os.pathsep)
        kept["PYTHONPATH"] = os.pathsep.join(map(str, [probe, *filter(Path.exists, copied), *given]))
        if self.kind != "guard":  # libraries cope with settings that are missing, but not with ones they may not read
            (writable / "home").mkdir()
            kept = {name: value for name, value in kept.items() if name not in _SETTINGS_FOLDERS}
            kept |= {"HOME": str(writable / "home"), "PYTHONUSERBASE": self.installation.user_base}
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
        folders = [str(workspace.root), str(writable)]
        return {"writable": folders, "network": self.permissions.network, "sockets": self._sockets()}

    def wrap(self, command: Sequence[str], workspace: Workspace, writable: Path) -> list[str]:
        """The command, such that it can write only to the copy, to `writable` and to folders that vanish with it."""
        if self.kind == "guard":
            return list(command)
        plan = Plan(
            self._layers(workspace, writable),
            str(self.seen_root(workspace)),
            self.permissions.network,
            sorted(set(self.permissions.ports)),
            self._sockets(),
            self.landlock_level,
        )
        if self.kind == "landlock":
            return through_module(f"{__package__}.landlock.supervisor", plan, command)
        confined = {"bubblewrap": in_bubblewrap, "unshare": in_unshare, "seatbelt": in_seatbelt}
        return confined[self.kind](plan, list(command))

    def _sockets(self) -> list[str]:
        return [os.path.realpath(path) for path in self.permissions.sockets]

    def _layers(self, workspace: Workspace, writable: Path) -> list[Layer]:
        root = workspace.inventory.root
        private = [*_PRIVATE_FOLDERS, tempfile.gettempdir(), os.path.expanduser("~")]
        # A read-only mount does not stop a connection to a socket file, and services keep theirs in /run.
        private += [] if self.permissions.network else ["/run"]
        hidden = {Path(os.path.realpath(name)) for name in private if os.path.isdir(name)} - {Path("/")}
        shown = _outermost(
            path
            for path in self.needed
            if not hidden.isdisjoint(path.parents) and path not in hidden and not path.is_relative_to(root)
        )
        readable = [*map(str, shown), *map(str, workspace.inventory.lent)]
        if self.can_mount:
            readable += self._sockets()
            copy = Layer("write", str(root), str(workspace.root))
        else:
            copy = Layer("write", str(workspace.top), str(workspace.top))  # with the copy's own repository
            hidden.add(root)  # its `.env` files hold a model's keys, and its code is not the code under test
            readable = [path for path in readable if path == os.path.realpath(path)]
        layers = [Layer("hide", str(folder), "") for folder in sorted(hidden)]
        layers += [Layer("read", path, path) for path in readable]
        layers.append(copy)
        layers.append(Layer("write", str(writable), str(writable)))
        return sorted(layers, key=lambda layer: len(Path(layer.path).parts))


def _outermost(paths: Iterable[Path]) -> list[Path]:
    kept: list[Path] = []
    for path in sorted(paths):
        if not (kept and path.is_relative_to(kept[-1])):
            kept.append(path)
    return kept
