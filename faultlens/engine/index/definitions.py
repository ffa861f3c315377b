"""What one file defines and imports, read from its statements without entering their expressions."""

import ast
import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from typing import Any

from faultlens.engine.cache.analyses import Analysis, ParsedFile
from faultlens.engine.index.symbols import Parameter
from faultlens.engine.syntax.nodes import FunctionNode, dotted

_MAKES_NAMES = re.compile(
    r"(?:globals|vars|locals)\(\)|modules\[__name__\]|^exec\(|global_enum|\._convert_\(", re.MULTILINE
)
_HINTS_AT_MADE_NAMES = ("globals()", "vars()", "locals()", "[__name__]", "exec(", "global_enum", "._convert_(")
_SIMPLE = frozenset({ast.Expr, ast.Return, ast.Raise, ast.Pass, ast.Assert, ast.Break, ast.Continue, ast.Delete})
_NEW_SCOPE = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef, ast.Lambda)


def statements(body: list[Any]) -> Iterator[Any]:
    """The statements, handlers and cases of one scope, in source order."""
    pending = body[::-1]
    while pending:
        node = pending.pop()
        kind = type(node)
        if kind in _SIMPLE:
            continue  # these bind nothing
        yield node
        if kind is not ast.Assign and kind not in _NEW_SCOPE:
            for block in ("cases", "finalbody", "orelse", "handlers", "body"):
                pending += getattr(node, block, ())[::-1]


def assigned(node: Any) -> list[ast.expr]:
    """The single targets that a statement assigns to, with tuples taken apart."""
    kind = type(node)
    if kind is ast.Assign:
        targets = list(node.targets)
    elif kind is ast.With or kind is ast.AsyncWith:
        targets = [item.optional_vars for item in node.items if item.optional_vars]
    elif target := getattr(node, "target", None):
        targets = [target]
    else:
        return []
    found = []
    for target in targets:
        if isinstance(target, ast.Tuple | ast.List):
            targets += target.elts
        elif isinstance(target, ast.Starred):
            targets.append(target.value)
        else:
            found.append(target)
    return found


