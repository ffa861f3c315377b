"""The function whose code a proposal replaces."""

import contextlib
from collections.abc import Callable
from dataclasses import replace

from faultlens.engine.edits import Edit, UnfaithfulEdit, apply_edits
from faultlens.engine.syntax.nodes import FunctionNode
from faultlens.engine.syntax.outline import Statement
from faultlens.execution.requests import Swap
from faultlens.execution.swaps import swap_of
from faultlens.repair.mutations.context import outermost_function
from faultlens.repair.parsed_source import ParsedSource
from faultlens.repair.proposals import Marks, Proposal


def swap_for(proposal: Proposal, text: ParsedSource) -> Swap | None:
    """None unless all of its edits lie in the body of one function."""
    statement = text.outline.at_line.get(proposal.line)
    function = statement and outermost_function(statement)
    if function is None or not isinstance(node := function.node, FunctionNode):
        return None
    start, end = text.line_start(node.lineno), text.line_start((node.end_lineno or node.lineno) + 1)
    first = node.body[0]
    body = text.line_start(first.lineno) if text.has_own_lines(first) else text.start(first)
    body = min(body, text.line_start(function.end_line + 1))
    if min(proposal.edits).start < body or max(edit.end for edit in proposal.edits) > end:
        return None
    if any(_leaves_the_function(edit, text, len(text.indent(node))) for edit in proposal.edits):
        return None
    return swap_of(function, text.source.lines, proposal.between(start, end), node.lineno, proposal.patched().data)


def _leaves_the_function(edit: Edit, text: ParsedSource, depth: int) -> bool:
    """Whether it writes a line that is indented no more than the `def`."""
    begins_a_line = text.source.text[edit.start - 1 : edit.start] == "\n"
    lines = edit.text.split("\n")[0 if begins_a_line else 1 :]
    return any(line.strip() and len(line) - len(line.lstrip()) <= depth for line in lines)


def swaps_for_marks(marks: Marks, parsed: Callable[[str], ParsedSource | None]) -> list[Swap]:
    by_function: dict[Statement, list[Edit]] = {}
    for statement, edits in marks.items():
        if function := outermost_function(statement):
            by_function.setdefault(function, []).extend(edits)
    swaps = []
    for function, edits in by_function.items():
        text = parsed(function.path)
        assert text is not None
        in_file = [edit for other, some in by_function.items() if other.path == function.path for edit in some]
        marked = Proposal(proposer="", title="", source=text.source, edits=_joined(edits), line=function.line)
        with contextlib.suppress(UnfaithfulEdit):
            if swap := swap_for(marked, text):
                swaps.append(replace(swap, content=apply_edits(text.source, _joined(in_file)).data))
    return swaps


def _joined(insertions: list[Edit]) -> tuple[Edit, ...]:
    """Those at one position stay in their order, which is from the outer expression to the inner."""
    texts: dict[int, str] = {}
    for edit in insertions:
        texts[edit.start] = texts.get(edit.start, "") + edit.text
    return tuple(Edit(position, position, text) for position, text in sorted(texts.items()))
