"""A process group on Linux and macOS. A pipe ties it to faultlens, since the kernel closes that however we end."""

import contextlib
import fcntl
import os
import signal
import subprocess
from collections.abc import Sequence
from typing import Any

_KILL_AT_END_OF_INPUT = 'read line; kill -s KILL -- "-$0"'


class PosixGroup:
    """Starts its leader. Only on Linux does SIGIO end a process, so without `uses_sigio` a shell watches the pipe."""

    def __init__(
        self, command: Sequence[str], options: dict[str, Any], pass_fds: Sequence[int], *, uses_sigio: bool
    ) -> None:
        with contextlib.ExitStack() as held:
            watched, ours = os.pipe()
            held.callback(os.close, watched)
            held.callback(os.close, ours)
            inherited = [*pass_fds, watched] if uses_sigio else pass_fds
            self.leader = subprocess.Popen(command, start_new_session=True, pass_fds=inherited, **options)
            with contextlib.suppress(OSError):
                if uses_sigio:
                    fcntl.fcntl(watched, fcntl.F_SETOWN, -self.leader.pid)
                    fcntl.fcntl(watched, fcntl.F_SETFL, os.O_ASYNC)
                else:
                    held.callback(held.enter_context(self._watcher(watched)).kill)
            self._held = held.pop_all()

    def _watcher(self, pipe: int) -> subprocess.Popen[bytes]:
        command, quiet = ["/bin/sh", "-c", _KILL_AT_END_OF_INPUT, str(self.leader.pid)], subprocess.DEVNULL
        return subprocess.Popen(command, stdin=pipe, stdout=quiet, stderr=quiet, start_new_session=True)

    def interrupt(self) -> None:
        os.killpg(self.leader.pid, signal.SIGINT)

    def kill(self) -> None:
        with contextlib.suppress(OSError):
            os.killpg(self.leader.pid, signal.SIGKILL)

    def close(self) -> None:
        self._held.close()
