"""Names resolved the way Python would: through the imports of the report's code, and up the bases of classes."""

import re
from collections.abc import Iterator
from itertools import pairwise

from faultlens.engine.index.resolution import Index
from faultlens.engine.index.symbols import Module, Symbol
from faultlens.localization.bug_report.digest import CLASS
from faultlens.localization.bug_report.report import Report
from faultlens.localization.bug_report.search import Corpus, ReportSearch
from faultlens.localization.features import Feature, SparseFeature

_FROM_IMPORT = re.compile(r"\bfrom ([\w.]+) import (?:\(([\w\s,]{1,2000})\)|([\w ,*]+))")
_IMPORT = re.compile(r"^\s*import ([\w.]+)(?: as (\w+))?", re.MULTILINE)
_CHAIN = re.compile(r"(?<![\w.])[^\W\d]\w*(?:\.[^\W\d]\w*){0,8}")
_MAX_CLASSES = 60


def features(search: ReportSearch) -> Iterator[Feature]:
    yield _resolved(search.report, search.corpus, search.index)
    yield from _inherited(search.report, search.corpus, search.index)


def _resolved(report: Report, corpus: Corpus, index: Index) -> Feature:
    """What the dotted names of the report stand for, such as `xr.concat` after `import xarray as xr`."""
    functions = SparseFeature("imports.function", corpus.size)
    imported = _imported_names(report.body)
    for chain in dict.fromkeys(_CHAIN.findall(report.body)):
        first, dot, rest = chain.partition(".")
        if first in imported or dot:
            for symbol in _follow(index, imported.get(first, first) + dot + rest):
                if symbol.kind != "class" and (unit := corpus.unit_at(symbol.path, symbol.line)) is not None:
                    reason = f"{chain} in the report leads to {symbol.name}"
                    functions.add(unit, report.mentions.strength(symbol.short_name) or 0.4, reason)
    return functions


def _imported_names(text: str) -> dict[str, str]:
    names = {alias: module for module, alias in _IMPORT.findall(text) if alias}
    for module, bracketed, plain in _FROM_IMPORT.findall(text):
        for member in filter(None, map(str.split, (bracketed or plain).split(","))):
            names[member[-1]] = f"{module}.{member[0]}"
    return names


def _follow(index: Index, dotted: str) -> Iterator[Symbol]:
    first, *rest = dotted.split(".")
    target: Module | Symbol | None = index.module_named(first)
    for name in rest:
        if target is None:
            return
        target = next((found for found in index.attribute(target, name) if isinstance(found, Module | Symbol)), None)
        if isinstance(target, Symbol):
            yield target


def _inherited(report: Report, corpus: Corpus, index: Index) -> Iterator[Feature]:
    """The members that the report names, in the classes that it names and in their bases."""
    mentions = report.mentions
    members, qualified = (SparseFeature(f"inheritance.{name}", corpus.size) for name in ("member", "qualified"))
    named = [*mentions.title, *mentions.prose, *mentions.code]
    headers = [
        u for name in dict.fromkeys(named) for u in corpus.by_short_name.get(name, []) if corpus.kind[u] == CLASS
    ]
    pairs = {pair for chain in _CHAIN.findall(report.body) for pair in pairwise(chain.split("."))}
    for header in headers[:_MAX_CLASSES]:
        name = corpus.short_names[header]
        module = index.modules.get(corpus.path_of(header))
        symbol = module.symbol_at(int(corpus.line[header])) if module else None
        seen = set()
        for depth, base in enumerate(index.hierarchy.mro(symbol) if symbol and symbol.kind == "class" else ()):
            owner = corpus.unit_at(base.path, base.line)
            if owner is None:
                continue
            units = corpus.units_of(base.path)
            for unit in (units.start + (corpus.owner[units.start : units.stop] == owner).nonzero()[0]).tolist():
                member = corpus.short_names[unit]
                if unit != owner and (strength := mentions.strength(member)):
                    strength *= 0.5 if member in seen else 1.0  # overridden, but `super()` may reach it
                    origin = f", and this is in a base of {name}" if depth else ""
                    reason = f"the report names {name} and {member}{origin}"
                    if (name, member) in pairs:
                        reason = f"the report names {name}.{member}{origin}"
                        qualified.add(unit, strength, reason)
                    members.add(unit, (strength * mentions.strength(name)) ** 0.5, reason)
                    seen.add(member)
    yield from (members, qualified)
