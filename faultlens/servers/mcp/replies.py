"""The texts that the tools give. They are short, and where one is cut it says how to get the rest."""

from collections.abc import Sequence

import click

from faultlens.base.secrets import mask_secrets, mask_test_id
from faultlens.base.text import printable
from faultlens.inspection.inspector import SourceListing
from faultlens.llm.code import MaskedCode
from faultlens.llm.excerpts import Excerpt
from faultlens.localization.investigation import Investigation
from faultlens.repair.verifier import Verification
from faultlens.reports.localization.content import sections
from faultlens.reports.localization.terminal import render

_MAX_WARNINGS, _MAX_FAILURES, _MAX_LINE = 3, 5, 300
_CAUSES_WITH_SOURCE, _TOKENS_OF_SOURCE, _LONGEST_FUNCTION = 2, 2500, 60


def listed(rows: Sequence[str], limit: int, for_the_rest: str = "a higher limit shows them") -> str:
    shown = [printable(mask_secrets(row)[:_MAX_LINE]) for row in rows[:limit]]
    if len(rows) > limit:
        shown.append(f"and {len(rows) - limit} more; {for_the_rest}")
    return "".join(f"{row}\n" for row in shown)


def warnings_text(warnings: Sequence[str]) -> str:
    return listed([f"warning: {warning}" for warning in warnings], _MAX_WARNINGS, "the command in a shell shows all")


def listing_text(listing: SourceListing, limit: int, asked_for: str) -> str:
    """`asked_for` is what `source` takes to go on."""
    rows = [f"{number}| {text}" for number, text in enumerate(listing.lines, listing.line)]
    return listed(rows, limit, f"source(path={asked_for!r}, line={listing.line + limit}) goes on")


def localization_text(found: Investigation, code: MaskedCode) -> str:
    """The report of the command, and then all the source that a reader needs to name the line."""
    excerpt, shown = Excerpt(code, _TOKENS_OF_SOURCE), sections(found)[:_CAUSES_WITH_SOURCE]
    for section in shown:
        places = [(entry.statement.path, entry.statement.line) for entry in section.entries]
        failed_at = [found.failed_at[one.id] for one in section.failures[:1] if one.id in found.failed_at]
        for path, line in (*failed_at, *places):
            if code.lines(path):
                excerpt.add_around(path, [line], _LONGEST_FUNCTION)
    parts = [click.unstyle(render(found)).rstrip()]
    if source := excerpt.text():
        parts.append(f"The source of {'the failing test and ' if found.result.failed else ''}the suspects:\n{source}")
    if shown and shown[0].failures and shown[0].entries:
        test, best = mask_test_id(shown[0].failures[0].id), shown[0].entries[0].statement
        parts.append(f"For more values: inspect(test={test!r}, at='{best.path}:{best.line}')")
    return "\n\n".join([*parts, warnings_text(found.result.warnings)])


def verdict_text(verdict: Verification, warnings: Sequence[str]) -> str:
    run = verdict.run
    if verdict.objection:
        head = f"Rejected: {verdict.objection}."
    elif run is None:
        head = "Unverified: it compiles and adds no error, but the project has no tests."
    else:
        passed = sum(test.outcome == "passed" for test in run.tests)
        counts = f"{len(verdict.fixed)} fixed, {passed} pass, {len(run.failing)} fail"
        head = f"{'Partly verified' if run.failing else 'Verified'}: it breaks no test that ran; {counts}."
    failures = [f"FAILED {one.id} - {one.failure.summary}" for one in (run.failing if run else ()) if one.failure]
    return "\n".join([head, *warnings, listed(failures, _MAX_FAILURES, "`tests` narrows the run")])
