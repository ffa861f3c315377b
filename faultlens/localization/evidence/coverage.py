"""Which tests run a statement."""

import numpy as np

from faultlens.localization.case import Case, Evidence


def coverage(case: Case) -> Evidence:
    spectrum, failing = case.spectrum, len(case.tests)
    failing_share = case.failed / failing
    features = {
        "ochiai": case.ochiai,
        "failing_share": failing_share,
        "log_failing_share": np.log(np.maximum(failing_share, 0.01)),
        "passing_tests": np.log1p(spectrum.passed),
        "best_in_function": spectrum.best_of_unit(case.ochiai),
        "function_passing": np.log1p(spectrum.best_of_unit(spectrum.passed)),
        "rel_ochiai": case.ochiai / max(case.ochiai.max(), 1e-9),
        "no_passing": (spectrum.passed == 0) * 1.0,
        "same_count": np.log(_ties(case)),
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


def _ties(case):
    key = case.spectrum.passed * 1000 + case.failed + case.spectrum.unit_of * 1e9
    _, inverse, counts = np.unique(key, return_inverse=True, return_counts=True)
    return counts[inverse] * 1.0
