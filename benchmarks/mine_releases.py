"""Work out, from text alone, in which published releases a fix can be undone, and with which older lines."""

import re
import tarfile
from collections import Counter, defaultdict
from datetime import UTC, datetime
from functools import cached_property, lru_cache
from pathlib import PurePosixPath

from mine_history import TEST_PATH, Fix
from packaging.version import Version
from real_bugs import archive, source_releases

CONTEXT = 6
OLDEST_BASE = 2019  # earlier releases seldom run on Python 3.12
TEST_MODULE = re.compile(r"(^|/)((unit)?tests?_\w+|\w+_?tests?|tests)\.py$")


class Release:
    """The Python files of a source release, by path."""

    def __init__(self, texts: dict[str, str], paths: list[str]) -> None:
        self.texts = texts
        self.paths = paths

    def source_file(self, path: str, module: str) -> str | None:
        """Where it keeps a file of the history: a package may have moved into or out of a folder."""
        inner = re.sub(r"^(src|lib)/", "", path)
        spellings = [inner, f"{module}/__init__.py"] if inner == f"{module}.py" else [inner]
        options = (folder + one for one in spellings for folder in ("src/", "lib/", ""))
        return next((option for option in options if option in self.texts), None)

    @cached_property
    def files_of_test(self) -> dict[str, set[str]]:
        found = defaultdict(set)
        for path, text in self.texts.items():
            if TEST_PATH.search(path):
                for name in re.findall(r"def (test\w*)", text):
                    found[name].add(path)
        return found

    def tests_of(self, fix: Fix, data_tests: str | None) -> tuple[list[str], list[str]]:
        """The files that now hold the tests that a fix touched, and the names of those tests."""
        if data_tests and (data := [p for p in fix.test_files if re.match(data_tests, p) and p in self.paths]):
            return data[:3], []
        old_names = {PurePosixPath(path).name for path in fix.test_files}
        files, names = set(), []
        for name in sorted(fix.test_names):
            holders = self.files_of_test.get(name, set())
            same = holders.intersection(fix.test_files) or {p for p in holders if PurePosixPath(p).name in old_names}
            if same or len(holders) == 1:
                files |= same or holders
                names.append(name)
        if not files:
            files = {path for path in fix.test_files if path in self.texts and TEST_MODULE.search(path)}
        return sorted(files)[:3], names


@lru_cache(maxsize=48)
def read_release(name: str, version: str) -> Release:
    """Unpacking costs far more than this, and few of the releases that are read get installed."""
    texts, paths = {}, []
    with tarfile.open(archive(name, version)) as tar:
        for member in tar:
            path = member.name.removeprefix("./").partition("/")[2]
            paths.append(path)
            if member.isfile() and path.endswith(".py"):
                text = tar.extractfile(member).read().decode("utf-8", "replace")
                if "\ufffd" not in text:
                    texts[path] = text.replace("\r\n", "\n").replace("\r", "\n")
    return Release(texts, paths)


def published(name: str) -> dict[str, float]:
    """The final source releases, lowest version first, each with the time of its upload."""
    times = {
        version: file.upload_time.timestamp()
        for version, file in source_releases(name).items()
        if re.fullmatch(r"\d+(\.(post)?\d+)*", version or "") and file.upload_time and not file.is_yanked
    }
    return dict(sorted(times.items(), key=lambda pair: Version(pair[0])))


def possible_bases(times: dict[str, float]) -> list[str]:
    """The highest release of each year, newest first."""
    by_year = {datetime.fromtimestamp(time, UTC).year: version for version, time in times.items()}
    return [by_year[year] for year in sorted(by_year, reverse=True) if year >= OLDEST_BASE] or list(times)[-1:]


def plain(line: str) -> str:
    """A line without what a formatter or a linter's comment changes."""
    return line.partition("  # ")[0].rstrip().replace("'", '"')


@lru_cache(maxsize=512)
def plain_lines(text: str) -> list[str]:
    return [plain(line) for line in text.split("\n")]


def agreement(ours: list[str], theirs: list[str]) -> int:
    """How many lines agree before the first that does not, blank ones apart."""
    count = 0
    for one, other in zip(filter(None, map(plain, ours)), filter(None, theirs), strict=False):
        if one != other:
            break
        count += 1
    return count


