"""Walks back through a trace from one step, always going on from the value that is closest to the wrong one.

Each link has a weight, and a value's closeness is the product of the weights on the best way to it.
"""

from __future__ import annotations

import ast
import heapq
from collections import Counter
from typing import Any

from ..objects import MISSING, is_scalar
from ..values import describe_value
from .dependences import Dependences
from .identities import is_same
from .links import DATA, EQUAL, GUARD, INSIDE, KEY, NEAR_KEY, RAISED, SKIP, Link, LinkFinder, Node, branch_link
from .records import Assignment
from .statements import RETURN
from .wrong_parts import AGREED, EXPECTED, UNKNOWN, WRONG, WrongPart

_MAX_NODES = 600
_MAX_VISITS, _MAX_VISITS_OF_THE_WRONG_VALUE = 3, 30  # of one statement
_LEAST_CLOSENESS = 0.003

_SAME_VALUE = 0.98
_BY_RELATION = {WRONG: 0.95, EXPECTED: 0.7, UNKNOWN: 0.75, AGREED: 0.2}
_BESIDE_THE_WRONG_VALUE = 0.3  # for the other inputs, where one has the wrong value
_OTHER_TURN = 0.05  # for an object that a loop made beside the one with the wrong value
_ENCLOSING, _PASSED = 0.5, 0.3  # for a branch that holds the statement, and for an early exit that was not taken
_CHOSEN = 0.9  # for a branch that alone explains the value
_IN_A_CALLER = 0.6


class BackwardWalk:
    """The nodes behind one expression, in `nodes`, closest first."""

    def __init__(self, dependences: Dependences, part: WrongPart, error: str = "") -> None:
        self.nodes: list[Node] = []
        self.finder = LinkFinder(dependences, part, error)
        self._dependences = dependences
        self._pending: list[tuple[float, int, Node]] = []
        self._queued = 0
        self._done: set[Any] = set()
        self._visits: Counter[tuple[str, int, bool]] = Counter()

    def run(self, root: Node, more: list[Link], most: int = _MAX_NODES) -> list[Node]:
        self.nodes.append(root)
        self._expand(root, more)
        while self._pending and len(self.nodes) < most:
            node = heapq.heappop(self._pending)[2]
            statement = node.assignment.step.statement
            place = statement.path, statement.line, node.follows_near_miss
            most_visits = _MAX_VISITS_OF_THE_WRONG_VALUE if node.is_wrong else _MAX_VISITS
            if _key(node) not in self._done and self._visits[place] < most_visits:
                self._done.add(_key(node))
                self._visits[place] += 1
                self.nodes.append(node)
                self._expand(node, [])
        return self.nodes

    def _expand(self, node: Node, more: list[Link]) -> None:
        assignment = node.assignment
        if assignment.step.invocation is None:
            return
        links = self.finder.links_from(node, more)
        # An operand that equals the sum or the product is no more to blame than the one that changed nothing.
        is_computed = isinstance(assignment.source.node, ast.BinOp) and type(assignment.seen) in (int, float)
        has_it = [
            not is_computed and one.kind in (DATA, EQUAL, INSIDE) and self.finder.has_wrong_value(one.to, node)
            for one in links
        ]
        node.passes_on = any(has_it)
        other_turns = _from_other_turns(links, node)
        for link, is_it in zip(links, has_it):
            relation = self.finder.relation(link.to)
            if link.kind in (KEY, NEAR_KEY, RAISED) or (is_it and is_same(link.to.seen, node.wanted)):
                weight = _SAME_VALUE
            elif link.kind == SKIP:
                weight = 0.5 if node.passes_on and is_scalar(assignment.seen) else 1.0
            else:
                weight = _BY_RELATION[relation] * (_BESIDE_THE_WRONG_VALUE if node.passes_on and not is_it else 1)
            if link.to in other_turns:
                weight *= _OTHER_TURN
            node.spoils = node.spoils or (relation == EXPECTED and link.kind == DATA)
            self._queue(node, link, weight * link.weight, is_it)
        node.is_filled_later = any(link.to.time > assignment.time for link in links if link.kind == DATA)
        has_inputs = any(link.kind == DATA for link in links)
        self._queue_branches(node, is_chosen=not has_inputs or _raises(node))

    def _queue_branches(self, node: Node, *, is_chosen: bool) -> None:
        """Where a statement gives a constant or raises, only the branch that led to it can explain the value."""
        assignment, step = node.assignment, node.assignment.step
        doubt = 0.5 if node.passes_on and not is_chosen else 1.0
        if node.link.kind != SKIP:
            for guard, encloses in self._dependences.guards_of(step):
                weight = (_CHOSEN if is_chosen else _ENCLOSING) if encloses else _PASSED
                weight *= doubt * (1 if guard.invocation is step.invocation else _IN_A_CALLER)
                link = (
                    branch_link(guard, GUARD) if guard.caught is None else Link(guard.caught, RAISED, until=guard.time)
                )
                self._queue(node, link, weight * link.weight, False)
        if assignment.target is None or _raises(node):
            for link in self.finder.skips(RETURN, step.invocation.steps[0].time, step, None, True):
                self._queue(node, link, max(link.weight, _CHOSEN) if is_chosen else link.weight * doubt, False)

    def _queue(self, parent: Node, link: Link, weight: float, has_wrong_value: bool) -> None:
        if parent.follows_near_miss:  # one is a sign, and a row of them is no stronger
            weight = min(weight, _SAME_VALUE)
        closeness, seen = parent.closeness * weight, link.to.seen
        if closeness < _LEAST_CLOSENESS:
            return
        holds_parts = link.kind == DATA and not is_scalar(seen)
        wanted = parent.wanted if holds_parts else seen if is_scalar(seen) else MISSING
        is_wrong = (
            link.kind in (NEAR_KEY, RAISED)
            or self.finder.relation(link.to) == WRONG
            or (parent.is_wrong and (has_wrong_value or link.kind == KEY))
        )
        if parent.is_wrong and holds_parts and not parent.passes_on and weight >= 0.7:
            is_wrong = is_wrong or link.to.text not in ("[]", "{}", "set()")
        node = Node(link, parent, closeness, wanted, is_wrong)
        if _key(node) not in self._done:
            self._queued += 1
            heapq.heappush(self._pending, (-closeness, self._queued, node))


def _from_other_turns(links: list[Link], node: Node) -> set[Assignment]:
    """Of the objects that one statement made, the rest, where one shows the wrong value or was met on the way here."""
    objects = [link.to for link in links if link.kind == DATA and link.to.text and not is_scalar(link.to.seen)]
    if len(objects) < 2:
        return set()
    shown = describe_value(node.wanted) if is_scalar(node.wanted) else None
    chosen = {one for one in objects if shown is not None and shown in (one.text or "")}
    above = node.parent
    while above is not None and not chosen:
        chosen = {one for one in objects if one.seen is above.assignment.seen}
        above = above.parent
    makers = {one.step.statement for one in chosen}
    return {one for one in objects if one.step.statement in makers and one not in chosen}


def _key(node: Node) -> tuple[Any, ...]:
    """Nodes with one key are the same. Behind a near miss a value is met anew, since now its wrong part is known."""
    link = node.link
    return link.to.step if link.kind in (GUARD, SKIP) else link.to, link.until is None, node.follows_near_miss


def _raises(node: Node) -> bool:
    return isinstance(node.assignment.step.statement.node, ast.Raise)
