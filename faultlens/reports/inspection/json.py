"""The answer for programs."""

import json
from dataclasses import asdict

from faultlens.results.inspections import Inspection


def render(found: Inspection) -> str:
    return json.dumps({"schema": 1, **asdict(found)}, indent=2) + "\n"