def locate(span: range, lines: list[str], text: str) -> int | None:
    """The index at which these lines stand in another version of the file, if one place fits best.

    Lines that are short or absent say too little by themselves, so their neighbours must agree too.
    """
    target, block = plain_lines(text), [plain(line) for line in lines[span.start : span.stop]]
    above, below = lines[max(0, span.start - CONTEXT) : span.start][::-1], lines[span.stop : span.stop + CONTEXT]
    first = block[0] if block else plain(below[0]) if below else None
    scores = {}
    for start in (index for index, line in enumerate(target) if line == first):
        stop = start + len(block)
        if target[start:stop] == block:
            up = agreement(above, target[max(0, start - CONTEXT) : start][::-1])
            down = agreement(below, target[stop : stop + CONTEXT])
            size = sum(len(line.strip()) for line in block)
            if size >= 25 or (size and up + down) or (up and down):
                scores[start] = up + down
    best = [start for start, score in scores.items() if score == max(scores.values())]
    return best[0] if len(best) == 1 else None


def edits_in(fix: Fix, base: Release, module: str) -> list[dict] | None:
    """The place of each hunk's new lines in a release."""
    edits = []
    for hunk in fix.hunks:
        path = base.source_file(hunk.path, module)
        if not path or (start := locate(hunk.new, hunk.after, base.texts[path])) is None:
            return None
        edit = {"path": path, "line": start + 1, "count": len(hunk.new)}
        if overlap([edit], edits):
            return None
        edits.append(edit)
    return edits


def overlap(edits: list[dict], others: list[dict]) -> bool:
    def lines(group: list[dict]) -> set[tuple[str, int]]:
        return {(edit["path"], edit["line"] + step) for edit in group for step in range(edit["count"] or 1)}

    return bool(lines(edits) & lines(others))


def origins_in(fix: Fix, older: Release, module: str) -> list[dict | None] | None:
    """The place of each hunk's old lines in a release. A hunk that only added lines has none."""
    origins = []
    for hunk in fix.hunks:
        if not hunk.old:
            origins.append(None)
            continue
        path = older.source_file(hunk.path, module)
        if not path or (start := locate(hunk.old, hunk.before, older.texts[path])) is None:
            return None
        origins.append({"path": path, "line": start + 1, "count": len(hunk.old)})
    return origins


def shipped(fix: Fix, name: str, module: str, read: set[str]) -> tuple[str | None, list[dict | None]] | None:
    """An older release that holds the old lines, and their places. One that has been read already is tried first."""
    if not any(hunk.old for hunk in fix.hunks):
        return None, [None] * len(fix.hunks)
    earlier = [version for version, time in published(name).items() if time < fix.time]
    for version in [one for one in earlier if one in read][-1:] + earlier[-1:]:
        read.add(version)
        if origins := origins_in(fix, read_release(name, version), module):
            return version, origins
    return None


def candidates(found: list[Fix], name: str, module: str, data_tests: str | None, funnel: Counter) -> list[dict]:
    """Each fix that can be undone, with its edits and tests in every release that can take it."""
    times = published(name)
    bases = possible_bases(times)
    read, results = set(bases), []
    for fix in reversed(found):  # oldest first, so that a release read for one fix can serve the next
        later = {version: read_release(name, version) for version in bases if times[version] > fix.time}
        places = {version: edits for version, base in later.items() if (edits := edits_in(fix, base, module))}
        if not places:
            continue
        funnel["stand in a later release"] += 1
        funnel["(stand in the newest release)"] += bases[0] in places
        tests = {version: later[version].tests_of(fix, data_tests) for version in places}
        if not any(files for files, _ in tests.values()):
            continue
        funnel["have their tests in it"] += 1
        if not (origin := shipped(fix, name, module, read)):
            continue
        funnel["have their old lines in an older release"] += 1
        shipped_in, origins = origin
        options = {
            version: {
                "edits": [edit | {"from": old} if old else edit for edit, old in zip(edits, origins, strict=True)],
                "files": tests[version][0],
                "names": tests[version][1],
            }
            for version, edits in places.items()
            if tests[version][0]
        }
        results.append({"id": f"{name}-{fix.id[:7]}", "shipped_in": shipped_in, "bases": options})
    return results[::-1]
