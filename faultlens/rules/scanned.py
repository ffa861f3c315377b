"""All files of a project, scanned and indexed: what the rules that look across files start from."""

import copy
from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING

from faultlens.engine.cache.analyses import AnalysedFiles, analyse
from faultlens.engine.cache.building import FileFailure
from faultlens.engine.index.definitions import DEFINITIONS
from faultlens.engine.index.resolution import load_index, load_index_on_demand
from faultlens.engine.syntax.parsing import parse
from faultlens.project.settings import oldest_python
from faultlens.project.snapshot import Snapshot
from faultlens.project.sources import Source
from faultlens.rules.program.facts import UsageFacts
from faultlens.rules.program.program import Program
from faultlens.rules.registry import Registry
from faultlens.rules.rule import Rule
from faultlens.rules.scanning import Scan, scan, scan_analysis
from faultlens.rules.source.module import SourceModule

if TYPE_CHECKING:
    from faultlens.engine.languages.foreign_code import ForeignCode


class ScannedProject:
    """The scans of a snapshot's Python files in `paths`, or with `only` of just those, and of its `foreign` files."""

    def __init__(
        self,
        snapshot: Snapshot,
        registry: Registry,
        rules: Sequence[Rule],
        paths: Sequence[str],
        foreign: Sequence[str],
        only: Sequence[str] | None,
    ) -> None:
        self.snapshot = snapshot
        self.scans: dict[str, Scan] = {}
        self.failures: dict[str, FileFailure] = {}
        self._analysis = scan_analysis(registry.origins, rules, snapshot.project)
        if not all(rule in registry.origins for rule in rules):  # a rule under test, which no worker could load
            self._index = load_index(snapshot, paths=paths)
            self.failures |= self._index.analysed.failures
            for path in set(paths).difference(self.failures):
                self.scans[path] = scan(self.module(snapshot.source(path)), rules)
        elif only is None:
            self._index = load_index(snapshot, also=[self._analysis], paths=paths)
            self._take(self._index.analysed)
        else:
            self._index = load_index_on_demand(snapshot, paths)
            self._take(analyse(snapshot, only, [self._analysis]))
        self._foreign = self._load_foreign(foreign) if foreign else None
        self._facts = {path: UsageFacts(*one.facts) for path, one in self.scans.items() if one.facts}

    def module(self, source: Source) -> SourceModule:
        return SourceModule(source, parse(source), oldest_python(self.snapshot.project.settings.requires_python))

    def program(self) -> Program:
        flows = {path: one.flows for path, one in self.scans.items() if one.flows}
        builtins = frozenset(self.snapshot.project.settings.builtins)
        return Program(self._index, self._facts, flows, builtins, self._foreign)

    def can_take_edits_of(self, paths: Collection[str]) -> bool:
        return all(path in self._index.modules for path in paths)

    def after_edits(self, snapshot: Snapshot, paths: Collection[str]) -> "ScannedProject":
        """For a snapshot that differs from this one only in the content of these Python files."""
        analysed = analyse(snapshot, paths, [self._analysis, DEFINITIONS], keeps_results=False)
        later = copy.copy(self)
        later.snapshot, later._index = snapshot, self._index.after_edits(snapshot, paths, analysed)
        later.scans, later.failures, later._facts = dict(self.scans), dict(self.failures), dict(self._facts)
        for path in paths:
            for table in (later.scans, later.failures, later._facts):
                table.pop(path, None)
        later._take(analysed)
        later._facts |= {
            path: UsageFacts(*facts) for path in analysed[self._analysis] if (facts := later.scans[path].facts)
        }
        return later

    def _take(self, analysed: AnalysedFiles) -> None:
        self.failures |= analysed.failures
        self.scans |= {path: Scan(*value) for path, value in analysed[self._analysis].items()}

    def _load_foreign(self, paths: Sequence[str]) -> "ForeignCode":
        from faultlens.engine.languages.foreign_code import ForeignCode

        code = ForeignCode(self.snapshot, paths, also=[self._analysis])
        self._take(code.analysed)
        for path in code.analysed.failures:
            self.scans.pop(path, None)
        return code
