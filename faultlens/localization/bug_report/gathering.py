"""Collects every kind of evidence that a report gives about a project."""

from dataclasses import dataclass

from faultlens.engine.cache.analyses import analyse
from faultlens.engine.index.loading import load_index
from faultlens.engine.index.resolution import Index
from faultlens.localization.bug_report.commits import Commit, read_commits
from faultlens.localization.bug_report.corpus import Corpus
from faultlens.localization.bug_report.digest import DIGEST
from faultlens.localization.bug_report.evidence.frames import frame_signals
from faultlens.localization.bug_report.evidence.history import history_signals
from faultlens.localization.bug_report.evidence.names import find_mentions, name_signals
from faultlens.localization.bug_report.evidence.paths import path_signals
from faultlens.localization.bug_report.evidence.priors import prior_signals
from faultlens.localization.bug_report.evidence.quotes import quote_signals
from faultlens.localization.bug_report.evidence.symbols import inheritance_signals, resolved_signals
from faultlens.localization.bug_report.evidence.words import word_signals
from faultlens.localization.bug_report.report import Report
from faultlens.localization.bug_report.signals import Signal
from faultlens.project.discovery import discover
from faultlens.project.root import Project
from faultlens.project.snapshot import Snapshot


@dataclass(frozen=True)
class Codebase:
    index: Index
    corpus: Corpus
    commits: list[Commit]
    warnings: tuple[str, ...]


def load_codebase(project: Project) -> Codebase:
    """The project's own code. Tests are left out: they repeat a report's words without holding its cause."""
    found = discover(project)
    everything = [*found.files, *found.foreign]
    own = set(project.source_files(everything))
    index = load_index(Snapshot(project), also=[DIGEST], paths=[path for path in found.files if path in own])
    foreign = analyse(index.snapshot, [path for path in found.foreign if path in own], [DIGEST])
    corpus = Corpus(dict(sorted({**index.analysed[DIGEST], **foreign[DIGEST]}.items())), everything)
    skipped = (failure.warning(path) for path, failure in foreign.failures.items())
    return Codebase(index, corpus, read_commits(project.root), (*found.skipped, *index.warnings, *skipped))


def gather_signals(report: Report, codebase: Codebase) -> list[Signal]:
    corpus, index = codebase.corpus, codebase.index
    mentions = find_mentions(report)
    return [
        *prior_signals(corpus),
        *word_signals(report, corpus),
        *name_signals(mentions, corpus),
        *path_signals(report, corpus),
        *resolved_signals(report, mentions, corpus, index),
        *inheritance_signals(report, mentions, corpus, index),
        *frame_signals(report, corpus),
        *quote_signals(report, corpus),
        *history_signals(report, corpus, codebase.commits),
    ]
