"""Where the exception was raised, and the calls that led there."""

import numpy as np

from faultlens.engine.tracebacks import Traceback
from faultlens.execution.runs import CRASH, HANG
from faultlens.localization.case import Case, Evidence, Scene, short_name
from faultlens.localization.formulas import Vector
from faultlens.localization.near_misses import NEAR_MISS
from faultlens.localization.spectrum import Spectrum

_SYNTAX_ERRORS = ("SyntaxError", "IndentationError", "TabError")


def stack(case: Case) -> Evidence:
    spectrum = case.spectrum

    def reason(site: int) -> str | None:
        for test in case.witnesses:
            for position, raised in enumerate(test.failure.raised if test.failure else ()):
                frames = _own_frames(spectrum, raised)
                if site in frames:
                    return _describe(raised, short_name(test.id), site == frames[0], is_cause=position > 0)
        return None

    return Evidence(case.average(_positions), reason)


def _own_frames(spectrum: Spectrum, raised: Traceback) -> list[int]:
    """Innermost first, each once. The tests' frames count only where nothing else is suspected."""
    sites = filter(None, (spectrum.code.site_at(frame.path, frame.line) for frame in reversed(raised.frames)))
    frames = list(dict.fromkeys(spectrum.index[site] for site in sites))
    return [site for site in frames if spectrum.is_source[site]] or frames


def _positions(scene: Scene, test: str) -> dict[str, Vector]:
    spectrum = scene.spectrum
    failure = spectrum.code.tests_by_id[test].failure
    assert failure is not None
    innermost, nearness, certain, on = (np.zeros(spectrum.size) for _ in range(4))
    for raised in failure.raised:
        frames = _own_frames(spectrum, raised)
        innermost[frames[:1]] = 1
        on[frames] = 1
        nearness[frames] = np.maximum(nearness[frames], 1 / np.arange(1, len(frames) + 1))
        if frames and (failure.killed or failure.phase == "collect"):
            is_unparsed = raised.error in _SYNTAX_ERRORS and raised.frames[-1].function == "<module>"
            certain[frames[0]] = 3 if is_unparsed else 1
    is_raise = np.array([site.kind == "Raise" for site in spectrum.sites])
    guards = np.zeros(spectrum.size)
    for site in np.flatnonzero(innermost * is_raise):
        if spectrum.parent_of[site] >= 0 and not spectrum.sites[spectrum.parent_of[site]].is_definition:
            guards[spectrum.parent_of[site]] = 1
    feeds = np.zeros(spectrum.size)
    ran = spectrum.rows[test]
    for frame in np.flatnonzero(on):
        reads = spectrum.sites[frame].reads
        unit = spectrum.sites[frame].unit
        for site in ran.tolist():
            one = spectrum.sites[site]
            if site != frame and any(w in reads and (one.unit is unit or w[0] == ".") for w in one.writes):
                feeds[site] = max(feeds[site], nearness[frame])
    return {
        "raised_here": innermost * ~is_raise,
        "raise_stmt": innermost * is_raise,
        "guards_raise": guards,
        "feeds_frame": feeds,
        "on_stack": nearness,
        "on_stack_flat": on,
        "function_on_stack": spectrum.best_of_unit(nearness),
        "function_on_stack_flat": spectrum.best_of_unit(on),
        "stopped_here": certain,
    }


def _describe(raised: Traceback, test: str, is_innermost: bool, *, is_cause: bool) -> str:
    if raised.error == NEAR_MISS:
        return raised.message
    if raised.error == HANG:
        return f"{test} was {'here' if is_innermost else 'inside this call'}, {raised.message}"
    if raised.error == CRASH:
        return f"{test} was {'here' if is_innermost else 'inside this call'} when {raised.message}"
    if not is_innermost:
        return f"on the way to the {raised.error} in {test}"
    message = raised.message.strip().partition("\n")[0][:120]
    return f"raises {raised.error}{': ' * bool(message)}{message}" + ", which led to the failure" * is_cause
