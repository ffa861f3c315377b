"""One review from start to end: choose windows and models, ask, merge, and remember."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from faultlens.base.errors import FaultlensError, suggestion
from faultlens.base.trace import open_trace
from faultlens.llm.client import Client
from faultlens.llm.code import LineRange, MaskedCode
from faultlens.llm.connection import connect
from faultlens.llm.options import AnyModel
from faultlens.llm.scheduler import Scheduler
from faultlens.llm.windows import windows_of
from faultlens.project.changes import Changes, find_changes
from faultlens.project.root import StrPath
from faultlens.project.snapshot import Snapshot
from faultlens.project.targets import find_targets, without_tests
from faultlens.results.causes import Place
from faultlens.results.diagnoses import ModelUsage
from faultlens.results.findings import Finding, PanelView
from faultlens.reviews.history import History, StoredFinding, history_file, opened_history, weights_of
from faultlens.reviews.merging import merge, with_the_rules
from faultlens.reviews.reviewers import OF_A_FILE, OF_A_FOLDER, WindowReview, review_windows
from faultlens.reviews.risk import riskiest_first
from faultlens.rules.baseline import accepted_in, new_findings
from faultlens.rules.linter import linter_for
from faultlens.rules.registry import LOGIC_BUG_RULE
from faultlens.rules.rule import Rule

_PATIENCE = 3  # failed calls in a row, after which a model is given up
_MAX_NAMED = 8


@dataclass(frozen=True, kw_only=True)
class Review:
    """What `review` found."""

    root: Path
    findings: tuple[Finding, ...]  # the panel's and the rules', by file and position
    windows: int
    unreviewed: int  # of those, how many no reviewer answered about
    weights: tuple[tuple[str, float], ...]  # each reviewer's
    usage: tuple[ModelUsage, ...]  # for each model
    warnings: tuple[str, ...]
    errors: tuple[str, ...]
    unread: tuple[Place, ...] = ()  # the lines of the unreviewed windows
    _rules: tuple[Rule, ...] = field(repr=False, compare=False)


def review_paths(
    paths: Sequence[Path],
    models: Sequence[AnyModel],
    *,
    since: str | None,
    reviewers: Sequence[str] | None,
    window: int,
    documentation: bool,
    history: StrPath | None,
    trace: StrPath | None,
    show: Callable[[str], None] = lambda _progress: None,
    announce: Callable[[str], None] = lambda _cost: None,
) -> Review:
    """The work of `faultlens.review`, which describes the arguments."""
    reviewers = reviewers or (OF_A_FOLDER if any(path.is_dir() for path in paths) else OF_A_FILE)
    _check_options(reviewers, window)
    if not (connections := list(filter(None, map(connect, models)))):
        raise FaultlensError("review needs a model.", "Name one with --model BACKEND:NAME, or use `faultlens check`.")
    targets = find_targets(paths)
    project, snapshot = targets.project, Snapshot(targets.project)
    code = MaskedCode(snapshot, [*targets.context, *targets.foreign], with_notes=documentation)
    changes = None if since is None else find_changes(project.root, since, every_language=True)
    windows = _windows(code, without_tests(targets, paths), window, changes)
    linted = linter_for(project, targets.files, targets.context, targets.foreign).run(snapshot)
    warnings, errors = [*targets.warnings, *linted.warnings], list(linted.errors)

    file = Path(history or history_file(project.root))
    with open_trace(trace) as tracer:
        scheduler = Scheduler(connections[0].options.concurrency)
        clients = [
            Client(one.backend, one.options, tracer, scheduler=scheduler, patience=_PATIENCE) for one in connections
        ]
        with opened_history(file, warnings) as past:
            panel = {reviewer: _best_model(reviewer, clients, past) for reviewer in reviewers}
        for client in clients:
            client.announce(len(windows) * list(panel.values()).count(client), announce)
        reviews = review_windows(panel, code, riskiest_first(code, windows, linted.findings), show)

    weights = weights_of(past.records(panel))
    merged = [(review, *found) for review in reviews for found in merge(review, weights, code)]
    try:
        with opened_history(file, warnings) as present:
            for review, _, view in merged:
                present.remember(view.id, StoredFinding(asked=review.models, reporters=list(view.reviewers)))
    except FaultlensError as error:  # the findings have been paid for, so they are still reported
        errors.append(f"{error.cause} {error.next_step}")
    dismissed = {name for name, stored in past.findings.items() if stored.outcome == "dismissed"}
    of_panel = [(one, view) for _, one, view in merged if view.id not in dismissed and not linted.hides(one)]
    of_rules = [one for one in linted.findings if _is_changed(LineRange(one.path, one.line, one.end_line), changes)]
    if since is None:
        _keep_for_the_documentation(code, reviews, of_panel)

    warnings += [warning for client in clients for warning in client.warnings]
    unread = _unread(windows, reviews)
    if not windows:
        warnings.append(f"No code has changed since {since}." if since else "There is no code to review.")
    elif not clients[0].options.dry_run and (gap := _what_is_missing(reviews, len(windows), len(panel), unread)):
        warnings.append(gap)
    return Review(
        root=project.root,
        findings=tuple(new_findings(with_the_rules(of_rules, of_panel), accepted_in(project))),
        windows=len(windows),
        unreviewed=len(windows) - len(reviews),
        weights=tuple((reviewer, round(weight, 3)) for reviewer, weight in weights.items()),
        usage=tuple(client.usage() for client in clients),
        warnings=tuple(dict.fromkeys(warnings)),
        errors=tuple(errors),
        unread=tuple(unread),
        _rules=(*linted.linter.rules, LOGIC_BUG_RULE),
    )


def _check_options(reviewers: Sequence[str], window: int) -> None:
    if not 5 <= window <= 1000:
        raise FaultlensError(f"--window is {window}.", "Give a number of lines from 5 to 1,000.")
    for name in reviewers:
        if name not in OF_A_FOLDER:
            raise FaultlensError(f"There is no reviewer {name!r}.", suggestion(name, OF_A_FOLDER))


def _best_model(reviewer: str, clients: Sequence[Client], past: History) -> Client:
    """The one with the highest capability times past performance in this role; in a tie, the first."""
    return max(clients, key=lambda client: client.options.capability * past.performance(client.name, reviewer))


def _windows(code: MaskedCode, files: Sequence[str], size: int, changes: Changes | None) -> list[LineRange]:
    """Python that does not parse is reviewed too, but not a minified or huge file in another language."""
    files = [path for path in files if path.endswith(".py") or path in code.graph.parts]
    if changes:
        files = [path for path in files if path in changes.lines or path in changes.new_files]
    return [window for path in files for window in windows_of(code, path, size) if _is_changed(window, changes)]


def _is_changed(lines: LineRange, changes: Changes | None) -> bool:
    if changes is None or lines.path in changes.new_files:
        return True
    beside_a_removal = {line for before in changes.removals.get(lines.path, ()) for line in (before, before + 1)}
    return not beside_a_removal.union(changes.lines.get(lines.path, ())).isdisjoint(lines.numbers)


def _unread(windows: Sequence[LineRange], reviews: Sequence[WindowReview]) -> list[Place]:
    """Neighbouring windows are joined."""
    places: list[Place] = []
    for window in sorted(set(windows).difference(review.window for review in reviews)):
        goes_on = places and (places[-1].path, places[-1].end_line + 1) == (window.path, window.line)
        line = places.pop().line if goes_on else window.line
        places.append(Place(path=window.path, line=line, end_line=window.end_line))
    return places


def _what_is_missing(
    reviews: Sequence[WindowReview], windows: int, reviewers: int, unread: Sequence[Place]
) -> str | None:
    if unreviewed := windows - len(reviews):
        named = ", ".join(f"{one.path}:{one.line}-{one.end_line}" for one in unread[:_MAX_NAMED])
        more = f", and {len(unread) - _MAX_NAMED} more that --format json lists" if len(unread) > _MAX_NAMED else ""
        return f"{unreviewed:,} of {windows:,} windows were not reviewed: {named}{more}."
    if missing := windows * reviewers - sum(len(review.models) for review in reviews):
        return f"{missing:,} of the reviewers' {windows * reviewers:,} answers are missing."
    return None


def _keep_for_the_documentation(
    code: MaskedCode, reviews: Sequence[WindowReview], found: Sequence[tuple[Finding, PanelView]]
) -> None:
    """What was found with the documentation's help replaces nothing, or the two would never come from the cache."""
    for path in {review.window.path for review in reviews}:
        if not (code.documentation(path) and code.load_notes("analyses", path)):
            notes = {one.line: f"{one.message} ({view.score})" for one, view in found if one.path == path}
            code.save_notes("analyses", path, notes)
