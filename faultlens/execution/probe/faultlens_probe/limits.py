"""Loaded wherever changed code runs: caps memory and file sizes, and starts the guard. PYTEST_DONT_REWRITE"""

from __future__ import annotations

import contextlib
import json
import os
import sys

from .guard import GUARD_VARIABLE, forbid_escapes

_MEMORY_BYTES = 4 * 1024**3
_FILE_BYTES = 1024**3

if sys.platform != "win32":
    import resource

    for _kind, _most in ((resource.RLIMIT_DATA, _MEMORY_BYTES), (resource.RLIMIT_FSIZE, _FILE_BYTES)):
        with contextlib.suppress(ValueError, OSError):  # the limit is lower already
            resource.setrlimit(_kind, (_most, _most))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))

if GUARD_VARIABLE in os.environ:
    forbid_escapes(**json.loads(os.environ[GUARD_VARIABLE]))
