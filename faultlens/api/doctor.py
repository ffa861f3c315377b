"""`faultlens.doctor`: what is detected about a project."""

from faultlens.execution.checkup import Checkup, check_up
from faultlens.project.root import StrPath, find_project


def doctor(path: StrPath = ".", *, python: StrPath | None = None) -> Checkup:
    """Facts by topic, and problems, as sentences for a person. None of the project's code is run."""
    return check_up(find_project(path), python)
