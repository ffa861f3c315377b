"""`check`, on versions that exist only in memory."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace

from faultlens.engine.index.loading import load_index
from faultlens.engine.index.resolution import Index
from faultlens.project.snapshot import Snapshot
from faultlens.repair.versions import Version
from faultlens.results.findings import Finding
from faultlens.rules.fixing import apply_fixes
from faultlens.rules.linter import Linter
from faultlens.rules.registry import SYNTAX_ERROR


class VersionLinter:
    """A linter that remembers its findings in each version."""

    def __init__(self, linter: Linter, snapshot: Snapshot) -> None:
        self.linter = linter
        self.warnings: list[str] = []
        self._snapshot = snapshot
        self._known: dict[Version, list[Finding]] = {}

    def findings(self, version: Version) -> list[Finding]:
        if version not in self._known:
            run = self.linter.run(self._snapshot.with_edits(version.patched))
            self._known[version] = run.findings
            self.warnings += [*run.warnings, *run.errors]
        return self._known[version]

    def new_errors(self, before: Version, after: Version) -> list[Finding]:
        """A file that did not parse was hiding its findings, and those about it in other files: they are not new."""
        old = [finding for finding in self.findings(before) if finding.severity == "error"]
        errors = [finding for finding in self.findings(after) if finding.severity == "error"]
        edited = {path for path, content in after.patched.items() if content != before.content(path)}
        mended = edited & {finding.path for finding in old if finding.rule == SYNTAX_ERROR}
        if mended == edited:
            return [finding for finding in errors if finding.rule == SYNTAX_ERROR and finding.path in edited]
        grown = Counter((one.path, one.rule) for one in errors) - Counter((one.path, one.rule) for one in old)
        messages = {finding.message for finding in old}
        new = [one for one in errors if (one.path, one.rule) in grown and one.path not in mended]
        return sorted(new, key=lambda finding: finding.message in messages)

    def rewritten(
        self, version: Version, targets: Sequence[Finding], is_wanted: Callable[[Finding], bool]
    ) -> dict[str, tuple[bytes, list[Finding]]]:
        """For each file, its content after the rewrites for the wanted findings, and those findings."""
        linter = replace(self.linter, files=sorted({finding.path for finding in targets}))
        run = linter.run(self._snapshot.with_edits(version.patched))
        fixes = apply_fixes(run, lambda found: [one for one in found if one.fix and is_wanted(one)])
        self.warnings += [*fixes.warnings, *fixes.errors]
        return {
            path: (new, [finding for finding in fixes.fixed if finding.path == path])
            for path, (_, new) in fixes.changes.items()
        }

    def index(self, version: Version) -> Index:
        return load_index(self._snapshot.with_edits(version.patched), paths=[*self.linter.context, *version.patched])
