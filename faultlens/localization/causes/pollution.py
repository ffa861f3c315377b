"""Pollution as a cause: the test that leaves state behind, the state, and the line that left it."""

import contextlib
import time
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from faultlens.base.errors import FaultlensError
from faultlens.base.secrets import mask_test_id
from faultlens.execution.runs import Run, TestRecord, block_keys
from faultlens.execution.sandbox.permissions import Permissions
from faultlens.execution.session import Session
from faultlens.localization.causes.left_files import readers_of_written_files, without_changes_to, writer_of
from faultlens.localization.causes.leftovers import Leftover, LeftoverSearch, SearchStopped
from faultlens.localization.causes.options import ExperimentOptions
from faultlens.project.snapshot import Snapshot
from faultlens.results.causes import Cause, Place

_MAX_NAMED = 3
_NOT_FOUND = "the state was not found: nothing that was put back made the test pass. It may lie outside Python"


@dataclass
class _Pollution:
    """Some tests, the state that they leave, and the tests that fail through it."""

    polluters: list[TestRecord]
    victims: list[TestRecord]
    state: list[Leftover] = field(default_factory=list)
    lines: list[tuple[str, int]] = field(default_factory=list)  # those that left it
    limit: str = ""  # what the experiments did not get to

    @property
    def identity(self) -> Hashable:
        """One line that leaves state is one bug, whichever tests run it."""
        polluters, state = tuple(test.id for test in self.polluters), tuple(one.key for one in self.state)
        return frozenset(self.lines) or (polluters, state, self.limit)


def pollution_causes(session: Session, run: Run, options: ExperimentOptions) -> list[Cause]:
    """For the tests that fail only after others, or only with a file that an earlier one has left in the project."""
    unexplained = [test for test in run.failing if not (test.polluters or test.is_collector or _is_killed(test))]
    files_read = readers_of_written_files(session, unexplained)
    alike: dict[Hashable, list[_Pollution]] = {}
    with _PollutionSearch(session, run, time.monotonic() + options.seconds, options.permissions) as search:
        for victim in run.failing:
            if victim.id in search.explained or not (victim.polluters or victim.id in files_read):
                continue
            session.progress(f"Looking for the state that breaks {victim.id}")
            found = search.after_tests(victim) if victim.polluters else search.with_files(victim, files_read[victim.id])
            if found is not None:
                search.explained.update(test.id for test in found.victims)
                alike.setdefault(found.identity, []).append(found)
    return [_cause(pollutions, run) for pollutions in alike.values()]


class _PollutionSearch(contextlib.ExitStack):
    """Examines one victim at a time, in a copy of the project that it makes when it first needs one."""

    def __init__(self, session: Session, run: Run, deadline: float, permissions: Permissions) -> None:
        super().__init__()
        self._session, self._run, self._deadline, self._permissions = session, run, deadline, permissions
        self.explained: set[str] = set()

    @cached_property
    def _copy(self) -> Session:
        return self.enter_context(self._session.in_copy(self._permissions))

    def after_tests(self, victim: TestRecord) -> _Pollution:
        """Other victims may have the same polluters, or may never have been tried alone."""
        others = [
            test
            for test in self._failing_after(victim.polluters[-1], victim)
            if test.polluters == victim.polluters or not (test.polluters or test.alone)
        ]
        polluters = [self._run.by_id[name] for name in victim.polluters]
        return self._examine(self._session.snapshot, polluters, victim, others)

    def with_files(self, victim: TestRecord, paths: list[str]) -> _Pollution | None:
        """Here no polluter is known yet, so there is no cause unless the state is found."""
        clean = without_changes_to(self._session.snapshot, paths)
        with contextlib.suppress(FaultlensError):
            if writer := writer_of(self._copy, clean, self._run, victim, paths, self._deadline):
                others = [test for test in self._failing_after(writer.id, victim) if not test.polluters]
                found = self._examine(clean, [writer], victim, others)
                return found if found.state else None
        return None

    def _failing_after(self, polluter: str, victim: TestRecord) -> list[TestRecord]:
        sequence = next((one for one in self._run.execution.sequences if polluter in one), (polluter,))
        later = set(sequence[sequence.index(polluter) + 1 :]) - self.explained - {victim.id}
        return [test for test in self._run.failing if test.id in later and not _is_killed(test)]

    def _examine(
        self, snapshot: Snapshot, polluters: list[TestRecord], victim: TestRecord, others: list[TestRecord]
    ) -> _Pollution:
        found = _Pollution(polluters, [victim])
        try:
            if _is_killed(victim):
                raise SearchStopped("the test hangs or crashes")
            search = LeftoverSearch(self._copy, snapshot, polluters, self._deadline)
            found.state = search.guilty_state(victim)
            found.lines = _lines_that_left(
                found.state, self._run.table.lines_by_file(block_keys(b"".join(victim.blocks)))
            )
            if found.state and others:
                found.victims += search.cured_among(others, found.state)
        except SearchStopped as reason:
            found.limit = (
                f"{'other victims were not looked for' if found.state else 'the state was not found'}: {reason}"
            )
        except FaultlensError as error:
            found.limit = f"the state was not found: {error.cause}"
        if not found.state and not found.limit:
            found.limit = _NOT_FOUND
        return found


def _is_killed(test: TestRecord) -> bool:
    return test.failure is not None and test.failure.killed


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
