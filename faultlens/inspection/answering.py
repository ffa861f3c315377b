"""Answers one question about a run, by running its test again under an observer."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Protocol

from faultlens.base.errors import FaultlensError
from faultlens.base.secrets import mask_secrets, mask_test_id
from faultlens.base.text import counted
from faultlens.execution.requests import Observer, Selection
from faultlens.execution.runs import TestRecord
from faultlens.execution.session import Session
from faultlens.execution.values import ending_of
from faultlens.inspection.calls import CallWatch, functions_named
from faultlens.inspection.choosing_tests import MAX_TRIED, WITH_FULL_MESSAGES, most_alike, tests_meant, with_its_file
from faultlens.inspection.hits import HitWatch, statement_at
from faultlens.inspection.origins import OriginStart, origin_of
from faultlens.inspection.questions import RunQuestion, place_in
from faultlens.llm.code import MaskedCode
from faultlens.results.causes import Place
from faultlens.results.inspections import Inspection

_LEAST_SECONDS, _SLOWDOWN = 10, 30  # the time for an observed test, from that of a plain run
_MAX_CODE = 200


class Sessions(Protocol):
    """Where the tests of a file run."""

    def for_tests(self, file: str) -> Session:
        """As the project's tests usually run."""

    def for_expressions(self, file: str) -> Session:
        """Where the asker's own code may run: a sandbox, unless the asker is the user."""


