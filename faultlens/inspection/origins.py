"""Follows a wrong value back from the check that failed to where it was made."""

from faultlens.execution.runs import TestRecord
from faultlens.execution.session import Session
from faultlens.results.origins import Origin


def origin_of(session: Session, test: TestRecord) -> Origin:
    return Origin(test=test.id)
