"""How patches of one function behave beside today's code, on the tests' real calls and on others like them."""

import ast
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from faultlens.base.secrets import mask_secrets, remember_secrets
from faultlens.engine.syntax.outline import Statement
from faultlens.execution.probe.faultlens_probe.versions import HANGS, RAISES
from faultlens.execution.requests import PlainObserver, Swap
from faultlens.execution.runs import TestRecord
from faultlens.repair import marking
from faultlens.repair.mutations.context import outermost_function
from faultlens.repair.parsed_source import ParsedSource
from faultlens.repair.proposals import Proposal, ValueSource
from faultlens.repair.swaps import swap_for

_MAX_FAILING, _MAX_PASSING = 3, 40
_IN_FAILING_TESTS = {"calls": 6, "nearby_calls": 12, "seconds": 0.5}
_IN_PASSING_TESTS = {"calls": 2, "nearby_calls": 3, "seconds": 0.3}
_LEAST_CALLS = 8  # fewer say little about what a patch never does
_NEGATION = re.compile(r"\bnot |[!=](?==)|[()]")


class _Result(NamedTuple):
    """Of one version for one call."""

    shown: str
    checksum: int
    lines: list[int]

    @property
    def fails(self) -> bool:
        return self.shown.startswith((RAISES, HANGS))

    def __str__(self) -> str:
        return self.shown if self.fails else f"gives {self.shown}"


class _ComparedCall(NamedTuple):
    """One input, with what today's code and one patch make of it."""

    text: str
    is_real: bool
    in_a_passing_test: bool
    today: _Result
    patched: _Result


@dataclass(frozen=True)
class Behaviour:
    """Of one patch. With no calls, nothing is known."""

    calls: Sequence[_ComparedCall] = ()
    dead_line: str | None = None

    def concerns(self) -> dict[str, str]:
        """By kind, as clauses."""
        found = {}
        changed = [call for call in self.calls if call.patched.checksum != call.today.checksum]
        if call := next((call for call in changed if call.is_real and call.in_a_passing_test), None):
            found["changes passing"] = f"it changes what {call.text} does in a test that passed"
        broken = [call for call in changed if call.patched.fails and not call.today.fails]
        if broken and not any(call.is_real for call in broken):  # a test may well ask for an error
            found["new error"] = f"with it {broken[0].text} {broken[0].patched}, and without it {broken[0].today}"
        errors = {call.today.shown for call in changed if call.is_real and call.today.fails}
        alike = [call for call in self.calls if not call.is_real and call.today.shown in errors]
        if len(still := [call for call in alike if call not in changed]) > len(alike) / 2:
            found["steps round"] = f"it may only step round the tests' input: {still[0].text} still {still[0].patched}"
        if self.dead_line:
            found["dead code"] = f"with it, no call that was tried reaches `{self.dead_line}`"
        return {kind: mask_secrets(text) for kind, text in found.items()}

    def is_same_as(self, other: "Behaviour") -> bool:
        """If no call shows what a patch changes, as when it only prints, then agreeing with it says nothing."""
        is_seen = len(self.calls) >= _LEAST_CALLS and any(
            call.patched.checksum != call.today.checksum for call in self.calls
        )
        return is_seen and self._is_comparable(other) and not self.difference_from(other)

    def difference_from(self, chosen: "Behaviour") -> str | None:
        """The shortest call that tells the two apart, as a clause."""
        pairs = zip(self.calls, chosen.calls, strict=True) if self._is_comparable(chosen) else ()
        differing = [(own, other) for own, other in pairs if own.patched.checksum != other.patched.checksum]
        if not differing:
            return None
        own, other = min(
            differing, key=lambda pair: (pair[0].patched.shown == pair[1].patched.shown, len(pair[0].text))
        )
        if own.patched.shown == other.patched.shown:
            return mask_secrets(f"after {own.text}, the two leave different values behind")
        return mask_secrets(f"{own.text} {own.patched} with this edit, and {other.patched} with the patch")

    def _is_comparable(self, other: "Behaviour") -> bool:
        return [call.text for call in self.calls] == [call.text for call in other.calls]


def behaviours(
    proposals: Sequence[Proposal], text: ParsedSource, failing: Sequence[TestRecord], values: ValueSource
) -> list[Behaviour]:
    """For proposals that all edit the body of one function of `text`."""
    function = function_of(proposals[0], text)
    mark = marking.at_start_of_function(text, function.node) if function else None  # type: ignore[arg-type]
    if function is None or mark is None:
        return [Behaviour() for _ in proposals]
    unchanged = replace(proposals[0], edits=(replace(mark, text=""),))
    swaps: list[Any] = [swap_for(proposal, text) for proposal in (unchanged, *proposals)]
    first = text.outline.at_line[proposals[0].line]
    calls: list[list[_ComparedCall]] = [[] for _ in proposals]
    passing = values.passing_at([function])[:_MAX_PASSING]
    for tests, limits in ((failing[:_MAX_FAILING], _IN_FAILING_TESTS), (passing, _IN_PASSING_TESTS)):
        settings = {"names": swaps[0].names, "codes": [swap.code for swap in swaps], **limits}
        if not values.may_make_up_inputs:
            settings["nearby_calls"] = 0
        for rows in values.observe(tests, {first: [mark]}, PlainObserver("versions", settings)):
            for call, is_real, (today, *patched) in _usable_calls(function.node.name, rows):  # type: ignore[attr-defined]
                for own, result in zip(calls, patched, strict=True):
                    own.append(_ComparedCall(call, is_real, tests is passing, _Result(*today), _Result(*result)))
    return [Behaviour(own, _dead_line(own, swaps[0], swap)) for own, swap in zip(calls, swaps[1:], strict=True)]


def _usable_calls(function: str, rows: list[Any]) -> Iterator[tuple[str, bool, list[Any]]]:
    """Not those that take today's code too long, nor those that alter a secret, which masking would then miss."""
    for arguments, real, is_real, results in rows:
        for name, description in (*real.items(), *((function, shown) for shown, *_ in results)):
            remember_secrets(name, description)
        alters_a_secret = any(arguments[name] != text and mask_secrets(text) != text for name, text in real.items())
        if results[0][0] != HANGS and not alters_a_secret:
            yield f"{function}({', '.join(arguments.values())})", is_real, results


def function_of(proposal: Proposal, text: ParsedSource) -> Statement | None:
    """The plain function in whose body all of its edits lie."""
    statement = text.outline.at_line.get(proposal.line)
    function = outermost_function(statement) if statement and swap_for(proposal, text) else None
    return function if function and type(function.node) is ast.FunctionDef else None


def _dead_line(calls: Sequence[_ComparedCall], today: Swap, patched: Swap) -> str | None:
    """Lines are compared by their text, since the patch may have moved them."""
    old, new = ([line.strip() for line in swap.code.split("\n")] for swap in (today, patched))
    ran_before = {old[line - 1] for call in calls for line in call.today.lines}
    runs_now = {new[line - 1] for call in calls for line in call.patched.lines}
    dead = ran_before.intersection(new) - runs_now
    if _NEGATION.sub("", today.code) == _NEGATION.sub("", patched.code):
        # A condition that is the wrong way round leads only failing tests into its branch.
        dead &= {old[line - 1] for call in calls if call.in_a_passing_test for line in call.today.lines}
    was_cut_short = any(call.patched.shown == HANGS for call in calls)
    return min(dead) if dead and len(calls) >= _LEAST_CALLS and not was_cut_short else None
