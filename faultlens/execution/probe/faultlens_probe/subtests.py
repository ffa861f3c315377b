"""Gives each subtest a segment, so that those which pass speak for their lines when another fails."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Iterator
from typing import Any, Callable


def wrap_subtests(owner: Any, method: str, observe: Callable[[], contextlib.AbstractContextManager[None]]) -> None:
    """Run the body of each `with owner.method():` inside `observe()`, which sees an exception before it is caught."""
    original = getattr(owner, method, None)
    if original is None or hasattr(original, "observed_by_probe"):
        return

    @functools.wraps(original)
    @contextlib.contextmanager
    def subtest(*args: Any, **parameters: Any) -> Iterator[Any]:
        __tracebackhide__ = True
        with original(*args, **parameters) as value, observe():
            yield value

    subtest.observed_by_probe = True  # type: ignore[attr-defined]
    setattr(owner, method, subtest)
