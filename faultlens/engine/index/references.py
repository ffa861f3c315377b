"""The places that name a symbol. They are an analysis of their own, so that only those who ask pay for them."""

import ast
import re

from faultlens.engine.cache.analyses import Analysis, ParsedFile
from faultlens.engine.index.resolution import Index, Targets
from faultlens.engine.index.symbols import UNKNOWN, Module, Symbol
from faultlens.engine.syntax.nodes import dotted
from faultlens.results.graphs import Reference

_ANNOTATED_CLASS = re.compile(r"""["']?(?:(?:\w+\.)?Optional\[)?["']?([\w.]+)["']?(?: \| None)?\]?["']?""")


def read_name_uses(file: ParsedFile, _options: None) -> dict[str, list[tuple[str, str, int]]]:
    """The dotted names that the file reads, each with its scope and line, by their last part.

    `?` stands for an object that has no name which the index knows.
    """
    mentions: dict[str, list[tuple[str, str, int]]] = {}
    scopes = file.scopes
    for node in scopes.by_type[ast.Attribute] + [n for n in scopes.by_type[ast.Name] if isinstance(n.ctx, ast.Load)]:
        name, scope = dotted(node), scopes.scope_of[node]
        owner = scope.owner_of(name.partition(".")[0]) if name else None
        if not name or (owner and owner.kind in ("lambda", "comprehension")):  # the index does not know those
            name = f"?.{node.attr}" if isinstance(node, ast.Attribute) else ""
        if name:
            mentions.setdefault(name.rpartition(".")[2], []).append((name, scope.name, node.end_lineno))
    return mentions


NAME_USES = Analysis(read_name_uses)


def references_to(index: Index, target: Symbol) -> list[Reference]:
    """Imports of the target, and its uses through names, modules, classes, `self`, `cls` and annotated parameters."""

    def is_meant(targets: Targets) -> bool:
        return any(isinstance(t, Symbol | Module) and (t.name, t.path) == (target.name, target.path) for t in targets)

    spellings = _spellings(index, target.name.rpartition(".")[2])
    found = set()
    for path, mentions in index.results_of(NAME_USES).items():
        module = index.modules[path]
        places = [
            (e.scope, e.line)
            for e in module.imports
            if e.bound in spellings and is_meant(index.resolve_import(module, e))
        ]
        for spelling in spellings.intersection(mentions):
            places += [
                (scope, line)
                for name, scope, line in mentions[spelling]
                if is_meant(_meaning(index, module, name, scope))
            ]
        found |= {Reference(path, line, f"{module.name}.{scope}" if scope else module.name) for scope, line in places}
    return sorted(found)


def possible_references_to(index: Index, target: Symbol) -> list[Reference]:
    """For a member of a class, the uses of its name on objects whose class cannot be told."""
    if target.kind not in ("attribute", "field", "method"):
        return []
    found = set()
    for path, mentions in index.results_of(NAME_USES).items():
        module = index.modules[path]
        for name, scope, line in mentions.get(target.short_name, ()):
            if "." in name and all(one is UNKNOWN for one in _meaning(index, module, name, scope)):
                found.add(Reference(path, line, f"{module.name}.{scope}" if scope else module.name))
    return sorted(found)


def _spellings(index: Index, name: str) -> set[str]:
    """The name, and all that imports and assignments rename it to."""
    renamings: dict[str, list[str]] = {}
    for module in index.modules.values():
        pairs = [(entry.member or entry.module, entry.bound) for entry in module.imports if entry.is_aliased]
        for old, new in pairs + [(symbol.alias, symbol.short_name) for symbol in module.symbols if symbol.alias]:
            renamings.setdefault(old.rpartition(".")[2], []).append(new)
    spellings = [name]
    for spelling in spellings:
        spellings += renamings.pop(spelling, ())
    return set(spellings)


def _meaning(index: Index, module: Module, name: str, scope: str) -> Targets:
    first, _, member = name.partition(".")
    around = scope
    while member and (function := module.scopes.get(around)):
        is_bound = function.kind == "method" and function.parameters and "staticmethod" not in function.decorators
        if is_bound and function.parameters[0][0] == first:
            return index.hierarchy.member(module.scopes[function.scope], member)
        for parameter, _, _, annotation in function.parameters:
            if parameter == first and annotation and "." not in member:
                names = _ANNOTATED_CLASS.fullmatch(annotation)
                classes = index.resolve(module, names[1], function.scope) if names else ()
                if found := [one for cls in classes if isinstance(cls, Symbol) for one in index.attribute(cls, member)]:
                    return tuple(found)
        around = function.scope
    return index.resolve(module, name, scope)
