"""When a statement first ran. What a test meets early is mostly set-up, and earlier checks have passed over it."""

import numpy as np

from faultlens.execution.runs import TestRecord
from faultlens.localization.case import Case, Evidence, Scene
from faultlens.localization.formulas import Indices, Vector
from faultlens.localization.sites import Site
from faultlens.localization.spectrum import Spectrum

_UNKNOWN_LATENESS = 0.7


def execution_order(case: Case) -> Evidence:
    features = case.average(_moments)
    has_earlier_steps = features["after_last_passed_check"][case.candidates].mean() < 0.5

    def reason(site: int) -> str | None:
        is_new = has_earlier_steps and features["after_last_passed_check"][site] == 1
        return "first run after the test's last check that passed" if is_new else None

    return Evidence(features, reason)


def _moments(scene: Scene, test_id: str) -> dict[str, Vector]:
    spectrum = scene.spectrum
    test = spectrum.code.tests_by_id[test_id]
    order = spectrum.in_order(test.alone)  # only a second run is sure to be in order
    own = order[spectrum.is_source[order]]
    lateness = np.where(spectrum.was_executed, 0.0 if len(own) > 1 else _UNKNOWN_LATENESS, 0.0)
    if len(own) > 1:
        lateness[own] = np.sqrt(np.arange(1, len(own) + 1) / len(own))
    entered = -spectrum.best_of_unit(np.where(lateness > 0, -lateness, -1.0)) * (spectrum.best_of_unit(lateness) > 0)
    for values in (lateness, entered):  # a constant matters from the moment when it is first read
        unread = np.full(spectrum.size, np.inf)
        is_reader = values[spectrum.link_from] > 0
        np.minimum.at(unread, spectrum.link_to[is_reader], values[spectrum.link_from[is_reader]])
        is_constant = (values == 0) & np.isfinite(unread)
        values[is_constant] = unread[is_constant]
    last_step = spectrum.with_links(order[_start_of_last_step(spectrum, test, order) :])
    return {
        "first_run_late": lateness,
        "function_entered_late": entered,
        "after_last_passed_check": spectrum.mask(last_step) * 1.0,
    }


def _start_of_last_step(spectrum: Spectrum, test: TestRecord, order: Indices) -> int:
    """The position in `order` of the test's first statement after its last check that passed."""
    function = spectrum.function_of(test)
    own = [(position, spectrum.sites[n]) for position, n in enumerate(order) if spectrum.sites[n].unit is function]
    failed_at = next((site for site in spectrum.frames(test) if site.unit is function), None)
    if failed_at is None:
        return 0
    checks = [site.line for _, site in own if site.line < failed_at.line and _is_check_before(site, failed_at)]
    return next((position for position, site in own if site.line > max(checks, default=0)), 0)


def _is_check_before(site: Site, failed_at: Site) -> bool:
    around: Site | None = failed_at
    while around is not None and around is not site:
        around = around.parent
    return around is None and (site.kind == "Assert" or any(c.startswith(("assert", "raises")) for c in site.calls))
