"""Records a run of a session, and reuses what it can."""

from collections.abc import Callable
from dataclasses import replace

from faultlens.execution.incremental.increment import Increment
from faultlens.execution.incremental.reusing import followed_by
from faultlens.execution.recording import examined, record_lines
from faultlens.execution.runs import Run
from faultlens.execution.session import Session


def record_increment(
    session: Session,
    increment: Increment,
    *,
    failing_first: bool = False,
    on_outcomes: Callable[[Run], None] = lambda run: None,
) -> Run:
    """All tests, with their failures examined. The run is kept for the next.

    `on_outcomes` gets it before any failing test has run a second time.
    """

    def first_run() -> Run:
        session.reuse = increment.reuse if failing_first else replace(increment.reuse, first=())
        fresh = Run(session.table, ()) if increment.reuse.is_all else record_lines(session)
        while increment.widen_after(fresh):
            if increment.why_all is not None:
                return first_run()
            session.reuse = replace(increment.reuse, tests=[*increment.reuse.tests, *fresh.by_id], first=())
            fresh = followed_by(fresh, record_lines(session))
        on_outcomes(whole := increment.complete(fresh))
        return whole

    run = examined(session, first_run)
    if surprise := increment.surprise_in(run):
        increment.reuse_nothing(surprise)
        return record_increment(session, increment)
    return increment.save(run)
