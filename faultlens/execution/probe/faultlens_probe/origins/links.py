"""The ways back from one value to those that it was made of, each weighted by how well it fits the wrong part."""

from __future__ import annotations

import ast
import sys
from collections.abc import Iterator
from itertools import islice
from typing import Any, NamedTuple

from ..objects import MISSING, is_scalar, name_of
from .dependences import Dependences
from .identities import CONTAINERS, Identity, is_code, is_same
from .inputs import ATTRIBUTE, ITEM, LITERAL, NAME, POSITION, Expression, Term, arguments_of
from .near_misses import ONE_LETTER_OFF, SAME_WORD, UNLIKE, nearest_comparison, nearness
from .records import Assignment, Constant, MissingKey, Parameter, TracedStep
from .statements import OUTPUT_CALL
from .wrong_parts import EXPECTED, UNKNOWN, WRONG, WrongPart

# How a node bears on the one before it.
DATA, GUARD, SKIP, EQUAL, OUTPUT = "data", "guard", "skip", "equal", "output"
INSIDE = "inside"  # a change to a library's object
RAISED = "raised"  # an exception that was caught before the check
KEY, NEAR_KEY = "key", "near key"  # one that was not found; and that, but for case, spaces or type, would have been

END_OF_TRACE = sys.maxsize

_MAX_SKIPS = 8  # of one value
_MAX_SEARCHES = 3  # of the whole trace, for the wrong part
_LEAST_FOR_SEARCHES = 0.05  # a node that is less close is not followed into libraries
_READERS = frozenset(
    "getvalue read readlines read_text read_bytes readouterr assertLogs exists listdir isfile isdir "  # noqa: SIM905
    "is_file is_dir stat".split()
)

# These weights are above 1, since a near miss is a sign of a fault however far away it is.
_NEAR_KEY = {SAME_WORD: 2000.0, ONE_LETTER_OFF: 3.0, UNLIKE: 1.0}
_NEAR_COMPARISON = {SAME_WORD: 10.0, ONE_LETTER_OFF: 10.0, UNLIKE: 1.0}
_ONLY_CHOOSES = 0.6
_OTHER_FIELD = 0.15
_OWNER = 0.25  # which object it was, where the field's own assignment is known
_SKIPPED = 0.5
_BY_VALUE_ALONE = 0.6
_INSIDE_A_LIBRARY = 0.6


class Link(NamedTuple):
    """One way to go on from a node."""

    to: Assignment
    kind: str = DATA
    weight: float = 1.0
    fields: tuple[Any, ...] = ()  # the attributes and keys under which the wrong part lies in it
    until: int | None = None  # changes to it count up to this time; None if only its identity matters
    about: str = ""  # the name whose update was skipped


class Node:
    """A value on the way back, and what is known there of the wrong part."""

    def __init__(self, link: Link, parent: Node | None, closeness: float, wanted: Any, is_wrong: bool) -> None:
        self.link, self.assignment, self.parent, self.closeness = link, link.to, parent, closeness
        self.wanted = wanted  # the scalar that is being followed
        self.is_wrong = is_wrong  # it is, or holds, the wrong value
        self.is_near_miss = link.weight > 1 and link.kind != RAISED
        self.follows_near_miss: bool = self.is_near_miss or bool(parent and parent.follows_near_miss)
        self.nearly_finds = UNLIKE  # how near a key that it lacks is to one that there is
        self.passes_on = False  # one of its inputs has that value already
        self.spoils = False  # one of its inputs still has the expected value
        self.is_filled_later = False  # it is an object, and later statements have changed it
        self.missing: tuple[int, MissingKey] | None = None  # a look-up in it that found nothing


