"""Tells a patch that adds a test or a doctest from one that changes what the old ones check."""

import ast
import doctest
from collections.abc import Iterator

from faultlens.engine.syntax.nodes import FunctionNode
from faultlens.engine.syntax.outline import bound_names
from faultlens.engine.syntax.parsing import parse
from faultlens.project.sources import Source, UnusableSource


def keeps_its_doctests(old: Source, new: Source) -> bool:
    """Examples may be added, but only after the old ones, for which they can then prepare nothing."""
    try:
        after = dict(_examples(parse(new), ""))
    except (SyntaxError, UnusableSource):
        return True  # the verifier says that it does not compile
    try:
        before = dict(_examples(parse(old), ""))
    except (SyntaxError, UnusableSource):
        return True
    return all(after.get(owner, [])[: len(examples)] == examples for owner, examples in before.items())


def _examples(node: ast.AST, owner: str) -> Iterator[tuple[str, list[object]]]:
    """By the dotted name of what they document."""
    if isinstance(node, ast.Module | ast.ClassDef | FunctionNode) and ">>>" in (text := ast.get_docstring(node) or ""):
        try:
            yield owner, [(one.source, one.want) for one in doctest.DocTestParser().get_examples(text)]
        except ValueError:  # it is malformed, so it must stay as it is
            yield owner, [text]
    for child in ast.iter_child_nodes(node):
        if not isinstance(child, ast.expr):
            is_named = isinstance(child, ast.ClassDef | FunctionNode)
            yield from _examples(child, f"{owner}.{getattr(child, 'name', '')}" if is_named else owner)


def only_adds_tests(old: Source, new: Source) -> bool:
    """Whether all that is new is test functions, test classes and imports, under names that were free."""
    try:
        return _only_adds(parse(old).body, parse(new).body)
    except (SyntaxError, UnusableSource):
        return False


def _only_adds(old: list[ast.stmt], new: list[ast.stmt]) -> bool:
    taken, waiting = {name for one in old for name in bound_names(one)}, list(reversed(old))
    for statement in new:
        if waiting and _is_kept(waiting[-1], statement):
            waiting.pop()
            continue
        is_a_test = isinstance(statement, FunctionNode | ast.ClassDef) and statement.name.lower().startswith("test")
        if not (is_a_test or isinstance(statement, ast.Import | ast.ImportFrom)):
            return False
        if not taken.isdisjoint(names := bound_names(statement)) or "*" in names:
            return False
    return not waiting


def _is_kept(old: ast.stmt, new: ast.stmt) -> bool:
    if isinstance(old, ast.ClassDef) and isinstance(new, ast.ClassDef) and old.name == new.name:
        headers = [list(map(ast.dump, (*one.bases, *one.keywords, *one.decorator_list))) for one in (old, new)]
        return headers[0] == headers[1] and _only_adds(old.body, new.body)
    if isinstance(old, ast.ImportFrom) and isinstance(new, ast.ImportFrom):
        is_one_module = (old.module, old.level) == (new.module, new.level)
        return is_one_module and set(map(ast.dump, old.names)) <= set(map(ast.dump, new.names))
    return ast.dump(old) == ast.dump(new)
