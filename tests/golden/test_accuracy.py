"""A floor under the accuracy of the ranking, on saved runs of seeded faults. Raise it when the ranking gets better."""

import pytest
from locations import first_hit, units
from seeded_faults import FAULTS, RUNS, seed

import faultlens

# Of the 28 faults, how many must be among the first k statements or functions.
FLOORS = {("statement", 1): 14, ("statement", 5): 19, ("function", 1): 20, ("function", 5): 27}


@pytest.fixture(scope="module")
def faults(tmp_path_factory):
    """For each fault: its project, its saved run, and its path and line."""
    folder = tmp_path_factory.mktemp("faults")
    return [(folder / name, RUNS / f"{name}.run", seed(name, folder / name)) for name in FAULTS]


def as_shipped(root, run):
    found = faultlens.localize(root, runs=[run], top=100)
    return {"statement": found.lines, "function": found.functions}


def by_ochiai_alone(root, run):
    """Other evidence breaks the formula's ties, so they are put back in the order of the source."""
    found = faultlens.localize(root, runs=[run], top=100, formula="ochiai")
    lines = sorted(found.lines, key=lambda suspect: (-suspect.score, suspect.path, suspect.line))
    return {"statement": lines, "function": lines}


def below_the_floor(rank, faults):
    hits = dict.fromkeys(FLOORS, 0)
    for root, run, place in faults:
        ranking = rank(root, run)
        for level, k in FLOORS:
            ranked = units(root, [(suspect.path, suspect.line) for suspect in ranking[level]], level)
            if first_hit(ranked[:k], units(root, [place], level)):
                hits[level, k] += 1
    return {measure: count for measure, count in hits.items() if count < FLOORS[measure]}


def test_the_ranking_is_no_worse(faults):
    assert below_the_floor(as_shipped, faults) == {}


def test_coverage_alone_would_not_do(faults):
    assert below_the_floor(by_ochiai_alone, faults).keys() == FLOORS.keys()
