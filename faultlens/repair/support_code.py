"""Finds the code among a project's sources that judges tests, and that no patch may therefore change.

Bending an assertion helper, a base test case, a fixture or a pytest plug-in makes a test pass and leaves the bug. Such
code is recognised by what it does and by how the tests use it. In doubt it is protected: that costs only a patch.
"""

import ast
import builtins
import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from faultlens.engine.syntax.nodes import FunctionNode, last_name
from faultlens.engine.syntax.outline import bound_names
from faultlens.engine.syntax.parsing import parse
from faultlens.engine.syntax.scopes import Scopes
from faultlens.project.snapshot import Snapshot
from faultlens.project.sources import UnusableSource

_SUPPORT_MODULE = re.compile(r"(?:^|/)_?(?:test(?:ing|_?(?:util|helper|support|tool|case|lib|kit)s?)|assert\w*s)[/.]")
_ASSERTS = re.compile(r"_?assert|fail$|failureException$|\w*Assertion\w*$", re.IGNORECASE)
_SOUNDS_LIKE_A_CHECK = re.compile(r"_?(?:assert|expect|check|verify|ensure|should|must)", re.IGNORECASE)
_EXPECTS_AN_ERROR = re.compile(r"raises$|assertRaises")


class _File:
    """A parsed file, with its definitions and the places that mention each name."""

    def __init__(self, path: str, tree: ast.Module) -> None:
        self.path, self.tree = path, tree
        self.parents = Scopes(tree).parents
        self.imported = {n.asname or n.name.partition(".")[0]: n.name for n in self.parents if isinstance(n, ast.alias)}
        self.definitions = _definitions(tree)
        self.mentions: defaultdict[str, list[ast.expr]] = defaultdict(list)
        for node in self.parents:
            if isinstance(node, ast.Name | ast.Attribute) and isinstance(node.ctx, ast.Load):
                self.mentions[self.name_of(node)].append(node)

    def name_of(self, node: ast.AST) -> str:
        """What is named or called, as it was spelt before any `import ... as`."""
        return self.imported.get(last_name(node), last_name(node))

    def around(self, node: ast.AST) -> Iterator[Any]:
        while node in self.parents:
            node = self.parents[node]
            yield node

    @cached_property
    def is_plug_in(self) -> bool:
        names = [name for name in self.definitions if name.startswith("pytest_")]
        for statement in self.tree.body:
            if isinstance(statement, ast.Import | ast.ImportFrom):
                names += [getattr(statement, "module", None) or alias.name for alias in statement.names]
        return any(re.match(r"_?pytest(?:\b|_)", name) for name in names)


@dataclass(frozen=True)
class _Use:
    """A place that mentions a definition."""

    file: _File
    node: ast.expr

    @property
    def whole(self) -> Any:
        """The call or subscript that it begins, or else itself."""
        parent = self.file.parents[self.node]
        is_head = self.node is getattr(parent, "func", None) or isinstance(parent, ast.Subscript)
        return parent if is_head else self.node

    def is_result(self, value: ast.expr) -> bool:
        """Whether a value may come from the code under test, as no literal and no newly built object does."""
        scope = next((one for one in self.file.around(self.node) if isinstance(one, FunctionNode)), self.file.tree)
        names = {node.id for node in ast.walk(value) if isinstance(node, ast.Name)}
        assigned = [one for one in ast.walk(scope) if isinstance(one, ast.Assign) and names & {*bound_names(one)}]
        called = (last_name(node) for one in (value, *assigned) for node in ast.walk(one) if isinstance(node, ast.Call))
        if any(not name[:1].isupper() and not hasattr(builtins, name) for name in called):
            return True
        is_helper = isinstance(scope, FunctionNode) and not scope.name.startswith("test")
        return any(isinstance(node, ast.Attribute) for node in ast.walk(value)) or (is_helper and bool(names))

    @property
    def is_handed_a_result(self) -> bool:
        call = self.whole
        return isinstance(call, ast.Call) and any(map(self.is_result, [*call.args, *(k.value for k in call.keywords)]))

    @property
    def is_expected_to_raise(self) -> bool:
        around = list(self.file.around(self.node))
        contexts = [item.context_expr for one in around for item in getattr(one, "items", ())]
        return any(_EXPECTS_AN_ERROR.match(last_name(one)) for one in (*around, *contexts))

    @property
    def gives_test_cases(self) -> bool:
        return any(last_name(one) == "parametrize" for one in self.file.around(self.node))

    @property
    def is_verdict(self) -> bool:
        parent = self.file.parents[self.whole]
        is_asserted = last_name(parent) in ("assertTrue", "assertFalse")
        return is_asserted or isinstance(parent, ast.Assert | ast.If | ast.UnaryOp)

    @property
    def is_expected_value(self) -> bool:
        parent = self.file.parents[self.whole]
        if not isinstance(parent, ast.Compare) and last_name(parent) != "assertEqual":
            return False
        others = (one for one in ast.iter_child_nodes(parent) if one not in (self.whole, getattr(parent, "func", None)))
        return any(isinstance(one, ast.expr) and self.is_result(one) for one in others)


