"""Tests after which a variable no longer counts as input."""

import ast
from collections.abc import Callable, Iterator

from faultlens.engine.syntax.nodes import dotted, last_name, text_of
from faultlens.rules.source.module import SourceModule
from faultlens.rules.taint import library, marks
from faultlens.rules.taint.origins import Origins, marked

Variables = dict[str, Origins]  # by name, or by dotted name for an attribute that was assigned or validated


def without_validated(
    variables: Variables, test: ast.expr, outcome: bool, evaluate: Callable[[ast.expr], Origins]
) -> Variables:
    """A copy of the variables as they are once the test has had this outcome."""
    cleaned = dict(variables)
    for node, harms in _validated(test, outcome):
        while isinstance(node, ast.Call) and (node.args or isinstance(node.func, ast.Attribute)):
            node = node.args[0] if node.args else node.func.value  # type: ignore[attr-defined]  # `str(path.resolve())`
        if name := dotted(node):
            cleaned[name] = marked(cleaned[name] if name in cleaned else evaluate(node), harms)
    return cleaned


def constrained_options(module: SourceModule) -> tuple[str, ...]:
    """The attributes of argparse's result that hold a number, a flag or one of some choices."""
    found = []
    for call in (call for call in module.nodes(ast.Call) if last_name(call) == "add_argument"):
        given = {keyword.arg: keyword.value for keyword in call.keywords}
        is_flag = text_of(given.get("action")) in ("store_true", "store_false", "store_const", "count")
        if is_flag or "choices" in given or last_name(given.get("type")) in ("int", "float"):
            spellings = map(text_of, [given["dest"]] if "dest" in given else call.args)
            found += [text.lstrip("-").replace("-", "_") for text in spellings if text]
    return tuple(sorted(found))


def _validated(test: ast.expr, outcome: bool) -> Iterator[tuple[ast.expr, int]]:
    if isinstance(test, ast.UnaryOp) and isinstance(test.op, ast.Not):
        yield from _validated(test.operand, not outcome)
    elif isinstance(test, ast.BoolOp):
        # `if name and not valid(name): raise` leaves only a valid or an empty name.
        checks = [value for value in test.values if dotted(getattr(value, "operand", value)) is None]
        if isinstance(test.op, ast.And) == outcome or len(checks) == 1:
            for value in checks:
                yield from _validated(value, outcome)
    elif isinstance(test, ast.NamedExpr):
        yield from _validated(test.value, outcome)
    elif isinstance(test, ast.Compare):
        yield from _compared(test.left, test.ops[0], test.comparators[0], outcome)
    elif isinstance(test, ast.Call):
        yield from _passed(test, outcome)


def _compared(left: ast.expr, operator: ast.cmpop, right: ast.expr, outcome: bool) -> Iterator[tuple[ast.expr, int]]:
    holds = isinstance(operator, ast.In | ast.Eq | ast.Is) == outcome
    if isinstance(operator, ast.Is | ast.IsNot):
        yield from _validated(left, not holds)  # `match(...) is None`
    elif last_name(left) in library.CONFINES_A_PATH and isinstance(left, ast.Call) and left.args:
        yield from ((path, marks.PATH) for path in getattr(left.args[0], "elts", ()) if holds)
    elif isinstance(right, ast.Attribute) and right.attr in library.CONFINES_A_PATH:
        if holds:
            yield right.value, marks.PATH
    elif text_of(left) in ("..", "/") and isinstance(operator, ast.In | ast.NotIn):
        if not holds:
            yield right, marks.PATH
    elif holds and isinstance(operator, ast.In | ast.NotIn | ast.Eq | ast.NotEq) and last_name(left) != "len":
        yield left, marks.CLEAN


def _passed(call: ast.Call, outcome: bool) -> Iterator[tuple[ast.expr, int]]:
    name = last_name(call)
    receiver = [call.func.value] if isinstance(call.func, ast.Attribute) else []
    if name in library.RAISE_UNLESS_A_NUMBER or library.VALIDATOR_NAME.search(
        name
    ):  # whether true means good is not known
        yield from ((argument, marks.CLEAN) for argument in call.args)
    elif name in ("any", "all") and call.args and isinstance(call.args[0], ast.GeneratorExp):
        inner = call.args[0]
        if (name == "all") == outcome:  # a test of every character
            tested = [inner.generators[0].iter, *getattr(inner.elt, "comparators", ())]
            yield from ((value, marks.CLEAN) for value in tested)
    elif name == "search" and not outcome:
        yield from ((argument, marks.CLEAN) for argument in call.args[-1:])
    elif outcome and name in library.PROVES_CLEAN:
        yield from ((value, marks.CLEAN) for value in receiver)
    elif outcome and name in library.MATCHES_A_PATTERN:
        yield from ((argument, marks.CLEAN) for argument in call.args[:2])
    elif outcome and name in library.CONFINES_A_PATH:
        yield from ((value, marks.PATH) for value in receiver)
