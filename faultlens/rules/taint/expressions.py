"""The origins of expressions, and the calls and sinks met while working them out."""

import ast
from collections.abc import Callable
from typing import Any

from faultlens.engine.syntax.nodes import Key, dotted, key_of, last_name
from faultlens.engine.syntax.scopes import Scope
from faultlens.rules.program.references import References
from faultlens.rules.source.module import SourceModule
from faultlens.rules.taint import library, marks
from faultlens.rules.taint.origins import (
    ANY_ARGUMENT,
    FIELD,
    IMPORTED,
    OUTER,
    RESULT,
    FunctionSummary,
    Origins,
    input_origin,
    marked,
    merged,
    origin,
    picked,
    stored_under,
)
from faultlens.rules.taint.text import formatted, joined, of_method
from faultlens.rules.taint.validation import Variables, constrained_options, without_validated


class ExpressionReader:
    """Works out the origins of the expressions of one function, or of the code at module level."""

    def __init__(self, module: SourceModule, references: References, scope: Scope) -> None:
        self.module = module
        self.references = references
        self.scope = scope
        self.variables: Variables = {}
        self.summary = FunctionSummary([], [], [], {}, {})
        self.outer_reads: set[tuple[str, str]] = set()

    def of(self, node: Any) -> Origins:
        kind = type(node)
        if kind is ast.Constant or node is None:
            return ()
        if handler := _HANDLERS.get(kind):
            return handler(self, node)
        for child in ast.iter_child_nodes(node):
            if isinstance(child, ast.expr):
                self.of(child)
        return ()

    def assign(self, target: Any, origins: Origins) -> None:
        if isinstance(target, ast.Name):
            self.variables[target.id] = origins
        elif isinstance(target, ast.Tuple | ast.List):
            is_exact = not any(isinstance(item, ast.Starred) for item in target.elts)
            for position, item in enumerate(target.elts):
                part = item.value if isinstance(item, ast.Starred) else item
                self.assign(part, picked(origins, position if is_exact else None))

    def source(self, node: Any, controller: str, text: str | None = None) -> Origins:
        shown = text or dotted(getattr(node, "func", node)) or last_name(node)
        is_parsed = last_name(node).startswith("parse_")
        is_argument = is_parsed or (self.module.qualified_name(node) or "").endswith("argv")
        harmless = constrained_options(self.module) if is_parsed else ()
        return input_origin(controller, shown, self.module.span(node), ANY_ARGUMENT if is_argument else None, harmless)

    def _name(self, node: ast.Name) -> Origins:
        if (known := self.variables.get(node.id)) is not None:
            return known
        owner = self.module.scope(node).owner_of(node.id)
        if owner is None:
            return ()
        kind = owner.bindings[node.id][0].kind
        if kind == "import":
            return self._imported(node)
        if owner is self.scope or kind in ("function", "class"):
            return ()
        self.outer_reads.add((owner.name, node.id))
        return origin(OUTER, (owner.name, node.id))

    def _imported(self, node: ast.expr) -> Origins:
        if controller := library.SOURCE_VALUES.get(self.module.qualified_name(node) or ""):
            return self.source(node, controller)
        reference = self.references.named(node)
        return origin(IMPORTED, reference[:2]) if reference else ()

    def _attribute(self, node: ast.Attribute) -> Origins:
        value = node.value
        if self.variables and (known := self.variables.get(dotted(node) or "")) is not None:
            return known
        if node.attr in library.REQUEST_PARTS and self._is_request(value):
            return self.source(node, marks.REMOTE)
        if type(value) is ast.Name:
            if own := self.references.class_of_self(value):
                return origin(FIELD, (own[0].name, node.attr))
            if value.id not in self.variables and self.module.qualified_name(value):
                return self._imported(node)
        origins = self.of(value)
        if origins and node.attr in ("name", "stem", "suffix") and _is_path_object(value):
            return marked(origins, marks.PATH)
        return origins and picked(origins, node.attr)

    def _is_request(self, node: ast.expr) -> bool:
        if last_name(node) != "request" or isinstance(node, ast.Call):
            return False
        if not isinstance(node, ast.Name):
            return dotted(node) in ("self.request", "flask.request", "bottle.request")
        return all(binding.kind in ("import", "parameter") for binding in self.module.bindings(node))

    def _subscript(self, node: ast.Subscript) -> Origins:
        self.of(node.slice)
        origins = self.of(node.value)
        if not origins or isinstance(node.slice, ast.Slice):
            return origins and stored_under(origins, None)
        if key_of(node.slice) == 0 and self.module.qualified_name(node.value) == "sys.argv":
            return ()  # the program's own name
        return picked(origins, key_of(node.slice))

    def _binary(self, node: ast.BinOp) -> Origins:
        kind = type(node.op)
        if kind is ast.Mod:
            return formatted(self.module, node.left, self.of(node.left), [self.of(node.right)])
        parts: list[Any] = []
        left: ast.expr = node
        while isinstance(left, ast.BinOp) and type(left.op) is kind:  # a long chain would overflow the stack
            parts.append(left.right)
            left = left.left
        parts = [left, *reversed(parts)]
        if kind is ast.Add or kind is ast.Div:
            return joined(self.module, parts, [self.of(part) for part in parts], is_path=kind is ast.Div)
        for part in parts:
            self.of(part)
        return ()

    def _f_string(self, node: ast.JoinedStr) -> Origins:
        parts = [part.value if isinstance(part, ast.FormattedValue) else part for part in node.values]
        origins = [self.of(part) for part in parts]
        # A t-string keeps its values apart from its text, for the receiver to quote.
        return () if getattr(node, "is_template", False) else joined(self.module, parts, origins)

    def _sequence(self, node: ast.List | ast.Tuple | ast.Set) -> Origins:
        is_exact = type(node) is not ast.Set and not any(type(item) is ast.Starred for item in node.elts)
        items = [(position, origins) for position, item in enumerate(node.elts) if (origins := self.of(item))]
        return merged(stored_under(origins, position if is_exact else None) for position, origins in items)

    def _dictionary(self, node: ast.Dict) -> Origins:
        items = [(key, self.of(value)) for key, value in zip(node.keys, node.values, strict=True)]
        return merged([stored_under(origins, key_of(key)) if key else origins for key, origins in items if origins])

    def _comprehension(self, node: Any) -> Origins:
        around = self.variables
        self.variables = dict(around)
        for clause in node.generators:
            self.assign(clause.target, picked(self.of(clause.iter), None))
            for condition in clause.ifs:
                self.of(condition)
                self.variables = without_validated(self.variables, condition, True, self.of)
        origins = self.of(node.value if isinstance(node, ast.DictComp) else node.elt)
        self.variables = around
        return stored_under(origins, None)

    def _choice(self, node: ast.IfExp) -> Origins:
        self.of(node.test)
        around, options = self.variables, []
        for outcome, option in ((True, node.body), (False, node.orelse)):
            self.variables = without_validated(around, node.test, outcome, self.of)
            options.append(self.of(option))
        self.variables = around
        return merged(options)

    def _named(self, node: ast.NamedExpr) -> Origins:
        self.variables[node.target.id] = origins = self.of(node.value)
        return origins

    def _call(self, node: ast.Call) -> Origins:
        function = node.func
        name = self.module.named_calls.get(node, "")
        method = function.attr if type(function) is ast.Attribute else ""
        receiver = self.of(function.value) if isinstance(function, ast.Attribute) else ()
        positional = [self.of(argument) for argument in node.args]
        keywords = {keyword.arg: self.of(keyword.value) for keyword in node.keywords}
        callee = self.references.callee(node)
        if receiver or any(positional) or any(keywords.values()):
            for harm, needs, origins in library.sinks_of(self.module, node, receiver, positional, keywords):
                if origins:
                    self.summary.sinks.append((harm, needs, self.module.span(node), origins, callee))
        if controller := library.SOURCE_CALLS.get(name):
            return self.source(node, controller)
        if method in library.REQUEST_PARTS and self._is_request(function.value):  # type: ignore[attr-defined]
            return self.source(node, marks.REMOTE)
        if method in library.SOURCE_METHODS and _reads_input(node, method):
            return self.source(node, library.SOURCE_METHODS[method])
        if name in library.CARRIERS:
            return positional[0] and marked(positional[0], library.CARRIERS[name]) if positional else ()
        if name in library.PATH_JOINERS:
            return joined(self.module, node.args, positional, is_path=True)
        carried: Origins = ()
        if isinstance(function, ast.Attribute):
            carried = of_method(self.module, node, receiver, positional, keywords)
            if method in library.COLLECTING_METHODS and isinstance(function.value, ast.Name) and any(positional):
                added = [stored_under(value, None) for value in positional]
                self.variables[function.value.id] = merged([receiver, *added])
        if callee is None:
            return carried
        arguments: dict[Key, Origins] = {key: origins for key, origins in keywords.items() if key and origins}
        for position, (argument, origins) in enumerate(zip(node.args, positional, strict=True)):
            if type(argument) is ast.Starred:
                break
            if origins:
                arguments[position] = origins
        self.summary.calls.append((callee, self.module.span(node)[:2], arguments))
        return carried + origin(RESULT, len(self.summary.calls) - 1)


