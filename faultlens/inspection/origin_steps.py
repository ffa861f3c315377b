"""Chooses the few steps of an origin from all the values that the failed check depends on."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

Place = tuple[str, int]

MAX_STEPS = 10
_MAX_CONCLUSIVE_STEPS = 6
_STEPS_ON_THE_WAY = 2  # where it is open which statement is wrong, most steps go to the other candidates
_LEAST_SHARE = 0.5  # of all scores, for a chain to be conclusive
_LEAST_OWN_SHARE = 0.03  # for a step to be the end of one

_CLOSENESS_POWER, _CHANCE_POWER = 1.0, 1.0
_LEAST_CHANCE = 0.002
_IN_TEST_CODE = 0.02
_COPIES, _PASSES_ON, _MAKES, _SPOILS = 0.5, 0.5, 2.0, 2.0


@dataclass(frozen=True, kw_only=True)
class FlowNode:
    """A value or a branch that the failed check depends on, as the probe describes it."""

    path: str
    line: int
    name: str
    value: str
    note: str
    parent: int | None  # the node that depends on it, by its place in the list; None for the check, which is first
    link: str
    time: int
    closeness: float  # from 1 for the wrong value itself down to 0
    is_wrong: bool  # it is or holds the differing part, or a key that was not found
    passes_on: bool  # one of its inputs has its value already
    spoils: bool  # one of its inputs still has the expected part
    is_copy: bool  # the statement only hands the value on
    is_near_miss: bool  # a key or a compared text in it is almost one that would have matched
    is_object: bool  # its value is no scalar
    is_argument: bool
    is_in_source: bool  # and not in test code

    @property
    def place(self) -> Place:
        return self.path, self.line

    @property
    def makes_wrong_value(self) -> bool:
        return self.is_wrong and not self.passes_on and not self.is_copy


def choose_steps(nodes: Sequence[FlowNode], chances: Mapping[Place, float]) -> tuple[list[FlowNode], list[FlowNode]]:
    """The steps from the check back, and those of them that form a conclusive chain, if any do."""
    scores = [_score(node, chances) for node in nodes]
    best: dict[Place, int] = {}  # the visit of each statement that matters most, best first
    for number in sorted(range(len(nodes)), key=lambda number: -scores[number]):
        best.setdefault(nodes[number].place, number)
    total = sum(scores[number] for number in best.values())
    shares = {place: scores[number] / total for place, number in best.items()}
    chain = _conclusive_chain(nodes, list(best.values())[:MAX_STEPS], shares)
    end = next(iter(best.values()))
    on_the_way = sorted(_way_to(nodes, end)[:-1], key=lambda number: -scores[number])[:_STEPS_ON_THE_WAY]
    others = [number for number in best.values() if number or nodes[0].is_in_source]  # reports show the check already
    chosen: dict[Place, int] = {}
    for number in (*(chain or (end, *on_the_way)), *others):
        if len(chosen) < MAX_STEPS:
            chosen.setdefault(nodes[number].place, number)
    in_order = sorted(chosen.values(), key=lambda number: (number > 0, -nodes[number].time, number))
    return [nodes[number] for number in in_order], [nodes[number] for number in chain]


def _conclusive_chain(nodes: Sequence[FlowNode], ends: list[int], shares: Mapping[Place, float]) -> list[int]:
    """The short way through a statement that makes the wrong value, if it has most of the score."""

    def share_of(way: list[int]) -> float:
        return sum(shares[nodes[number].place] for number in way)

    ways = (
        _way_to(nodes, end) for end in ends if nodes[end].is_in_source and shares[nodes[end].place] >= _LEAST_OWN_SHARE
    )
    short = (way for way in ways if len(way) <= _MAX_CONCLUSIVE_STEPS)
    way = max((way for way in short if any(nodes[one].makes_wrong_value for one in way)), key=share_of, default=[])
    return way if share_of(way) >= _LEAST_SHARE else []


def _score(node: FlowNode, chances: Mapping[Place, float]) -> float:
    score = node.closeness**_CLOSENESS_POWER * (chances.get(node.place, 0) + _LEAST_CHANCE) ** _CHANCE_POWER
    for applies, factor in (
        (not node.is_in_source, _IN_TEST_CODE),
        (node.is_copy, _COPIES),
        (node.passes_on, _PASSES_ON),
        (node.makes_wrong_value, _MAKES),
        (node.spoils and node.is_wrong, _SPOILS),
    ):
        if applies:
            score *= factor
    return float(score)


def _way_to(nodes: Sequence[FlowNode], end: int) -> list[int]:
    """The steps from the check to this one, each statement once, without those that only hand the value on."""
    way = {nodes[end].place: end}
    number = nodes[end].parent
    while number is not None:
        node = nodes[number]
        if node.is_in_source and not node.is_copy:
            way.setdefault(node.place, number)
        number = node.parent
    return list(way.values())[::-1]
