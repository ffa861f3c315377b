import numpy as np
import pytest

from faultlens.localization.failing_tests.formulas import FORMULAS
from faultlens.localization.localizing import FORMULA_NAMES


def test_known_values():
    scores = {name: formula(np.array([2.0]), np.array([6.0]), 4, 9)[0] for name, formula in FORMULAS.items()}
    assert scores == pytest.approx({"ochiai": 2 / 32**0.5, "tarantula": 3 / 7, "dstar": 0.5, "op2": 1.4, "ratio": 0.25})
    assert tuple(FORMULAS) == FORMULA_NAMES


@pytest.mark.parametrize("formula", FORMULAS.values())
def test_finite_and_monotonic_with_the_perfect_suspect_on_top(formula):
    for all_failed in range(5):
        for all_passed in range(5):
            failed, passed = np.indices((all_failed + 1, all_passed + 1), float)
            scores = formula(failed.ravel(), passed.ravel(), all_failed, all_passed).reshape(failed.shape)
            assert np.isfinite(scores).all()
            assert (np.diff(scores, axis=0) >= 0).all() and (np.diff(scores, axis=1) <= 0).all()
            assert scores[-1, 0] == scores.max() and (scores.max() > 0) == (all_failed > 0)
