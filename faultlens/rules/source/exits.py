"""The ways in which control can leave a block of statements."""

import ast
from collections.abc import Sequence

from faultlens.rules.source.module import SourceModule

FALLS_THROUGH, RETURNS, RAISES, RERAISES, BREAKS, CONTINUES = "on", "return", "raise", "re-raise", "break", "continue"
ENDS_THE_PROCESS = frozenset({"sys.exit", "os._exit", "os.abort"})

_ON = frozenset({FALLS_THROUGH})
_JUMPS = {ast.Return: frozenset({RETURNS}), ast.Break: frozenset({BREAKS}), ast.Continue: frozenset({CONTINUES})}


class Exits:
    """How the statements of one file can end.

    Exceptions that calls may raise are left out, except that any handler is taken to be reachable.
    """

    def __init__(self, module: SourceModule) -> None:
        self._module = module
        self._known: dict[ast.stmt, frozenset[str]] = {}

    def of_block(self, block: Sequence[ast.stmt]) -> frozenset[str]:
        found: frozenset[str] = frozenset()
        for statement in block:
            exits = self.of(statement)
            if exits is not _ON:
                found |= exits - _ON
                if FALLS_THROUGH not in exits:
                    return found
        return found | _ON

    def of(self, statement: ast.stmt) -> frozenset[str]:
        if type(statement) is ast.Assign:
            return _ON
        if statement not in self._known:
            self._known[statement] = self._work_out(statement)
        return self._known[statement]

    def _work_out(self, node: ast.stmt) -> frozenset[str]:
        if isinstance(node, ast.Expr):
            is_exit = isinstance(node.value, ast.Call) and self._module.named_calls.get(node.value) in ENDS_THE_PROCESS
            return frozenset({RAISES}) if is_exit else _ON
        if isinstance(node, ast.Raise):
            return frozenset({RERAISES if node.exc is None else RAISES})
        if isinstance(node, ast.If):
            found = self.of_block(node.body)
            while len(node.orelse) == 1 and isinstance(node.orelse[0], ast.If):  # a long elif chain would overflow
                node = node.orelse[0]
                found |= self.of_block(node.body)
            return found | self.of_block(node.orelse)
        if isinstance(node, ast.For | ast.AsyncFor | ast.While):
            body = self.of_block(node.body)
            is_endless = isinstance(node, ast.While) and isinstance(node.test, ast.Constant) and node.test.value
            after = frozenset() if is_endless else self.of_block(node.orelse)
            return body - {FALLS_THROUGH, BREAKS, CONTINUES} | after | (_ON if BREAKS in body else frozenset())
        if isinstance(node, ast.With | ast.AsyncWith):
            return self.of_block(node.body) | _ON  # the manager may swallow an exception
        if isinstance(node, ast.Try | ast.TryStar):
            return self._of_try(node)
        if isinstance(node, ast.Match):
            last = node.cases[-1]
            is_total = isinstance(last.pattern, ast.MatchAs) and last.pattern.pattern is None and last.guard is None
            return frozenset(() if is_total else _ON).union(*(self.of_block(case.body) for case in node.cases))
        return _JUMPS.get(type(node), _ON)

    def _of_try(self, node: ast.Try | ast.TryStar) -> frozenset[str]:
        found = self.of_block([*node.body, *node.orelse]).union(*(self.of_block(h.body) for h in node.handlers))
        final = self.of_block(node.finalbody)
        return found | final - _ON if FALLS_THROUGH in final else final
