"""When a statement first ran. What a test meets early is mostly set-up, and earlier checks have passed over it."""

from collections.abc import Iterator

import numpy as np

from faultlens.execution.runs import TestRecord
from faultlens.localization.failing_tests.failures import FailureGroup, RunContext
from faultlens.localization.failing_tests.spectrum import Spectrum
from faultlens.localization.failing_tests.statements import StatementFacts
from faultlens.localization.features import Feature, Indices, Vector

ORDER = 8
_UNKNOWN_LATENESS = 0.7


def features(group: FailureGroup) -> Iterator[Feature]:
    values = group.average(_moments)
    after_check = values["after_last_check"]
    is_telling = after_check[group.candidates].mean() < 0.5

    def reason(row: int) -> str | None:
        if not is_telling or after_check[row] < 0.999:
            return None
        for test in group.sample:
            check, start = _last_step(group.spectrum, test, group.spectrum.in_order(test.alone))
            if check is not None and _ran_only_after(group.spectrum, test, row, check, start):
                return f"first run after {group.context.name_of(test.id)} got past its check at line {check.line}"
        return None

    yield Feature("order.first_run_late", values["first_run_late"])
    yield Feature("order.function_entered_late", values["function_entered_late"])
    yield Feature("order.after_last_check", after_check, reason)


def _moments(context: RunContext, test: TestRecord) -> dict[str, Vector]:
    spectrum = context.spectrum
    order = spectrum.in_order(test.alone)  # only a second run is sure to be in order
    own = order[spectrum.is_source[order]]
    lateness = np.zeros(spectrum.size)
    if len(own) > 1:
        lateness[own] = np.sqrt(np.arange(1, len(own) + 1) / len(own))
    else:
        lateness[spectrum.was_executed] = _UNKNOWN_LATENESS
    earliest = -spectrum.best_of_unit(np.where(lateness > 0, -lateness, -np.inf))
    entered = np.where(np.isfinite(earliest), earliest, 0.0)
    for values in (lateness, entered):  # a constant matters from the moment when it is first read
        first_read = np.full(spectrum.size, np.inf)
        is_reader = values[spectrum.link_from] > 0
        np.minimum.at(first_read, spectrum.link_to[is_reader], values[spectrum.link_from[is_reader]])
        is_constant = (values == 0) & np.isfinite(first_read)
        values[is_constant] = first_read[is_constant]
    after_check = np.zeros(spectrum.size)
    after_check[spectrum.with_links(order[_last_step(spectrum, test, order)[1] :])] = 1
    return {"first_run_late": lateness, "function_entered_late": entered, "after_last_check": after_check}


def _last_step(spectrum: Spectrum, test: TestRecord, order: Indices) -> tuple[StatementFacts | None, int]:
    """The test's last check above the line where it failed, and the position in `order` of what follows the check."""
    if (failed_at := spectrum.failing_statement(test)) is None:
        return None, 0
    in_test = np.flatnonzero(spectrum.unit_of[order] == spectrum.unit_of[spectrum.row_of[failed_at]]).tolist()
    own = {spectrum.statements[order[position]]: position for position in in_test}
    checks = [one for one in own if one.line < failed_at.line and one not in failed_at.parents and _is_check(one)]
    check = max(checks, key=lambda one: one.line, default=None)
    return check, next((position for one, position in own.items() if check is None or one.line > check.line), 0)


def _is_check(statement: StatementFacts) -> bool:
    return statement.kind == "Assert" or any(name.startswith(("assert", "raises")) for name in statement.calls)


def _ran_only_after(spectrum: Spectrum, test: TestRecord, row: int, check: StatementFacts, start: int) -> bool:
    """Whether the record shows it. Blocks, such as a child process's, have no order among them."""
    order, check_row = spectrum.in_order(test.alone).tolist(), spectrum.row_of[check]
    holding = [rows for block in test.alone if row in (rows := spectrum.in_order((block,)))]
    if len(holding) != 1 or check_row not in holding[0] or check in spectrum.statements[order[start]].parents:
        return False
    return bool(order.index(check_row) < start <= order.index(row))
