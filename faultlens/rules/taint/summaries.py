"""What each function of a file does with the values that enter it, as plain data for the cache."""

import ast
import re
from collections.abc import Sequence
from typing import Any

from faultlens.engine.syntax.nodes import dotted, key_of, last_name, text_of
from faultlens.engine.syntax.scopes import Scope, defaults, parameters
from faultlens.rules.program.references import ON_SUPER, Reference, References
from faultlens.rules.source.module import SourceModule
from faultlens.rules.taint import library, marks
from faultlens.rules.taint.expressions import ExpressionReader
from faultlens.rules.taint.origins import PARAMETER, Origins, marked, merged, origin, pack, picked, stored_under
from faultlens.rules.taint.text import joined
from faultlens.rules.taint.validation import Variables, without_validated


def summarize(module: SourceModule, references: References) -> tuple[Any, ...]:
    readers = {
        (scope.name, getattr(scope.node, "lineno", 1)): _FunctionReader(module, references, scope)
        for scope in module.walk.scopes
        if scope.kind in ("module", "function")
    }
    read_elsewhere = {key for reader in readers.values() for key in reader.outer_reads}
    for reader in readers.values():
        for variable, origins in reader.variables.items():
            owner = reader.scope.owner_of(variable)
            if origins and owner and (owner.parent is None or (owner.name, variable) in read_elsewhere):
                reader.summary.shared[owner.name, variable] = origins
    summaries = {function: reader.summary for function, reader in readers.items()}
    return pack(summaries, lambda function, callee: _defined_names(readers[function].scope, callee))


def _defined_names(scope: Scope, reference: Reference) -> list[str]:
    """What the callee is called where it is defined. A constructor goes by the name of its class."""
    *outer, name = reference[1].split(".")
    if name == "__init__" and outer:
        cls = scope.parent.node if reference[2] == ON_SUPER and scope.parent else None
        return list(map(last_name, cls.bases)) if cls else outer[-1:]
    owner = None if outer else scope.owner_of(name)
    binding = owner.bindings[name][0] if owner else None
    return [binding.node.name if binding and binding.kind == "import" else name]


