"""pyan3 as a second source of edges. It runs as a separate program, which keeps its crashes and its licence apart."""

import ast
import importlib.util
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from faultlens.base.errors import FaultlensError
from faultlens.engine.index.resolution import Index
from faultlens.engine.syntax.parsing import without_warnings
from faultlens.project.sources import UnusableSource
from faultlens.results.graphs import Edge

TIME_LIMIT_SECONDS = 900
_NODE = re.compile(r'^\s*"([^"]+)" \[.*tooltip="(.+?)(?:\\n|")', re.MULTILINE)
_ARROW = re.compile(r'^\s*"([^"]+)" -> "([^"]+)"', re.MULTILINE)
_USE_OWN = "Use the built-in call graph, which is the default."


def pyan_edges(index: Index) -> tuple[list[Edge], list[str]]:
    """Edges and warnings. pyan3 reports uses and no sites: each edge is a guess, at its caller's first line."""
    if importlib.util.find_spec("pyan") is None:
        raise FaultlensError(
            "pyan3 is not installed.", "Install faultlens with its extra: pip install 'faultlens[pyan]'"
        )
    with tempfile.TemporaryDirectory(prefix="faultlens-pyan-") as folder:
        notes = _lay_out(index, Path(folder))
        output = _run(folder) if any(Path(folder).iterdir()) else ""
    names = dict(_NODE.findall(output))
    places = {module.name: (module.path, 1, False) for module in index.modules.values()}
    places |= {
        s.name: (s.path, s.line, s.kind != "class")
        for s in index.symbols()
        if s.kind in ("class", "function", "method")
    }
    edges = set()
    for start, end in _ARROW.findall(output):
        caller, callee = names.get(start, ""), names.get(end, "")
        if caller in places and callee in places and places[callee][2]:
            edges.add(Edge(caller, callee, *places[caller][:2], guessed=True))
    return sorted(edges), notes


def _lay_out(index: Index, folder: Path) -> list[str]:
    """Copy the files that pyan3 can read to where their paths spell the module names that the index uses."""
    notes = []
    for path, module in index.modules.items():
        if path in index.analysed.failures:
            continue
        try:
            text = index.snapshot.source(path).text
            with without_warnings():
                ast.parse(text)
        except (SyntaxError, UnusableSource):
            notes.append(f"{path} was skipped: pyan3 cannot read its syntax on this Python.")
            continue
        stem = folder.joinpath(*module.name.split("."))
        copy = stem / "__init__.py" if module.is_package else stem.with_suffix(".py")
        copy.parent.mkdir(parents=True, exist_ok=True)
        copy.write_text(re.sub(r"(?m)^([ \t\f]*#.*)coding[:=]", r"\1", text), encoding="utf-8")
    return notes


def _run(folder: str) -> str:
    options = ["--root", ".", "--dot", "--annotated", "--no-defines"]
    command = [sys.executable, "-P", "-X", "utf8", "-m", "pyan", "**/*.py", *options]
    try:
        done = subprocess.run(
            command,
            cwd=folder,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=TIME_LIMIT_SECONDS,
        )
    except subprocess.TimeoutExpired:
        raise FaultlensError(f"pyan3 did not finish in {TIME_LIMIT_SECONDS} seconds.", _USE_OWN) from None
    if done.returncode:
        last_words = done.stderr.strip().rpartition("\n")[2] or f"exit status {done.returncode}"
        raise FaultlensError(f"pyan3 failed on this project ({last_words}).", _USE_OWN)
    return done.stdout
