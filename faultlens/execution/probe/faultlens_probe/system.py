"""The probe's access to the operating system, out of reach of the tests' mocks."""

from __future__ import annotations

import contextlib
import faulthandler
import importlib.util
import os as _shared_os
import signal
import stat
import sys
from _thread import start_new_thread
from io import FileIO
from time import process_time, sleep
from types import ModuleType
from typing import TYPE_CHECKING, Any, NamedTuple

from .protocol import MEMORY_BYTES, OUT_OF_CPU_TIME

_FILE_BYTES = 1024**3
_SECONDS_BETWEEN_LOOKS = 0.02
_cpu_deadline: list[float] = []


def _private_os() -> Any:
    """A copy of `os` with an `os.path` of its own, whose functions never call what a test has put there."""
    copy: Any = ModuleType("os")
    vars(copy).update(vars(_shared_os))
    spec = _shared_os.path.__spec__
    assert spec is not None and spec.loader is not None
    copy.path = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(copy.path)
    copy.path.os = copy
    return copy


if TYPE_CHECKING:
    import os as os
else:
    os = _private_os()


def read_file(path: str) -> bytes:
    with FileIO(path) as file:
        return file.readall()


def limit_resources(*, is_confined: bool) -> None:
    """No process leaves a core dump, and changed code gets only so much memory and disk."""
    if sys.platform == "win32":
        return
    import resource

    resource.setrlimit(resource.RLIMIT_CORE, (0, resource.getrlimit(resource.RLIMIT_CORE)[1]))
    if is_confined:
        for kind, most in ((resource.RLIMIT_DATA, MEMORY_BYTES), (resource.RLIMIT_FSIZE, _FILE_BYTES)):
            with contextlib.suppress(ValueError, OSError):  # the limit is lower already, or macOS refuses it
                resource.setrlimit(kind, (most, most))


def treat_break_as_interrupt() -> None:
    """On Windows, the session can send only Ctrl+Break."""
    if sys.platform == "win32":
        signal.signal(signal.SIGBREAK, signal.default_int_handler)


def limit_cpu_time(seconds: float) -> None:
    """The signal ends the process even inside native code. CPU time is the same however busy the machine is."""
    if sys.platform != "win32":
        signal.setitimer(signal.ITIMER_PROF, seconds)
        return
    is_watched = bool(_cpu_deadline)
    _cpu_deadline[:] = [process_time() + seconds]
    if not is_watched:
        start_new_thread(_exit_at_cpu_deadline, ())  # not through `threading`, where tests would count it


def _exit_at_cpu_deadline() -> None:
    """Windows has no such timer. Native code that never lets this thread run is left to the limit by the clock."""
    while process_time() < _cpu_deadline[0]:
        sleep(_SECONDS_BETWEEN_LOOKS)
    os._exit(OUT_OF_CPU_TIME)


def write_stack_before(seconds: float, file: FileIO) -> None:
    """Windows has no signal that asks for a stack, so there it is written just before the time is up."""
    if sys.platform == "win32":
        faulthandler.dump_traceback_later(0.9 * seconds, file=file)


class OpenFile(NamedTuple):
    """A descriptor that a fork would share with its parent."""

    number: int
    position: int
    is_read_only: bool


def open_files(own_folder: str) -> list[OpenFile]:
    """The sockets, and the named files that are open for reading, apart from the probe's own. Only Linux forks."""
    import fcntl

    found = []
    for name in os.listdir("/proc/self/fd"):
        with contextlib.suppress(OSError):
            number, link = int(name), f"/proc/self/fd/{name}"
            status, access = os.fstat(number), fcntl.fcntl(number, fcntl.F_GETFL) & os.O_ACCMODE
            is_named_file = stat.S_ISREG(status.st_mode) and status.st_nlink > 0  # pytest captures into nameless ones
            if stat.S_ISSOCK(status.st_mode):
                found.append(OpenFile(number, 0, False))
            elif is_named_file and access != os.O_WRONLY and not os.readlink(link).startswith(own_folder):
                found.append(OpenFile(number, os.lseek(number, 0, os.SEEK_CUR), access == os.O_RDONLY))
    return found


def reopen(file: OpenFile) -> None:
    """Give this process its own position in the file, where it stood when the tests had been collected."""
    private = os.open(f"/proc/self/fd/{file.number}", os.O_RDONLY)
    os.lseek(private, file.position, os.SEEK_SET)
    os.dup2(private, file.number, os.get_inheritable(file.number))
    os.close(private)
