"""Small slips of the kind that a developer makes while editing, for seeding faults into working code."""

import ast
import random
from collections.abc import Iterator

from faultlens.engine.syntax.outline import Statement, header_nodes

OTHER_OPERATOR = {
    ast.Lt: ast.LtE,
    ast.LtE: ast.Lt,
    ast.Gt: ast.GtE,
    ast.GtE: ast.Gt,
    ast.Eq: ast.NotEq,
    ast.NotEq: ast.Eq,
    ast.In: ast.NotIn,
    ast.NotIn: ast.In,
    ast.Is: ast.IsNot,
    ast.IsNot: ast.Is,
    ast.Add: ast.Sub,
    ast.Sub: ast.Add,
    ast.Mult: ast.Add,
    ast.FloorDiv: ast.Div,
    ast.And: ast.Or,
    ast.Or: ast.And,
}


def mutated_line(statement: Statement, lines: list[str], local_names: list[str], rng: random.Random) -> tuple | None:
    """The number and the new text of one line of the statement, or None if nothing in it can slip."""
    nodes = list(header_nodes(statement.node))
    annotations = [getattr(node, field, None) for node in nodes for field in ("annotation", "returns")]
    opaque = [*filter(None, annotations), *(node for node in nodes if isinstance(node, ast.JoinedStr))]
    skipped = {inner for node in opaque for inner in ast.walk(node)}
    options: dict[str, list] = {}
    for node in nodes:
        if node not in skipped and getattr(node, "lineno", 0) == getattr(node, "end_lineno", None):
            for kind, text in _slips(node, local_names, rng):
                options.setdefault(kind, []).append((node, text))
    if not options:
        return None
    node, text = rng.choice(options[rng.choice(sorted(options))])
    line = lines[node.lineno - 1].encode()
    return node.lineno, (line[: node.col_offset] + text.encode() + line[node.end_col_offset :]).decode()


def _slips(node: ast.AST, local_names: list[str], rng: random.Random) -> Iterator[tuple[str, str]]:
    match node:
        case ast.Compare(left, [op], right) if type(op) in OTHER_OPERATOR:
            yield "operator", ast.unparse(ast.Compare(left, [OTHER_OPERATOR[type(op)]()], right))
        case ast.BinOp(left, op, right) if type(op) in OTHER_OPERATOR:
            yield "operator", ast.unparse(ast.BinOp(left, OTHER_OPERATOR[type(op)](), right))
        case ast.BoolOp(op, values):
            yield "operator", ast.unparse(ast.BoolOp(OTHER_OPERATOR[type(op)](), values))
            yield "dropped", ast.unparse(rng.choice(values))
        case ast.UnaryOp(ast.Not(), operand):
            yield "dropped", ast.unparse(operand)
        case ast.Constant(bool(value)):
            yield "constant", repr(not value)
        case ast.Constant(int(value)):
            yield "constant", repr(value + rng.choice((-1, 1)))
        case ast.Constant(str(value)) if 0 < len(value) < 40:
            yield "constant", repr(value[:-1])
        case ast.Name(name, ast.Load()) if name in local_names and len(local_names) > 1:
            yield "variable", rng.choice([other for other in local_names if other != name])
        case ast.Call(function, [first, second], keywords):
            yield "arguments", ast.unparse(ast.Call(function, [second, first], keywords))
        case ast.Call(ast.Attribute(owner), [], []):
            yield "dropped", ast.unparse(owner)
        case ast.Expr(ast.Call()) | ast.AugAssign():
            yield "statement", "pass"
