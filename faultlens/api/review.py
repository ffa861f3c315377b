"""`faultlens.review`: a panel of model reviewers, joined with the rules."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from faultlens.api.reading import Reading, read_project
from faultlens.base.errors import FaultlensError, suggestion
from faultlens.base.trace import open_trace
from faultlens.execution.options import quietly
from faultlens.llm.client import Client
from faultlens.llm.code import LineRange, MaskedCode
from faultlens.llm.connection import announcement, connect
from faultlens.llm.notes import load_notes, save_notes
from faultlens.llm.options import AnyModel
from faultlens.llm.scheduler import Scheduler
from faultlens.llm.windows import WINDOW_LINES, windows_of
from faultlens.project.changes import find_changes
from faultlens.project.root import StrPath, find_project
from faultlens.project.snapshot import Snapshot
from faultlens.project.targets import as_paths
from faultlens.results.diagnoses import ModelUsage
from faultlens.results.findings import Finding
from faultlens.reviews.coordinator import merge, with_the_rules
from faultlens.reviews.history import History, Outcome, StoredFinding, history_file, opened_history
from faultlens.reviews.reviewers import OF_A_FILE, OF_A_REPOSITORY, ReviewerAnswer, assign, gather_views
from faultlens.reviews.weights import weights_of
from faultlens.rules.baseline import accepted_in, new_findings
from faultlens.rules.linter import linter_for
from faultlens.rules.registry import LOGIC_BUG_RULE

if TYPE_CHECKING:
    from faultlens.rules.rule import Rule

_PATIENCE = 3  # failed calls in a row, after which a model is given up


@dataclass(frozen=True, kw_only=True)
class Review:
    root: Path
    findings: tuple[Finding, ...]  # the panel's and the rules', by file and position
    windows: int
    unreviewed: int  # of those, how many no reviewer answered about
    weights: tuple[tuple[str, float], ...]  # each reviewer's
    usage: tuple[ModelUsage, ...]  # for each model
    warnings: tuple[str, ...]
    errors: tuple[str, ...]
    _rules: tuple["Rule", ...] = field(repr=False, compare=False)


@dataclass(frozen=True, kw_only=True)
class Request:
    paths: StrPath | Iterable[StrPath]
    model: AnyModel | Sequence[AnyModel]
    since: str | None
    reviewers: Sequence[str] | None
    window: int
    documentation: bool
    history: StrPath | None
    trace: StrPath | None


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
    return convene(Request(**locals()), quietly, quietly)


def review_outcome(
    path: StrPath = ".", *, accept: Iterable[str] = (), dismiss: Iterable[str] = (), history: StrPath | None = None
) -> tuple[str, ...]:
    """Tell the panel of the project at `path` which findings were real, by their ids. Returns warnings."""
    outcomes: dict[str, Outcome] = {}
    given: tuple[tuple[Outcome, Iterable[str]], ...] = (("accepted", accept), ("dismissed", dismiss))
    for outcome, names in given:
        for name in [names] if isinstance(names, str) else names:
            if outcomes.setdefault(name, outcome) != outcome:
                raise FaultlensError(f"{name} is both accepted and dismissed.", "Choose one.")
    warnings: list[str] = []
    with opened_history(Path(history) if history else history_file(find_project(path).root), warnings) as known:
        if unknown := [name for name in outcomes if name not in known.findings]:
            cause = " ".join([*warnings, f"No review of this project has a finding {unknown[0][:40]!r}."])
            raise FaultlensError(cause, "Give the id that `faultlens review` prints, with the same --history.")
        for name, outcome in outcomes.items():
            known.conclude(name, outcome)
    return tuple(warnings)


def convene(request: Request, show: Callable[[str], None], announce: Callable[[str], None]) -> Review:
    _validate(request)
    given = request.model
    models = given if isinstance(given, Sequence) and not isinstance(given, str) else [given]
    connections = [one for one in map(connect, models) if one]
    if not connections:
        raise FaultlensError("review needs a model.", "Name one with --model BACKEND:NAME, or use `faultlens check`.")
    reading = read_project(as_paths(request.paths))
    project, options = reading.targets.project, connections[0].options
    code = MaskedCode(
        project, paths=[*reading.targets.context, *reading.targets.foreign], with_notes=request.documentation
    )
    windows, is_changed = _windows(reading, code, request)
    targets = reading.targets
    linted = linter_for(project, targets.files, targets.context, targets.foreign).run(Snapshot(project))
    file = Path(request.history) if request.history else history_file(project.root)
    warnings = [*reading.targets.warnings, *linted.warnings]
    names = request.reviewers or (OF_A_REPOSITORY if reading.has_a_folder else OF_A_FILE)
    with open_trace(request.trace) as trace:
        scheduler = Scheduler(options.concurrency)
        clients = [
            Client(one.backend, one.options, trace, scheduler=scheduler, patience=_PATIENCE) for one in connections
        ]
        with opened_history(file, warnings) as history:
            panel = assign(list(dict.fromkeys(names)), clients, history)
        weights = weights_of(history.records(panel))
        for client in clients:
            announcement(client, len(windows) * list(panel.values()).count(client), announce)
        views = gather_views(panel, code, reading.atlas, windows, show)
    merged = list(merge(views, weights, code))
    errors = [*linted.errors, *_remember(file, merged, warnings)]
    of_panel = [one for one, _ in merged if not _is_dismissed(one, history) and not linted.hides(one)]
    if request.since is None:
        _keep_for_the_documentation(code, views, of_panel)
    findings = with_the_rules(
        [one for one in linted.findings if is_changed(one.path, one.line, one.end_line)], of_panel
    )
    unreviewed = len(windows) - len({view.window for view in views})
    warnings += [warning for client in clients for warning in client.warnings]
    if unreviewed and not options.dry_run:
        warnings.append(
            f"{unreviewed:,} of {len(windows):,} windows were not reviewed. Run it again to go on from there."
        )
    elif windows and (missing := len(windows) * len(panel) - len(views)) and not options.dry_run:
        warnings.append(f"{missing:,} of the reviewers' {len(windows) * len(panel):,} answers are missing.")
    elif not windows:
        warnings.append(
            f"No code has changed since {request.since}." if request.since else "There is no code to review."
        )
    return Review(
        root=project.root,
        findings=tuple(new_findings(findings, accepted_in(project))),
        windows=len(windows),
        unreviewed=unreviewed,
        weights=tuple((name, round(weight, 3)) for name, weight in weights.items()),
        usage=tuple(client.usage() for client in clients),
        warnings=tuple(dict.fromkeys(warnings)),
        errors=tuple(errors),
        _rules=(*linted.linter.rules, LOGIC_BUG_RULE),
    )


def _validate(request: Request) -> None:
    if not 5 <= request.window <= 1000:
        raise FaultlensError(f"--window is {request.window}.", "Give a number of lines from 5 to 1,000.")
    for name in request.reviewers or ():
        if name not in OF_A_REPOSITORY:
            raise FaultlensError(f"There is no reviewer {name!r}.", suggestion(name, OF_A_REPOSITORY))


def _windows(
    reading: Reading, code: MaskedCode, request: Request
) -> tuple[list[LineRange], Callable[[str, int, int], bool]]:
    """With the test of whether some lines are under review."""
    files = [path for path in reading.files if path in reading.atlas.parts or path.endswith(".py")]
    changes = None if request.since is None else find_changes(code.project.root, request.since, every_language=True)

    def is_changed(path: str, line: int, end_line: int) -> bool:
        if changes is None or path in changes.new_files:
            return True
        touched = changes.lines.get(path, set()) | {n + 1 for n in changes.removals.get(path, ())}
        return not touched.union(changes.removals.get(path, ())).isdisjoint(range(line, end_line + 1))

    if changes:
        files = [path for path in files if path in changes.lines or path in changes.new_files]
    return [one for path in files for one in windows_of(code, path, request.window) if is_changed(*one)], is_changed


def _remember(file: Path, merged: list[tuple[Finding, StoredFinding]], warnings: list[str]) -> list[str]:
    """Returns errors. The findings have been paid for, so a history that cannot be saved must not lose them."""
    try:
        with opened_history(file, warnings) as history:
            for finding, remembered in merged:
                assert finding.review is not None
                history.remember(finding.review.id, remembered)
    except FaultlensError as error:
        return [f"{error.cause} {error.next_step}"]
    return []


def _is_dismissed(finding: Finding, history: History) -> bool:
    known = history.findings.get(finding.review.id) if finding.review else None
    return known is not None and known.outcome == "dismissed"


def _keep_for_the_documentation(code: MaskedCode, views: list[ReviewerAnswer], findings: list[Finding]) -> None:
    """What was found with the documentation's help replaces nothing, or the two would never come from the cache."""
    for path in {view.window.path for view in views}:
        if code.notes(path) and load_notes("analyses", code.lines(path)):
            continue
        own = (one for one in findings if one.path == path)
        save_notes(
            "analyses", code.lines(path), {one.line: f"{one.message} ({one.review.score})" for one in own if one.review}
        )
