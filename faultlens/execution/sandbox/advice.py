"""What a sandbox does not stop, and how to get a better one on this machine."""

import contextlib
import os
import shutil
import sys
from pathlib import Path

from faultlens.execution.sandbox.choosing import KIND_VARIABLE
from faultlens.execution.sandbox.confining import Sandbox

_READING = "reading files outside home and temporary folders"
_SEEING_NAMES = "seeing whether a hidden file exists"
_CONTAINER_MARKS = ("/.dockerenv", "/run/.containerenv")
_SWITCHES = {"user.max_user_namespaces": 15000, "kernel.unprivileged_userns_clone": 1}  # with a value that allows them


def what_gets_through(sandbox: Sandbox) -> list[str]:
    if sandbox.kind == "guard":
        return ["reading any file", "reaching servers on this machine", "whatever child processes and native code do"]
    if sandbox.kind == "seatbelt":
        return [_READING, _SEEING_NAMES, "using shared memory", "perhaps reading the variables of your other processes"]
    if sandbox.kind != "landlock":
        return [_READING]
    gaps = [_READING, _SEEING_NAMES, "writing to /dev/shm", "changing a file's times or group", "listening on a port"]
    can_signal = not sandbox.protects_other_processes
    return [*gaps, "seeing and signalling your other processes" if can_signal else "seeing your other processes"]


def how_to_get_a_better_one(sandbox: Sandbox) -> str | None:
    """None if it is the best that the system has."""
    if sandbox.can_mount or sandbox.kind == "seatbelt":
        return None
    if os.environ.get(KIND_VARIABLE):
        return f"Unset {KIND_VARIABLE}."
    if sys.platform == "linux":
        advice = [_about_namespaces()]
        if sandbox.kind == "guard":
            advice.append("Landlock needs no namespaces, but Linux 5.13 or later with `landlock` in its `lsm=` option.")
    elif sys.platform == "darwin":
        advice = ["Seatbelt cannot start inside another sandbox, such as a coding agent's: use a plain terminal."]
    else:
        advice = ["Run faultlens in WSL 2 or on Linux."]
    if sandbox.kind == "guard" and (engine := next(filter(shutil.which, ("docker", "podman")), None)):
        advice.append(
            f"Or use a container, with an IMAGE that has faultlens and your packages: {engine} run --rm --network none "
            "-v .:/project:ro IMAGE sh -c 'cp -r /project /work && cd /work && faultlens fix --no-sandbox'"
        )
    return " ".join(advice)


def _about_namespaces() -> str:
    if any(map(os.path.exists, _CONTAINER_MARKS)):
        return "Containers refuse the user namespaces that bubblewrap needs, so run faultlens on the host."
    if _kernel_setting("kernel.apparmor_restrict_unprivileged_userns") == "1":
        return (
            "AppArmor keeps user namespaces from programs with no profile. Install bubblewrap and its profile: "
            "sudo apt install bubblewrap apparmor-profiles && "
            "sudo cp /usr/share/apparmor/extra-profiles/bwrap-userns-restrict /etc/apparmor.d/ && "
            "sudo systemctl reload apparmor."
        )
    for name, value in _SWITCHES.items():
        if _kernel_setting(name) == "0":
            return f"User namespaces are switched off. Allow them with `sudo sysctl {name}={value}`."
    if shutil.which("bwrap") is None:
        return "Install bubblewrap."
    return "bubblewrap is installed, but is refused user namespaces. Run faultlens outside any other sandbox."


def _kernel_setting(name: str) -> str | None:
    with contextlib.suppress(OSError):
        return Path("/proc/sys", *name.split(".")).read_text("ascii").strip()
    return None
