"""The report for programs."""

import json
from dataclasses import asdict

from faultlens.localization.results import Investigation


def render(found: Investigation) -> str:
    return json.dumps({"schema": 1, **asdict(found.shortened())}, indent=2) + "\n"
