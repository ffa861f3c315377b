"""What sets a failing test apart from the passing tests most like it."""

from collections.abc import Iterator

import numpy as np

from faultlens.execution.runs import TestRecord
from faultlens.localization.failing_tests.failures import FailureGroup, RunContext
from faultlens.localization.features import Feature, Mask, Vector

ORDER = 6
_MUCH_ALIKE = 0.5


def features(group: FailureGroup) -> Iterator[Feature]:
    context = group.context

    def reason(row: int) -> str | None:
        for test in group.sample:
            for nearest in context.similar.get(test.id, [])[:1]:
                if nearest.likeness > _MUCH_ALIKE and context.once(_run_by_one_only, test.id, nearest.id)[row]:
                    passing, failing = context.name_of(nearest.id), context.name_of(test.id)
                    return f"not run by {passing}, a passing {group.spectrum.code.run.test_noun} much like {failing}"
        return None

    missed = group.average(_missed)["missed"]
    yield Feature("nearest.missed", missed, reason)
    yield Feature("nearest.missed_in_suite", context.weight_of_passing * missed)


def _missed(context: RunContext, test: TestRecord) -> dict[str, Vector]:
    similar, missed = context.similar.get(test.id, []), np.ones(context.spectrum.size)
    for other in similar:
        missed[other.reached] -= 1 / len(similar)
    return {"missed": missed}


def _run_by_one_only(context: RunContext, failing_id: str, similar_id: str) -> Mask:
    spectrum = context.spectrum
    failing, similar = spectrum.code.tests_by_id[failing_id], spectrum.code.tests_by_id[similar_id]
    if similar.outcome != "passed":  # only a subtest of it passed
        return np.zeros(spectrum.size, bool)
    return spectrum.count_runs([failing.blocks + failing.alone]) > spectrum.count_runs([similar.blocks])
