import random

import pytest

from faultlens.reviews.history import FLOOR, ReviewerScores, learn, weights_of
from faultlens.reviews.reviewers import OF_A_FOLDER


@pytest.mark.parametrize("seed", range(20))
def test_weights_sum_to_one_and_keep_their_floor(seed):
    rng = random.Random(seed)
    records = {name: ReviewerScores() for name in OF_A_FOLDER[: rng.randint(1, 6)]}
    skills = {name: rng.random() for name in records}
    for _ in range(150):
        is_true = rng.random() < 0.5
        learn(records, [name for name in records if (rng.random() < skills[name]) == is_true], is_true=is_true)
        weights = weights_of(records)
        assert sum(weights.values()) == pytest.approx(1)
        assert min(weights.values()) >= FLOOR
    assert {len(record.scores) for record in records.values()} == {100}


@pytest.mark.parametrize("seed", range(20))
def test_a_reviewer_that_is_always_right_gains_weight(seed):
    rng, records = random.Random(seed), {name: ReviewerScores() for name in "abcd"}
    for _ in range(30):
        is_true = rng.random() < 0.5
        learn(records, ["a"] * is_true + [name for name in "bcd" if rng.random() < 0.5], is_true=is_true)
    weights = weights_of(records)
    assert weights["a"] == max(weights.values()) > 0.3


def test_the_formulas():
    records = {name: ReviewerScores() for name in "ab"}
    assert learn(records, ["a"], is_true=True) == pytest.approx({"a": 0.8, "b": 0.1})
    assert (records["a"].moved, records["b"].moved) == (0.035, -0.035)
    assert weights_of(records)["a"] == pytest.approx(0.66819 + 0.035, abs=1e-4)