def _reads_input(node: ast.Call, method: str) -> bool:
    if method.startswith("recv"):
        return bool(node.args)  # a socket takes a size, and a pipe between our own processes does not
    return not (node.args and isinstance(node.args[0], ast.List))


def _is_path_object(node: ast.expr) -> bool:
    return isinstance(node, ast.BinOp) or "path" in last_name(node).lower() or last_name(node) == "resolve"


_HANDLERS: dict[type, Callable[[ExpressionReader, Any], Origins]] = {
    ast.Name: ExpressionReader._name,
    ast.Attribute: ExpressionReader._attribute,
    ast.Call: ExpressionReader._call,
    ast.Subscript: ExpressionReader._subscript,
    ast.BinOp: ExpressionReader._binary,
    ast.JoinedStr: ExpressionReader._f_string,
    ast.Dict: ExpressionReader._dictionary,
    ast.IfExp: ExpressionReader._choice,
    ast.NamedExpr: ExpressionReader._named,
    ast.BoolOp: lambda self, node: merged([self.of(value) for value in node.values]),
    ast.Lambda: lambda self, node: (),
    **dict.fromkeys([ast.Await, ast.Starred], lambda self, node: self.of(node.value)),
    **dict.fromkeys([ast.List, ast.Tuple, ast.Set], ExpressionReader._sequence),
    **dict.fromkeys([ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp], ExpressionReader._comprehension),
}
