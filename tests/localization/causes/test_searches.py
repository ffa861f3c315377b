import random

from faultlens.localization.causes.history import Bisection
from faultlens.localization.causes.minimizing import minimize


def test_minimizing_finds_exactly_what_is_needed():
    chance = random.Random(1)
    for _ in range(300):
        items = list(range(chance.randint(1, 40)))
        needed = set(chance.sample(items, chance.randint(1, min(4, len(items)))))
        assert minimize(items, needed.issubset) == sorted(needed)


def bisected(verdicts, likely, relevant):
    asked = []
    search = Bisection(len(verdicts), lambda number: asked.append(number) or verdicts[number], likely, relevant)
    search.run()
    assert len(asked) == len(set(asked))
    return search, asked


def test_bisection_finds_the_turn_whatever_the_hints():
    chance = random.Random(1)
    for _ in range(500):
        length = chance.randint(2, 300)
        guilty = chance.randrange(length - 1)
        verdicts = ["bad" if number <= guilty else "good" for number in range(length)]
        for number in chance.sample(range(length), length // 20):
            if number not in (0, guilty, guilty + 1, length - 1):
                verdicts[number] = "unknown"
        relevant = sorted(chance.sample(range(length), chance.randint(0, length)))
        search, _ = bisected(verdicts, chance.sample(range(length), 2), relevant)
        assert (search.bad, search.good) == (guilty, guilty + 1)


def test_a_right_hint_takes_two_probes():
    assert bisected(["bad"] * 700 + ["good"] * 300, [699, 5], range(1000))[1] == [700, 699]


def test_a_short_good_stretch_before_which_the_test_cannot_run():
    search, _ = bisected(["bad"] * 40 + ["good"] * 2 + ["unknown"] * 200, [], range(242))
    assert (search.bad, search.good) == (39, 40)


def test_a_test_that_never_passed():
    search, asked = bisected(["bad"] * 1000, [], range(1000))
    assert search.good is None
    assert len(asked) <= 12
