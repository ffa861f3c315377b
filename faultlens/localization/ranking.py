"""Turns scores for sites into ranked statements, functions and files, with their reasons."""

from collections import defaultdict
from collections.abc import Callable

import numpy as np

from faultlens.base.secrets import mask_secrets
from faultlens.localization.formulas import FORMULAS, Vector
from faultlens.localization.fusion import Verdict
from faultlens.localization.spectrum import Spectrum
from faultlens.results.suspects import Ranking, Suspect, SuspectFile

Reasons = Callable[[int], tuple[str, ...]]


def formula_scores(verdict: Verdict, formula: str) -> Vector:
    case = verdict.case
    return FORMULAS[formula](case.failed, case.spectrum.passed, len(case.tests), len(case.spectrum.passing))


def rank(spectrum: Spectrum, chances: Vector, reasons: Reasons, top: int, scores: Vector | None = None) -> Ranking:
    """Chances add up within a function and a file. A formula's `scores` do not: there the best statement counts."""
    chances = _rounded(chances)
    shown = chances if scores is None else _rounded(scores)
    candidates = np.flatnonzero(chances > 0)
    order = candidates[np.lexsort((-chances[candidates], -shown[candidates]))].tolist()
    best_site: dict[int, int] = {}
    for site in order:
        best_site.setdefault(int(spectrum.unit_of[site]), site)
    of_unit = _rounded(spectrum.sum_of_unit(chances)) if scores is None else shown
    of_file: defaultdict[str, float] = defaultdict(float)
    for site in order:
        path = spectrum.sites[site].path
        of_file[path] = of_file[path] + shown[site] if scores is None else of_file.get(path, shown[site])

    def suspect(site: int, *, whole_unit: bool) -> Suspect:
        unit = spectrum.sites[site].unit
        span = unit if whole_unit else spectrum.sites[site]
        return Suspect(
            path=unit.path,
            line=span.line,
            end_line=span.end_line,
            name=unit.name,
            score=float((of_unit if whole_unit else shown)[site]),
            reasons=tuple(map(mask_secrets, reasons(site))),
        )

    functions = sorted(best_site.values(), key=lambda site: -of_unit[site])
    files = sorted(of_file.items(), key=lambda item: -item[1])
    return Ranking(
        files=tuple(SuspectFile(path=path, score=float(f"{score:.5g}")) for path, score in files[:top]),
        functions=tuple(suspect(site, whole_unit=True) for site in functions[:top]),
        lines=tuple(suspect(site, whole_unit=False) for site in order[:top]),
    )


def _rounded(values: Vector) -> Vector:
    """To five digits, so that noise in the last bits cannot reorder a tie."""
    return np.array([float(f"{value:.5g}") if value else 0.0 for value in values.tolist()])
