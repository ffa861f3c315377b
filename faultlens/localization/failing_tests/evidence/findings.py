"""What the bug rules of `check` find on statements that failing tests reach."""

from collections.abc import Iterator

from faultlens.localization.failing_tests.failures import FailureGroup
from faultlens.localization.features import Feature, SparseFeature

ORDER = 5


def features(group: FailureGroup) -> Iterator[Feature]:
    flagged = SparseFeature("findings.flagged", len(group.statements), weight=2.0)
    for finding in group.context.findings:
        statement, where = group.spectrum.code.statement_at(finding.path, finding.line), ""
        if finding.rule == "unreachable-code":  # no test runs such a line; the statement before it is to blame
            in_file = (one for one in reversed(group.statements) if one.path == finding.path)
            statement = next((one for one in in_file if one.line < finding.line <= one.unit.end_line), None)
            where = f" at line {finding.line}"
        if statement is not None and statement in group.spectrum.row_of:
            flagged.add(group.spectrum.row_of[statement], 1, f"{finding.rule}{where}: {finding.message}")
    yield flagged
