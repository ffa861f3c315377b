"""The report for programs."""

import json
from dataclasses import asdict, replace

from faultlens.base.secrets import mask_test_id, mask_within
from faultlens.localization.investigation import Investigation
from faultlens.reports.localization.content import headline, sections


def render(found: Investigation) -> str:
    """`suspects` is the list that the other formats show."""
    suspects = [
        {"cause": number, **asdict(replace(entry.statement, score=entry.function.score, reasons=entry.reasons))}
        for number, section in enumerate(sections(found), 1)
        for entry in section.entries
    ]
    report = {"schema": 1, "summary": headline(found), "suspects": suspects, **asdict(found.shortened())}
    return json.dumps(mask_within(report, mask_test_id), indent=2) + "\n"
