import contextlib
import sys

import pytest
from shop import session

from faultlens.execution.sandbox.permissions import Permissions


@pytest.fixture
def confine(python, monkeypatch):
    """Opens a session in a copy of a project. A kind such as "landlock 2" uses no more than that level."""

    def make(root, kind=None, timeout=30, **permissions):
        kind, _, level = (kind or "").partition(" ")
        if kind:
            monkeypatch.setenv("FAULTLENS_SANDBOX", kind)
        if level:
            _use_landlock_level(int(level), monkeypatch)
        copy = session(root, python=python, timeout=timeout).in_copy(Permissions(**permissions))
        if kind not in ("", copy.sandbox.kind):
            assert not any(": it let" in refusal for refusal in copy.sandbox.refusals), copy.sandbox.refusals
            pytest.skip(f"no {kind} here")
        return opened.enter_context(copy)

    with contextlib.ExitStack() as opened:
        yield make


def _use_landlock_level(level, monkeypatch):
    if sys.platform == "linux":
        from faultlens.execution.sandbox.landlock import file_rules

        real = file_rules.kernel_level
        monkeypatch.setattr(file_rules, "kernel_level", lambda: min(level, real()))
