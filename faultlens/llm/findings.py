"""Turns a model's claim about a line of code into a finding."""

from pydantic import BaseModel

from faultlens.llm.code import LineRange, MaskedCode
from faultlens.llm.prompting import as_prose
from faultlens.llm.replies import Confidence, Sentence
from faultlens.results.findings import Finding


class LogicBug(BaseModel):
    """A model's claim that a line is wrong, with the line quoted in `code`."""

    line: int
    code: Sentence
    message: Sentence
    confidence: Confidence


def quoted_line(bug: LogicBug, lines: list[str], within: LineRange) -> int | None:
    """Models miscount lines, so the quotation decides. A bug whose code is nowhere is made up."""
    quoted = bug.code.strip().partition("\n")[0].removeprefix(f"{bug.line}|").strip()
    matching = [n for n in within.numbers if quoted and quoted in lines[n - 1]]
    if bug.line in matching:
        return bug.line
    return matching[0] if len(matching) == 1 else None


def opinion(code: MaskedCode, rule: str, path: str, line: int, message: str) -> Finding:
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
