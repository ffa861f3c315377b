"""For a test that fails only after another: the places where the first can leave something for the second."""

import numpy as np

from faultlens.localization.case import Case, Evidence, Scene, short_name
from faultlens.localization.formulas import Vector
from faultlens.localization.sites import Site


def leaked_state(case: Case) -> Evidence:
    features = case.average(_leaks)

    def reason(site: int) -> str | None:
        for test in case.witnesses:
            if test.polluters and features["leaks_state"][site]:
                return f"holds or changes state that {short_name(test.polluters[0])} leaves for {short_name(test.id)}"
        return None

    return Evidence(features, reason)


def _leaks(scene: Scene, test_id: str) -> dict[str, Vector]:
    spectrum = scene.spectrum
    tests = spectrum.code.tests_by_id
    leaks = np.zeros(spectrum.size)
    for polluter in filter(tests.__contains__, tests[test_id].polluters):
        ran = [spectrum.sites[site] for site in spectrum.row(tests[polluter].blocks)]
        lasting = {name: site for site in ran if _outlives_a_call(site) for name in site.writes}
        for site in ran:
            if site.function is not None and not site.is_definition:
                for name in site.writes:
                    holder = lasting.get(name.lstrip("."))
                    if holder is not None and (holder.unit is site.unit or not holder.unit.is_function):
                        leaks[spectrum.indices([site, holder])] = 1
    return {"leaks_state": leaks}


def _outlives_a_call(site: Site) -> bool:
    return "mutable default" in site.traits or not site.unit.is_function
