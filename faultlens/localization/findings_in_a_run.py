"""What a recorded run of the tests says about the linter's findings."""

import ast
import functools
from collections.abc import Callable, Sequence
from dataclasses import replace

from faultlens.execution.runs import Run, TestRecord, block_keys
from faultlens.project.sources import fingerprint
from faultlens.results.findings import Finding, InTests
from faultlens.rules.linter import LintRun
from faultlens.rules.registry import BUG_RULES
from faultlens.rules.source.certainty import surely_reached
from faultlens.rules.source.module import SourceModule

# What these rules predict for every time that the line runs.
_ALWAYS_RAISES = {
    "undefined-name": ("NameError", "UnboundLocalError"),
    "call-signature": ("TypeError",),
    "missing-attribute": ("AttributeError",),
    "missing-module-attribute": ("AttributeError",),
    "missing-import-name": ("ImportError", "ModuleNotFoundError"),
    "wrong-type": ("TypeError", "AttributeError"),
}
_MAY_RAISE = _ALWAYS_RAISES | {
    **dict.fromkeys(("none-used", "maybe-none", "equality-assumes-type"), ("TypeError", "AttributeError")),
    **dict.fromkeys(("unbound-on-one-path", "maybe-unbound"), ("UnboundLocalError", "NameError")),
    **dict.fromkeys(("not-an-exception", "incompatible-override"), ("TypeError",)),
    "format-mismatch": ("TypeError", "ValueError", "KeyError", "IndexError"),
}


class FindingsInARun:
    """Compares findings with a run. Files that have changed since are left out, and named in `changed`."""

    def __init__(self, linted: LintRun, run: Run) -> None:
        self.changed: set[str] = set()
        self._run, self._snapshot = run, linted.snapshot
        self._fingerprints = {file.path: file.fingerprint for file in run.table.files}
        self._module: Callable[[str], SourceModule] = functools.cache(
            lambda path: linted.module(linted.snapshot.source(path))
        )
        self._keys = functools.cache(lambda block: frozenset(block_keys(block)))

    def judged(self, findings: Sequence[Finding]) -> list[Finding]:
        """Without those that the run refutes."""
        found = (self._judged(one) if self._is_recorded(one) else one for one in findings)
        return [one for one in found if one]

    def _is_recorded(self, finding: Finding) -> bool:
        if finding.rule not in BUG_RULES or finding.rule == "unreachable-code" or finding.cell is not None:
            return False
        is_same = self._fingerprints.get(finding.path) == fingerprint(self._snapshot.read_bytes(finding.path))
        if not is_same:
            self.changed.add(finding.path)
        return is_same

    def _judged(self, finding: Finding) -> Finding | None:
        module = self._module(finding.path)
        nodes = (node for node in module.walk.parents if getattr(node, "lineno", 0) == finding.line)
        node = next((node for node in nodes if module.span(node) == _span(finding)), None)
        statement = module.statement(node) if node else None
        first = min(statement.lineno, finding.line) if statement else finding.line
        if test := next((test for test in self._run.failing if _confirms(test, finding, first)), None):
            return replace(finding, in_tests=InTests(verdict="confirmed", test=test.id))
        keys = self._keys_of(finding.path, first, finding.end_line)
        reaching = [test for test in self._run.tests if self._ran(test.blocks, keys)]
        on_import = self._ran(self._run.import_time, keys)
        if not (reaching or on_import):
            return replace(finding, in_tests=InTests(verdict="not-reached"))
        if node and finding.rule in _ALWAYS_RAISES and (following := _statement_after(module, node)):
            later = self._keys_of(finding.path, following.lineno, following.lineno)
            blocks = [*self._run.import_time, *(block for test in reaching for block in test.blocks)]
            if self._ran(blocks, later):
                return None
        return replace(finding, in_tests=InTests(verdict="reached", test=reaching[0].id if reaching else None))

    def _keys_of(self, path: str, first: int, last: int) -> range:
        offset = self._run.table.offsets[path]
        return range(offset + first, offset + last + 1)

    def _ran(self, blocks: Sequence[bytes], keys: range) -> bool:
        return any(not self._keys(block).isdisjoint(keys) for block in blocks)


def _span(finding: Finding) -> tuple[int, int, int, int]:
    return finding.line, finding.column, finding.end_line, finding.end_column


def _confirms(test: TestRecord, finding: Finding, first: int) -> bool:
    """It failed with the error that the rule predicts, there or where the finding's path ends."""
    places = {(finding.path, line) for line in range(first, finding.end_line + 1)}
    places.update((step.path, step.line) for step in finding.flow[-1:])
    errors = _MAY_RAISE.get(finding.rule, ())
    return any(
        one.error in errors and one.frames and (one.frames[-1].path, one.frames[-1].line) in places
        for one in test.raised
    )


def _statement_after(module: SourceModule, node: ast.AST) -> ast.stmt | None:
    """One on a line of its own that can run only once the node has been evaluated without an error."""
    statement = module.statement(node)
    block, position = module.place(statement)
    if hasattr(statement, "body") or position + 1 == len(block) or not surely_reached(module, node, block, position):
        return None
    return block[position + 1] if block[position + 1].lineno > (statement.end_lineno or 0) else None
