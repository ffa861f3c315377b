"""The sandbox of macOS: a Seatbelt profile for `sandbox-exec`. In a profile, the last rule that matches decides."""

import os

from faultlens.execution.sandbox.plan import Plan

SANDBOX_EXEC = "/usr/bin/sandbox-exec"

_READING = (
    "file-read-data file-read-xattr"  # names and sizes stay visible, since `realpath` needs those of every parent
)
# With all of sysctl, or with process-info, the variables of other processes could be read.
_BASE = """\
(version 1)
(deny default)
(allow process-exec process-fork user-preference-read)
(allow sysctl-read
  (sysctl-name-prefix "hw.") (sysctl-name-prefix "machdep.cpu.") (sysctl-name-prefix "sysctl.")
  (sysctl-name-prefix "kern.os") (sysctl-name-prefix "kern.max") (sysctl-name-prefix "kern.sysv.")
  (sysctl-name "kern.argmax") (sysctl-name "kern.hostname") (sysctl-name "kern.ngroups") (sysctl-name "kern.version")
  (sysctl-name "kern.secure_kernel") (sysctl-name "kern.usrstack64") (sysctl-name "vm.loadavg"))
(deny process-info*)
(allow signal process-info* (target same-sandbox))
(allow ipc-posix-sem ipc-posix-shm)
(allow mach-lookup (global-name "com.apple.system.opendirectoryd.libinfo") (global-name "com.apple.bsd.dirhelper"))
(allow file-read*)
(allow file-write-data file-ioctl (literal "/dev/null") (literal "/dev/zero") (subpath "/dev/fd"))
(allow system-socket (socket-domain AF_UNIX))"""
_NETWORK = """\
(allow network* system-socket)
(allow mach-lookup
  (global-name "com.apple.networkd")
  (global-name "com.apple.trustd.agent")
  (global-name "com.apple.SystemConfiguration.configd")
  (global-name "com.apple.SystemConfiguration.DNSConfiguration"))"""


def in_seatbelt(plan: Plan, command: list[str]) -> list[str]:
    """Paths are parameters, so that no character in one can change the profile."""
    paths: list[str] = []

    def below(path: str) -> str:
        paths.append(path)
        return f'(subpath (param "PATH_{len(paths) - 1}"))'

    rules = [_BASE]
    for access, path, _ in plan.layers:
        place = below(path)
        rules.append(f"({'deny' if access == 'hide' else 'allow'} {_READING} {place})")
        if access == "write":
            rules.append(f"(allow file-write* {place})")
            rules.append(f"(allow network-bind network-inbound (local unix-socket {place}))")
            rules.append(f"(allow network-outbound (remote unix-socket {place}))")
    rules += [f"(allow network-outbound (remote unix-socket {below(path)}))" for path in plan.sockets]
    for port in plan.ports:
        rules.append(f'(allow network-outbound (remote ip "localhost:{port}"))')
        rules.append(f'(allow network-bind network-inbound (local ip "localhost:{port}"))')
    if plan.network:
        rules.append(_NETWORK)
    parameters = [f"-DPATH_{number}={path}" for number, path in enumerate(paths)]
    # macOS takes these from every program of its own, such as `sandbox-exec`.
    if library_paths := [f"{name}={value}" for name, value in os.environ.items() if name.startswith("DYLD_")]:
        command = ["/usr/bin/env", *library_paths, *command]
    return [SANDBOX_EXEC, "-p", "\n".join(rules), *parameters, "--", *command]
