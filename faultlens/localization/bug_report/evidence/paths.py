"""Files that the report names: by path, by a link to their source, or as a dotted module."""

import re
from collections import Counter
from collections.abc import Iterator
from urllib.parse import unquote

from faultlens.engine import terms
from faultlens.localization.bug_report.corpus import Corpus
from faultlens.localization.bug_report.report import Report
from faultlens.localization.bug_report.signals import Marks, Signal
from faultlens.project.languages.language import languages

_SUFFIX = "|".join(map(re.escape, [".py", *languages()]))
_PATH = re.compile(rf"(?<![\w./\\%-])([\w./\\%-]+(?:{_SUFFIX}))\b(?:(?:#L|:|,? \(?(?:at |on )?[Ll]ines? )(\d{{1,7}}))?")
_DOTTED = re.compile(r"(?<![\w.])\w+(?:[./]\w+)+")
_LINE_DRIFT = 15


def named_places(report: Report, corpus: Corpus) -> Iterator[tuple[str, int]]:
    """Each file that is named outside a traceback, with the line given for it or 0."""
    in_frames = {frame.path for traceback in report.tracebacks for frame in traceback.frames}
    frame_ends = {path[-20:] for path in in_frames} | {path.rpartition(" ")[2][-20:] for path in in_frames}
    for spelled, line in dict.fromkeys(_PATH.findall(report.text)):
        if spelled[-20:] not in frame_ends and (path := corpus.matcher.match(unquote(spelled))):
            yield path, int(line or 0)


def path_signals(report: Report, corpus: Corpus) -> Iterator[Signal]:
    files = len(corpus.paths)
    named, module, package, titled = (
        Marks(f"paths.{name}", files, per_file=True) for name in ("file", "module", "package", "title")
    )
    at_line = Marks("paths.line", corpus.size)
    for path, line in named_places(report, corpus):
        if path in corpus.file_number:
            named.add(corpus.file_number[path], 1.0, "the report names its file")
        for unit in corpus.units_of(path) if line else ():
            distance = max(0, corpus.first_line[unit] - line, line - corpus.end_line[unit])
            reason = f"the report points {'near it, ' * bool(distance)}at line {line}"
            at_line.add(unit, 0.5 * (1 - distance / _LINE_DRIFT) if distance else 1.0, reason)
    runs = _dotted_runs(report.body)
    in_prose = _dotted_runs(f"{report.title}\n{report.prose}")
    in_title = set(terms.IDENTIFIER.findall(report.title.lower()))
    modules = [path.rpartition(".")[0].removesuffix("/__init__").split("/") for path in corpus.paths]
    alike = Counter(parts[-1] for parts in modules)
    for number, parts in enumerate(modules):
        if (name := ".".join(parts[-2:])) in runs:
            module.add(number, 1.0 if name in in_prose else 0.4, f"the report names its module, {name}")
        if (name := ".".join(parts[-3:-1])) in runs:
            package.add(number, 1.0 if name in in_prose else 0.4, f"the report names its package, {name}")
        if parts[-1].lower() in in_title:
            titled.add(number, alike[parts[-1]] ** -0.5, f"the report's title names its module, {parts[-1]}")
    yield from (marks.signal for marks in (named, module, package, titled, at_line))


def _dotted_runs(text: str) -> set[str]:
    chains = [re.split(r"[./]", chain) for chain in _DOTTED.findall(text)]
    return {f"{chain[i]}.{chain[i + 1]}" for chain in chains for i in range(len(chain) - 1)}
