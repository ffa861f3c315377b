"""The call graph around the report's hits. A report names what its author called; the fault often lies below."""

from dataclasses import dataclass

import numpy as np

from faultlens.engine.cache.building import collector_paused
from faultlens.engine.calls.linking import solve
from faultlens.engine.flow.reading import FLOW
from faultlens.engine.index.resolution import Index
from faultlens.localization.bug_report.corpus import Corpus
from faultlens.localization.features import Feature, Indices, Vector

_FILES = 20  # linking a whole large project would take longer than all other evidence together
_GUESSED = 0.5
_FLOOR = 1 / 300  # suspicion below this is noise, as is an even share of it in a small project


@dataclass(frozen=True)
class Calls:
    """Calls between units, by their rows."""

    caller: Indices
    callee: Indices
    certainty: Vector


def find_calls(features: list[Feature], corpus: Corpus, index: Index) -> Calls:
    """The calls among the files with the most evidence, unweighted, so that no fitted weight decides what is seen."""
    evidence = np.zeros(len(corpus.paths))
    for feature in features:
        if feature.reason:
            evidence += feature.values if feature.per_file else np.maximum.reduceat(feature.values, corpus.starts[:-1])
    paths = sorted(corpus.paths[file] for file in np.argsort(-evidence, kind="stable")[:_FILES])
    paths = [path for path in paths if path in index.modules]
    definitions = {symbol.name: symbol for path in paths for symbol in index.modules[path].symbols}
    with collector_paused():
        edges = solve(index, index.analyse_some(paths, FLOW))
    found: dict[tuple[int, int], float] = {}
    for (module, _, line), function, is_guessed in edges:
        if symbol := definitions.get(function.name):
            caller, callee = corpus.unit_at(module.path, line), corpus.unit_at(symbol.path, symbol.line)
            if caller is not None and callee is not None and caller != callee:
                found[caller, callee] = max(found.get((caller, callee), 0.0), _GUESSED if is_guessed else 1.0)
    pairs = sorted(found)
    callers, callees = np.array(pairs, np.int64).reshape(-1, 2).T
    return Calls(callers, callees, np.array([found[pair] for pair in pairs]))


def call_features(calls: Calls, suspicion: Vector, names: list[str]) -> list[Feature]:
    """`suspicion` is each unit's probability from all other evidence."""

    def handed_on(name: str, source: Indices, target: Indices, held: Vector, *verbs: str) -> tuple[Feature, Vector]:
        flow = held[source] * calls.certainty / np.sqrt(np.bincount(source, calls.certainty)[source])
        received = np.bincount(target, flow, len(held)).astype(float)

        def reason(unit: int) -> str:
            call = np.argmax(np.where(target == unit, flow, 0))
            verb = verbs[0] if calls.certainty[call] == 1 else verbs[1]
            return f"{verb} {names[source[call]]}, and so shares its suspicion"

        return Feature(name, np.log1p(received / max(_FLOOR, 3 / len(held))) / 3, reason), received

    called = ("called by", "may be called by")
    callees, received = handed_on("calls.callee", calls.caller, calls.callee, suspicion, *called)
    further, _ = handed_on("calls.second_callee", calls.caller, calls.callee, received, *called)
    callers, _ = handed_on("calls.caller", calls.callee, calls.caller, suspicion, "calls", "may call")
    return [callees, further, callers]
