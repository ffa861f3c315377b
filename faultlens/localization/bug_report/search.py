"""What a kind of evidence is given: a bug report, and the project's code and history made searchable."""

import re
from functools import cached_property
from urllib.parse import unquote

from faultlens.engine.cache.analyses import analyse
from faultlens.engine.index.resolution import load_index
from faultlens.localization.bug_report.commits import read_commits
from faultlens.localization.bug_report.corpus import Corpus
from faultlens.localization.bug_report.digest import DIGEST
from faultlens.localization.bug_report.report import Report
from faultlens.localization.features import Vector
from faultlens.project.languages.language import languages
from faultlens.project.snapshot import Snapshot

_SUFFIX = "|".join(map(re.escape, [".py", *languages()]))
_PATH = re.compile(rf"(?<![\w./\\%-])([\w./\\%-]+(?:{_SUFFIX}))\b(?:(?:#L|:|,? \(?(?:at |on )?[Ll]ines? )(\d{{1,7}}))?")


class ReportSearch:
    """A report and the code in which its cause is sought. A feature has one value for each unit of `corpus`, or file.

    Tests are left out: they repeat a report's words without holding its cause.
    """

    def __init__(self, snapshot: Snapshot, report: Report) -> None:
        listed = snapshot.discovery
        everything = [*listed.files, *listed.foreign]
        own = set(snapshot.project.source_files(everything))
        self.report = report
        self.index = load_index(snapshot, also=[DIGEST], paths=[path for path in listed.files if path in own])
        foreign = analyse(snapshot, [path for path in listed.foreign if path in own], [DIGEST])
        self.corpus = Corpus(dict(sorted({**self.index.analysed[DIGEST], **foreign[DIGEST]}.items())), everything)
        self.commits = read_commits(snapshot.root)
        self.warnings = [*listed.skipped, *self.index.warnings, *foreign.warnings]

    @cached_property
    def named_places(self) -> list[tuple[str, int]]:
        """Each file that the report names outside a traceback, with the line given for it or 0."""
        in_frames = {frame.path for traceback in self.report.tracebacks for frame in traceback.frames}
        frame_ends = {path[-20:] for path in in_frames} | {path.rpartition(" ")[2][-20:] for path in in_frames}
        return [
            (path, int(line or 0))
            for spelled, line in dict.fromkeys(_PATH.findall(self.report.text))
            if spelled[-20:] not in frame_ends and (path := self.corpus.matcher.match(unquote(spelled)))
        ]


def relative(scores: Vector, slight: float = 2.0) -> Vector:
    """Scales the best score to nearly 1, so that long and short reports, large and small projects, share one weight.

    `slight` is about what one chance word scores: being the best of bad matches is not strong evidence.
    """
    return scores / (float(scores.max(initial=0.0)) + slight)
