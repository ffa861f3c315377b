"""Asks each specialist about each window."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Literal

from pydantic import BaseModel

from faultlens.engine.code_graph import CodeGraph
from faultlens.llm.client import Client, Question
from faultlens.llm.code import LineRange, MaskedCode
from faultlens.llm.findings import LogicBug, quoted_line
from faultlens.llm.prompting import fill
from faultlens.llm.replies import at_most
from faultlens.llm.windows import chain_to, dependencies_text, window_text
from faultlens.project.languages.language import language_name
from faultlens.reviews.history import History
from faultlens.reviews.weights import ReviewerScores

OF_A_FILE = ("syntax", "semantics", "control-flow", "state")
OF_A_REPOSITORY = (*OF_A_FILE, "security", "architecture")


class Remark(LogicBug):
    """One bug that a reviewer reports."""

    kind: Literal["syntax", "logic", "control-flow", "state", "security", "design"]
    severity: Literal["error", "warning", "info"]


class Remarks(BaseModel):
    """The shape of a reviewer's reply."""

    findings: Annotated[list[Remark], *at_most(8, "maxItems")]


@dataclass(frozen=True)
class ReviewerAnswer:
    """One reviewer's answer about one window. Each remark stands at a line of the window that it quotes."""

    reviewer: str
    model: str
    window: LineRange
    remarks: tuple[Remark, ...]


def assign(reviewers: Sequence[str], clients: Sequence[Client], history: History) -> dict[str, Client]:
    """Each focus goes to the model with the highest capability times past performance; in a tie, to the first."""

    def merit(reviewer: str, client: Client) -> float:
        return (
            client.options.capability * history.models.get(client.name, {}).get(reviewer, ReviewerScores()).performance
        )

    return {reviewer: max(clients, key=partial(merit, reviewer)) for reviewer in reviewers}


def gather_views(
    panel: Mapping[str, Client],
    code: MaskedCode,
    atlas: CodeGraph,
    windows: Sequence[LineRange],
    show: Callable[[str], None],
) -> list[ReviewerAnswer]:
    def ask(reviewer: str, number: int, window: LineRange) -> ReviewerAnswer | None:
        client = panel[reviewer]
        if not client.is_available:
            return None
        show(f"Reviewing {window.path}: window {number} of {len(windows)}")
        extra = {
            "security": partial(chain_to, atlas, window),
            "architecture": partial(dependencies_text, atlas, window.path),
        }
        answer = client.ask(
            Question(
                purpose=f"the {reviewer} review of {window.path}:{window.line}",
                shape=Remarks,
                context=partial(window_text, code, atlas, window),
                request=fill("reviews/prompts/review.txt", focus=reviewer, window=window),
                news=extra.get(reviewer, str)(),
                language=language_name(window.path),
            )
        )
        if answer is None:
            return None
        placed = ((one, quoted_line(one, code.lines(window.path), window)) for one in answer.value.findings)
        return ReviewerAnswer(
            reviewer, client.name, window, tuple(one.model_copy(update={"line": n}) for one, n in placed if n)
        )

    jobs = [partial(ask, reviewer, number, window) for number, window in enumerate(windows, 1) for reviewer in panel]
    return [view for view in next(iter(panel.values())).scheduler.run_all(jobs) if view]
