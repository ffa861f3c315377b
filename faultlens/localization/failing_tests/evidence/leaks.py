"""For a test that fails only after another: the places where the first can leave something for the second."""

from collections.abc import Iterator

from faultlens.localization.failing_tests.failures import FailureGroup
from faultlens.localization.failing_tests.spectrum import Spectrum
from faultlens.localization.features import Feature

ORDER = 3


def features(group: FailureGroup) -> Iterator[Feature]:
    name_of, reasons = group.context.name_of, dict[int, str]()
    shares = [0.0] * len(group.statements)
    for test in group.sample:
        leaking = {row: polluter for polluter in test.polluters for row in _lasting_state(group.spectrum, polluter)}
        for row, polluter in leaking.items():
            shares[row] += 1 / len(group.sample)
            reasons.setdefault(row, f"may hold or change state that {name_of(polluter)} leaves for {name_of(test.id)}")
    yield Feature("leaks.lasting_state", shares, reasons.get, weight=3.0)


def _lasting_state(spectrum: Spectrum, test_id: str) -> Iterator[int]:
    """The rows at which the test changes something that outlives a call, and those that create it."""
    test = spectrum.code.tests_by_id.get(test_id)
    reached = [spectrum.statements[row] for row in spectrum.reached(test.blocks if test else ())]
    holders = (one for one in reached if "mutable default" in one.traits or not one.unit.is_function)
    holder_of = {name: holder for holder in holders for name in holder.writes}
    for statement in reached:
        if statement.function is not None and not statement.is_definition:
            for name in statement.writes:
                holder = holder_of.get(name.lstrip("."))
                if holder is not None and (holder.unit is statement.unit or not holder.unit.is_function):
                    yield from (spectrum.row_of[statement], spectrum.row_of[holder])
