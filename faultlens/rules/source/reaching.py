"""Which values of a variable can reach each of its reads, and by which way through the function."""

import ast
import functools
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Literal, NamedTuple

from faultlens.engine.syntax.nodes import is_none, last_name
from faultlens.engine.syntax.scopes import Scope
from faultlens.rules.source.certainty import is_call_for_effect
from faultlens.rules.source.exits import ENDS_THE_PROCESS
from faultlens.rules.source.guards import EXPECTS_AN_ERROR
from faultlens.rules.source.module import SourceModule

_MAX_LINES = 1500  # each variable costs a walk of its function, so longer ones are not followed
_MAX_WORK, _WORK_FOR_A_WAY = 10_000_000, 20  # for a file, in choices copied


class LastChange(NamedTuple):
    """Where a variable last got its value, or lost it."""

    kind: Literal["unassigned", "deleted", "assigned", "found None"]
    node: Any  # the function; the `del` target or the handler; the binding; the test


class Choice(NamedTuple):
    """A point at which control went one way, and could have gone another."""

    statement: Any  # that offers it
    node: Any  # a test, a handler, a case, what a loop walks, or a call that may never return
    outcome: bool  # for a loop, whether its body ran


Way = tuple[Choice, ...]
Ways = dict[LastChange, Way]  # the shortest from each origin; empty where control cannot come


class _TooMuchWork(Exception):
    """The file has so many branches that following more variables would take too long."""


class _WorkLimit:
    """Shared by the variables of one file."""

    def __init__(self) -> None:
        self._left = _MAX_WORK

    def spend_on(self, ways: Ways) -> None:
        self._left -= sum(map(len, ways.values())) + _WORK_FOR_A_WAY * len(ways)
        if self._left < 0:
            raise _TooMuchWork


