import random

import pytest

from faultlens.localization.joining import pool, with_report
from faultlens.results.suspects import Ranking, Suspect, SuspectFile


def ranking(reason, **scores):
    suspects = tuple(
        Suspect(path=f"{name}.py", line=1, end_line=2, name=name, score=score, reasons=(reason, "shared"))
        for name, score in scores.items()
    )
    files = tuple(SuspectFile(path=suspect.path, score=suspect.score) for suspect in suspects)
    return Ranking(files=files, functions=suspects, lines=suspects)


def test_the_report_breaks_a_tie_of_the_tests_and_reasons_are_merged():
    both = with_report(ranking("ran", a=0.5, b=0.5), ranking("named", c=0.6, b=0.4))
    assert [suspect.name for suspect in both.functions] == [suspect.name for suspect in both.lines] == ["b", "a", "c"]
    assert [file.path for file in both.files] == ["b.py", "a.py", "c.py"]
    assert both.functions[0].reasons == ("ran", "shared", "named")


def test_a_chance_overlap_hides_neither_strong_suspect():
    both = with_report(ranking("ran", a=0.95, x=0.05), ranking("named", b=0.95, x=0.05))
    assert [suspect.name for suspect in both.functions] == ["a", "b", "x"]


def test_an_empty_side_changes_nothing():
    one = ranking("ran", a=0.7, b=0.3)
    assert with_report(one, Ranking()) == with_report(Ranking(), one) == one


def test_pooled_scores_are_probabilities_and_keep_a_fifth_of_each_side():
    generator = random.Random(0)
    for _ in range(300):
        sides = []
        for _ in range(2):
            masses = {key: generator.random() ** 8 for key in generator.sample(range(12), generator.randint(1, 8))}
            sides.append({key: mass / sum(masses.values()) for key, mass in masses.items()})
        pooled = pool(*sides)
        assert sum(pooled.values()) == pytest.approx(1)
        assert list(pooled.values()) == sorted(pooled.values(), reverse=True)
        assert all(pooled[key] >= 0.2 * score for side in sides for key, score in side.items())
