"""Starts recording in a Python process that a test has started, then runs the `sitecustomize` that this one hides.

Any Python may find this file, so it is written for all of them.
"""

import os
import sys


def _record_child() -> None:
    if "FAULTLENS_PROBE_OWNER" in os.environ and sys.hexversion >= 0x03090000:
        try:
            __import__("faultlens_probe.recorder").recorder.record_child(os.environ["FAULTLENS_PROBE_OWNER"])
        except (OSError, ImportError, ValueError):  # the run is over or out of reach; the child must still work
            return


def _run_hidden_module() -> None:
    here = os.path.dirname(os.path.abspath(__file__))
    whole_path = sys.path[:]
    this_module = sys.modules.pop("sitecustomize")
    sys.path[:] = [entry for entry in whole_path if os.path.abspath(entry) != here]
    try:
        __import__("sitecustomize")
    except ImportError:
        sys.modules["sitecustomize"] = this_module
    finally:
        sys.path.append(here)


if __name__ == "sitecustomize":
    _run_hidden_module()
    _record_child()
