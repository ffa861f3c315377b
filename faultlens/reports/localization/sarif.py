"""The report for code-scanning tools."""

from faultlens.base.secrets import mask_test_id
from faultlens.localization.investigation import Investigation
from faultlens.reports import sarif
from faultlens.reports.localization.content import sections

_RULE = sarif.rule(
    "suspect",
    "warning",
    "A statement that may be at fault",
    "Failing tests or a bug report point at this statement. It is a lead, not a proof.\n\n"
    "Read the reasons in the message, and start with suspect 1. Run `faultlens localize` for the whole report.",
) | {"name": "Suspect"}


def render(found: Investigation) -> str:
    log = sarif.SarifLog(found.root, [_RULE])
    for section in sections(found):
        for position, entry in enumerate(section.entries, 1):
            statement, function = entry.statement, entry.function
            place = log.location(statement.path, statement.line, end_line=statement.end_line)
            place["logicalLocations"] = [{"name": function.name}]
            cause = section.shown_cause if position == 1 else []
            text = "\n".join([f"Suspect {position}: {function.name}", *cause, *entry.reasons])
            result = log.add(_RULE["id"], "warning" if position == 1 else "note", text, statement.path, place)
            tests = [mask_test_id(test.id) for test in section.failures]
            result["properties"] = {"position": position, "score": function.score, "tests": tests}
    return log.as_json(warnings=found.result.warnings)
