"""A project's call graph."""

import os

from faultlens.base.errors import FaultlensError, suggestion
from faultlens.engine.code_graph import build_code_graph
from faultlens.engine.lookups import CallGraph
from faultlens.project.root import find_project
from faultlens.project.snapshot import Snapshot
from faultlens.results.graphs import Definition, Edge, Reference

__all__ = ["CallGraph", "Definition", "Edge", "Reference", "call_graph"]

_BACKENDS = ("builtin", "pyan")


def call_graph(path: str | os.PathLike[str] = ".", *, backend: str = "builtin", guesses: bool = True) -> CallGraph:
    """The call graph of the project that holds `path`. None of its code is run.

    `backend` is "builtin" or "pyan". With `guesses=False`, guessed edges are left out.
    """
    if backend not in _BACKENDS:
        raise FaultlensError(f"There is no call graph backend named {backend!r}.", suggestion(str(backend), _BACKENDS))
    if backend == "pyan" and not guesses:
        raise FaultlensError("All of pyan3's edges are guesses.", "Keep the guesses, or use the built-in call graph.")
    snapshot = Snapshot(find_project(path))
    found = snapshot.discovery
    if not found.files and not found.foreign:
        raise FaultlensError(
            f"There are no source files in {snapshot.root}.",
            "Go to the project's folder, or check .gitignore and `exclude` in [tool.faultlens].",
        )
    code = build_code_graph(snapshot, found.files, found.foreign, with_pyan=backend == "pyan")
    edges = [edge for edge in code.edges if guesses or not edge.guessed]
    return CallGraph(code, edges, [*found.skipped, *code.warnings])