@dataclass(frozen=True)
class RunAnswerer:
    """Questions about the tests of one snapshot."""

    code: MaskedCode
    sessions: Sessions
    known: dict[str, TestRecord]  # how tests end when nothing is asked; it grows
    same_in_sandbox: set[str]  # the tests that are known to end in the same way there

    def answer(self, question: RunQuestion) -> Inspection:
        watch, notes = self._watch_for(question)
        test, chosen = self._choose_test(question.test)
        found = self._about(test, question, watch)
        if question.compare and watch is not None:
            other = self._choose_test(question.compare)[0] if isinstance(question.compare, str) else None
            if other := other or self._passing_like(test, watch):
                found = replace(found, compared=self._about(other, question, watch))
            else:
                notes.append("No passing test like it in its file gets there. Name a test to compare with.")
        return replace(found, notes=tuple(map(mask_secrets, (*chosen, *notes, *found.notes))))

    def _watch_for(self, question: RunQuestion) -> tuple[HitWatch | CallWatch | None, list[str]]:
        if question.calls is not None:
            return CallWatch(functions_named(self.code, question.calls)), []
        if question.at is None:
            return None, []
        path, line = place_in(question.at)
        statement = statement_at(self.code, self.code.source_path(path), line)
        moved = [f"Line {line} runs nothing of its own, so line {statement.line} is shown."]
        return HitWatch(statement, question), moved if statement.line > line else []

    def _choose_test(self, name: str) -> tuple[str, list[str]]:
        """Of several tests, the first that fails."""
        if name in self.known:
            return name, []
        name = with_its_file(self.code, name)
        ids = tests_meant(self.sessions.for_tests(_file_of(name)), name)
        if len(ids) == 1:
            return ids[0], []
        tried = Selection(ids[:MAX_TRIED], stop_at_failure=True)
        failing = self.sessions.for_tests(_file_of(name)).run(tried, self.code.snapshot, WITH_FULL_MESSAGES).failing
        which = "the first that fails" if failing else f"the first, since none of the first {len(tried.ids)} fails"
        return failing[0].id if failing else ids[0], [f"{name} stands for {len(ids)} tests. This is {which}."]

    def _about(self, test: str, question: RunQuestion, watch: HitWatch | CallWatch | None) -> Inspection:
        if watch is None:
            return self._with_origin(self._outcome(self._plain(test)), test, None)
        session, skip = self._session_for(test, question), question.skip
        if skip < 0:
            skip = max(0, watch.count_in(self._run(session, test, [watch.observer(0, 0)])) + skip)
        record = self._run(session, test, [watch.observer(skip, question.limit)])
        found = watch.add_to(self._outcome(record), record)
        found = replace(found, notes=tuple(self._notes(record, watch, skip, len(found.hits or found.calls))))
        if question.origin is not None and found.hit_count:
            assert isinstance(watch, HitWatch)
            start = OriginStart(watch.statement.path, watch.statement.line, question.origin)
            found = self._with_origin(found, test, start)
        return found

    def _outcome(self, record: TestRecord) -> Inspection:
        found = Inspection(
            test=mask_test_id(record.id),
            outcome="passed" if record.outcome == "flaky" else record.outcome,
            message=mask_secrets(record.failure.summary) if record.failure else None,
        )
        if record.failed_at and (failed := self.code.statement(*record.failed_at)):
            code = " ".join(map(str.strip, self.code.lines(failed.path)[failed.line - 1 : failed.end_line]))
            place = Place(path=failed.path, line=failed.line, end_line=failed.end_line)
            found = replace(found, failed_at=place, failed_code=code[:_MAX_CODE])
        return found

    def _notes(self, record: TestRecord, watch: HitWatch | CallWatch, skip: int, listed: int) -> list[str]:
        count, plain = watch.count_in(record), self.known.get(record.id)
        if not record.observed:
            return ["The test or an expression hung or crashed, so nothing was seen."]
        notes = []
        if plain is not None and ending_of(plain) != ending_of(record):
            notes.append("The test ended differently this time. An expression may have changed something.")
        if not count:
            notes.append("The test was skipped." if record.outcome == "skipped" else watch.why_none(record))
        elif not listed:
            notes.append(f"There are only {counted(count, watch.noun)}, so all were skipped.")
        elif skip + listed < count:
            rest = f"skip {skip + listed} for the next, or skip -1 for the last"
            notes.append(f"This is {skip + 1} to {skip + listed} of {counted(count, watch.noun)}: {rest}.")
        return notes

    def _with_origin(self, found: Inspection, test: str, start: OriginStart | None) -> Inspection:
        origin = origin_of(self.sessions.for_tests(_file_of(test)), self._plain(test), start)
        notes = [*found.notes, *filter(None, [origin.limit])]
        if origin.steps and not origin.is_conclusive and start is None:
            notes.append("These steps may miss the cause. To go on from one, ask for a variable's origin at its line.")
        return replace(found, origin=origin.steps, notes=tuple(notes))

    def _passing_like(self, test: str, watch: HitWatch | CallWatch) -> str | None:
        """The passing test with the most similar name that gets to the same line or function."""
        session = self.sessions.for_tests(_file_of(test))
        watch = watch.without_expressions()  # so that none of the asker's code runs outside the sandbox
        others = most_alike(test, session.collected)
        tried = session.run(Selection(others), self.code.snapshot, [watch.observer(0, 0)]).by_id if others else {}
        fitting = (name for name in others if name in tried and tried[name].outcome == "passed")
        return next((name for name in fitting if watch.count_in(tried[name])), None)

    def _session_for(self, test: str, question: RunQuestion) -> Session:
        """What is seen in a sandbox counts only if the test ends there as it does outside."""
        usual = self.sessions.for_tests(_file_of(test))
        session = self.sessions.for_expressions(_file_of(test)) if question.code else usual
        if session is not usual and session.sandbox is not None and test not in self.same_in_sandbox:
            outside, inside = self._plain(test), self._run(session, test, WITH_FULL_MESSAGES)
            if ending_of(inside) != ending_of(outside):
                how = inside.failure.summary if inside.failure else inside.outcome
                raise FaultlensError(
                    f"Expressions run in a sandbox, and {test} ends differently there ({how}).",
                    f"Ask for the variables, with no expression. {session.sandbox.what_is_withheld()}",
                )
            self.same_in_sandbox.add(test)
        return session

    def _plain(self, test: str) -> TestRecord:
        if test not in self.known:
            self.known[test] = self._run(self.sessions.for_tests(_file_of(test)), test, WITH_FULL_MESSAGES)
        return self.known[test]

    def _run(self, session: Session, test: str, observers: Sequence[Observer]) -> TestRecord:
        """After the tests that it needs in order to fail, where those are known."""
        plain = self.known.get(test) or TestRecord(test, "passed")
        timeout = _LEAST_SECONDS + _SLOWDOWN * plain.seconds if test in self.known else None
        tests = Selection([*plain.polluters, test], timeout)
        run = session.run(tests, self.code.snapshot, observers, hash_seed=plain.hash_seed)
        if test not in run.by_id:
            why = f": {run.failing[0].failure.summary}" if run.failing and run.failing[0].failure else ""
            advice = session.sandbox.what_is_withheld() if session.sandbox else "Check that it runs on its own."
            raise FaultlensError(f"{test} did not run{why}.", advice)
        return run.by_id[test]


def _file_of(test: str) -> str:
    return test.partition("::")[0]