class _DefinitionReader:
    def __init__(self, file: ParsedFile) -> None:
        self.source = file.source
        self.rows: list[tuple[Any, ...]] = []  # the fields of Symbol from `local_name` on
        self.imports: list[tuple[Any, ...]] = []
        self._fields: set[str] = set()
        self._yield_lines = self._lines_with("yield")
        self._walrus_lines = self._lines_with(":=")

    def _lines_with(self, word: str) -> list[int]:
        if word not in self.source.text:
            return []
        return [number for number, line in enumerate(self.source.lines, 1) if word in line]

    def scope(self, body: list[ast.stmt], scope: str, kind: str, receiver: str | None = None) -> list[str]:
        """Record a scope's definitions, and return its variables if it is a function."""
        prefix = scope and scope + "."
        variables: list[str] = []
        declared: dict[str, bool] = {}  # True for `global`, False for `nonlocal`

        def bind(name: str, node: Any, annotation: str | None = None, alias: str | None = None) -> None:
            if declared.get(name):
                self.rows.append((name, "variable", node.lineno, node.end_lineno))
            elif kind == "function":
                variables.append(name)
            else:
                end = node.lineno if hasattr(node, "body") else node.end_lineno
                what = "attribute" if scope else "variable"
                self.rows.append((prefix + name, what, node.lineno, end, annotation, alias))

        for node in statements(body):
            if isinstance(node, _NEW_SCOPE) and not isinstance(node, ast.Lambda):
                if declared.get(node.name):
                    bind(node.name, node)
                self._definition(node, prefix + node.name, in_class=kind == "class")
            elif isinstance(node, ast.Import | ast.ImportFrom):
                self._import(node, scope, declared)
            elif isinstance(node, ast.Global | ast.Nonlocal):
                declared |= dict.fromkeys(node.names, isinstance(node, ast.Global))
            elif targets := assigned(node):
                annotation = self._text(getattr(node, "annotation", None))
                for target in targets:
                    if isinstance(target, ast.Name):
                        is_whole = kind != "function" and target in getattr(node, "targets", ())
                        bind(target.id, node, annotation, dotted(node.value) if is_whole else None)
                    elif receiver and isinstance(target, ast.Attribute) and dotted(target.value) == receiver:
                        self._field(f"{scope.rpartition('.')[0]}.{target.attr}", node, annotation)
            elif isinstance(node, ast.match_case):
                for pattern in ast.walk(node.pattern):
                    if name := getattr(pattern, "name", None) or getattr(pattern, "rest", None):
                        bind(name, pattern)
            elif name := getattr(node, "name", None):  # `except ... as name`, or a `type` statement
                bind(getattr(name, "id", name), node)
        for node in _own_nodes(body, self._walrus_lines) if self._walrus_lines else ():
            if isinstance(node, ast.NamedExpr):
                bind(node.target.id, node)
        return [name for name in variables if name not in declared]

    def _definition(self, node: FunctionNode | ast.ClassDef, name: str, in_class: bool) -> None:
        place = len(self.rows)
        self.rows.append(())  # a scope comes before what it holds
        decorators = tuple(dotted(d.func if isinstance(d, ast.Call) else d) or "?" for d in node.decorator_list)
        span, doc = (node.lineno, node.end_lineno), ast.get_docstring(node, clean=False) or ""
        if isinstance(node, ast.ClassDef):
            bases = [dotted(base.value if isinstance(base, ast.Subscript) else base) or "?" for base in node.bases]
            bases += [f"metaclass={dotted(k.value) or '?'}" for k in node.keywords if k.arg == "metaclass"]
            self.scope(node.body, name, "class")
            self.rows[place] = (name, "class", *span, None, None, doc, decorators, tuple(bases))
            return
        parameters = self._parameters(node.args)
        receiver = parameters[0][0] if in_class and parameters and "staticmethod" not in decorators else None
        variables = [parameter[0] for parameter in parameters] + self.scope(node.body, name, "function", receiver)
        self.rows[place] = (
            *(name, "method" if in_class else "function", *span, self._text(node.returns), None, doc, decorators, ()),
            *(parameters, isinstance(node, ast.AsyncFunctionDef), self._yields(node), tuple(dict.fromkeys(variables))),
        )

    def _yields(self, node: FunctionNode) -> bool:
        nodes = _own_nodes(node.body, self._yield_lines)
        return bool(self._yield_lines) and any(isinstance(inner, ast.Yield | ast.YieldFrom) for inner in nodes)

    def _parameters(self, args: ast.arguments) -> tuple[Parameter, ...]:
        kinds = ["positional-only"] * len(args.posonlyargs) + ["positional"] * len(args.args)
        defaults = [None] * (len(kinds) - len(args.defaults)) + args.defaults
        found = list(zip(args.posonlyargs + args.args, kinds, defaults, strict=True))
        if args.vararg:
            found.append((args.vararg, "*", None))
        found += [(a, "keyword-only", default) for a, default in zip(args.kwonlyargs, args.kw_defaults, strict=True)]
        if args.kwarg:
            found.append((args.kwarg, "**", None))
        return tuple([(a.arg, kind, self._text(default), self._text(a.annotation)) for a, kind, default in found])

    def _text(self, node: ast.expr | None) -> str | None:
        if node is None:
            return None
        if node.lineno != node.end_lineno:
            try:
                return ast.unparse(node)
            except ValueError:  # an f-string that only a newer Python can spell
                return "..."
        line = self.source.lines[node.lineno - 1]
        return line.encode()[node.col_offset : node.end_col_offset].decode(errors="replace")

    def _field(self, name: str, node: ast.stmt, annotation: str | None) -> None:
        if name not in self._fields:
            self._fields.add(name)
            self.rows.append((name, "field", node.lineno, node.end_lineno, annotation))

    def _import(self, node: ast.Import | ast.ImportFrom, scope: str, declared: dict[str, bool]) -> None:
        for alias in node.names:
            bound = alias.asname or alias.name.partition(".")[0]
            origin = (
                (alias.name, 0, None) if isinstance(node, ast.Import) else (node.module or "", node.level, alias.name)
            )
            self.imports.append(("" if declared.get(bound) else scope, bound, *origin, node.lineno, bool(alias.asname)))


def _own_nodes(body: list[ast.stmt], lines: list[int]) -> Iterator[ast.AST]:
    """The nodes of one scope that touch any of these lines."""
    pending: list[Any] = list(body)
    while pending:
        node = pending.pop()
        is_aside = hasattr(node, "lineno") and bisect_left(lines, node.lineno) == bisect_right(lines, node.end_lineno)
        if not is_aside and not isinstance(node, _NEW_SCOPE):
            yield node
            pending += ast.iter_child_nodes(node)


def _exports(file: ParsedFile) -> tuple[str, ...] | None:
    """`__all__`, if every mention of it assigns or adds a list of plain strings."""
    mentions = file.source.text.count("__all__")
    if not mentions:
        return None
    names: list[str] = []
    for node in statements(file.tree.body):
        if any(dotted(target) == "__all__" for target in assigned(node)):
            items = getattr(getattr(node, "value", None), "elts", [None])
            if not all(isinstance(item, ast.Constant) and isinstance(item.value, str) for item in items):
                return None
            names += [item.value for item in items]
    is_changed_elsewhere = re.search(r"(?<![\w.])__all__\.\w+\(", file.source.text)
    is_assigned = names or re.search(r"^__all__\b", file.source.text, re.MULTILINE)
    return tuple(names) if is_assigned and not is_changed_elsewhere else None


def read_definitions(file: ParsedFile, _options: None) -> tuple[Any, ...]:
    reader = _DefinitionReader(file)
    reader.scope(file.tree.body, "", "module")
    text = file.source.text
    makes_names = any(hint in text for hint in _HINTS_AT_MADE_NAMES) and _MAKES_NAMES.search(text) is not None
    is_open = makes_names or any(row[0] == "__getattr__" for row in reader.rows)
    is_open = is_open or any(entry[:2] == ("", "__getattr__") for entry in reader.imports)
    return ast.get_docstring(file.tree, clean=False) or "", reader.rows, reader.imports, _exports(file), is_open


DEFINITIONS = Analysis(read_definitions)