class LinkFinder:
    """Finds the links from a node. `error` is the message of the exception at which the walk starts, if any."""

    def __init__(self, dependences: Dependences, part: WrongPart, error: str) -> None:
        self._dependences, self._part, self._error = dependences, part, error
        self._searches = 0
        self._library_calls: set[TracedStep] = set()
        self._readers_of_the_part: dict[TracedStep, bool] = {}
        self._skip_weights: dict[TracedStep, float] = {}
        self._relations: dict[Assignment, str] = {}

    def relation(self, assignment: Assignment) -> str:
        if assignment not in self._relations:
            relation = self._part.relation(assignment.seen, assignment.text if assignment.seen is not MISSING else None)
            self._relations[assignment] = relation
        return self._relations[assignment]

    def has_wrong_value(self, assignment: Assignment, node: Node) -> bool:
        if node.parent is None and self._error:
            return _is_blamed(assignment.seen, self._error)
        if node.link.kind == RAISED:
            return _is_blamed(assignment.seen, node.assignment.text or "")
        return (node.wanted is not MISSING and is_same(assignment.seen, node.wanted)) or (
            self.relation(assignment) == WRONG
        )

    def links_from(self, node: Node, more: list[Link]) -> list[Link]:
        links = [*more, *self._inputs(node)]
        if type(node.assignment.seen) is Identity and node.link.until is not None:
            links += self._changes(node.assignment.seen, node.link.fields, node.link.until, 1.0)
        return [*links, *self._through_libraries(node, links)]

    def _inputs(self, node: Node) -> Iterator[Link]:
        assignment, step = node.assignment, node.assignment.step
        holds_parts = not is_scalar(assignment.seen) or node.parent is None
        fields = node.link.fields if holds_parts else ()
        until = node.link.until if type(assignment.seen) is Identity else assignment.time
        yield from self._of_terms(node, assignment.source.terms, Link(assignment, DATA, 1.0, fields, until))
        if isinstance(assignment.source.node, ast.Name) and type(assignment.target) is str:
            return
        results = [one for one in self._dependences.other_results(step) if one.time <= assignment.time]
        for result in self._fewer(results, node):
            yield Link(result, DATA, 0.9 if result.seen is not None else 0.4, fields, _later(until, result.time))

    def _of_terms(self, node: Node, terms: list[Term], outer: Link) -> Iterator[Link]:
        step = node.assignment.step
        is_labelled = any(term.label is not None and term.label in outer.fields for term in terms)
        for term in terms:
            weight = outer.weight * (_ONLY_CHOOSES if term.only_chooses else 1)
            if is_labelled and term.label not in outer.fields:
                weight *= _OTHER_FIELD
            inner = tuple(field for field in outer.fields if field != term.label or str(field)[0] != POSITION)
            fields = term.fields if term.only_chooses else (*inner, *term.fields)
            link = outer._replace(weight=weight, fields=fields)
            if term.call is None:
                assert term.place is not None
                yield from self._of_place(node, term.place, link)
            elif results := self._dependences.results_of(step, term.call):
                for result in self._fewer(results, node):
                    yield link._replace(to=result, until=_later(link.until, result.time))
            else:
                inputs = term.call.receiver.terms + arguments_of(term.call)
                yield from self._of_terms(node, inputs, link._replace(until=link.until or step.time))

    def _of_place(self, node: Node, number: int, link: Link) -> Iterator[Link]:
        step = node.assignment.step
        kind, owner, key, _ = step.statement.places[number]
        seen, source = step.seen[number], step.sources[number]
        if kind is LITERAL:
            return
        field = step.seen[key] if kind is ITEM else key
        if type(source) is MissingKey:
            node.missing = number, source
            near = max((nearness(field, other) for other in source.keys), default=UNLIKE)
            node.nearly_finds = max(node.nearly_finds, near)
            to_key = Link(link.to, NEAR_KEY if near == SAME_WORD else KEY, link.weight * _NEAR_KEY[near], (), step.time)
            yield from self._of_place(node, key, to_key)
            # No field is named, since the value may have been stored under any other key.
            yield from self._of_place(node, owner, link._replace(fields=(), until=link.until or step.time))
            return
        if type(source) is Parameter:
            source = self._dependences.argument_for(source)
        elif type(source) is Constant:
            source = self._dependences.definition_of(source, seen)
        if source is not None:
            yield link._replace(to=source)
        is_other_object = source is None or source.seen is not seen or source.step.invocation is None
        if type(seen) is Identity and link.until is not None and is_other_object:
            yield from self._changes(seen, link.fields, link.until, link.weight)
        if type(field) is str and link.until is not None:
            start = step.sources[number].time if type(step.sources[number]) is Assignment else 0
            for skip in self.skips(field, start, step, seen, kind is NAME):
                yield skip._replace(weight=skip.weight * link.weight)
        if kind is ITEM:
            yield from self._of_place(node, key, link._replace(weight=link.weight * _ONLY_CHOOSES, fields=()))
        if owner < 0:
            return
        is_computed = seen is MISSING and any(
            result.step.invocation.function.code.co_name == field for result in step.results if type(field) is str
        )
        if source is not None or is_computed:
            yield from self._of_place(node, owner, link._replace(weight=link.weight * _OWNER, fields=(), until=None))
            return
        fields = (*link.fields, field) if is_scalar(field) else link.fields
        yield from self._of_place(node, owner, link._replace(fields=fields, until=link.until or step.time))
        if kind is ATTRIBUTE and seen is not MISSING and link.until is not None:
            for stored in self._dependences.stored_as(field, step.time):
                if is_same(stored.seen, seen) or (stored.seen is MISSING and type(stored.target) is str):
                    yield link._replace(to=stored, kind=EQUAL, weight=link.weight * 0.9)

    def _changes(self, identity: Identity, fields: tuple[Any, ...], until: int, weight: float) -> list[Link]:
        changes = self._dependences.changes_to(identity, until)
        names = [field for field in fields if type(field) is str and field[:1] != POSITION]
        before = UNKNOWN
        for change in reversed(changes):  # a call such as `append` is told by the whole object as it was afterwards
            if change.seen is MISSING and change.text is not None:
                # Even a single digit tells here, since only the change with which it first shows is taken to be wrong.
                is_wrong = self._part.shows_wrong_number(change.text)
                after = WRONG if is_wrong else self._part.relation(MISSING, change.text)
                self._relations[change], before = after if after != before else UNKNOWN, after
        links = []
        for change in self._fewer(changes[::-1], None, fields):
            is_other = names and type(change.key) is str and change.key not in names
            links.append(Link(change, DATA, weight * (_OTHER_FIELD if is_other else 1), fields, until))
        return links

    def _fewer(self, values: list[Assignment], node: Node | None, fields: tuple[Any, ...] = ()) -> list[Assignment]:
        """Of the many values that one statement made in a loop, the last, and the first few with the wrong part."""
        if len(values) <= 3:
            return values
        telling = [
            one
            for one in values
            if (one.key is not None and one.key in fields)
            or self._is_about_the_part(one)
            or (node and is_same(one.seen, node.wanted))
        ]
        return [*telling[:3], *{one.step.statement: one for one in values}.values()]

    def _is_about_the_part(self, assignment: Assignment) -> bool:
        return self.relation(assignment) in (WRONG, EXPECTED) or self._reads_the_part(assignment.step)

    def _reads_the_part(self, step: TracedStep) -> bool:
        if step not in self._readers_of_the_part:
            relations = (self._part.relation(seen, None) for seen in step.seen if is_scalar(seen))
            self._readers_of_the_part[step] = any(relation in (WRONG, EXPECTED) for relation in relations)
        return self._readers_of_the_part[step]

    def skips(self, name: str, start: int, step: TracedStep, seen: Any, is_variable: bool) -> Iterator[Link]:
        """Of the visits to one branch in a loop, the first, and the last of those that weigh most."""
        latest: dict[Any, TracedStep] = {}
        first: dict[Any, TracedStep] = {}
        for skip in self._dependences.skips_of(name, start, step.time):
            if is_variable and skip.invocation is not step.invocation:
                theirs = skip.invocation.variables.get(name) if skip.invocation else None
                if type(seen) is not Identity or theirs is None or theirs.seen is not seen:
                    continue
            first[skip.statement] = skip
            if skip not in self._skip_weights:
                weight = 0.9 if self._reads_the_part(skip) else _SKIPPED
                self._skip_weights[skip] = weight * _NEAR_COMPARISON[nearest_comparison(skip)[0]]
            if self._skip_weights[skip] > self._skip_weights[latest.setdefault(skip.statement, skip)]:
                latest[skip.statement] = skip
        chosen = sorted(latest.values(), key=lambda skip: -self._skip_weights[skip])[:_MAX_SKIPS]
        for skip in dict.fromkeys([*chosen, *(first[skip.statement] for skip in chosen)]):
            yield branch_link(skip, SKIP, name)._replace(weight=self._skip_weights[skip])

    def _through_libraries(self, node: Node, links: list[Link]) -> Iterator[Link]:
        """A value that comes out of a library's object may be one that went into the library earlier."""
        step, wanted, calls = node.assignment.step, node.wanted, node.assignment.step.statement.calls
        if step.statement.is_with and step.statement.catches_for_test:
            inside = step.invocation.steps[step.number + 1 :]
            after = next((one.time for one in inside if not step.statement.holds(one.statement)), END_OF_TRACE)
            for raised in self._dependences.raised_between(step.time + 1, after):
                yield Link(raised, DATA, 1.0, (), after)
        yield from self._inside_libraries(node)
        if not node.is_wrong or any(self.has_wrong_value(link.to, node) for link in links):
            return
        if is_output := any(site.name in _READERS for site in calls) and not step.results:
            yield from self.output_links(node.link.until or step.time, 1.0)
        is_from_library = any(type(seen) is Identity and id(seen.kind) not in CONTAINERS for seen in step.seen)
        if not is_from_library or not (node.parent is None or is_scalar(node.assignment.seen)):
            return
        found = self._dependences.equal_to(wanted, step.time) if is_scalar(wanted) and _is_telling(wanted) else []
        is_about_the_part = bool(self._part.wrong_pieces) and not node.follows_near_miss
        if not found and not is_output and is_about_the_part and self._searches < _MAX_SEARCHES:
            self._searches += 1
            earlier = self._dependences.latest_assignments(step.time)
            found = list(islice((one for one in earlier if self.relation(one) == WRONG and _is_telling(one.seen)), 3))
        for number, equal in enumerate(found, 1):
            yield Link(equal, EQUAL, _BY_VALUE_ALONE / number, node.link.fields, step.time)

    def _inside_libraries(self, node: Node) -> Iterator[Link]:
        """A library's call may give back what its callbacks did to its objects, or what was done to ones alike."""
        assignment, step = node.assignment, node.assignment.step
        if node.link.until is None or step in self._library_calls or node.closeness < _LEAST_FOR_SEARCHES:
            return
        self._library_calls.add(step)
        if all(self._dependences.results_of(step, site) for site in step.statement.calls):
            return
        kinds = [seen.kind for seen in step.seen if type(seen) is Identity and not seen.is_own and not is_code(seen)]
        changes = self._dependences.library_changes(0, step.time, kinds) if kinds else []
        if any(not result.step.invocation.is_direct for result in step.results):
            changes += self._dependences.library_changes(step.time + 1, assignment.time)
        for change in self._fewer(changes, node):
            yield Link(change, INSIDE, 1.0 if self._reads_the_part(change.step) else _INSIDE_A_LIBRARY, (), change.time)

    def output_links(self, until: int, weight: float) -> list[Link]:
        """For a value that may have been read from what was printed, logged or written."""
        outputs = self._fewer([one for one in self._dependences.outputs if one.time < until], None)
        links = [Link(one, OUTPUT, 1.0 if self._reads_the_part(one.step) else 0.4, (), one.time) for one in outputs]
        skips = {skip.statement: skip for skip in reversed(self._dependences.skips_of(OUTPUT_CALL, 0, until))}
        links += [branch_link(skip, SKIP, OUTPUT_CALL)._replace(weight=0.2) for skip in skips.values()]
        return [link._replace(weight=link.weight * weight) for link in links]


def _is_telling(seen: Any) -> bool:
    """Whether a value is unlikely to turn up twice by chance."""
    if type(seen) in (str, bytes):
        return len(seen) >= 2
    return abs(seen) > 2 if type(seen) in (int, float) else type(seen) is Identity


def _later(until: int | None, time: int) -> int | None:
    return None if until is None else max(until, time)


def branch_link(step: TracedStep, kind: str, about: str = "") -> Link:
    condition: Expression = step.statement.inputs
    assignment = Assignment(step, step.statement.node, condition, MISSING, None, step.time + 1)
    return Link(assignment, kind, _NEAR_COMPARISON[nearest_comparison(step)[0]], (), step.time, about)


def _is_blamed(seen: Any, message: str) -> bool:
    """Whether the message of an exception speaks of this value."""
    if type(seen) is Identity:
        return f"'{name_of(seen.kind)}'" in message
    if not is_scalar(seen):
        return False
    if type(seen) is str and (repr(seen) in message or (len(seen) >= 3 and seen in message)):
        return True
    is_zero = type(seen) in (int, float) and seen == 0
    return (
        f"'{type(seen).__name__}'" in message
        or (seen is None and "NoneType" in message)
        or (is_zero and "zero" in message)
    )
