"""The places that name a symbol. They are a analysis of their own, so that only those who ask pay for them."""

import ast
from typing import NamedTuple

from faultlens.engine.cache.analyses import Analysis, ParsedFile
from faultlens.engine.index.resolution import Index, Targets
from faultlens.engine.index.symbols import Module, Symbol
from faultlens.engine.syntax.nodes import COMPREHENSIONS, dotted


class Reference(NamedTuple):
    path: str
    line: int
    scope: str  # the dotted name of the function, class or module that it stands in


def read_name_uses(file: ParsedFile, _options: None) -> dict[str, list[tuple[str, str, int]]]:
    """The dotted names that the file reads, each with its scope and line, by their last part."""
    mentions: dict[str, list[tuple[str, str, int]]] = {}
    pending: list[tuple[ast.AST, str, frozenset[str]]] = [(file.tree, "", frozenset())]
    while pending:
        node, scope, hidden = pending.pop()  # hidden by a lambda's parameters or a comprehension's variables
        if isinstance(node, ast.Attribute) or (isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load)):
            name = dotted(node)
            if name and name.partition(".")[0] not in hidden:
                mentions.setdefault(name.rpartition(".")[2], []).append((name, scope, node.end_lineno or node.lineno))
        elif isinstance(node, ast.Lambda):
            hidden |= {arg.arg for arg in ast.walk(node.args) if isinstance(arg, ast.arg)}
        elif isinstance(node, COMPREHENSIONS):
            targets = (part for loop in node.generators for part in ast.walk(loop.target))
            hidden |= {part.id for part in targets if isinstance(part, ast.Name)}
        inner = scope
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            inner = f"{scope}.{node.name}" if scope else node.name
        pending += [
            (part, inner if isinstance(part, ast.stmt) else scope, hidden) for part in ast.iter_child_nodes(node)
        ]
    return mentions


NAME_USES = Analysis(read_name_uses)


def references_to(index: Index, target: Symbol) -> list[Reference]:
    """Imports of the target, and its uses through names, modules, classes, `self` and `cls`."""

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
        around = function.scope
    return index.resolve(module, name, scope)
