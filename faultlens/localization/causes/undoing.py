"""Turns some hunks of a diff into the variant of the project in which they are undone."""

import ast
import contextlib
from collections import defaultdict
from collections.abc import Collection, Mapping, Set

from faultlens.engine.syntax.nodes import FunctionNode
from faultlens.engine.syntax.outline import Statement, outline_of
from faultlens.engine.syntax.parsing import without_warnings
from faultlens.execution.requests import Swap
from faultlens.execution.swaps import swap_of
from faultlens.localization.causes.trials import Variant
from faultlens.project.diffs import Diff, Hunk, line_after_undoing, undoing
from faultlens.project.sources import UnusableSource, decode_source


class Undoer:
    """Hunks inside functions are undone in a fork, which is far quicker than importing the project again.

    That needs `import_lines`, the lines that run on import: a function that has run by then cannot be swapped.
    """

    def __init__(self, diff: Diff, import_lines: Mapping[str, Set[int]] | None = None) -> None:
        self.diff = diff
        self._import_lines = import_lines
        self._functions: dict[str, list[Statement]] = {}

    def function_of(self, hunk: Hunk) -> Statement | None:
        """The outermost function that holds the hunk, its header included."""
        if hunk.kind != "lines" or not hunk.path.endswith(".py"):
            return None
        first, last = hunk.start + bool(hunk.new), hunk.start + len(hunk.new)  # a deletion goes by the line above
        functions = self._functions_in(hunk.path)
        return next((one for one in functions if one.first_line <= first and last <= one.unit.end_line), None)

    def variant(self, hunks: Collection[Hunk]) -> Variant:
        edits = undoing(self.diff.new, hunks)
        by_function: defaultdict[Statement, list[Hunk]] = defaultdict(list)
        for hunk in hunks:
            function = self.function_of(hunk)
            if function is None or hunk.start < function.end_line or self._runs_on_import(function):
                return Variant(self.diff.new.with_edits(edits))
            by_function[function].append(hunk)
        swaps = [self._swap(one, own, hunks, edits[one.path] or b"") for one, own in by_function.items()]
        if None in swaps:
            return Variant(self.diff.new.with_edits(edits))
        return Variant(self.diff.new, list(filter(None, swaps)))

    def _runs_on_import(self, function: Statement) -> bool:
        if self._import_lines is None:
            return True
        body = range(function.end_line + 1, function.unit.end_line + 1)
        return not self._import_lines.get(function.path, set()).isdisjoint(body)

    def _swap(self, function: Statement, own: list[Hunk], undone: Collection[Hunk], content: bytes) -> Swap | None:
        """None unless the old lines, too, all belong to this function."""
        first = line_after_undoing(undone, function.path, function.line)
        last = first + function.unit.end_line - function.line - sum(hunk.growth for hunk in own)
        try:
            text = "\n".join(decode_source(function.path, content).lines[first - 1 : last]) + "\n"
            with without_warnings():
                tree = ast.parse(f"if 1:\n{text}" if text[0].isspace() else text)
        except (UnusableSource, SyntaxError, ValueError, RecursionError, MemoryError):
            return None
        block = tree.body[0].body if isinstance(tree.body[0], ast.If) else tree.body
        if len(tree.body) > 1 or len(block) > 1:
            return None
        return swap_of(function, self.diff.new.source(function.path).lines, text, first, content)

    def _functions_in(self, path: str) -> list[Statement]:
        if path not in self._functions:
            self._functions[path] = []
            with contextlib.suppress(UnusableSource, SyntaxError):
                outermost = (one for one in outline_of(self.diff.new.source(path)).statements if one.function is None)
                self._functions[path] = [one for one in outermost if isinstance(one.node, FunctionNode)]
        return self._functions[path]
