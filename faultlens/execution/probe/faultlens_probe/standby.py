"""A pytest plug-in that waits for its run, with pytest and the libraries already imported. PYTEST_DONT_REWRITE

pytest loads it after the installed plug-ins and before any `conftest.py`, so no code of the project has run yet.
"""

from __future__ import annotations

import contextlib
import json
import os
import subprocess
import warnings
from importlib import import_module, invalidate_caches

from . import FOLDER_VARIABLE, STANDBY_VARIABLE
from .files import has_imported_editable_code


def _wait() -> None:
    libraries, plug_ins = json.loads(os.environ.pop(STANDBY_VARIABLE))
    del os.environ["PYTEST_PLUGINS"]
    os.environ.update({} if plug_ins is None else {"PYTEST_PLUGINS": plug_ins})
    for name in libraries:
        with warnings.catch_warnings(), contextlib.suppress(Exception):
            warnings.simplefilter("ignore")
            import_module(name)
    with open(0, "rb", buffering=0, closefd=False) as pipe:
        if not (line := pipe.readline()):
            os._exit(0)
    command, folder, log = json.loads(line)
    os.environ[FOLDER_VARIABLE] = folder
    with open(log, "ab") as output:
        os.dup2(output.fileno(), 1)
        os.dup2(output.fileno(), 2)
    if has_imported_editable_code():  # it may have been edited while this process waited
        if os.name == "nt":  # there `exec` starts another process, and does not wait for it
            os._exit(subprocess.call(command))
        os.execv(command[0], command)
    invalidate_caches()


_wait()
pytest_plugins = ["faultlens_probe.plugin"]
