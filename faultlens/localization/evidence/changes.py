"""Statements that changed recently. A change only ever adds suspicion."""

import numpy as np

from faultlens.localization.case import Case, Evidence, Scene
from faultlens.localization.formulas import Vector
from faultlens.localization.sites import Site


def recent_changes(case: Case) -> Evidence:
    spectrum, changes = case.spectrum, case.scene.changes
    changed = _changed(case.scene) * case.candidates
    when = "in your working tree" if changes.since is None else f"since {changes.since}"

    def reason(site: int) -> str | None:
        if spectrum.sites[site].path in changes.new_files:
            return "in a file that git does not track yet"
        if changed[site]:
            return (
                f"changed {when}" if _was_written(case.scene, spectrum.sites[site]) else f"next to code removed {when}"
            )
        return None

    return Evidence({"changed": changed}, reason)


def _changed(scene: Scene) -> Vector:
    sites, changes = scene.spectrum.sites, scene.changes
    paths = {*changes.lines, *changes.removals, *changes.new_files}
    return np.array(
        [site.path in paths and (_was_written(scene, site) or _lost_code(scene, site)) for site in sites], float
    )


def _lost_code(scene: Scene, site: Site) -> bool:
    return any(site.first_line - 1 <= gap <= site.end_line for gap in scene.changes.removals.get(site.path, ()))


def _was_written(scene: Scene, site: Site) -> bool:
    if "docstring" in site.traits:
        return False
    lines = scene.changes.lines.get(site.path)
    return site.path in scene.changes.new_files or bool(lines and not lines.isdisjoint(site.lines))
