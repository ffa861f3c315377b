"""The report as annotations of a GitHub Actions job."""

from faultlens.localization.investigation import Investigation
from faultlens.reports.github import Annotation, log_line, workflow_commands
from faultlens.reports.localization.content import headline, sections


def render(found: Investigation) -> str:
    by_position = []
    all_sections = sections(found)
    for number, section in enumerate(all_sections, 1):
        cause = f" for cause {number}" if len(all_sections) > 1 else ""
        failures = [f"{test.id} fails" for test in section.failures[:3]]
        for position, entry in enumerate(section.entries, 1):
            annotation = Annotation(
                level="warning" if position == 1 else "notice",
                title=f"Suspect {position}{cause}: {entry.function.name}",
                text="\n".join([*(section.shown_cause if position == 1 else ()), *entry.reasons, *failures]),
                path=entry.statement.path,
                line=entry.statement.line,
                end_line=entry.statement.end_line,
            )
            by_position.append((position, annotation))
    by_position.sort(key=lambda pair: pair[0])  # GitHub shows only the first few, so each cause gets its best in
    return log_line(headline(found)) + workflow_commands([annotation for _, annotation in by_position], found.root)
