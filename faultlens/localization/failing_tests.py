"""What a failing test's own code says: its text, and the statements that lead up to its failure."""

from dataclasses import dataclass

from faultlens.localization.case import Scene
from faultlens.localization.sites import Site


@dataclass(frozen=True)
class TestCode:
    text: str
    statements: list[Site]  # those that ran, in order, in the test's function
    failed_at: Site | None
    last_step: list[Site]  # `failed_at`, and all that ran since the last check that passed
    feeding: list[Site]  # `failed_at`, and the statements that gave it its values


def read_test(scene: Scene, test_id: str) -> TestCode:
    spectrum = scene.spectrum
    code = spectrum.code
    test = code.tests_by_id[test_id]
    frames = [site for site in spectrum.frames(test) if site.path not in code.source_paths]
    ran = [spectrum.sites[site] for site in spectrum.in_order(test.alone or test.blocks)]
    own = (site for site in ran if test.place and (site.path, _start(site)) == test.place)
    anchor = next(own, frames[0] if frames else None)
    if anchor is None:
        return TestCode("", [], None, [], [])
    unit = anchor.unit
    statements = [site for site in ran if site.unit is unit]
    failed_at = next((site for site in frames if site.unit is unit), None)
    text = code.text(unit.path, unit.line, unit.end_line)
    if failed_at is None:
        return TestCode(text, statements, None, statements, statements)
    earlier = [site for site in statements if site.line < failed_at.line]
    checks = [site.line for site in earlier if is_check(site) and not _holds(site, failed_at)]
    last_step = [site for site in statements if site.line > max(checks, default=0) or site is failed_at] or [failed_at]
    feeding, needed = [failed_at], set(failed_at.names) - {"self"}
    for site in reversed(earlier):
        if needed.intersection(site.writes) or (site.kind == "Expr" and not is_check(site) and needed & site.reads):
            feeding.append(site)
            if site.kind == "Assign":
                needed -= set(site.writes) - set(site.names)
            needed |= set(site.names) - {"self"}
    return TestCode(text, statements, failed_at, last_step, feeding)


def is_check(site: Site) -> bool:
    return site.kind == "Assert" or any(call.startswith(("assert", "raises")) for call in site.calls)


def _holds(outer: Site, inner: Site | None) -> bool:
    while inner is not None and inner is not outer:
        inner = inner.parent
    return inner is outer


def _start(site: Site) -> int:
    """Where the outermost function around the site starts, as its code object gives it."""
    while site.function is not None:
        site = site.function
    return site.first_line
