"""Pollution as a cause: the test that leaves state behind, the state, and the line that left it."""

from faultlens.execution.runs import Run
from faultlens.execution.session import Session
from faultlens.results.causes import Cause


def pollution_causes(session: Session, run: Run) -> list[Cause]:
    return []
