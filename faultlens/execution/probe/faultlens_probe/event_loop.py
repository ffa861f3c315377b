"""Lets a process be forked although importing the project has made asyncio's default event loop.

Such a loop holds a pair of sockets with which it wakes itself. Each fork gets a pair and a selector of its own.
"""

from __future__ import annotations

import sys
from typing import Any


def idle_loop() -> Any:
    """The main thread's loop, if it is asyncio's own and waits for nothing but its wake-up socket. Else None."""
    policy = getattr(sys.modules.get("asyncio.events"), "_event_loop_policy", None)
    loop: Any = getattr(getattr(policy, "_local", None), "_loop", None)
    if type(loop).__module__ != "asyncio.unix_events" or loop.is_closed() or loop.is_running():
        return None
    return loop if len(loop._selector.get_map()) == 1 and not loop._signal_handlers else None


def sockets_of(loop: Any) -> set[int]:
    return set() if loop is None else {loop._ssock.fileno(), loop._csock.fileno()}


def renew(loop: Any) -> None:
    """In a fork. Nothing is taken off the old selector, since the parent shares it."""
    if loop is not None:
        for shared in (loop._selector, loop._ssock, loop._csock):
            shared.close()
        loop._selector = type(loop._selector)()
        loop._internal_fds -= 1
        loop._make_self_pipe()
        sys.modules["asyncio"].set_event_loop(loop)  # from Python 3.12, a fork forgets it
