"""The report for programs."""

import json
from dataclasses import asdict

from faultlens.localization.investigation import Investigation
from faultlens.reports.localization.leads import headline


def render(found: Investigation) -> str:
    return json.dumps({"schema": 1, "summary": headline(found), **asdict(found.shortened())}, indent=2) + "\n"
