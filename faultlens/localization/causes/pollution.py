"""Pollution as a cause: the test that leaves state behind, the state, and the line that left it."""

import contextlib
import time
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from faultlens.base.secrets import mask_test_id
from faultlens.execution.runs import Run, TestRecord, block_keys
from faultlens.execution.session import Session
from faultlens.localization.causes.leftovers import Leftover, LeftoverSearch, OutOfTime
from faultlens.results.causes import Cause, Place

_MAX_NAMED = 3
_NOT_FOUND = (
    "the state was not found: no value in memory that was put back made it pass. It may be in a file or a database"
)
_NO_TIME = "the time for experiments ran out before the state was found"
_KILLED = "the state was not looked for, since the test hangs or crashes"


@dataclass
class _Pollution:
    """Some tests, the state that they leave, and the tests that fail through it."""

    polluters: list[TestRecord]
    victims: list[TestRecord]
    state: list[Leftover] = field(default_factory=list)
    lines: list[tuple[str, int]] = field(default_factory=list)  # those that left it
    limit: str = ""  # why `state` is empty

    @property
    def identity(self) -> Hashable:
        """One line that leaves state is one bug, whichever tests run it."""
        polluters, state = tuple(test.id for test in self.polluters), tuple(one.key for one in self.state)
        return frozenset(self.lines) or (polluters, state, self.limit)


def pollution_causes(session: Session, run: Run, seconds: float = 20.0) -> list[Cause]:
    """For the tests that are known to fail only after others, and for those that the same state turns out to break."""
    deadline = time.monotonic() + seconds
    alike: dict[Hashable, list[_Pollution]] = {}
    explained: set[str] = set()
    for victim in run.failing:
        if victim.polluters and victim.id not in explained:
            session.progress(f"Looking for the state that breaks {victim.id}")
            others = [test for test in _possible_victims(run, victim) if test.id not in explained]
            found = _examine(session, [run.by_id[name] for name in victim.polluters], victim, others, deadline)
            found.lines = _lines_that_left(found.state, run.table.lines_by_file(block_keys(b"".join(victim.blocks))))
            explained.update(test.id for test in found.victims)
            alike.setdefault(found.identity, []).append(found)
    return [_cause(pollutions, run) for pollutions in alike.values()]


def _possible_victims(run: Run, victim: TestRecord) -> Iterator[TestRecord]:
    """The other failing tests with the same polluters, and those that ran after them and were never tried alone."""
    later: set[str] = set()
    for sequence in run.execution.sequences:
        if victim.polluters[-1] in sequence:
            later.update(sequence[sequence.index(victim.polluters[-1]) + 1 :])
    for test in run.failing:
        is_untried = not test.alone and not test.polluters and test.hash_seed is None and test.id in later
        if test is not victim and not _is_killed(test) and (is_untried or test.polluters == victim.polluters):
            yield test


def _is_killed(test: TestRecord) -> bool:
    return test.failure is not None and test.failure.killed


def _examine(
    session: Session, polluters: list[TestRecord], victim: TestRecord, others: list[TestRecord], deadline: float
) -> _Pollution:
    if _is_killed(victim):
        return _Pollution(polluters, [victim], limit=_KILLED)
    search, found = LeftoverSearch(session, polluters, deadline), _Pollution(polluters, [victim], limit=_NO_TIME)
    with contextlib.suppress(OutOfTime):
        found.state = search.guilty_state(victim)
        found.limit = "" if found.state else _NOT_FOUND
        if found.state and others:
            found.victims += search.cured_among(others, found.state)
    return found


def _lines_that_left(state: list[Leftover], run_by_victim: dict[str, set[int]]) -> list[tuple[str, int]]:
    """Beside others, a line that the victim runs too has mostly only cached what those others left."""
    lines = [one.stack[0] for one in state if one.stack]
    return [(path, line) for path, line in lines if line not in run_by_victim.get(path, ())] or lines


def _cause(pollutions: list[_Pollution], run: Run) -> Cause:
    polluters = list({test.id: test for one in pollutions for test in one.polluters}.values())
    victims = {test.id for one in pollutions for test in one.victims}
    state = [leftover for one in pollutions for leftover in one.state]
    subject = _listed(mask_test_id(test.id) for test in polluters)
    summary = f"{subject} {'leaves' if len(polluters) == 1 else 'leave'} state behind"
    if state:
        summary += f" in {_listed(one.name for one in state)}"
    lines = [line for one in pollutions for line in one.lines] or [test.place for test in polluters if test.place]
    lines += [one.definition for one in state if one.definition]
    details = [sentence for one in pollutions[:_MAX_NAMED] for sentence in _details(one)]
    return Cause(
        kind="pollution",
        tests=tuple(test.id for test in run.failing if test.id in victims),
        summary=summary,
        places=tuple(Place(path=path, line=line, end_line=line) for path, line in dict.fromkeys(lines)),
        details=tuple(dict.fromkeys([*details, *filter(None, [pollutions[0].limit])])),
    )


def _details(pollution: _Pollution) -> Iterator[str]:
    polluters, victims = (_listed(map(_short_name, tests)) for tests in (pollution.polluters, pollution.victims))
    for one in sorted(pollution.state, key=lambda one: set(one.stack[:1]).isdisjoint(pollution.lines))[:_MAX_NAMED]:
        before = "did not exist" if one.before is None else f"was {one.before}"
        after = "is gone" if one.after is None else f"is {one.after}"
        if one.before == one.after:
            after = "differs inside"
        yield f"{one.name} {before} before {polluters}, and {after} afterwards"
        if one.stack:
            yield _last_changed(one.stack)
    if len(pollution.state) > _MAX_NAMED:
        yield f"{len(pollution.state) - _MAX_NAMED} more values differ that matter too"
    fail, passes = ("fails", "passes") if len(pollution.victims) == 1 else ("fail", "pass")
    if pollution.state:
        what = "that is" if len(pollution.state) == 1 else "those are"
        yield f"{victims} {fail} after {polluters}, and {passes} when {what} put back"
    else:
        yield f"{victims} {passes} alone, and {fail} after {polluters}"


def _last_changed(stack: Sequence[tuple[str, int]]) -> str:
    """The fault may also lie with the caller, which should have undone it."""
    inner, outer = (f"{path}:{line}" for path, line in (stack[0], stack[-1]))
    return f"last changed at {inner}" + (f", reached from {outer}" if outer != inner else "")


def _short_name(test: TestRecord) -> str:
    return mask_test_id(test.id).split("::", 1)[-1]


def _listed(names: Iterable[str]) -> str:
    shown = list(dict.fromkeys(names))
    if len(shown) > _MAX_NAMED:
        shown[_MAX_NAMED - 1 :] = [f"{len(shown) - _MAX_NAMED + 1} more"]
    return " and ".join(filter(None, (", ".join(shown[:-1]), shown[-1])))
