"""A project's call edges."""

from faultlens.engine.cache.analyses import cached
from faultlens.engine.cache.building import collector_paused
from faultlens.engine.flow.reading import FLOW
from faultlens.engine.index.resolution import Index
from faultlens.results.graphs import Edge


def call_edges(index: Index) -> list[Edge]:
    """Sorted, with one edge for each line that holds the call."""
    flows = index.results_of(FLOW)
    key = ("calls", index.digest, len(flows))  # fewer flows: a worker died, and may not next time
    with collector_paused():
        return [Edge(*row) for row in cached(key, lambda: _solve(index))]


def _solve(index: Index) -> list[tuple[str, str, str, int, bool]]:
    from faultlens.engine.calls.linking import solve  # not needed when the cache answers

    callers: dict[tuple[str, str], str] = {}  # one string for each, which marshal then stores once
    edges: dict[tuple[str, str, str, int], bool] = {}
    for (module, scope, line), function, is_guessed in solve(index, index.results_of(FLOW)):
        caller = callers.get((module.name, scope))
        if caller is None:
            caller = callers[module.name, scope] = f"{module.name}.{scope}" if scope else module.name
        key = (caller, function.name, module.path, line)
        edges[key] = is_guessed and edges.get(key, True)
    return sorted([(*key, is_guessed) for key, is_guessed in edges.items() if key[3]])
