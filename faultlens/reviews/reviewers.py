"""Asks each specialist about each window."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

from faultlens.engine.code_graph import CodeGraph
from faultlens.llm.client import Client, Question
from faultlens.llm.code import Code, Span
from faultlens.llm.logic_bugs import quoted_line
from faultlens.llm.prompting import fill
from faultlens.llm.replies import Remark, Remarks
from faultlens.llm.windows import chain_to, dependencies_text, window_text
from faultlens.project.languages.language import language_name
from faultlens.reviews.history import History
from faultlens.reviews.weights import Record

OF_A_FILE = ("syntax", "semantics", "control-flow", "state")
OF_A_REPOSITORY = (*OF_A_FILE, "security", "architecture")


@dataclass(frozen=True)
class View:
    """One reviewer's answer about one window. Each remark stands at a line of the window that it quotes."""

    reviewer: str
    model: str
    window: Span
    remarks: tuple[Remark, ...]


def assign(reviewers: Sequence[str], clients: Sequence[Client], history: History) -> dict[str, Client]:
    """Each focus goes to the model with the highest capability times past performance; in a tie, to the first."""

    def merit(reviewer: str, client: Client) -> float:
        return client.options.capability * history.models.get(client.line.name, {}).get(reviewer, Record()).performance

    return {reviewer: max(clients, key=partial(merit, reviewer)) for reviewer in reviewers}


def gather_views(
    panel: Mapping[str, Client], code: Code, atlas: CodeGraph, windows: Sequence[Span], show: Callable[[str], None]
) -> list[View]:
    def ask(reviewer: str, number: int, window: Span) -> View | None:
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
                request=fill("review", focus=reviewer, window=window),
                news=extra.get(reviewer, str)(),
                language=language_name(window.path),
            )
        )
        if answer is None:
            return None
        placed = ((one, quoted_line(one, code.lines(window.path), window)) for one in answer.value.findings)
        return View(
            reviewer, client.line.name, window, tuple(one.model_copy(update={"line": n}) for one, n in placed if n)
        )

    jobs = [partial(ask, reviewer, number, window) for number, window in enumerate(windows, 1) for reviewer in panel]
    return [view for view in next(iter(panel.values())).turns.side_by_side(jobs) if view]
