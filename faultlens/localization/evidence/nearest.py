"""What sets a failing test apart from the passing tests most like it."""

import numpy as np

from faultlens.localization.case import Case, Evidence, Scene, short_name
from faultlens.localization.formulas import Vector


def nearest(case: Case) -> Evidence:
    spectrum = case.spectrum

    def reason(site: int) -> str | None:
        for test in case.witnesses:
            neighbours = case.scene.neighbours.get(test.id)
            is_telling = neighbours and neighbours[0].likeness > 0.5 and neighbours[0].id != test.id
            if neighbours and is_telling and site in spectrum.rows[test.id] and site not in neighbours[0].row:
                return f"not run by {short_name(neighbours[0].id)}, the passing test most like {short_name(test.id)}"
        return None

    return Evidence(case.average(_differences), reason)


def _differences(scene: Scene, test: str) -> dict[str, Vector]:
    spectrum = scene.spectrum
    ran = spectrum.mask(spectrum.rows[test])
    neighbours = scene.neighbours.get(test, [])
    shared = np.zeros(spectrum.size)
    for neighbour in neighbours:
        shared[neighbour.row] += 1 / len(neighbours)
    return {"missed_by_nearest_passing": ran * (1 - shared)}
