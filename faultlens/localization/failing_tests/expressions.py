"""The expressions of a statement whose values are worth showing: `order.customer.country`, and not `order`."""

import ast
from dataclasses import dataclass, field

from faultlens.engine.syntax.outline import bound_names, header_nodes

_MAX_LENGTH = 80


@dataclass
class StatementExpressions:
    """Names with any attributes and subscripts after them, as source text."""

    reads: list[str] = field(default_factory=list)
    writes: list[str] = field(default_factory=list)
    inner_reads: list[str] = field(default_factory=list)  # those that use a variable of a comprehension or lambda


def expressions_of(statement: ast.AST) -> StatementExpressions:
    nodes = list(header_nodes(statement))
    own = {name for node in nodes if isinstance(node, ast.comprehension) for name in bound_names(node)}
    own.update(node.arg for node in nodes if isinstance(node, ast.arg))
    covered = {node.func for node in nodes if isinstance(node, ast.Call)}  # of `items.append`, `items` has the value
    reads: list[ast.expr] = []
    writes: list[ast.expr] = []
    for node in nodes:
        match node:
            case ast.Call(ast.Attribute(owner, "get"), [key, *_]) if _is_chain(item := ast.Subscript(owner, key)):
                reads.append(item)
                covered.update(_starts_of(item))
            case ast.Call(ast.Attribute(ast.Name("self" | "cls") as owner)):
                covered.add(owner)
            case ast.Name() | ast.Attribute() | ast.Subscript() if node not in covered and _is_chain(node):
                (reads if isinstance(node.ctx, ast.Load) else writes).append(node)
                covered.update(_starts_of(node))
    match statement:
        case ast.AugAssign(target) if _is_chain(target):
            reads.append(target)
        case ast.Expr(ast.Call(ast.Attribute(owner))) if owner in reads:
            writes.append(owner)  # a method that is called for its effect
    # A key comes before its item, since its value may tell that the item is a secret.
    reads.sort(key=lambda chain: (not isinstance(chain, ast.Name), ast.unparse(chain).count("[")))
    return StatementExpressions(
        reads=_texts([chain for chain in reads if own.isdisjoint(_names_in(chain))]),
        writes=_texts([chain for chain in writes if own.isdisjoint(_names_in(chain))]),
        inner_reads=_texts([chain for chain in reads if not own.isdisjoint(_names_in(chain))]),
    )


def _is_chain(node: ast.expr) -> bool:
    while isinstance(node, ast.Attribute | ast.Subscript):
        if isinstance(node, ast.Subscript) and not _is_key(node.slice):
            return False
        node = node.value
    return isinstance(node, ast.Name)


def _is_key(node: ast.expr) -> bool:
    match node:
        case ast.Constant() | ast.UnaryOp(ast.USub(), ast.Constant()):
            return True
    return _is_chain(node)


def _starts_of(chain: ast.expr) -> list[ast.expr]:
    starts = []
    while isinstance(chain, ast.Attribute | ast.Subscript):
        chain = chain.value
        starts.append(chain)
    return starts


def _names_in(chain: ast.expr) -> list[str]:
    return [node.id for node in ast.walk(chain) if isinstance(node, ast.Name)]


def _texts(chains: list[ast.expr]) -> list[str]:
    texts = dict.fromkeys(map(ast.unparse, chains))
    return [text for text in texts if len(text) <= _MAX_LENGTH and text not in ("__file__", "__name__")]