class VariableFlow:
    """One variable, followed through the statements of its scope."""

    def __init__(
        self, module: SourceModule, scope: Scope, name: str, with_jumps: set[ast.AST], limit: _WorkLimit
    ) -> None:
        self._module, self.name, self._with_jumps, self._limit = module, name, with_jumps, limit
        self._before: dict[ast.AST, Ways] = {}
        self._changes: dict[ast.AST, list[LastChange]] = {}  # by the statement, handler or case that makes them
        self._within: dict[ast.AST, list[LastChange]] = {}  # by everything around that
        self._breaks: list[Ways] = []
        self._continues: list[Ways] = []
        start: Ways = {LastChange("unassigned", scope.node): ()}
        for kind, node in scope.bindings[name]:
            if kind == "parameter":
                start = {LastChange("assigned", node): ()}
            elif kind != "declaration" or isinstance(node.ctx, ast.Del):
                self._note(LastChange("deleted" if kind == "declaration" else "assigned", node))
        self._with_reads = _around(module, scope.reads.get(name, ()))
        self.at_end = self._block(scope.node.body, start)

    def ways_to(self, read: ast.AST) -> Ways:
        """To the start of the read's statement."""
        return self._before.get(self._module.statement(read), {})

    def is_changed_in(self, node: ast.AST) -> bool:
        return node in self._within

    def _note(self, origin: LastChange) -> None:
        holder = origin.node
        while not isinstance(holder, ast.stmt | ast.ExceptHandler | ast.match_case):
            holder = self._module.parent(holder)
        self._changes.setdefault(holder, []).append(origin)
        for around in (holder, *self._module.ancestors(holder)):
            self._within.setdefault(around, []).append(origin)
            if isinstance(origin.node, ast.ExceptHandler):
                self._within[around].append(LastChange("deleted", origin.node))

    def _changed_by(self, node: ast.AST, ways: Ways) -> Ways:
        origins = self._changes.get(node)
        return dict.fromkeys(origins, min(ways.values(), key=len)) if origins and ways else ways

    def _with_any_change_in(self, nodes: Iterable[ast.AST], ways: Ways, choice: Choice) -> Ways:
        way = (*min(ways.values(), key=len), choice)
        return {origin: way for node in nodes for origin in self._within.get(node, ())} | ways

    def _block(self, block: Sequence[Any], ways: Ways) -> Ways:
        for statement in block:
            if not ways:
                break
            self._before[statement] = ways
            if statement in self._within or statement in self._with_reads or statement in self._with_jumps:
                self._limit.spend_on(ways)
                follow = _FOLLOW.get(type(statement))
                ways = follow(self, statement, ways) if follow else self._changed_by(statement, ways)
        return ways

    def _branch(self, block: Sequence[ast.stmt], ways: Ways, choice: Choice) -> Ways:
        ways = self._block(block, _after(ways, choice))
        if block and is_call_for_effect(block[-1]):
            return _after(ways, Choice(choice.statement, block[-1], True))
        return ways

    def _if(self, node: ast.If, ways: Ways) -> Ways:
        ways, ends = self._changed_by(node, ways), []
        for block, outcome in ((node.body, True), (node.orelse, False)):
            if not isinstance(node.test, ast.Constant) or bool(node.test.value) is outcome:
                start = ways
                if self.finds_none(node.test) is outcome:
                    start = ways | {LastChange("found None", node.test): min(ways.values(), key=len)}
                ends.append(self._branch(block, start, Choice(node, node.test, outcome)))
        joined = _joined(ends)
        for origin in ways:  # where either branch will do, no choice was needed
            taken = [end.get(origin, ()) for end in ends]
            if all(_is_straight(way, node) for way in taken) and any(way[-1].node is node.test for way in taken):
                joined[origin] = ways[origin]
        return joined

    def finds_none(self, test: Any) -> bool | None:
        """For `x is None` and `x is not None`, the outcome that means None."""
        if isinstance(test, ast.Compare) and getattr(test.left, "id", "") == self.name and is_none(test.comparators[0]):
            return isinstance(test.ops[0], ast.Is | ast.Eq)
        return None

    def _loop(self, node: Any, ways: Ways) -> Ways:
        subject = node.test if isinstance(node, ast.While) else node.iter
        outer = self._breaks, self._continues
        self._breaks, self._continues = [], []
        # A later round starts with whatever an earlier one has assigned.
        entry = self._with_any_change_in(node.body, ways, Choice(node, subject, True))
        if isinstance(node, ast.While):
            self._before[node] = entry
            ways = self._changed_by(node, ways)
        end = self._block(node.body, _after(self._changed_by(node, entry), Choice(node, subject, True)))
        breaks, rounds = self._breaks, [end, *self._continues]
        self._breaks, self._continues = outer
        if isinstance(node, ast.While) and isinstance(subject, ast.Constant) and subject.value:
            return _joined(breaks)
        if self.is_changed_in(node):
            ways = _joined([_after(ways, Choice(node, subject, False)), *rounds])
        return _joined([self._block(node.orelse, ways), *breaks])

    def _try(self, node: ast.Try, ways: Ways) -> Ways:
        # When a simple statement raises, it has assigned nothing.
        completed = node.body if hasattr(node.body[-1], "body") or hasattr(node.body[-1], "cases") else node.body[:-1]
        jumps = len(self._breaks), len(self._continues)
        ends = [self._block(node.orelse, self._block(node.body, ways))]
        for handler in node.handlers:
            choice = Choice(node, handler, True)
            start = self._changed_by(handler, self._with_any_change_in(completed, ways, choice))
            before = len(self._breaks), len(self._continues)
            ends.append(self._branch(handler.body, start, choice))
            if handler.name == self.name:  # Python deletes it, however the handler ends
                delete = functools.partial(_replaced, LastChange("deleted", handler))
                ends[-1] = delete(ends[-1])
                self._change_jumps(before, delete)
        if not node.finalbody:
            return _joined(ends)
        self._change_jumps(jumps, functools.partial(self._block, node.finalbody))
        after = self._block(node.finalbody, _joined(ends))
        # Its reads are also reached by any exception, so this walk comes last and is the one that is kept.
        raised = Choice(node, node, True)
        everything = [*node.body, *node.handlers, *node.orelse]
        self._block(
            node.finalbody, _joined([*ends, self._with_any_change_in(everything, _after(ways, raised), raised)])
        )
        return after

    def _change_jumps(self, since: tuple[int, int], change: Callable[[Ways], Ways]) -> None:
        """`since` counts the earlier `break` and `continue`, which stay as they are."""
        for jumps, first in zip((self._breaks, self._continues), since, strict=True):
            jumps[first:] = [change(ways) for ways in jumps[first:]]

    def _with(self, node: ast.With, ways: Ways) -> Ways:
        ways = self._changed_by(node, ways)
        if not any(EXPECTS_AN_ERROR.search(last_name(item.context_expr)) for item in node.items):
            return self._block(node.body, ways)
        swallowed = Choice(node, node, True)
        cut_short = self._with_any_change_in(node.body, _after(ways, swallowed), swallowed)
        return _joined([self._block(node.body, ways), cut_short])

    def _match(self, node: ast.Match, ways: Ways) -> Ways:
        ways = self._changed_by(node, ways)
        ends = [self._branch(case.body, self._changed_by(case, ways), Choice(node, case, True)) for case in node.cases]
        unmatched = Choice(node, node, False)
        return _joined([*ends, self._with_any_change_in(node.cases, _after(ways, unmatched), unmatched)])

    def _assert(self, node: ast.Assert, ways: Ways) -> Ways:
        if isinstance(node.test, ast.Constant) and not node.test.value:
            return {}
        return _after(self._changed_by(node, ways), Choice(node, node.test, True))

    def _expression(self, node: ast.Expr, ways: Ways) -> Ways:
        return {} if self._module.named_calls.get(node.value) in ENDS_THE_PROCESS else self._changed_by(node, ways)

    def _jump(self, node: ast.stmt, ways: Ways) -> Ways:
        if isinstance(node, ast.Break | ast.Continue):
            (self._breaks if isinstance(node, ast.Break) else self._continues).append(ways)
        return {}


