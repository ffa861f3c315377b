"""Puts hunks and tests into the words and the places of a cause."""

import contextlib
import re
from collections.abc import Sequence

from faultlens.base.files import decode_text
from faultlens.base.secrets import mask_secrets, mask_test_id
from faultlens.base.text import counted
from faultlens.execution.runs import TestRecord
from faultlens.localization.causes.hunk_search import MISFITS, Cure
from faultlens.localization.causes.linking import redefined_names
from faultlens.project.diffs import Diff, Hunk
from faultlens.project.snapshot import Snapshot
from faultlens.project.sources import UnusableSource
from faultlens.results.causes import GuiltyHunk, Place

_MAX_LINES, _MAX_LINE_LENGTH = 40, 300  # of each side of a hunk


def place_of(hunk: Hunk, diff: Diff) -> Place:
    """In the newer snapshot. Lines deleted from the end of a file have none after them, and go by the last."""
    if hunk.kind in ("lines", "new file") and hunk.new:
        return Place(path=hunk.path, line=hunk.start + 1, end_line=hunk.start + len(hunk.new))
    line = 1
    if hunk.kind == "lines":
        line = max(1, min(hunk.start + 1, len(diff.new.read_bytes(hunk.path).splitlines())))
    return Place(path=hunk.path, line=line, end_line=line)


def shown_hunk(hunk: Hunk, place: Place) -> GuiltyHunk:
    return GuiltyHunk(path=place.path, line=place.line, removed=_text(hunk.old), added=_text(hunk.new))


def _text(lines: Sequence[bytes]) -> tuple[str, ...]:
    text = decode_text(b"".join(lines))
    if not text:
        return ()
    rows = mask_secrets(text).removesuffix("\n").split("\n")
    shown = [row if len(row) <= _MAX_LINE_LENGTH else f"{row[:_MAX_LINE_LENGTH]}…" for row in rows[:_MAX_LINES]]
    return (*shown, f"… {counted(len(rows) - _MAX_LINES, 'more line')}") if len(rows) > _MAX_LINES else tuple(shown)


def remarks_on(cure: Cure) -> list[str]:
    """What the lines of the hunks do not show."""
    remarks = []
    for hunk in cure.guilty:
        if hunk.kind == "moved file":
            remarks.append(f"{hunk.old_path} was moved to {hunk.path}")
        elif hunk.kind != "lines":
            remarks.append(f"{hunk.path} is a {hunk.kind}")
    if cure.new_code:
        where = some_of([f"{hunk.path}:{hunk.start + 1}" if hunk.start else hunk.path for hunk in cure.new_code])
        remarks.append(f"the change leads to new code that the test runs, in {where}")
    if others := [hunk for hunk in cure.hunks if hunk not in cure.guilty]:
        where = some_of(list(dict.fromkeys(hunk.path for hunk in others)))
        remarks.append(
            f"not shown: {counted(len(others), 'change')} in {where}, undone only so that the old code can run"
        )
    return remarks


def forgotten_use(test: TestRecord, cure: Cure, today: Snapshot) -> list[str]:
    """A definition may have changed on purpose. The fault is then in the line that has not followed."""
    raised = test.raised[0]
    if raised.error not in MISFITS or not raised.frames:
        return []
    frame = raised.frames[-1]
    if any(hunk.path == frame.path and 0 < frame.line - hunk.start <= len(hunk.new) for hunk in cure.guilty):
        return []
    with contextlib.suppress(UnusableSource, IndexError):
        used = set(re.findall(r"\w+", today.source(frame.path).lines[frame.line - 1]))
        if names := sorted(used.intersection(name for hunk in cure.guilty for name in redefined_names(hunk))):
            return [
                f"{frame.path}:{frame.line} uses {names[0]} and raises the {raised.error}; it may have to change too"
            ]
    return []


def some_of(names: Sequence[str]) -> str:
    """`a`, `a and b`, or `a and 3 more`."""
    shown = [mask_test_id(name) for name in names[:2]]
    return " and ".join(shown) if len(names) <= 2 else f"{shown[0]} and {len(names) - 1:,} more"


def these_tests(count: int, noun: str) -> str:
    return {1: f"the {noun}", 2: f"both {noun}s"}.get(count, f"all {count:,} {noun}s")


def effect_on(tests: Sequence[TestRecord], noun: str) -> str:
    """A file that can be imported again may still hold tests that fail."""
    collectors = sum(test.is_collector for test in tests)
    if not collectors:
        return f"makes {these_tests(len(tests), noun)} pass"
    return "lets the tests be collected" if collectors == len(tests) else f"ends all {len(tests):,} failures"
