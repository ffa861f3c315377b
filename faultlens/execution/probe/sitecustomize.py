"""Loads the probe as a Python process starts, removes the traces of that, and runs any other `sitecustomize`.

In a process that a test has started, it also starts recording. Any Python may find this file, so it is written for
all of them.
"""

import os
import sys

_HERE = os.path.dirname(os.path.abspath(__file__))
_CAN_RECORD = sys.hexversion >= 0x03090000


def _restore_environment() -> None:
    """Show the child the variables that its test gave it. Its own children still inherit the probe's."""
    if "FAULTLENS_PROBE_ADDED" not in os.environ:
        return
    added = ["FAULTLENS_PROBE_ADDED"] + os.environ["FAULTLENS_PROBE_ADDED"].split()  # noqa: RUF005
    inherited = dict(os.environ)
    entries = os.environ.get("PYTHONPATH", "").split(os.pathsep)
    if _HERE in entries:
        entries.remove(_HERE)
    os.environ["PYTHONPATH"] = os.pathsep.join(entries)
    for name in added:
        if name != "PYTHONPATH" or not entries:
            os.environ.pop(name, None)
    for name, value in inherited.items():
        os.putenv(name, value)


def _run_hidden_module() -> None:
    this_module = sys.modules.pop("sitecustomize")
    try:
        __import__("sitecustomize")
    except ImportError:
        sys.modules["sitecustomize"] = this_module


def _record_child(owner: str) -> None:
    try:
        __import__("faultlens_probe.recorder").recorder.record_child(owner)
    except (OSError, ImportError, ValueError):  # the run is over or out of reach; the child must still work
        return


if __name__ == "sitecustomize":
    _owner = os.environ.get("FAULTLENS_PROBE_OWNER")
    if _CAN_RECORD:
        __import__("faultlens_probe")  # its modules are found through it from now on
    sys.path[:] = [entry for entry in sys.path if os.path.abspath(entry) != _HERE]
    _restore_environment()
    _run_hidden_module()
    if _owner and _CAN_RECORD:
        _record_child(_owner)
