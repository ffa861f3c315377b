"""Files that the report names: by path, by a link to their source, or as a dotted module."""

import re
from collections import Counter
from collections.abc import Iterator

from faultlens.engine import terms
from faultlens.localization.bug_report.search import ReportSearch
from faultlens.localization.features import Feature, SparseFeature

_DOTTED = re.compile(r"(?<![\w.])\w+(?:[./]\w+)+")
_LINE_DRIFT = 15


def features(search: ReportSearch) -> Iterator[Feature]:
    report, corpus = search.report, search.corpus
    files = len(corpus.paths)
    named, module, package, titled = (
        SparseFeature(f"paths.{name}", files, per_file=True) for name in ("file", "module", "package", "title")
    )
    at_line = SparseFeature("paths.line", corpus.size)
    for path, line in search.named_places:
        if path in corpus.file_number:
            named.add(corpus.file_number[path], 1.0, "the report names its file")
        if not line:
            continue
        for unit in corpus.units_of(path):
            distance = max(0, corpus.first_line[unit] - line, line - corpus.end_line[unit])
            reason = f"the report points near it, at line {line}" if distance else f"the report points at line {line}"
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
            titled.add(number, alike[parts[-1]] ** -0.5, f"the report's title has the name of its module, {parts[-1]}")
    yield from (named, module, package, titled, at_line)


def _dotted_runs(text: str) -> set[str]:
    chains = [re.split(r"[./]", chain) for chain in _DOTTED.findall(text)]
    return {f"{chain[i]}.{chain[i + 1]}" for chain in chains for i in range(len(chain) - 1)}
