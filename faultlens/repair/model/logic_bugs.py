"""Asks the model for the bugs in a file that no rule and no test can see."""

from collections.abc import Sequence

from faultlens.llm.client import Client, Question
from faultlens.llm.code import LineRange, MaskedCode
from faultlens.llm.excerpts import Excerpt
from faultlens.llm.findings import LogicBug, opinion, quoted_line
from faultlens.llm.prompting import clipped, count_tokens, fill
from faultlens.repair.model.replies import LogicBugs
from faultlens.results.findings import LOGIC_BUG, Finding

REPORTED_BUG = "reported-bug"
_LEAST_CONFIDENCE = 0.5
_MAX_PARTS = 8


def find_logic_bugs(client: Client, code: MaskedCode, path: str, known: Sequence[Finding]) -> list[Finding]:
    """One for each line at most, and none where a rule already reports an error."""
    lines, start = code.lines(path), 1
    found: dict[int, Finding] = {}
    for _ in range(_MAX_PARTS):
        bugs, start = _review_from(client, code, path, start, known)
        for bug in bugs:
            if bug.confidence >= _LEAST_CONFIDENCE and (
                line := quoted_line(bug, lines, LineRange(path, 1, len(lines)))
            ):
                found.setdefault(line, opinion(code, LOGIC_BUG, path, line, f"The model says: {bug.message}"))
        if start > len(lines):
            break
    else:
        client.warn(f"The model looked for logic bugs only in the first {start - 1:,} lines of {path}.")
    taken = {one.line for one in known if one.path == path and one.severity == "error"}
    return [finding for line, finding in sorted(found.items()) if line not in taken]


def _review_from(
    client: Client, code: MaskedCode, path: str, start: int, known: Sequence[Finding]
) -> tuple[list[LogicBug], int]:
    """The bugs in as much as fits into one prompt, and the line at which to go on."""
    end = length = len(code.lines(path))

    def context(tokens: int) -> str:
        nonlocal end
        rows = [f"{one.line} {one.rule}: {one.message}" for one in known if one.path == path]
        head = "## Findings\n" + clipped("\n".join(rows) or "None.", tokens // 8) + "\n\n## Source\n"
        excerpt = Excerpt(code, tokens - count_tokens(head))
        end = next((number - 1 for number in range(start, length + 1) if not excerpt.add(path, [number])), length)
        return head + excerpt.text()

    answer = client.ask(
        Question(purpose="logic bugs", shape=LogicBugs, context=context, request=fill("repair/prompts/logic_bugs.txt"))
    )
    statement = code.statement(path, end + 1)
    is_cut = statement is not None and start < statement.unit.line <= end  # the next part takes that function whole
    return answer.value.bugs if answer else [], statement.unit.line if statement and is_cut else max(end, start) + 1