class SupportCode:
    """The test support in a project's `sources`. All of its other Python files count as tests."""

    def __init__(self, snapshot: Snapshot, sources: Collection[str]) -> None:
        self._snapshot = snapshot
        self._sources = set(sources)
        self._files: dict[str, _File | None] = {}
        self._protected: dict[str, dict[str, list[Any]]] = {}

    def name_at(self, path: str, line: int) -> str | None:
        """The protected definition that holds the line."""
        spans = ((name, one) for name, found in self._protected_in(path).items() for one in found)
        return next((name for name, one in spans if one.lineno <= line <= one.end_lineno), None)

    def objection(self, path: str, patched: Snapshot) -> str | None:
        """Why the file's new content is not allowed."""
        old, new = self._file(path), _parsed(patched, path)
        if old is None or new is None:
            return None
        for name, statements in self._protected_in(path).items():
            if list(map(ast.dump, statements)) != list(map(ast.dump, new.definitions.get(name, ()))):
                return f"it changes {name} in {path}, which the tests rely on to judge the code"
        if old.is_plug_in and ast.dump(old.tree) != ast.dump(new.tree):
            return f"it changes {path}, which is a pytest plug-in"
        for name in sorted(_replaced_attributes(new) - _replaced_attributes(old)):
            if _ASSERTS.match(name) or any(name in self._protected_in(other) for other in self._mentioning(name)):
                return f"it replaces {name}, which the tests rely on to judge the code"
        return None

    def _protected_in(self, path: str) -> dict[str, list[Any]]:
        file = self._file(path) if path in self._sources else None
        if file is None:
            return {}
        if path not in self._protected:
            names = [name for name, (*_, last) in file.definitions.items() if self._judges(file, name, last)]
            for name in names:  # it grows by what they need, such as a tolerance or a private function
                read = {last_name(node) for one in file.definitions[name] for node in ast.walk(one)}
                needed = (other for other in file.definitions if other.rpartition(".")[2] in read)
                names += [other for other in needed if other not in names and self._only_serves(file, other)]
            self._protected[path] = {name: file.definitions[name] for name in names}
        return self._protected[path]

    def _judges(self, file: _File, name: str, node: Any) -> bool:
        if _is_plainly_support(file, node):
            return True
        if _SUPPORT_MODULE.search(file.path):
            return not self._uses(file, name)[1]
        if isinstance(node, FunctionNode):
            return self._is_helper(file, name, node)
        is_class = isinstance(node, ast.ClassDef)
        if not is_class and not isinstance(node, ast.Assign | ast.AnnAssign):
            return False
        by_tests, by_product = self._uses(file, name)
        if by_product or not by_tests:
            return False
        if not is_class and any(use.gives_test_cases for use in by_tests):
            return True
        if is_class and any(_is_test_class(use.file.parents[use.node]) for use in by_tests):
            return True
        may_be_expected = not is_class or f"{name}.__eq__" in file.definitions
        return may_be_expected and all(one.is_expected_value for one in by_tests)

    def _is_helper(self, file: _File, name: str, node: FunctionNode) -> bool:
        if _is_assertion(file, node):
            by_tests, by_product = self._uses(file, name)
            return bool(by_tests) and not ("." in name and by_product)  # a method's name may well be another's
        raises = _returns_nothing(node) and any(isinstance(one, ast.Raise) for one in ast.walk(node))
        if _has_effects(node) or not (raises or _compares_parameters(node)):
            return False
        by_tests, by_product = self._uses(file, name)
        if by_product or any(use.is_expected_to_raise for use in by_tests):  # then it is what the tests are about
            return False
        return any(use.is_handed_a_result and (raises or use.is_verdict) for use in by_tests)

    def _only_serves(self, file: _File, name: str) -> bool:
        """Whether neither the product nor a test in another file has a use of its own for it."""
        if isinstance(file.definitions[name][0], ast.alias):
            return True
        by_tests, by_product = self._uses(file, name)
        return not by_product and all(use.file is file for use in by_tests)

    def _uses(self, home: _File, name: str) -> tuple[list[_Use], list[_Use]]:
        """Those by tests and their support, and those by the product."""
        owner, _, short = name.rpartition(".")
        by_tests, by_product = list[_Use](), list[_Use]()
        for file in filter(None, map(self._file, self._mentioning(short))):
            for node in file.mentions.get(short, ()):
                around = list(file.around(node))
                if not any(one in around for one in home.definitions[name]) and _may_mean(node, file, home, owner):
                    is_test = file.path not in self._sources or bool(_SUPPORT_MODULE.search(file.path))
                    is_test = is_test or any(
                        _is_plainly_support(file, one) or _is_assertion(file, one) for one in around
                    )
                    (by_tests if is_test else by_product).append(_Use(file, node))
        return by_tests, by_product

    def _mentioning(self, name: str) -> list[str]:
        return [path for path, text in self._texts.items() if name in text]

    @cached_property
    def _texts(self) -> dict[str, str]:
        texts = {}
        for path in sorted({*self._snapshot.files(), *self._sources}):
            try:
                texts[path] = self._snapshot.source(path).text
            except UnusableSource:
                continue
        return texts

    def _file(self, path: str) -> _File | None:
        if path not in self._files:
            self._files[path] = _parsed(self._snapshot, path)
        return self._files[path]


