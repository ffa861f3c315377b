"""Lints the files that are open in an editor, as they are typed."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from faultlens.engine.cache.building import collector_paused
from faultlens.project.discovery import Discovery
from faultlens.project.languages.language import language_of
from faultlens.project.root import Project
from faultlens.project.snapshot import Snapshot
from faultlens.project.targets import is_searchable, pattern_matcher
from faultlens.results.findings import Finding
from faultlens.rules.baseline import accepted_in, new_findings
from faultlens.rules.linter import LintRun, linter_for


class LiveLinter:
    """One project with its files on disk as they are now, under the `buffers` of an editor. Raises FaultlensError.

    Make a new one when files are opened, closed or saved.
    """

    def __init__(self, project: Project, buffers: Mapping[str, bytes]) -> None:
        snapshot = Snapshot(project).with_edits(buffers)
        found = snapshot.discovery if is_searchable(project) else Discovery((), ())
        everything = sorted({*found.files, *found.foreign, *buffers})
        is_excluded = pattern_matcher(project.settings.exclude, "exclude")
        files = sorted(path for path in buffers if not is_excluded(path))
        in_python = [path for path in everything if not language_of(path)]
        self._linter = linter_for(project, files, in_python, list(filter(language_of, everything)))
        self._accepted = accepted_in(project)
        with collector_paused():
            self._scanned = self._linter.scan(snapshot)

    def run(self, buffers: Mapping[str, bytes], paths: Sequence[str]) -> LintRun:
        """The findings in `paths`. Only the buffers that have changed since the last run are read again."""
        earlier = self._scanned.snapshot
        changed = [path for path, content in buffers.items() if earlier.edits[path] != content]
        with collector_paused():
            if changed and self._scanned.can_take_edits_of(changed):
                self._scanned = self._scanned.after_edits(earlier.with_edits(buffers), changed)
            elif changed:
                self._scanned = self._linter.scan(earlier.with_edits(buffers))
            linter = replace(self._linter, files=[path for path in self._linter.files if path in paths])
            return LintRun(linter, self._scanned)

    def not_accepted(self, findings: Sequence[Finding]) -> list[Finding]:
        """Without those of the project's baseline."""
        return new_findings(findings, self._accepted)
