"""What sets a program's run apart from a suite's. These weights are chosen, since the fitted ones saw only suites."""

from collections.abc import Iterator

import numpy as np

from faultlens.localization.failing_tests.failures import FailureGroup
from faultlens.localization.failing_tests.statements import StatementFacts
from faultlens.localization.features import Feature


def features(group: FailureGroup) -> Iterator[Feature]:
    spectrum = group.spectrum
    if not spectrum.code.run.ran_program:
        return
    # The few passing commands were picked as a contrast, so each says more than one test among hundreds.
    # Links would mislead here: each use of a script's variable leads to all its assignments, run or not.
    yield Feature("program.failing_only", spectrum.was_executed & (group.context.passing_runs == 0), weight=1.0)
    # A script runs these itself, where under tests they run on import and are no candidates.
    raising = {spectrum.code.statement_at(*test.failure.signature[1:]) for test in group.tests if test.failure}
    is_routine = [_is_routine(one) and one not in raising for one in group.statements]
    yield Feature("program.routine", np.array(is_routine), weight=-3.0)


def _is_routine(statement: StatementFacts) -> bool:
    """An import, a docstring, `if __name__ == "__main__":`, or a call under that which only starts the program."""
    if statement.kind in ("Import", "ImportFrom") or "docstring" in statement.traits or _is_main_guard(statement):
        return True
    return _is_main_guard(statement.parent) and "main" in statement.calls and statement.kind in ("Expr", "Raise")


def _is_main_guard(statement: StatementFacts | None) -> bool:
    return statement is not None and statement.kind == "If" and statement.names == ("__name__",)
