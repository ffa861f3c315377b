"""The facts of expressions. Each visit returns the slot that holds the expression's values."""

import ast
from collections.abc import Callable
from typing import Any

from faultlens.engine.flow import library
from faultlens.engine.flow.facts import CALL, FileFacts
from faultlens.engine.flow.writer import FactWriter
from faultlens.engine.syntax.nodes import key_of

_MAX_NUMBERED_ITEMS = 8  # a longer sequence is taken to be uniform
_OPERATORS: dict[type, str] = {
    ast.Add: "add", ast.Sub: "sub", ast.Mult: "mul", ast.Div: "truediv", ast.FloorDiv: "floordiv", ast.Mod: "mod",
    ast.Pow: "pow", ast.MatMult: "matmul", ast.LShift: "lshift", ast.RShift: "rshift", ast.BitOr: "or",
    ast.BitAnd: "and", ast.BitXor: "xor", ast.Eq: "eq", ast.NotEq: "ne", ast.Lt: "lt", ast.LtE: "le", ast.Gt: "gt",
    ast.GtE: "ge", ast.USub: "neg", ast.UAdd: "pos", ast.Invert: "invert",
}  # fmt: skip


class ExpressionWalk(FactWriter):
    """The walk over expressions, with one method for each kind of node."""

    def __init__(self, facts: FileFacts, text: str) -> None:
        super().__init__(facts, text)
        self._visitors: dict[type, Callable[[Any], int]] = {
            kind: getattr(self, f"_{kind.__name__}", self._children) for kind in ast.expr.__subclasses__()
        }

    def visit(self, node: Any) -> int:
        kind = type(node)
        if kind is ast.Name:
            return self.look_up(node.id)
        if kind is ast.Constant or node is None:
            return 0
        return self._visitors[kind](node)

    def _children(self, node: ast.AST) -> int:
        for child in ast.iter_child_nodes(node):
            self.visit(child)
        return 0

    def _Attribute(self, node: ast.Attribute) -> int:
        return self.load(self.visit(node.value), node.attr, node.end_lineno or node.lineno)

    def _Call(self, node: ast.Call) -> int:
        visit, func = self.visit, node.func
        if isinstance(func, ast.Attribute):
            receiver, method, line = visit(func.value), func.attr, func.end_lineno or node.lineno
            callee = self.load(receiver, method, line)
        else:
            receiver, method, line, callee = 0, "", node.lineno, visit(func)
        arguments: list[int] = []
        spread = None
        for argument in node.args:
            if type(argument) is ast.Starred:
                spread = (visit(argument.value), 0)
            elif spread:
                visit(argument)  # its position is not known
            else:
                arguments.append(visit(argument))
        keywords = []
        for keyword in node.keywords:
            if keyword.arg:
                keywords.append((keyword.arg, visit(keyword.value)))
            else:
                spread = (spread[0] if spread else 0, visit(keyword.value))
        if callee in self.library:
            return library.call(self, self.library[callee], node, arguments, keywords)
        if not callee:
            return 0
        result = self.facts.slot()
        if method in library.CONTAINER_METHODS:
            library.container_method(self, node, receiver, method, arguments, result)
        self.facts.calls.append(
            (self.scope.name, line, callee, CALL, tuple(arguments), tuple(keywords), spread, receiver, method, result)
        )
        return result

    def _Subscript(self, node: ast.Subscript) -> int:
        owner, index = self.visit(node.value), self.visit(node.slice)
        if not owner or isinstance(node.slice, ast.Slice):
            self.operator(owner, "__getitem__", (), node.lineno)
            return owner and self.facts.container([(None, self.facts.read(owner, None))])
        return self.operator(owner, "__getitem__", (index,), node.lineno, self.facts.read(owner, key_of(node.slice)))

    def _Tuple(self, node: ast.Tuple | ast.List | ast.Set) -> int:
        items = [self.visit(item) for item in node.elts]
        if not any(items) and (len(items) > 1 or isinstance(node, ast.Tuple)):
            return 0  # plain data; `[]` and `[None]` are there to be filled
        is_numbered = len(items) <= _MAX_NUMBERED_ITEMS and not any(type(item) is ast.Starred for item in node.elts)
        return self.facts.container([(place if is_numbered else None, item) for place, item in enumerate(items)])

    _List = _Set = _Tuple

    def _Starred(self, node: ast.Starred) -> int:
        return self.iterate(self.visit(node.value), node.lineno)

    def _Dict(self, node: ast.Dict) -> int:
        items = []
        for key, value in zip(node.keys, node.values, strict=True):
            self.visit(key)
            slot = self.visit(value)
            items.append((key_of(key), slot if key else self.facts.read(slot, None)))
        return self.facts.container(items, is_mapping=True)

    def _ListComp(self, node: ast.ListComp | ast.SetComp | ast.GeneratorExp | ast.DictComp) -> int:
        scope = self.scope
        outside, scope.names = scope.names, scope.names.copy()
        for loop in node.generators:
            self.assign(loop.target, self.iterate(self.visit(loop.iter), loop.iter.lineno))
            for condition in loop.ifs:
                self.visit(condition)
        if isinstance(node, ast.DictComp):
            self.visit(node.key)
        item = self.visit(node.value if isinstance(node, ast.DictComp) else node.elt)
        scope.names = scope.names | outside if scope.kind == "function" else outside  # lambdas may read its variables
        return self.facts.container([(None, item)], isinstance(node, ast.DictComp))

    _SetComp = _GeneratorExp = _DictComp = _ListComp

    def _BoolOp(self, node: ast.BoolOp) -> int:
        values = [self.visit(value) for value in node.values]
        return self.facts.union(values) if isinstance(node.op, ast.Or) else values[-1]

    def _IfExp(self, node: ast.IfExp) -> int:
        self.visit(node.test)
        return self.facts.union([self.visit(node.body), self.visit(node.orelse)])

    def _BinOp(self, node: ast.expr) -> int:
        chain = []
        while isinstance(node, ast.BinOp):  # a sum of a thousand terms is as deep as it is long
            chain.append(node)
            node = node.left
        left = self.visit(node)
        for link in reversed(chain):
            left = self.combine(left, link.op, self.visit(link.right), link.lineno)
        return left

    def combine(self, left: int, operator: ast.operator, right: int, line: int) -> int:
        if not left and (not right or isinstance(operator, ast.Mod)):
            return 0
        name, result = _OPERATORS[type(operator)], self.facts.slot()
        if left:
            return self.operator(left, f"__{name}__", (right,), line, result)
        return self.operator(right, f"__r{name}__", (), line, result)

    def _UnaryOp(self, node: ast.UnaryOp) -> int:
        operand = self.visit(node.operand)
        if not operand or isinstance(node.op, ast.Not):
            return 0
        return self.operator(operand, f"__{_OPERATORS[type(node.op)]}__", (), node.lineno, self.facts.slot())

    def _Compare(self, node: ast.Compare) -> int:
        left = self.visit(node.left)
        for operator, operand in zip(node.ops, node.comparators, strict=True):
            right = self.visit(operand)
            if name := _OPERATORS.get(type(operator)):
                self.operator(left, f"__{name}__", (right,), node.lineno)
            elif isinstance(operator, ast.In | ast.NotIn):
                self.operator(right, "__contains__", (left,), node.lineno)
            left = right
        return 0

    def _FormattedValue(self, node: ast.FormattedValue) -> int:
        self.operator(self.visit(node.value), "__repr__" if node.conversion == ord("r") else "__str__", (), node.lineno)
        return self.visit(node.format_spec)

    def _NamedExpr(self, node: ast.NamedExpr) -> int:
        slot = self.visit(node.value)
        self.bind(node.target.id, slot)
        return slot

    def _Await(self, node: ast.Await) -> int:
        return self.visit(node.value)

    def _Yield(self, node: ast.Yield) -> int:
        self.scope.yielded.append(self.visit(node.value))
        return self.facts.slot()

    def _YieldFrom(self, node: ast.YieldFrom) -> int:
        self.scope.yielded.append(self.iterate(self.visit(node.value), node.lineno))
        return self.facts.slot()

    def assign(self, target: ast.expr, slot: int) -> None:
        if isinstance(target, ast.Name):
            self.bind(target.id, slot)
        elif isinstance(target, ast.Attribute):
            if owner := self.visit(target.value):
                self.facts.stores.append((self.scope.name, target.lineno, owner, target.attr, slot, "setter"))
        elif isinstance(target, ast.Subscript):
            owner, index = self.visit(target.value), self.visit(target.slice)
            self.operator(owner, "__setitem__", (index, slot), target.lineno)
            if owner and slot:
                self.facts.writes.append((owner, key_of(target.slice), slot))
        elif isinstance(target, ast.Tuple | ast.List):
            is_numbered = True
            for place, part in enumerate(target.elts):
                is_numbered = is_numbered and not isinstance(part, ast.Starred)
                self.assign(part, self.facts.read(slot, place if is_numbered else None))
        elif isinstance(target, ast.Starred):
            self.assign(target.value, self.facts.container([(None, slot)]))
