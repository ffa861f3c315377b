"""Suspicion that flows back from a statement to the condition and the assignments that lead to it."""

from collections import defaultdict

import numpy as np

from faultlens.localization.case import Case, Evidence, Scene
from faultlens.localization.failing_tests import read_test, is_check
from faultlens.localization.formulas import Vector


def flow(case: Case) -> Evidence:
    spectrum = case.spectrum
    score = case.ochiai
    guarded = np.zeros(spectrum.size)
    has_parent = spectrum.parent_of >= 0
    np.maximum.at(guarded, spectrum.parent_of[has_parent], score[has_parent])
    is_def = np.array([s.is_definition for s in spectrum.sites])
    read_by = defaultdict(float)
    for n, site in enumerate(spectrum.sites):
        for name in site.reads:
            key = name if name[0] == "." else (site.unit, name)
            read_by[key] = max(read_by[key], score[n])
    feeds = np.array(
        [
            max((read_by[name if name[0] == "." else (site.unit, name)] for name in site.writes), default=0)
            for site in spectrum.sites
        ]
    )
    called = defaultdict(float)
    best = spectrum.best_of_unit(score)
    for n, site in enumerate(spectrum.sites):
        k = site.unit.name.rpartition(".")[2]
        called[k] = max(called[k], best[n])
    callee = np.array([max((called.get(c, 0) for c in site.calls), default=0) for site in spectrum.sites])
    callers = defaultdict(float)
    for n, site in enumerate(spectrum.sites):
        for c in site.calls:
            callers[c] = max(callers[c], score[n])
    caller = np.array([callers.get(site.unit.name.rpartition(".")[2], 0) for site in spectrum.sites])
    prev = np.concatenate([[0], score[:-1] * (spectrum.unit_of[1:] == spectrum.unit_of[:-1])])
    nxt = np.concatenate([score[1:] * (spectrum.unit_of[1:] == spectrum.unit_of[:-1]), [0]])
    features = {
        "guards": np.maximum(guarded - score, 0) * ~is_def,
        "feeds": np.maximum(feeds - score, 0) * ~is_def,
        "calls_suspect": np.maximum(callee - score, 0),
        "called_by_suspect": np.maximum(caller - score, 0),
        "rises": np.maximum(score - prev, 0),
        "before_rise": np.maximum(nxt - score, 0),
    }
    return Evidence(features | case.average(_order))


def _order(scene: Scene, test_id: str) -> dict[str, Vector]:
    spectrum = scene.spectrum
    test = spectrum.code.tests_by_id[test_id]
    code = scene.once(read_test, test_id)
    order = spectrum.in_order(test.alone or test.blocks)
    position = np.zeros(spectrum.size)
    position[order] = np.arange(1, len(order) + 1) / max(len(order), 1)

    def since(sites):
        out = np.zeros(spectrum.size)
        marks = set(spectrum.indices(sites).tolist())
        own = set(spectrum.indices(code.statements).tolist())
        on = False
        for site in order.tolist():
            if site in own:
                on = site in marks
            out[site] = on
        out[spectrum.with_links(np.flatnonzero(out))] = 1
        return out

    step = since(code.last_step)
    feeding = since(code.feeding)
    at = since([code.failed_at] if code.failed_at else [])
    body = since(code.statements)
    hidden = spectrum.mask(spectrum.rows[test_id]) & ~spectrum.mask(spectrum.row(test.blocks))
    src = spectrum.is_source
    rare = order[(spectrum.passed[order] <= spectrum.passed[order[src[order]]].min(initial=1e9)) & src[order]]
    first_rare = spectrum.mask(rare[:1]) * 1.0
    return {
        "position": position,
        "new_in_step": step,
        "new_in_feeding": feeding,
        "new_at_failure": at,
        "in_body": body,
        "function_new_in_step": spectrum.best_of_unit(step),
        "function_new_at_failure": spectrum.best_of_unit(at),
        "hidden": hidden * 1.0,
        "first_rare": first_rare,
        "function_first_rare": spectrum.best_of_unit(first_rare),
    }
