"""`faultlens.review`: a panel of model reviewers, joined with the rules."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from faultlens.base.errors import FaultlensError
from faultlens.llm.options import AnyModel
from faultlens.llm.windows import WINDOW_LINES
from faultlens.project.root import StrPath, find_project
from faultlens.project.targets import as_paths
from faultlens.reviews.history import Outcome, history_file, record_outcomes
from faultlens.reviews.panel import Review, review_paths

__all__ = ["Review", "review", "review_outcome"]


def review(
    paths: StrPath | Iterable[StrPath] = ".",
    *,
    model: AnyModel | Sequence[AnyModel],
    since: str | None = None,
    reviewers: Sequence[str] | None = None,
    window: int = WINDOW_LINES,
    documentation: bool = True,
    history: StrPath | None = None,
    trace: StrPath | None = None,
) -> Review:
    """Have a panel look for bugs in files and folders. No project code is run.

    Of several models, each reviewer gets the best. Raises FaultlensError if the review cannot start.
    """
    return review_paths(
        as_paths(paths),
        model if isinstance(model, Sequence) and not isinstance(model, str) else [model],
        since=since,
        reviewers=reviewers,
        window=window,
        documentation=documentation,
        history=history,
        trace=trace,
    )


def review_outcome(
    path: StrPath = ".", *, accept: Iterable[str] = (), dismiss: Iterable[str] = (), history: StrPath | None = None
) -> tuple[str, ...]:
    """Tell the panel of the project at `path` which findings were real, by their ids. Returns warnings."""
    outcomes: dict[str, Outcome] = dict.fromkeys([accept] if isinstance(accept, str) else accept, "accepted")
    for name in [dismiss] if isinstance(dismiss, str) else dismiss:
        if outcomes.setdefault(name, "dismissed") != "dismissed":
            raise FaultlensError(f"{name} is both accepted and dismissed.", "Choose one.")
    return tuple(record_outcomes(Path(history or history_file(find_project(path).root)), outcomes))
