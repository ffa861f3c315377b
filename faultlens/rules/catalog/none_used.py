"""The rule for None that is used as if it were a value."""

import ast
from collections.abc import Iterator
from typing import Any

from faultlens.engine.syntax.nodes import dotted
from faultlens.results.findings import FlowStep, Span
from faultlens.rules.program.callees import Callee
from faultlens.rules.program.none_facts import ERRORS_OF_NONE, is_bound_between, is_none, use_of_result
from faultlens.rules.program.program import Program
from faultlens.rules.rule import Example, Problem, ProjectProblem, ProjectRule
from faultlens.rules.source.certainty import only_goes_on, surely_follows, surely_reached
from faultlens.rules.source.exact_types import exact_types
from faultlens.rules.source.guards import guarded_lines
from faultlens.rules.source.module import SourceModule, begins, ends
from faultlens.rules.source.value_uses import first_read_after, use_that_none_fails

_IN_PLACE: dict[type | None, tuple[str, ...]] = {
    list: ("append", "extend", "insert", "remove", "reverse", "sort", "clear"),
    dict: ("update", "clear"),
    set: ("add", "update", "discard", "remove", "clear"),
}
_IN_PLACE_NAMES = frozenset(name for names in _IN_PLACE.values() for name in names)
_WITHOUT_RESULT = ("builtins.print", "random.shuffle", "heapq.heapify")


def check(module: SourceModule) -> Iterator[Problem]:
    found: list[Any] = [*_after_a_test(module), *_results_of_built_ins(module)]
    guarded = guarded_lines(module, *ERRORS_OF_NONE) if found else ()
    return (problem for problem in found if problem.node.lineno not in guarded)


def _after_a_test(module: SourceModule) -> Iterator[Problem]:
    """The test shows that its author expects None."""
    for test in module.nodes(ast.Compare):
        is_about_none = (
            len(test.ops) == 1 and isinstance(test.ops[0], ast.Is | ast.IsNot) and is_none(test.comparators[0])
        )
        if is_about_none and isinstance(test.left, ast.Name) and (read := _read_while_none(module, test, test.left)):
            how = use_that_none_fails(module, read)
            yield Problem(read, f"`{read.id}` is None when the test of line {test.lineno} finds it so, and {how}")


def _read_while_none(module: SourceModule, test: ast.Compare, name: ast.Name) -> ast.Name | None:
    holder, holds_for_none = module.parent(test), isinstance(test.ops[0], ast.Is)
    if module.scope(name).kind != "function" or name.id not in module.scope(name).bindings:
        return None

    def failing_read(position: tuple[int, int]) -> ast.Name | None:
        read = first_read_after(module, name.id, name, position)
        return read if read and use_that_none_fails(module, read) else None

    if isinstance(holder, ast.BoolOp) and isinstance(holder.op, ast.And) == holds_for_none:
        read = failing_read(ends(test))
        is_next = (
            read
            and holder.values[-1] is not test
            and _leads(module, read, holder.values[holder.values.index(test) + 1])
        )
        return read if is_next else None
    earlier = (read for read in module.reads(name.id, name) if begins(read) < begins(name))
    if not isinstance(holder, ast.If) or any(use_that_none_fails(module, read) for read in earlier):
        return None  # after such a use, it cannot be None
    branch = holder.body if holds_for_none else holder.orelse
    if branch and (read := failing_read(begins(branch[0]))) and surely_reached(module, read, branch):
        return None if is_bound_between(module, read, begins(branch[0])) else read
    if not only_goes_on(branch) or (read := failing_read(ends(holder))) is None:
        return None
    is_mended = is_bound_between(module, read, ends(holder)) or any(
        begins(branch[0]) <= begins(node) < ends(branch[-1]) for _, node in module.bindings(read) if branch
    )
    # After `if x is not None:` with no `else`, x is mostly known from elsewhere to be set.
    return read if branch and not is_mended and surely_follows(module, read, holder) else None


def _leads(module: SourceModule, read: ast.Name, operand: ast.expr) -> bool:
    return begins(operand) <= begins(read) < ends(operand) and not any(
        isinstance(node, ast.BoolOp | ast.IfExp | ast.NamedExpr | ast.Lambda) for node in ast.walk(operand)
    )


def _results_of_built_ins(module: SourceModule) -> Iterator[Problem]:
    for call in module.nodes(ast.Call):
        method: Any = call.func
        if getattr(method, "attr", "") in _IN_PLACE_NAMES and type(module.parent(call)) is not ast.Expr:
            if method.attr not in _IN_PLACE.get(exact_types(module).of(method.value), ()):
                continue
        elif module.named_calls.get(call) not in _WITHOUT_RESULT:
            continue
        if use := use_of_result(module, call):
            yield Problem(use[0], f"`{dotted(method) or method.attr}` returns None, and {use[1]}")


def check_project(program: Program, path: str) -> Iterator[ProjectProblem]:
    facts = program.facts[path].nones
    for reference, call, use, how in facts[1]:
        if reference[1].rpartition(".")[2] in program.names_without_result:
            callee = program.callees.of(path, reference)
            if callee and all(_gives_none(program, one) for one in (callee, *program.callees.overrides(callee))):
                made = FlowStep(
                    path=callee.symbol.path,
                    line=callee.symbol.line,
                    column=1,
                    message=f"`{callee.name}` returns no value",
                )
                steps = (made, _step(path, call, "it is called here"), _step(path, use, how))
                yield ProjectProblem(use, f"`{callee.name}` always returns None, and {how}", steps)
    for function, parameter, use, how in facts[2]:
        if found := next(program.calls_without(path, function, parameter), None):
            made = _step(*found, f"this call leaves `{parameter}` out")
            message = f"`{parameter}` is None when {found[0]}:{found[1][0]} leaves it out, and {how}"
            yield ProjectProblem(use, message, (made, _step(path, use, how)))


def _gives_none(program: Program, callee: Callee | None) -> bool:
    if callee is None or callee.symbol.short_name in program.stored or callee.symbol.short_name == "__init__":
        return False
    home = program.facts.get(callee.symbol.path)
    return home is not None and callee.symbol.local_name in home.nones[0] and program.callees.is_plain(callee)


def _step(path: str, span: Span, message: str) -> FlowStep:
    return FlowStep(path=path, line=span[0], column=span[1], message=message)


RULE = ProjectRule(
    name="none-used",
    severity="error",
    summary="None is used as if it were a value.",
    explanation="""
        The line raises `AttributeError` or `TypeError`. The None comes from a parameter's default that some call relies
        on, from a function that never returns a value, or from a test that has just found it and then goes on.
        Across functions, the finding shows where the None is made and where it is used.

        A result that is None only sometimes is not reported, since callers often know that it will not be.
    """,
    check=check,
    check_project=check_project,
    examples=[
        Example(
            """
            from prices import load

            def send(message, headers=None):
                headers.update(length=len(message))  # flagged

            def total(order):
                if order is None:
                    print("no order")
                send("hello")
                prices = load()
                return prices[order.item]  # flagged
            """,
            other_files={"prices.py": "def load():\n    prices = {}\n    prices.update(tea=3)\n"},
        ),
        Example("""
            def send(message, headers=None):
                if headers is None:
                    headers = {}
                headers.update(length=len(message))

            send("hello")
        """),
    ],
)
