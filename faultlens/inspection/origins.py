"""Follows a wrong value back from the check that failed to where it was made."""

import ast
import keyword
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from faultlens.base.errors import FaultlensError
from faultlens.base.secrets import SECRET_HINT, mask_secrets, remember_secrets
from faultlens.execution.probe.faultlens_probe.protocol import WRONG_OUTPUT
from faultlens.execution.requests import PlainObserver, Selection
from faultlens.execution.runs import TestRecord
from faultlens.execution.session import Session
from faultlens.execution.values import ending_of
from faultlens.inspection.origin_steps import FlowNode, Place, choose_steps, place_of_making
from faultlens.results.origins import Origin, OriginStep

_OBSERVER = "origins"
_MAX_SECONDS = 10.0  # a slower test is not worth running again, many times slower
_MAX_NAME, _MAX_VALUE, _MAX_NOTE = 60, 80, 200


@dataclass(frozen=True)
class OriginStart:
    """A variable, or an attribute of one, as it is just before a line runs for the last time."""

    path: str
    line: int
    name: str

    def __post_init__(self) -> None:
        if not all(part.isidentifier() and not keyword.iskeyword(part) for part in self.name.split(".")):
            raise FaultlensError(f"{self.name!r} is not a variable.", "Give a name such as total or order.total.")


@dataclass(frozen=True, kw_only=True)
class TracedOrigin(Origin):
    """An origin with all the values that its steps were chosen from, so that a ranking can help to choose again."""

    nodes: tuple[FlowNode, ...] = field(default=(), repr=False)
    is_cut: bool = False
    made_at: Place | None = None  # where a conclusive chain shows the wrong value being made

    def guided_by(self, chances: Mapping[Place, float]) -> "TracedOrigin":
        """`chances` says how likely each statement is to be the faulty one."""
        chosen, chain = choose_steps(self.nodes, chances)
        steps = {node: _step(node) for node in chosen}
        chain = [] if self.is_cut else chain
        shown = tuple(steps[node] for node in chain)
        return replace(self, steps=tuple(steps.values()), chain=shown, made_at=place_of_making(chain))


def origin_of(session: Session, test: TestRecord, start: OriginStart | None = None) -> Origin:
    """Runs the test once more. With no `start` the value is the one that made it fail.

    Where a program has printed the wrong text, it is what was printed.
    """
    if reason := _reason_not_to_trace(test, start):
        return Origin(test=test.id, limit=reason)
    options = _options(session, test, start)
    tests = Selection([*test.polluters, test.id], timeout=20 + 20 * test.seconds)
    run = session.run(tests, observers=[PlainObserver(_OBSERVER, options)], hash_seed=test.hash_seed)
    again = run.by_id.get(test.id)
    if again is not None and again.hung:
        return Origin(test=test.id, limit="The test took too long when it was traced.")
    if again is None or ending_of(again) != ending_of(test) or _OBSERVER not in again.observed:
        return Origin(test=test.id, limit="The test ended differently when it was traced, so the trace is not shown.")
    found = again.observed[_OBSERVER]
    if not found["nodes"]:
        return Origin(test=test.id, limit=_reason_for_no_steps(found, start))
    in_source = set(session.snapshot.project.source_files({one["path"] for one in found["nodes"]}, run.test_files))
    nodes = tuple(FlowNode(**one, is_in_source=one["path"] in in_source) for one in found["nodes"])
    hint = re.compile(SECRET_HINT, re.IGNORECASE)
    for name, value in {(node.name, node.value) for node in nodes}:  # a password may be plain under another name
        if hint.search(f"{name} {value}"):
            remember_secrets(name, value)
    got, expected = (_shown(found[side], _MAX_VALUE) if side in found else None for side in ("got", "expected"))
    limit = "Part of the test was not traced, so steps may be missing." if found["is_cut"] else None
    traced = TracedOrigin(test=test.id, got=got, expected=expected, limit=limit, nodes=nodes, is_cut=found["is_cut"])
    return traced.guided_by({})


def _reason_not_to_trace(test: TestRecord, start: OriginStart | None) -> str | None:
    if test.is_collector:
        return "The tests of this file could not be collected, so there is none to trace."
    if test.failure is not None and test.failure.killed:
        return "The test hung or crashed, so it was not traced."
    if test.failure is None and start is None:
        return "The test did not fail, so it has no wrong value to follow."
    if start is None and not test.raised[0].frames and test.raised[0].error != WRONG_OUTPUT:
        return "The failure arose outside the project's code, so there is no value to follow."
    if test.seconds > _MAX_SECONDS and start is None:
        return f"The test takes more than {_MAX_SECONDS:.0f} s, so it was not traced."
    return None


def _options(session: Session, test: TestRecord, start: OriginStart | None) -> dict[str, Any]:
    if start is not None:
        return {"place": [start.path, start.line], "name": start.name}
    raised = test.raised[0]
    if raised.error == WRONG_OUTPUT:
        expected = next(program.expect for program in session.command.runner.programs if program.id == test.id)
        return {"place": None, "name": None, "output": [expected, _printed(raised.message)]}
    test_files = [test.id.partition("::")[0], *(test.place or ())[:1]]
    if raised.error == "AssertionError":  # the frames of its traceback are those of the test and its helpers
        test_files += [frame.path for frame in raised.frames]
    place = [raised.frames[-1].path, raised.frames[-1].line]
    message = "" if raised.message.startswith("assert ") else raised.message
    return {"place": place, "name": None, "error": raised.error, "message": message, "test_files": test_files}


def _printed(message: str) -> str:
    """The message of a wrong output ends by quoting the output that is most like the expected text."""
    quoted = re.search(r", but (?:it printed|the closest output is) (.+)$", message)
    try:
        return str(ast.literal_eval(quoted[1])) if quoted else ""
    except (SyntaxError, ValueError):  # it was cut short
        return ""


def _reason_for_no_steps(found: dict[str, Any], start: OriginStart | None) -> str:
    if "error" in found:
        return mask_secrets(f"The trace could not be read: {found['error']}.")
    if found["is_cut"]:
        return "Part of the test was not traced, and the value was not seen in the rest."
    if start is not None and found["is_reached"]:
        return f"{start.name} has no value that can be read at {start.path}:{start.line}."
    if start is not None:
        return f"The test does not run {start.path}:{start.line} inside a function."
    return "The failure was not seen in a function of the project."


def _step(node: FlowNode) -> OriginStep:
    name, value, note = _shown(node.name, _MAX_NAME), _shown(node.value, _MAX_VALUE), _shown(node.note, _MAX_NOTE)
    return OriginStep(path=node.path, line=node.line, name=name, value=value, note=note)


def _shown(text: str, length: int) -> str:
    text = mask_secrets(text)  # before it is cut short, which could make a secret unrecognisable
    return text if len(text) <= length else f"{text[: length - 1]}…"