_FOLLOW: dict[type, Any] = {
    ast.If: VariableFlow._if,
    ast.Match: VariableFlow._match,
    ast.Assert: VariableFlow._assert,
    ast.Expr: VariableFlow._expression,
    **dict.fromkeys((ast.For, ast.AsyncFor, ast.While), VariableFlow._loop),
    **dict.fromkeys((ast.Try, ast.TryStar), VariableFlow._try),
    **dict.fromkeys((ast.With, ast.AsyncWith), VariableFlow._with),
    **dict.fromkeys((ast.Return, ast.Raise, ast.Break, ast.Continue), VariableFlow._jump),
}


def _around(module: SourceModule, nodes: Iterable[ast.AST]) -> set[ast.AST]:
    """The nodes, and all that hold one."""
    found, parents = set(), module.walk.parents
    for node in nodes:
        while node is not None and node not in found:
            found.add(node)
            node = parents.get(node)  # type: ignore[assignment]
    return found


def _after(ways: Ways, choice: Choice) -> Ways:
    return {origin: (*way, choice) for origin, way in ways.items()}


def _replaced(origin: LastChange, ways: Ways) -> Ways:
    return {origin: min(ways.values(), key=len)} if ways else {}


def _joined(parts: Iterable[Ways]) -> Ways:
    joined: Ways = {}
    for ways in parts:
        for origin, way in ways.items():
            if origin not in joined or len(way) < len(joined[origin]):
                joined[origin] = way
    return joined


def _is_straight(way: Way, branching: ast.If) -> bool:
    """Whether it made no further choice inside the branch."""
    return any(choice.node is branching.test for choice in way[-2:]) and way[-1].statement is branching


class Flows:
    """The flows of one file's variables, each worked out when it is first asked for."""

    def __init__(self, module: SourceModule) -> None:
        self._module = module
        self._known: dict[tuple[Scope, str], VariableFlow | None] = {}
        self._limit = _WorkLimit()

    def of(self, scope: Scope, name: str) -> VariableFlow | None:
        """None unless the scope's own statements alone decide the variable's value."""
        if (scope, name) not in self._known:
            self._known[scope, name] = self._follow(scope, name)
        return self._known[scope, name]

    @functools.cached_property
    def _with_jumps(self) -> set[ast.AST]:
        exits = [call for call, name in self._module.named_calls.items() if name in ENDS_THE_PROCESS]
        jumps = self._module.nodes(ast.Return, ast.Raise, ast.Break, ast.Continue, ast.Assert)
        return _around(self._module, [*jumps, *exits])

    def _follow(self, scope: Scope, name: str) -> VariableFlow | None:
        module, bindings = self._module, scope.bindings.get(name)
        is_short = scope.kind == "module" or (
            scope.kind == "function" and scope.node.end_lineno - scope.node.lineno < _MAX_LINES
        )
        # `:=` assigns in the middle of a statement, and an inner function at any time.
        if not (bindings and is_short) or any(
            module.scope(node) is not scope or type(module.parent(node)) is ast.NamedExpr for _, node in bindings
        ):
            return None
        try:
            return VariableFlow(module, scope, name, self._with_jumps, self._limit)
        except (_TooMuchWork, RecursionError):  # the latter in a chain of hundreds of `elif`
            return None


@functools.lru_cache(maxsize=1)  # several rules ask about each file in turn
def flows(module: SourceModule) -> Flows:
    return Flows(module)
