"""The function whose code a proposal replaces."""

from faultlens.engine.syntax.nodes import FunctionNode
from faultlens.execution.requests import Swap
from faultlens.execution.swaps import swap_of
from faultlens.repair.mutations.context import outermost_function
from faultlens.repair.parsed_source import ParsedSource
from faultlens.repair.proposals import Proposal


def swap_for(proposal: Proposal, text: ParsedSource) -> Swap | None:
    """None unless all of its edits lie in the body of one function."""
    statement = text.outline.at_line.get(proposal.line)
    function = statement and outermost_function(statement)
    if function is None or not isinstance(node := function.node, FunctionNode):
        return None
    start, end = text.line_start(node.lineno), text.line_start((node.end_lineno or node.lineno) + 1)
    body = min(text.start(node.body[0]), text.line_start(function.end_line + 1))
    if min(proposal.edits).start < body or max(edit.end for edit in proposal.edits) > end:
        return None
    return swap_of(function, text.source.lines, proposal.between(start, end), node.lineno, proposal.patched().data)
