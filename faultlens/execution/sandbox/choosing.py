"""Finds the best sandbox that works on this machine."""

import os
import shutil
import sys
from dataclasses import replace
from typing import get_args

from faultlens.base.errors import FaultlensError
from faultlens.base.secrets import is_model_setting, opens_a_service
from faultlens.execution.interpreter import Installation
from faultlens.execution.sandbox.confining import PROBE_FOLDER, Sandbox, SandboxKind
from faultlens.execution.sandbox.permissions import Permissions
from faultlens.execution.sandbox.seatbelt import SANDBOX_EXEC
from faultlens.execution.sandbox.self_test import failure_of
from faultlens.execution.workspace import Inventory
from faultlens.project import git

KIND_VARIABLE = "FAULTLENS_SANDBOX"

_KINDS: dict[str, tuple[SandboxKind, ...]] = {"linux": ("bubblewrap", "unshare", "landlock"), "darwin": ("seatbelt",)}
_PROGRAMS = {"bubblewrap": "bwrap", "unshare": "unshare", "seatbelt": SANDBOX_EXEC}


def choose_sandbox(installation: Installation, inventory: Inventory, permissions: Permissions) -> Sandbox:
    """The first kind that passes its self-test, or else the guard."""
    root = inventory.root
    credentials = {name for name in os.environ if opens_a_service(name)}.difference(permissions.variables)
    withheld = sorted(credentials.union(filter(is_model_setting, os.environ)))
    needed = [*installation.needed_paths(), PROBE_FOLDER]
    if top := git.repository_root(root):  # the project may be a subfolder, a worktree or a submodule
        needed += [top / ".git", *git.storage_folders(root)]
    guard = Sandbox("guard", installation, permissions, tuple(withheld), tuple(needed), git.user_settings(root))
    kinds, refusals = _kinds_to_try()
    for kind in kinds:
        tried = _proven(replace(guard, kind=kind, refusals=tuple(refusals)), inventory)
        if isinstance(tried, Sandbox):
            return tried
        refusals.append(f"{kind}: {tried}")
    return replace(guard, refusals=tuple(refusals))


def _kinds_to_try() -> tuple[list[SandboxKind], list[str]]:
    """And why there are no others."""
    kinds = list(_KINDS.get(sys.platform, ()))
    if not (chosen := os.environ.get(KIND_VARIABLE)):
        return kinds, [] if kinds else ["only Linux and macOS have one"]
    if chosen not in get_args(SandboxKind):
        raise FaultlensError(f"{KIND_VARIABLE} names no sandbox.", f"Use one of: {', '.join(get_args(SandboxKind))}.")
    return [kind for kind in kinds if kind == chosen], [f"{KIND_VARIABLE} is {chosen}"]


def _proven(sandbox: Sandbox, inventory: Inventory) -> Sandbox | str:
    """The sandbox as it can be had here, or why it cannot."""
    if sandbox.kind == "landlock":
        from faultlens.execution.sandbox.landlock import call_filter, file_rules

        if os.uname().machine not in call_filter.PROCESSORS:
            return f"it is made only for {' and '.join(call_filter.PROCESSORS)}"
        try:
            sandbox = replace(sandbox, landlock_level=file_rules.kernel_level())
        except OSError:
            return "the kernel lacks it, or has it switched off"
    elif shutil.which(_PROGRAMS[sandbox.kind]) is None:
        return "it is not installed"
    return failure_of(sandbox, inventory) or sandbox
