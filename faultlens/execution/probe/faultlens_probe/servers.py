"""Chooses what keeps a runner's process for later runs, if the session has asked for that."""

from __future__ import annotations

import threading
from typing import TYPE_CHECKING

from .reporter import Reporter
from .system import os

if TYPE_CHECKING:
    from .fork_server import ForkServer
    from .trial_server import TrialServer


def server_for(reporter: Reporter) -> ForkServer | TrialServer | None:
    if reporter.setup.pipes is not None:
        from . import fork_server

        return fork_server.ForkServer(reporter, reporter.setup.pipes)
    if reporter.setup.only_serves:
        from . import trial_server

        return trial_server.TrialServer(reporter)
    return None


def leave_threads_behind(reporter: Reporter) -> None:
    """At the very end of a later run: a thread that a test left running would keep the process from ending."""
    if reporter.request.tests is not None and threading.active_count() > 1:
        os._exit(0)
