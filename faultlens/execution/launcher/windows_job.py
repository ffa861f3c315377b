"""A process group on Windows: a Job Object, whose processes end when the last handle to it is closed."""

import ctypes
import signal
import struct
import subprocess
import sys
import time
from collections.abc import Sequence
from typing import Any

assert sys.platform == "win32"

_CREATE_SUSPENDED = 4
_PROCESS_ALL_ACCESS = 0x1F0FFF
_ACCOUNTING, _EXTENDED_LIMITS = 1, 9  # kinds of information about a job
_ACCOUNTING_FIELDS = struct.Struct("40xI4x")  # the number of running processes
_LIMIT_FIELDS = struct.Struct("16xINNINII0Q48x4N")  # flags, and limits that are not used
_KILL_ON_CLOSE, _NO_CRASH_DIALOG = 0x2000, 0x400
_SECONDS_TO_DIE = 2.0

_kernel32 = ctypes.WinDLL("kernel32", use_last_error=True)
_kernel32.CreateJobObjectW.restype = _kernel32.OpenProcess.restype = ctypes.c_void_p


class WindowsJob:
    """Starts its leader, which runs only once it is in the job: an environment's python.exe starts another at once."""

    def __init__(
        self, command: Sequence[str], options: dict[str, Any], pass_fds: Sequence[int], *, uses_sigio: bool
    ) -> None:
        flags = _CREATE_SUSPENDED | subprocess.CREATE_NEW_PROCESS_GROUP
        self.leader = subprocess.Popen(command, creationflags=flags, **options)
        self._job = ctypes.c_void_p(_kernel32.CreateJobObjectW(None, None))
        limits = _LIMIT_FIELDS.pack(_KILL_ON_CLOSE | _NO_CRASH_DIALOG, *[0] * 10)
        _kernel32.SetInformationJobObject(self._job, _EXTENDED_LIMITS, limits, len(limits))
        process = ctypes.c_void_p(_kernel32.OpenProcess(_PROCESS_ALL_ACCESS, False, self.leader.pid))
        _kernel32.AssignProcessToJobObject(self._job, process)
        ctypes.WinDLL("ntdll").NtResumeProcess(process)
        _kernel32.CloseHandle(process)

    def interrupt(self) -> None:
        """Ctrl+C cannot be sent to one group, so the probe treats Ctrl+Break like it."""
        self.leader.send_signal(signal.CTRL_BREAK_EVENT)

    def kill(self) -> None:
        """It waits for all of them, since a file cannot be removed while one has it open."""
        _kernel32.TerminateJobObject(self._job, 1)
        self.leader.kill()  # in case a job that we are in has kept it out of ours
        deadline = time.monotonic() + _SECONDS_TO_DIE
        while self._count_running() and time.monotonic() < deadline:
            time.sleep(0.005)

    def _count_running(self) -> int:
        facts = ctypes.create_string_buffer(_ACCOUNTING_FIELDS.size)
        _kernel32.QueryInformationJobObject(self._job, _ACCOUNTING, facts, len(facts), None)
        return int(_ACCOUNTING_FIELDS.unpack(facts.raw)[0])

    def close(self) -> None:
        _kernel32.CloseHandle(self._job)
        self._job = ctypes.c_void_p()
