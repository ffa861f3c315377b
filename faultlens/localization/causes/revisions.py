"""Runs a failing test at earlier commits."""

import ast
import contextlib
from collections.abc import Callable

from faultlens.engine.syntax.parsing import parse
from faultlens.execution.runs import TestRecord
from faultlens.localization.causes.history import Verdict
from faultlens.localization.causes.trials import Trials, Variant
from faultlens.project.snapshot import Snapshot
from faultlens.project.sources import UnusableSource


class Revisions:
    """Each commit has its own tests or, since a test may be newer than the bug, the test files of `carried`."""

    def __init__(
        self, trials: Trials, test: TestRecord, is_test_file: Callable[[str], bool], carried: Snapshot | None = None
    ) -> None:
        self._trials, self._test, self._is_test_file, self._carried = trials, test, is_test_file, carried
        self._today = trials.today.snapshot
        self._file, _, name = test.id.partition("[")[0].partition("::")
        self._name = name.rpartition("::")[2]
        self._verdicts: dict[str, Verdict] = {}

    def snapshot(self, commit: str) -> Snapshot:
        then, carried = self._today.at_revision(commit), self._carried
        if carried is None:
            return then
        paths = [path for path in {*then.edits, *carried.edits} if self._is_test_file(path) and carried.exists(path)]
        edits: dict[str, bytes] = {}
        for path in paths:
            with contextlib.suppress(UnusableSource, SyntaxError):
                edits[path] = carried.read_bytes(path)
                if path == self._file and not self._test.is_collector:
                    edits[path] = _with_optional_imports(carried, path)
        return then.with_edits(edits)

    def verdict(self, commit: str) -> Verdict:
        if commit not in self._verdicts:
            self._verdicts[commit] = self._judge(self.snapshot(commit))
        return self._verdicts[commit]

    def _judge(self, snapshot: Snapshot) -> Verdict:
        """Bad is the same error, at the same line if the test has it. Any other may have had a cause of its own."""
        text, is_named_there = _text(snapshot, self._file), self._name in _text(self._today, self._file)
        if is_named_there and self._name not in text:
            return "unknown"
        result = self._trials.run_one(self._test, Variant(snapshot))
        if result.ending != "fails alike" or result.record is None:
            return "good" if result.passes else "unknown"
        line = _failed_line(self._test, self._today)
        return "bad" if line not in text or line == _failed_line(result.record, snapshot) else "unknown"


def _text(snapshot: Snapshot, path: str) -> str:
    try:
        return snapshot.source(path).text
    except UnusableSource:
        return ""


def _failed_line(test: TestRecord, snapshot: Snapshot) -> str:
    with contextlib.suppress(UnusableSource, IndexError):
        frame = test.raised[0].frames[0]
        return snapshot.source(frame.path).lines[frame.line - 1].strip()
    return ""


def _with_optional_imports(snapshot: Snapshot, path: str) -> bytes:
    """A test file's other tests may import what the older code does not have yet."""
    source = snapshot.source(path)
    lines, statements = list(source.lines), parse(source).body
    for before, node, after in reversed(
        list(zip([None, *statements], statements, [*statements[1:], None], strict=False))
    ):
        last = node.end_lineno or node.lineno
        shares_a_line = (before and before.end_lineno == node.lineno) or (after and after.lineno == last)
        if (
            isinstance(node, ast.Import | ast.ImportFrom)
            and getattr(node, "module", "") != "__future__"
            and not shares_a_line
        ):
            start = "import" if isinstance(node, ast.Import) else f"from {'.' * node.level}{node.module or ''} import"
            optional = (f"try: {start} {ast.unparse(name)}\nexcept ImportError: pass" for name in node.names)
            lines[node.lineno - 1 : last] = optional
    return ("\n".join(lines) + "\n").encode(source.encoding)