class _FunctionReader(ExpressionReader):
    """Summarizes a function in one pass through its statements. A loop's body is taken once."""

    def __init__(self, module: SourceModule, references: References, scope: Scope) -> None:
        super().__init__(module, references, scope)
        if scope.kind == "function":
            self._enter(scope.node)
        self._block(scope.node.body)

    def _enter(self, function: Any) -> None:
        receiver = self.references.receiver_of(self.scope)
        for parameter in parameters(function)[1 if receiver else 0 :]:
            annotation = self.module.segment(parameter.annotation) if parameter.annotation else ""
            if not re.fullmatch(r"(?:int|float|bool|(?:uuid\.)?UUID)(?: \| None)?|Literal\[.*", annotation):
                controller = self._controller(function, parameter, annotation) if function.decorator_list else None
                given = self.source(parameter, controller, parameter.arg) if controller else ()
                self.variables[parameter.arg] = given + origin(PARAMETER, parameter.arg)
        for decorator in function.decorator_list:
            route = text_of(decorator.args[0]) if isinstance(decorator, ast.Call) and decorator.args else None
            for name in re.findall(r"<(?:string:)?(\w+)>", route or ""):  # such a part cannot hold a slash
                self.variables[name] = marked(self.variables.get(name, ()), marks.PATH)

    def _controller(self, function: Any, parameter: ast.arg, annotation: str) -> str | None:
        """Who supplies the parameter, if a web or command-line framework calls the function."""
        name = parameter.arg
        for decorator in function.decorator_list:
            if not (isinstance(decorator, ast.Call) and decorator.args):
                continue
            texts = [text_of(argument) or "" for argument in decorator.args]
            if self.module.named_calls.get(decorator) in library.COMMAND_DECORATORS:
                is_free = not any(keyword.arg in ("type", "is_flag", "count") for keyword in decorator.keywords)
                if is_free and name in (text.lstrip("-").replace("-", "_").lower() for text in texts):
                    return marks.OPTION
            elif last_name(decorator) in library.ROUTE_DECORATORS and texts[0].startswith("/"):
                default = next((value for given, value in defaults(function) if given is parameter), None)
                is_in_route = re.search(rf"<(?:path:|string:)?{name}>", texts[0])
                is_text = annotation.startswith(("str", "Optional[str]")) or (
                    not annotation and f"{{{name}" in texts[0]
                )
                if is_in_route or (is_text and last_name(default) not in ("Depends", "Security")):
                    return marks.REMOTE
        return None

    def assign(self, target: Any, origins: Origins) -> None:
        if isinstance(target, ast.Attribute):
            if name := dotted(target):
                self.variables[name] = origins
            if origins and self.references.class_of_self(target.value):
                fields = self.summary.fields
                fields[target.attr] = merged([fields.get(target.attr, ()), origins])
        elif isinstance(target, ast.Subscript):
            if origins:
                self.assign(target.value, merged([self.of(target.value), stored_under(origins, key_of(target.slice))]))
        else:
            super().assign(target, origins)

    def _block(self, statements: Sequence[Any]) -> bool:
        """Whether control can pass its end."""
        return all(map(self._statement, statements))

    def _statement(self, node: Any) -> bool:
        kind = type(node)
        if kind is ast.Assign or (kind is ast.AnnAssign and node.value):
            origins = self.of(node.value)
            for target in node.targets if kind is ast.Assign else [node.target]:
                self.assign(target, origins)
        elif kind is ast.Expr:
            return self._expression(node.value)
        elif kind is ast.If:
            return self._branches(node)
        elif kind is ast.Return:
            self._give(node, self.of(node.value))
            return False
        elif kind is ast.AugAssign:
            parts = [node.target, node.value]
            origins = joined(self.module, parts, [self.of(part) for part in parts], is_path=type(node.op) is ast.Div)
            self.assign(node.target, origins if type(node.op) in (ast.Add, ast.Div, ast.Mod) else ())
        elif kind is ast.Assert:
            self.of(node.test)
            self.variables = without_validated(self.variables, node.test, True, self.of)
        elif kind in (ast.Raise, ast.Continue):
            return False
        elif kind not in (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef):
            return self._compound(node)
        return True

    def _expression(self, value: Any) -> bool:
        if isinstance(value, ast.Yield | ast.YieldFrom):
            self._give(value, stored_under(self.of(value.value), None))
            return True
        self.of(value)
        if not isinstance(value, ast.Call):
            return True
        name = last_name(value)
        if name in ("relative_to", *library.RAISE_UNLESS_A_NUMBER) or library.VALIDATOR_NAME.search(name):  # they raise
            self.variables = without_validated(self.variables, value, True, self.of)
        return name not in library.NEVER_RETURN and (dotted(value.func) or "").rpartition(".")[::2] != (
            "parser",
            "error",
        )

    def _give(self, node: ast.AST, origins: Origins) -> None:
        if origins:
            self.summary.returns.append((self.module.span(node)[:2], origins))

    def _branches(self, node: ast.If) -> bool:
        ends = []
        while True:
            self.of(node.test)
            before = self.variables
            self.variables = without_validated(before, node.test, True, self.of)
            if self._block(node.body):
                ends.append(self.variables)
            self.variables = without_validated(before, node.test, False, self.of)
            if len(node.orelse) != 1 or not isinstance(node.orelse[0], ast.If):
                break
            node = node.orelse[0]  # a long elif chain would overflow the stack
        if self._block(node.orelse):
            ends.append(self.variables)
        return self._meet(ends)

    def _compound(self, node: Any) -> bool:
        if isinstance(node, ast.With | ast.AsyncWith):
            for item in node.items:
                self.assign(item.optional_vars, self.of(item.context_expr))
            return self._block(node.body)
        if isinstance(node, ast.For | ast.AsyncFor):
            self.assign(node.target, picked(self.of(node.iter), None))
            return self._either([node.body, []]) and self._either([node.orelse, []])
        if isinstance(node, ast.While):
            self.of(node.test)
            self._either([node.body, []])
            self.variables = without_validated(self.variables, node.test, False, self.of)  # asking until it is valid
        elif isinstance(node, ast.Try | ast.TryStar):
            goes_on = self._either([node.body + node.orelse, *(handler.body for handler in node.handlers)])
            return self._block(node.finalbody) and goes_on
        elif isinstance(node, ast.Match):
            self.of(node.subject)
            self._either([*(case.body for case in node.cases), []])
        return True

    def _either(self, blocks: Sequence[Sequence[Any]]) -> bool:
        before, ends = self.variables, []
        for block in blocks:
            self.variables = dict(before) if block else before
            if self._block(block):
                ends.append(self.variables)
        return self._meet(ends)

    def _meet(self, ends: list[Variables]) -> bool:
        if ends:
            self.variables = joint = dict(ends[0])
            for other in ends[1:]:
                for name, origins in other.items():
                    if (known := joint.get(name)) is not origins:
                        joint[name] = merged([known or (), origins])
        return bool(ends)