def _parsed(snapshot: Snapshot, path: str) -> _File | None:
    try:
        return _File(path, parse(snapshot.source(path)))
    except (SyntaxError, UnusableSource):
        return None


def _definitions(tree: ast.Module) -> dict[str, list[Any]]:
    """What binds each name of the module, and each `Class.method`."""
    found: dict[str, list[Any]] = {}
    pending: list[Any] = list(tree.body)
    for node in pending:
        if isinstance(node, ast.If | ast.Try | ast.ExceptHandler):
            pending += [*node.body, *getattr(node, "handlers", ()), *getattr(node, "orelse", ())]
        for position, name in enumerate(bound_names(node)):
            is_import = isinstance(node, ast.Import | ast.ImportFrom)
            found.setdefault(name, []).append(node.names[position] if is_import else node)
        if isinstance(node, ast.ClassDef):
            for method in (one for one in node.body if isinstance(one, FunctionNode)):
                found.setdefault(f"{node.name}.{method.name}", []).append(method)
    return found


def _may_mean(node: ast.expr, file: _File, home: _File, owner: str) -> bool:
    if isinstance(node, ast.Name):
        return not owner and (file is home or node.id in file.imported or "*" in file.imported)
    return bool(owner) or _root(node) in file.imported


def _root(node: ast.AST) -> str:
    """`a` for `a.b[c].d`."""
    while isinstance(node, ast.Attribute | ast.Subscript):
        node = node.value
    return node.id if isinstance(node, ast.Name) else ""


def _is_plainly_support(file: _File, node: ast.AST) -> bool:
    if file.is_plug_in:
        return True
    if isinstance(node, ast.ClassDef):
        sets_up = any(getattr(one, "name", "") in ("setUp", "setUpClass", "setup_method") for one in node.body)
        return sets_up or any(file.name_of(base).endswith("TestCase") for base in node.bases)
    return any(file.name_of(one) in ("fixture", "hookimpl") for one in getattr(node, "decorator_list", ()))


def _is_test_class(node: ast.AST) -> bool:
    if not isinstance(node, ast.ClassDef):
        return False
    return any(isinstance(one, FunctionNode) and one.name.startswith("test") for one in node.body)


def _is_assertion(file: _File, node: ast.AST) -> bool:
    """Whether a function is there to assert. Others may assert too, but they also return or change something."""
    if not isinstance(node, FunctionNode):
        return False
    if node.name.lower().lstrip("_").startswith("assert"):
        return True
    if not _returns_nothing(node) or (_has_effects(node) and not _SOUNDS_LIKE_A_CHECK.match(node.name)):
        return False
    for inner in ast.walk(node):
        named = file.name_of(inner.exc if isinstance(inner, ast.Raise) and inner.exc else inner)
        bases = [last_name(base) for one in file.definitions.get(named, ()) for base in getattr(one, "bases", ())]
        is_failing = isinstance(inner, ast.Raise | ast.Call) and any(map(_ASSERTS.match, (named, *bases)))
        if is_failing or isinstance(inner, ast.Assert):
            return True
    return False


def _returns_nothing(function: FunctionNode) -> bool:
    """Nothing to compute with: `True`, and `self` for a chain of checks, do not count."""
    values = (node.value for node in ast.walk(function) if isinstance(node, ast.Return | ast.Yield) and node.value)
    return all(
        last_name(one) == "self" or (isinstance(one, ast.Constant) and one.value in (None, True)) for one in values
    )


def _has_effects(function: FunctionNode) -> bool:
    nodes = list(ast.walk(function))
    local = {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}
    changed = [
        node for node in nodes if isinstance(node, ast.Attribute | ast.Subscript) and type(node.ctx) is not ast.Load
    ]
    calls = (node.value.func for node in nodes if isinstance(node, ast.Expr) and isinstance(node.value, ast.Call))
    changed += [one for one in calls if isinstance(one, ast.Attribute) and not _ASSERTS.match(one.attr)]
    return any(isinstance(node, ast.Global) for node in nodes) or any(_root(one) not in local for one in changed)


def _compares_parameters(function: FunctionNode) -> bool:
    parameters = {one.arg for one in (*function.args.posonlyargs, *function.args.args)} - {"self", "cls"}
    comparisons = (node for node in ast.walk(function) if isinstance(node, ast.Compare) or last_name(node) == "isclose")
    return any(len(parameters.intersection(map(last_name, ast.walk(one)))) > 1 for one in comparisons)


def _replaced_attributes(file: _File) -> set[str]:
    """Those that the file sets on what it imports."""
    nodes = [node for node in file.parents if isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store)]
    calls = [node for node in file.parents if isinstance(node, ast.Call) and last_name(node) == "setattr"]
    named = {one.value for call in calls for one in call.args[1:2] if isinstance(one, ast.Constant)}
    return {node.attr for node in nodes if _root(node) not in ("self", "cls")} | set(map(str, named))
