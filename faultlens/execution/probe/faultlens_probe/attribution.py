"""Wraps parts of pytest and unittest, so that the lines of subtests and of failure messages are told apart."""

from __future__ import annotations

import contextlib
import functools
import sys
from collections.abc import Iterator
from typing import Any, Callable

from . import OUTSIDE_TESTS
from .recorder import Recorder

_EXPLAINERS = {
    "_pytest.assertion.rewrite": ("_saferepr", "_call_reprcompare", "_format_assertmsg"),
    "unittest.case": ("safe_repr", "_common_shorten_repr"),
}


@contextlib.contextmanager
def outside_the_test(recorder: Recorder) -> Iterator[None]:
    previous = recorder.switch(OUTSIDE_TESTS)
    try:
        yield
    finally:
        recorder.switch(previous)


def set_explanations_apart(recorder: Recorder) -> None:
    """Keep out of a test's lines those that run only to explain its failure.

    pytest and unittest call the project's `__repr__` and `__eq__` once an assertion has failed. Only failing
    tests would run those lines, which would make them perfect suspects.
    """
    for module_name, names in _EXPLAINERS.items():
        module = sys.modules.get(module_name)
        for name in names:
            if hasattr(module, name):
                setattr(module, name, _apart(getattr(module, name), recorder))


def _apart(explain: Callable[..., Any], recorder: Recorder) -> Callable[..., Any]:
    @functools.wraps(explain)
    def explain_apart(*args: Any, **options: Any) -> Any:
        __tracebackhide__ = True
        with outside_the_test(recorder):
            return explain(*args, **options)

    return explain_apart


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
