"""What one Python file defines and imports, as rows that the cache can hold."""

import ast
import re
from collections.abc import Iterator
from typing import Any

from faultlens.engine.cache.analyses import Analysis, ParsedFile
from faultlens.engine.index.symbols import Parameter
from faultlens.engine.syntax.nodes import FunctionNode, dotted, text_of
from faultlens.engine.syntax.scopes import Scope, parameters_with_kinds

_MAKES_NAMES = re.compile(
    r"(?:globals|vars|locals)\(\)|modules\[__name__\]|^(?: {4}|\t)?exec\(|global_enum|\._convert_\(", re.MULTILINE
)
# Looking for these first is much quicker than the pattern.
_HINTS_AT_MADE_NAMES = ("globals()", "vars()", "locals()", "[__name__]", "exec(", "global_enum", "._convert_(")
_Row = tuple[Any, ...]  # the fields of a Symbol from `local_name` on, or those of an Import


def read_definitions(file: ParsedFile, _options: None) -> tuple[Any, ...]:
    """The fields of a ModuleContents."""
    reader, text = _DefinitionReader(file), file.source.text
    makes_names = any(hint in text for hint in _HINTS_AT_MADE_NAMES) and _MAKES_NAMES.search(text) is not None
    is_open = makes_names or "__getattr__" in file.binding_scopes.top.bindings
    return _doc(file.tree), _in_order(reader.symbols()), _in_order(reader.imports()), _exports(file), is_open


DEFINITIONS = Analysis(read_definitions)


class _DefinitionReader:
    """Turns the bindings of a file's scopes into rows, each with the node that gives its place."""

    def __init__(self, file: ParsedFile) -> None:
        self._lines = file.source.lines
        self._scopes = scopes = file.binding_scopes
        self._generators = {scopes.scope_of[node] for node in scopes.by_type[ast.Yield] + scopes.by_type[ast.YieldFrom]}

    def symbols(self) -> Iterator[tuple[Any, _Row]]:
        for scope in self._scopes.scopes:
            if scope.kind in ("module", "class"):
                yield from self._variables(scope)
            if scope.kind == "class":
                yield scope.node, _class(scope)
            elif scope.kind == "function":
                yield scope.node, self._function(scope)
        yield from self._fields()

    def imports(self) -> Iterator[tuple[Any, _Row]]:
        for alias in self._scopes.by_type[ast.alias]:
            node, bound = self._scopes.parents[alias], alias.asname or alias.name.partition(".")[0]
            owner = self._scopes.scope_of[alias].owner_of(bound) or self._scopes.top
            if isinstance(node, ast.Import):
                yield alias, (owner.name, bound, alias.name, 0, None, node.lineno, bool(alias.asname))
            else:
                yield (
                    alias,
                    (owner.name, bound, node.module or "", node.level, alias.name, node.lineno, bool(alias.asname)),
                )

    def _variables(self, scope: Scope) -> Iterator[tuple[Any, _Row]]:
        prefix, kind = (f"{scope.name}.", "attribute") if scope.name else ("", "variable")
        for name, bindings in scope.bindings.items():
            for how, node in bindings:
                is_local = self._scopes.scope_of[node] is scope  # and not bound through `global`
                if how == "import" or (how in ("function", "class") and is_local):
                    continue
                statement = self._statement_of(node)
                end = statement.lineno if hasattr(statement, "body") else statement.end_lineno
                annotation = self._text(getattr(statement, "annotation", None))
                alias = dotted(statement.value) if is_local and node in getattr(statement, "targets", ()) else None
                yield node, (prefix + name, kind, statement.lineno, end, annotation, alias)

    def _function(self, scope: Scope) -> _Row:
        node = scope.node
        kind = "method" if scope.parent and scope.parent.kind == "class" else "function"
        parameters: list[Parameter] = [
            (parameter.arg, how, self._text(default), self._text(parameter.annotation))
            for parameter, how, default in parameters_with_kinds(node)
        ]
        variables = [
            name
            for name, bindings in scope.bindings.items()
            if any(binding.kind not in ("import", "function", "class") for binding in bindings)
        ]
        header = (scope.name, kind, node.lineno, node.end_lineno, self._text(node.returns), None, _doc(node))
        is_async, is_generator = isinstance(node, ast.AsyncFunctionDef), scope in self._generators
        return *header, _decorators(node), (), tuple(parameters), is_async, is_generator, tuple(variables)

    def _fields(self) -> Iterator[tuple[Any, _Row]]:
        """The first `self.name = ...` for each class and name."""
        seen = set()
        for node in sorted((n for n in self._scopes.by_type[ast.Attribute] if type(n.ctx) is ast.Store), key=_place):
            method = self._scopes.scope_of[node]
            if method.kind != "function" or method.parent is None or method.parent.kind != "class":
                continue
            name = f"{method.parent.name}.{node.attr}"
            if name not in seen and isinstance(node.value, ast.Name) and node.value.id == _receiver(method.node):
                seen.add(name)
                statement = self._statement_of(node)
                annotation = self._text(getattr(statement, "annotation", None))
                yield node, (name, "field", statement.lineno, statement.end_lineno, annotation)

    def _statement_of(self, node: Any) -> Any:
        """The statement, handler, pattern or `:=` that binds a target."""
        while not isinstance(node, ast.stmt | ast.ExceptHandler | ast.pattern | ast.NamedExpr):
            node = self._scopes.parents[node]
        return node

    def _text(self, node: ast.expr | None) -> str | None:
        if node is None:
            return None
        if node.lineno != node.end_lineno:
            try:
                return ast.unparse(node)
            except ValueError:  # an f-string that only a newer Python can spell
                return "..."
        return self._lines[node.lineno - 1].encode()[node.col_offset : node.end_col_offset].decode(errors="replace")


def _class(scope: Scope) -> _Row:
    node = scope.node
    bases = [dotted(base.value if isinstance(base, ast.Subscript) else base) or "?" for base in node.bases]
    bases += [f"metaclass={dotted(k.value) or '?'}" for k in node.keywords if k.arg == "metaclass"]
    return scope.name, "class", node.lineno, node.end_lineno, None, None, _doc(node), _decorators(node), tuple(bases)


def _decorators(node: FunctionNode | ast.ClassDef) -> tuple[str, ...]:
    return tuple([dotted(one.func if isinstance(one, ast.Call) else one) or "?" for one in node.decorator_list])


def _receiver(method: FunctionNode) -> str | None:
    positional = method.args.posonlyargs or method.args.args
    return positional[0].arg if positional and "staticmethod" not in _decorators(method) else None


def _doc(node: FunctionNode | ast.ClassDef | ast.Module) -> str:
    return ast.get_docstring(node, clean=False) or ""


def _place(node: Any) -> tuple[int, int]:
    return node.lineno, node.col_offset


def _in_order(rows: Iterator[tuple[Any, _Row]]) -> list[_Row]:
    return [row for _, row in sorted(rows, key=lambda pair: _place(pair[0]))]


def _exports(file: ParsedFile) -> tuple[str, ...] | None:
    """`__all__`, if every mention of it assigns or adds a list of plain strings."""
    bindings = file.binding_scopes.top.bindings.get("__all__")
    if not bindings or re.search(r"(?<![\w.])__all__\.\w+\(", file.source.text):
        return None
    names = []
    for _, node in bindings:
        value = getattr(file.binding_scopes.parents[node], "value", None)
        for item in getattr(value, "elts", [None]):
            if (name := text_of(item)) is None:
                return None
            names.append(name)
    return tuple(names)
