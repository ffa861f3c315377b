"""Chooses the few steps of an origin from all the values that the failed check depends on."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

Place = tuple[str, int]

MAX_STEPS = 10
_MAX_CONCLUSIVE_STEPS = 6
_STEPS_ON_THE_WAY = 2  # where it is open which statement is wrong, most steps go to the other candidates
_MAX_CAUGHT = 3
_MAX_ALIKE, _LONG_VALUE = 2, 40  # steps, and characters
_LEAST_SHARE = 0.5  # of all scores, for a chain to be conclusive
_LEAST_OWN_SHARE, _LEAST_SHARE_BESIDE = 0.03, 0.12  # for a step to end one, and to be shown beside it

_MAX_CLOSENESS_BEHIND_A_MISS, _CLOSENESS_OF_A_NEAR_KEY = 10, 200
_LEAST_CHANCE = 0.0005
# Fitted by benchmarks/origins_weights.py.
WEIGHTS = {
    "closeness": 0.41,
    "chance": 0.87,
    "in test code": -0.53,
    "copies": 0.09,
    "passes on": 0.14,
    "is wrong": 0.5,
    "makes the wrong value": 0.16,
    "spoils": 0.53,
    "near miss": 1.07,
    "is an object": -0.48,
    "is an argument": -0.62,
    "guards": 0.14,
    "skips": 0.37,
    "raised": 1.64,
    "guessed": -0.52,
}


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
    closeness: float  # 1 for the check, less with each doubtful link, and more after a near miss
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
    def is_branch(self) -> bool:
        return self.link in ("guard", "skip")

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
    chain = _chain_to_a_near_key(nodes) or _conclusive_chain(nodes, list(best.values())[:MAX_STEPS], shares)
    end = next(iter(best.values()))
    on_the_way = sorted(_way_to(nodes, end)[:-1], key=lambda number: -scores[number])[:_STEPS_ON_THE_WAY]
    others = [number for number in best.values() if number or nodes[0].is_in_source]  # reports show the check already
    # An exception that nobody foresaw is worth a step, however little else speaks against its statement.
    caught = [number for number, node in enumerate(nodes) if node.link == "raised" and node.closeness > 1]
    chosen: dict[Place, int] = {}
    for number in (*(chain or (end, *on_the_way)), *caught[:_MAX_CAUGHT], *_varied(nodes, others)):
        if len(chosen) < MAX_STEPS:
            chosen.setdefault(nodes[number].place, number)
    return [nodes[number] for number in _in_order(nodes, chosen.values())], [nodes[number] for number in chain]


def _varied(nodes: Sequence[FlowNode], numbers: Iterable[int]) -> Iterator[int]:
    """A framework handles many exceptions, and hands one long text from step to step. Either would fill the list."""
    seen: Counter[str] = Counter()
    for number in numbers:
        node = nodes[number]
        is_handed_on = node.passes_on and len(node.value) > _LONG_VALUE
        kind = "an exception" if node.link == "raised" else "a long text" if is_handed_on else None
        if kind is not None:
            seen[kind] += 1
        if kind is None or seen[kind] <= _MAX_ALIKE:
            yield number


def _chain_to_a_near_key(nodes: Sequence[FlowNode]) -> list[int]:
    """A key that only its case, spaces or type kept from being found is wrong, whatever the ranking says."""
    for number, node in enumerate(nodes):
        if node.closeness >= _CLOSENESS_OF_A_NEAR_KEY and node.makes_wrong_value and not node.is_object:
            way = _way_to(nodes, number)
            return way if node.is_in_source and len(way) <= _MAX_CONCLUSIVE_STEPS else []
    return []


def _conclusive_chain(nodes: Sequence[FlowNode], likeliest: list[int], shares: Mapping[Place, float]) -> list[int]:
    """A short way through a statement that makes the wrong value, with the likely steps beside it, or nothing."""
    likely = [one for one in likeliest if nodes[one].is_in_source and shares[nodes[one].place] >= _LEAST_OWN_SHARE]
    best: list[int] = []
    best_share = _LEAST_SHARE
    for end in likely:
        if end != likely[0] and nodes[end].is_object and not nodes[end].is_branch:  # such as a connection, far back
            continue
        chain = {nodes[one].place: one for one in _way_to(nodes, end)}
        if len(chain) > _MAX_CONCLUSIVE_STEPS or not any(nodes[one].makes_wrong_value for one in chain.values()):
            continue
        is_clear = nodes[end].closeness > 1  # it lies behind a near miss
        for other in (one for one in likely if not is_clear and shares[nodes[one].place] >= _LEAST_SHARE_BESIDE):
            if len(chain) < _MAX_CONCLUSIVE_STEPS and nodes[other].time > nodes[end].time:
                chain.setdefault(nodes[other].place, other)
        if (share := sum(shares[place] for place in chain)) > best_share:
            best, best_share = _in_order(nodes, chain.values()), share
    return best


def place_of_making(chain: Sequence[FlowNode]) -> Place | None:
    """The earliest statement that makes the wrong value. Not the chain's first: many faults spoil one last sum."""
    return next((node.place for node in reversed(chain[1:]) if node.makes_wrong_value), None)


def _in_order(nodes: Sequence[FlowNode], numbers: Iterable[int]) -> list[int]:
    """The check, and then the latest first."""
    return sorted(numbers, key=lambda number: (number > 0, -nodes[number].time, number))


def features_of(node: FlowNode, chances: Mapping[Place, float]) -> dict[str, float]:
    only_hands_on = node.is_copy and node.passes_on  # a near miss is then no sign against it
    is_the_miss = (node.is_branch and node.is_near_miss) or (node.is_wrong and not node.is_object)
    most = 1 if only_hands_on else math.inf if is_the_miss else _MAX_CLOSENESS_BEHIND_A_MISS
    return {
        "closeness": math.log(min(node.closeness, most)),
        "chance": math.log(chances.get(node.place, 0) + _LEAST_CHANCE),
        "in test code": not node.is_in_source,
        "copies": node.is_copy,
        "passes on": node.passes_on,
        "is wrong": node.is_wrong,
        "makes the wrong value": node.makes_wrong_value,
        "spoils": node.spoils,
        "near miss": node.is_near_miss and not only_hands_on,
        "is an object": node.is_object and not node.is_branch,
        "is an argument": node.is_argument,
        "guards": node.link == "guard",
        "skips": node.link == "skip",
        "raised": node.link == "raised",
        "guessed": node.link in ("equal", "output", "inside"),
    }


def _score(node: FlowNode, chances: Mapping[Place, float]) -> float:
    return math.exp(sum(WEIGHTS[name] * value for name, value in features_of(node, chances).items()))


def _way_to(nodes: Sequence[FlowNode], end: int) -> list[int]:
    """The steps from the check to this one, each statement once, without those that only hand the value on."""
    way = {nodes[end].place: end}
    number, time = nodes[end].parent, nodes[end].time
    while number is not None:
        node = nodes[number]
        says_something = not node.is_copy or node.note
        if node.is_in_source and says_something and node.time >= time:  # else it made an object that changed later
            way.setdefault(node.place, number)
            time = node.time
        number = node.parent
    return list(way.values())[::-1]
