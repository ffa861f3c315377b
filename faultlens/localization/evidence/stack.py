"""Where the exception was raised, and the calls that led there."""

import re

import numpy as np

from faultlens.engine.tracebacks import Traceback
from faultlens.execution.runs import CRASH, HANG
from faultlens.localization.case import Case, Evidence, Scene, short_name
from faultlens.localization.formulas import Vector
from faultlens.localization.near_misses import NEAR_MISS
from faultlens.localization.sites import Site
from faultlens.localization.spectrum import Spectrum

_ERRORS_AT_THE_FAULT = ("SyntaxError", "IndentationError", "TabError", NEAR_MISS)
_QUOTED = re.compile(r"""['"](\w+)['"]|\b(\w+)\(\)""")


def stack(case: Case) -> Evidence:
    spectrum = case.spectrum

    def reason(site: int) -> str | None:
        for test in case.witnesses:
            for position, raised in enumerate(test.failure.raised if test.failure else ()):
                frames = _own_frames(spectrum, raised)
                if site in frames:
                    return _describe(raised, short_name(test.id), site == frames[0], is_cause=position > 0)
            if test.failure and (names := _mentioned(spectrum.sites[site], _quoted_names(test.failure.raised[0]))):
                return f"concerns {min(names)}, which the {test.failure.raised[0].error} names"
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
    innermost, nearness, stopped = (np.zeros(spectrum.size) for _ in range(3))
    for raised in failure.raised:
        frames = _own_frames(spectrum, raised)
        if not frames:
            continue
        innermost[frames[0]] = spectrum.sites[frames[0]].kind != "Raise"  # a `raise` mostly reports another's fault
        nearness[frames] = np.maximum(nearness[frames], 1 / np.arange(1, len(frames) + 1))
        if failure.killed or failure.phase == "collect":
            stopped[frames[0]] = 3 if raised.error in _ERRORS_AT_THE_FAULT else 1
    names = _quoted_names(failure.raised[0])
    return {
        "raised_here": innermost,
        "on_stack": (nearness > 0) * 1.0,
        "function_near_top_of_stack": spectrum.best_of_unit(nearness),
        "named_by_error": np.array([bool(names and _mentioned(site, names)) for site in spectrum.sites], float),
        "stopped_here": stopped,
    }


def _quoted_names(raised: Traceback) -> set[str]:
    """An assertion quotes data, but other errors quote the attributes, keys and functions that they concern."""
    found = _QUOTED.findall(raised.message[:1000]) if raised.error != "AssertionError" else []
    return {quoted or called for quoted, called in found}


def _mentioned(site: Site, names: set[str]) -> set[str]:
    return names.intersection(name.rpartition(".")[2] for name in (*site.reads, *site.writes, site.unit.name))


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
