"""The report for programs."""

import json
from dataclasses import asdict

from faultlens.base.secrets import mask_test_id, mask_within
from faultlens.reports.findings import as_record
from faultlens.results.repairs import FixResult


def render(result: FixResult) -> bytes:
    document = {
        "schema": 1,
        "status": result.status,
        "stop_reason": result.stop_reason,
        "diff": result.diff().decode("utf-8", "surrogateescape"),
        "attempts": result.attempts,
        "applied": result.applied,
        "changes": list(map(asdict, result.changes)),
        "rounds": list(map(asdict, result.rounds)),
        "sandbox": result.sandbox,
        "passed": result.passed,
        "failing": result.failing,
        "flaky": result.flaky,
        "set_aside": result.set_aside,
        "findings": list(map(as_record, result.findings)),
        "withheld": list(map(asdict, result.withheld)),
        "suspects": list(map(asdict, result.suspects)),
        "diagnoses": list(map(asdict, result.diagnoses)),
        "added_tests": result.added_tests,
        "reproducing_test": result.reproducing_test,
        "usage": result.usage and asdict(result.usage),
        "warnings": result.warnings,
    }
    masked = mask_within(document, mask_test_id) | {"diff": document["diff"]}  # a masked patch would not apply
    return json.dumps(masked, indent=2).encode() + b"\n"
