"""Which tests run a statement."""

import numpy as np

from faultlens.localization.case import Case, Evidence
from faultlens.localization.formulas import Vector


def coverage(case: Case) -> Evidence:
    spectrum, failing = case.spectrum, len(case.tests)
    beside_best = case.ochiai / case.ochiai.max()
    features = {
        "highest_ochiai": (beside_best > 0.999) * 1.0,
        "best_of_class": _best_of_class(case, beside_best),
        "passing_tests": np.log1p(spectrum.passed),
        "failing_tests_elsewhere": np.log1p(failing - case.failed),
    }

    def reason(site: int) -> str:
        failed, passed, passing = int(case.failed[site]), int(spectrum.passed[site]), len(spectrum.passing)
        if not failed:
            return "run by no failing test"
        if failed < failing:
            failures = f"{failed} of the {failing} failing tests"
        else:
            failures = {1: "the failing test", 2: "both failing tests"}.get(failing, f"all {failing} failing tests")
        verb = "run" if spectrum.was_executed[site] else "used"
        if not passing:
            return f"{verb} by {failures}; no test passes"
        if passing == 1:
            return f"{verb} by {failures} and {'' if passed else 'not '}by the passing one"
        return f"{verb} by {failures} and by {passed or 'none'} of the {passing} passing ones"

    return Evidence(features, reason)


def _best_of_class(case: Case, values: Vector) -> Vector:
    """For each site, the highest value in its class; outside classes, in its module."""
    numbers: dict[tuple[str, str], int] = {}
    owners = [
        numbers.setdefault((unit.path, unit.name.rpartition(".")[0]), len(numbers)) for unit in case.spectrum.units
    ]
    owner_of = np.array(owners)[case.spectrum.unit_of]
    best = np.zeros(len(numbers))
    np.maximum.at(best, owner_of, values)
    return np.take(best, owner_of)
