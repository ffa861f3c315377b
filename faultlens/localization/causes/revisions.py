"""Runs one of today's failing tests at earlier commits."""

import ast
import contextlib
from collections.abc import Callable

from faultlens.engine.syntax.parsing import parse
from faultlens.execution.runs import TestRecord
from faultlens.localization.causes.history import Verdict
from faultlens.localization.causes.trials import TrialResult, Trials, Variant
from faultlens.project.snapshot import Snapshot
from faultlens.project.sources import UnusableSource


class Revisions:
    """With `carries_tests`, each commit gets today's test files, since the test may be newer than the bug."""

    def __init__(
        self, trials: Trials, test: TestRecord, is_test_file: Callable[[str], bool], *, carries_tests: bool
    ) -> None:
        self.tests_differ = False  # at some commit that was asked for
        self._trials, self._test, self._is_test_file, self._carries_tests = trials, test, is_test_file, carries_tests
        self._today = trials.today.snapshot
        self._verdicts: dict[str, Verdict] = {}

    def snapshot(self, commit: str) -> Snapshot:
        then = self._today.at_revision(commit)
        test_files = [path for path in then.edits if self._is_test_file(path) and self._today.exists(path)]
        self.tests_differ = self.tests_differ or bool(test_files)
        if not self._carries_tests:
            return then
        carried = self._today.with_edits({path: data for path, data in then.edits.items() if path not in test_files})
        own_file = self._test.id.partition("::")[0]
        if own_file in test_files and not self._test.is_collector:
            with contextlib.suppress(UnusableSource, SyntaxError):
                return carried.with_edits({own_file: _with_optional_imports(self._today, own_file)})
        return carried

    def verdict(self, commit: str) -> Verdict:
        if commit not in self._verdicts:
            snapshot = self.snapshot(commit)
            result = self._trials.run_one(self._test, Variant(snapshot))
            self._verdicts[commit] = (
                "good" if result.passes else "bad" if self._is_alike(result, snapshot) else "unknown"
            )
        return self._verdicts[commit]

    def _is_alike(self, result: TrialResult, snapshot: Snapshot) -> bool:
        """The same error at the same line of the test. Any other failure may have had a cause of its own."""
        if result.ending != "fails alike" or result.record is None:
            return False
        if not self._carries_tests:
            return True
        return _failed_line(result.record, snapshot) == _failed_line(self._test, self._today)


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
