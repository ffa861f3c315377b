"""Asks the model for the bugs in a file that no rule and no test can see."""

from collections.abc import Sequence

from faultlens.llm.client import Client, Question
from faultlens.llm.code import Code, Span
from faultlens.llm.listing import Listing
from faultlens.llm.prompting import as_prose, clipped, count_tokens, fill
from faultlens.llm.replies import LogicBug, LogicBugs
from faultlens.results.findings import LOGIC_BUG, Finding

REPORTED_BUG = "reported-bug"
_LEAST_CONFIDENCE = 0.5
_MAX_PARTS = 8


def find_logic_bugs(client: Client, code: Code, path: str, known: Sequence[Finding]) -> list[Finding]:
    """One for each line at most, and none where a rule already reports an error."""
    lines, start = code.lines(path), 1
    found: dict[int, Finding] = {}
    for _ in range(_MAX_PARTS):
        bugs, start = _review_from(client, code, path, start, known)
        for bug in bugs:
            if bug.confidence >= _LEAST_CONFIDENCE and (line := quoted_line(bug, lines, Span(path, 1, len(lines)))):
                found.setdefault(line, opinion(code, LOGIC_BUG, path, line, f"The model says: {bug.message}"))
        if start > len(lines):
            break
    else:
        client.warn(f"The model looked for logic bugs only in the first {start - 1:,} lines of {path}.")
    taken = {one.line for one in known if one.path == path and one.severity == "error"}
    return [finding for line, finding in sorted(found.items()) if line not in taken]


def opinion(code: Code, rule: str, path: str, line: int, message: str) -> Finding:
    """A finding that no rule can check."""
    text = code.lines(path)[line - 1]
    return Finding(
        rule=rule,
        path=path,
        line=line,
        column=len(text) - len(text.lstrip()) + 1,
        end_line=line,
        end_column=len(text) + 1,
        severity="warning",
        message=as_prose(message),
        source_line=text,
    )


def _review_from(
    client: Client, code: Code, path: str, start: int, known: Sequence[Finding]
) -> tuple[list[LogicBug], int]:
    """The bugs in as much as fits into one prompt, and the line at which to go on."""
    end = length = len(code.lines(path))

    def context(tokens: int) -> str:
        nonlocal end
        rows = [f"{one.line} {one.rule}: {one.message}" for one in known if one.path == path]
        head = "## Findings\n" + clipped("\n".join(rows) or "None.", tokens // 8) + "\n\n## Source\n"
        listing = Listing(code, tokens - count_tokens(head))
        end = next((number - 1 for number in range(start, length + 1) if not listing.add(path, [number])), length)
        return head + listing.text()

    answer = client.ask(Question(purpose="logic bugs", shape=LogicBugs, context=context, request=fill("logic_bugs")))
    statement = code.statement(path, end + 1)
    is_cut = statement is not None and start < statement.unit.line <= end  # the next part takes that function whole
    return answer.value.bugs if answer else [], statement.unit.line if statement and is_cut else max(end, start) + 1


def quoted_line(bug: LogicBug, lines: list[str], within: Span) -> int | None:
    """Models miscount lines, so the quotation decides. A bug whose code is nowhere is made up."""
    quoted = bug.code.strip().partition("\n")[0].removeprefix(f"{bug.line}|").strip()
    matching = [n for n in range(within.line, within.end_line + 1) if quoted and quoted in lines[n - 1]]
    return bug.line if bug.line in matching else matching[0] if len(matching) == 1 else None
