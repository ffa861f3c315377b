"""Makes all the experiments that a failing run calls for."""

from faultlens.execution.runs import Run
from faultlens.execution.session import Session
from faultlens.localization.causes.options import ExperimentOptions
from faultlens.localization.causes.pollution import pollution_causes
from faultlens.results.causes import Cause, ExperimentLog


def find_causes(
    session: Session, run: Run, since: str | None, options: ExperimentOptions
) -> tuple[list[Cause], ExperimentLog | None]:
    return pollution_causes(session, run), None
