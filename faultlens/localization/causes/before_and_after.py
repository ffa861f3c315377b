"""Repeats the experiment that decides, and says what the changed functions did before and do now."""

import re
from collections.abc import Iterator, Mapping, Sequence

from faultlens.base.text import shared_start
from faultlens.execution.runs import TestRecord
from faultlens.inspection.calls import WatchedFunction, call_observer, calls_in
from faultlens.localization.causes.hunk_search import Cure
from faultlens.localization.causes.trials import Trials, Variant
from faultlens.localization.causes.undoing import Undoer
from faultlens.project.diffs import Hunk, line_after_undoing
from faultlens.results.inspections import Call

_LEFT_OUT = re.compile(r"… \d+ more")
_MAX_SENTENCES = 2
_MAX_ARGUMENT, _MAX_RESULT, _CONTEXT = 40, 80, 25  # characters


def confirm(trials: Trials, undoer: Undoer, test: TestRecord, cure: Cure) -> list[str] | None:
    """The sentences, or None if the test does not pass without the hunks and fail with them a second time."""
    functions = list(dict.fromkeys(filter(None, map(undoer.function_of, cure.guilty))))

    def calls(variant: Variant, undone: Sequence[Hunk]) -> tuple[bool, list[Call]]:
        watched = []
        for one in functions:
            first, last = (line_after_undoing(undone, one.path, line) for line in (one.first_line, one.line))
            watched.append(WatchedFunction(one.path, one.unit.name, range(first, last + 1)))
        result = trials.run_one(test, variant, [call_observer(watched)] if watched else [])
        return result.passes, calls_in(result.record, watched) if result.record else []

    passes_now, now = calls(Variant(undoer.diff.new), ())
    passed_before, before = calls(undoer.variant(cure.hunks), cure.hunks)
    if passes_now or not passed_before:
        return None
    return list(_differences(before, now))[:_MAX_SENTENCES]


def _differences(before: Sequence[Call], now: Sequence[Call]) -> Iterator[str]:
    """For each function, the first call that got the same arguments as before and ended differently."""
    for function in dict.fromkeys(call.function for call in now):
        pairs = zip(*([call for call in side if call.function == function] for side in (before, now)), strict=False)
        same = ((old, new) for old, new in pairs if list(old.arguments.values()) == list(new.arguments.values()))
        if sentence := next(filter(None, (_sentence(old, new) for old, new in same)), None):
            yield sentence


def _sentence(old: Call, new: Call) -> str | None:
    call = f"{new.function}({_arguments(new.arguments)})"
    if old.raised != new.raised and (old.raised or old.returned) and (new.raised or new.returned):
        was = f"raised {old.raised}" if old.raised else f"returned {_cut(old.returned or '', _MAX_RESULT)}"
        now = f"raises {new.raised}" if new.raised else f"returns {_cut(new.returned or '', _MAX_RESULT)}"
        return f"{call} {was}, and now {now}"
    if old.returned is None or new.returned is None:
        return None
    if _differ(", ".join(old.yielded), ", ".join(new.yielded)):
        was, now = _where_they_differ(", ".join(old.yielded) or "nothing", ", ".join(new.yielded) or "nothing")
        return f"{call} yielded {was}, and now yields {now}"
    if _differ(old.returned, new.returned):
        was, now = _where_they_differ(old.returned, new.returned)
        return f"{call} returned {was}, and now returns {now}"
    left_before, left_now = ({**one.arguments, **one.changed} for one in (old, new))
    for name, value in left_now.items():
        if _differ(left_before.get(name, value), value):
            was, now = _where_they_differ(left_before[name], value)
            return f"{call} left {name} as {was}, and now leaves it as {now}"
    return None


def _differ(one: str, other: str) -> bool:
    """In more than the number of items that were left out."""
    return _LEFT_OUT.sub("", one) != _LEFT_OUT.sub("", other)


def _arguments(arguments: Mapping[str, str]) -> str:
    shown = (value for name, value in arguments.items() if name not in ("self", "cls"))
    return ", ".join(_cut(value, _MAX_ARGUMENT) for value in shown)


def _where_they_differ(one: str, other: str) -> tuple[str, str]:
    start = len(shared_start(one, other)) - _CONTEXT
    if max(len(one), len(other)) > _MAX_RESULT and start > 0:
        one, other = f"…{one[start:]}", f"…{other[start:]}"
    return _cut(one, _MAX_RESULT), _cut(other, _MAX_RESULT)


def _cut(text: str, length: int) -> str:
    return text if len(text) <= length else f"{text[: length - 1]}…"
