"""The report as annotations of a GitHub Actions job."""

from faultlens.localization.investigation import Investigation
from faultlens.reports.github import annotation, workspace_path
from faultlens.reports.localization.leads import headline, sections


def render(found: Investigation) -> str:
    rows = [f"{headline(found)}\n"]
    all_sections = sections(found)
    for number, section in enumerate(all_sections, 1):
        cause = f" for cause {number}" if len(all_sections) > 1 else ""
        for position, lead in enumerate(section.leads, 1):
            failures = [f"{test.id} fails" for test in section.failures[:3]]
            rows.append(
                annotation(
                    "warning" if position == 1 else "notice",
                    "\n".join([*lead.reasons, *failures]),
                    title=f"Suspect {position}{cause}: {lead.function.name}",
                    path=workspace_path(found.root, lead.statement.path),
                    line=lead.statement.line,
                    end_line=lead.statement.end_line,
                )
            )
    return "".join(rows)
