"""The report for code-scanning tools."""

from faultlens.localization.investigation import Investigation
from faultlens.reports import sarif
from faultlens.reports.localization.leads import Lead, sections

_RULE = {
    "id": "suspect",
    "name": "Suspect",
    "shortDescription": {"text": "A statement that may be at fault"},
    "fullDescription": {"text": "Failing tests or a bug report point at this statement. It is a lead, not a proof."},
}


def render(found: Investigation) -> str:
    results = [
        _result(lead, position, [test.id for test in section.failures])
        for section in sections(found)
        for position, lead in enumerate(section.leads, 1)
    ]
    return sarif.log(found.root, [_RULE], results, warnings=found.result.warnings)


def _result(lead: Lead, position: int, tests: list[str]) -> sarif.Json:
    statement = lead.statement
    location = sarif.location(statement.path, statement.line, end_line=statement.end_line)
    return {
        "ruleId": _RULE["id"],
        "level": "warning" if position == 1 else "note",
        "message": sarif.message("\n".join([f"Suspect {position}: {lead.function.name}", *lead.reasons])),
        "locations": [location | {"logicalLocations": [{"name": lead.function.name}]}],
        "properties": {"position": position, "score": lead.function.score, "tests": tests},
    }
