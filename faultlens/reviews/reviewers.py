"""Asks each specialist reviewer about each window."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Literal

from pydantic import BaseModel

from faultlens.llm.client import Client, Question
from faultlens.llm.code import LineRange, MaskedCode
from faultlens.llm.findings import LogicBug, quoted_line
from faultlens.llm.prompting import fill
from faultlens.llm.replies import at_most
from faultlens.llm.windows import dependencies_text, window_text
from faultlens.project.languages.language import language_name

OF_A_FILE = ("syntax", "semantics", "control-flow", "state")
OF_A_FOLDER = (*OF_A_FILE, "security", "architecture")


class Remark(LogicBug):
    """One bug that a reviewer reports."""

    kind: Literal["syntax", "logic", "control-flow", "state", "security", "design"]
    severity: Literal["error", "warning", "info"]


class Remarks(BaseModel):
    """The shape of a reviewer's reply."""

    findings: Annotated[list[Remark], *at_most(8, "maxItems")]


@dataclass(frozen=True)
class WindowReview:
    """What the reviewers said about one window."""

    window: LineRange
    models: dict[str, str]  # each reviewer that answered, and its model
    remarks: list[tuple[str, Remark]]  # each with its reviewer, and at a line of the window that it quotes


def review_windows(
    panel: Mapping[str, Client], code: MaskedCode, windows: Sequence[LineRange], show: Callable[[str], None]
) -> list[WindowReview]:
    """`panel` gives each reviewer its model. A window about which nobody answered is left out."""

    def ask(number: int, window: LineRange, reviewer: str) -> Remarks | None:
        if not panel[reviewer].is_available:
            return None
        show(f"Reviewing {window.path}: window {number} of {len(windows)}")
        answer = panel[reviewer].ask(_question(reviewer, code, window))
        return answer.value if answer else None

    jobs = [partial(ask, number, window, reviewer) for number, window in enumerate(windows, 1) for reviewer in panel]
    answers = iter(next(iter(panel.values())).scheduler.run_all(jobs))
    reviews = [WindowReview(window, {}, []) for window in windows]
    for review in reviews:
        for reviewer, client in panel.items():
            if answer := next(answers):
                review.models[reviewer] = client.name
                for remark in answer.findings:
                    if line := quoted_line(remark, code.lines(review.window.path), review.window):
                        review.remarks.append((reviewer, remark.model_copy(update={"line": line})))
    return [review for review in reviews if review.models]


def _question(reviewer: str, code: MaskedCode, window: LineRange) -> Question[Remarks]:
    news = ""
    if reviewer == "architecture":
        news = dependencies_text(code, window.path)
    elif reviewer == "security":
        chains = map(code.call_path, code.definitions_in(window))
        if chain := next((chain for chain in chains if len(chain) > 1), None):
            news = "## A possible way from an entry point, found by reading\n" + " → ".join(
                symbol.name for symbol in chain
            )
    return Question(
        purpose=f"the {reviewer} review of {window.path}:{window.line}",
        shape=Remarks,
        context=partial(window_text, code, window),
        request=fill("reviews/prompts/review.txt", focus=reviewer, window=window),
        news=news,
        language=language_name(window.path),
    )
