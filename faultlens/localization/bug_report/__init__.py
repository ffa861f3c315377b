"""Localization from a bug report or a pasted traceback."""

from typing import TYPE_CHECKING

from faultlens.localization.bug_report.combining import combine

if TYPE_CHECKING:
    from faultlens.project.root import Project
    from faultlens.results.suspects import Ranking

__all__ = ["combine", "rank_report"]


def rank_report(project: "Project", text: str, *, top: int) -> tuple["Ranking", list[str]]:
    """The `top` files, functions and statements that `text` points to, with probabilities, and any warnings."""
    from faultlens.localization.bug_report.ranking import rank  # here, so that the cache's workers load no numpy

    return rank(project, text, top)
