"""Read a git history for small commits that say that they fix a bug. Nothing in the history is run."""

import re
import subprocess
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

SINCE = "2012-01-01"
MAX_FILES, MAX_HUNKS, MAX_LINES = 2, 4, 30
SAYS_FIX = re.compile(
    r"(?i)\b(\w*fix(e[sd]|ing)?|bugs?|regression|crash\w*|incorrect(ly)?|wrong(ly)?|broken?|correct(s|ed|ly)?|properly"
    r"|prevent\w*|avoid\w*|handle[sd]?|fail(s|ed|ing|ure)?|(resolve|close)[sd]?:? #\d+|(?-i:[A-Z]\w+Error))\b"
    r"|^(\S+: )?(don'?t|do not|ensure|make sure|preserve|respect|stop)\b"
)
NOT_A_BUG = re.compile(
    r"(?i)^\W*(\S+: )?(feat\w*|enh|add(s|ed|ing)?(?! (a )?(missing|fix|(regression |unit |failing )?test))"
    r"|implement\w*|introduce\w*|support|refactor\w*|renam\w+|revert|perf)\b"
    r"|\b(typos?|docs?|lint|flake8|mypy|spelling|deprecat\w+|(add\w*|new) support)\b"
)
TEST_PATH = re.compile(r"(^|/)(\w*tests?|testing|testsuite)/|(^|/)((unit)?tests?_\w+|\w+_tests?|tests?)\.py$")
TEST_FUNCTION = re.compile(r"\s*(?:async )?def (test\w*)")
HUNK = re.compile(r"^@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@", re.MULTILINE)
DEFINITION = re.compile(r"def |class |@|\w+(: .*)? = ")
# Old files are often Python 2, which `ast` cannot parse.
STRING_OR_IMPORT = re.compile(
    r"""#.*|(?P<long>\"\"\"(?s:.*?)\"\"\"|'''(?s:.*?)''')|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'"""
    r"|\n[ \t]*(?P<imports>(?:from [\w.]+ )?import (?:\([^)]*\)|.*))"
)


@dataclass(frozen=True)
class Hunk:
    """One change of code: the file before and after it, and the indexes of its lines in each."""

    path: str
    before: list[str]
    old: range
    after: list[str]
    new: range


@dataclass(frozen=True)
class Fix:
    """A commit that says that it fixes a bug, with the test files and test functions that it touched."""

    id: str
    time: int
    hunks: list[Hunk]
    test_files: list[str]
    test_names: set[str]


def git(clone: Path, *arguments: str) -> str:
    done = subprocess.run(["git", "-C", clone, *arguments], capture_output=True)
    return done.stdout.decode("utf-8", "replace").replace("\r\n", "\n")


def says_fix(message: str) -> bool:
    """The subject of a merged pull request is the line after "Merge ..."."""
    lines = [line for line in message.split("\n") if line.strip()] or [""]
    if lines[0].startswith("Merge ") and len(lines) > 1:
        lines = [*lines[1:], lines[0].replace("_", " ")]
    return bool(SAYS_FIX.search("\n".join(lines))) and not NOT_A_BUG.search(lines[0])


def code_lines(lines: list[str]) -> set[int]:
    """The indexes of the lines that are not blank, a comment, a docstring or an import."""
    found = {index for index, line in enumerate(lines) if line.lstrip()[:1] not in ("", "#")}
    text = "\n" + "\n".join(lines)
    index, counted = -1, 0
    for match in STRING_OR_IMPORT.finditer(text):
        if not (group := match.lastgroup):
            continue
        start = match.start(group)
        index, counted = index + text.count("\n", counted, start), start
        opens_line = lines[index].lstrip().lstrip("ru").startswith(match[group][:3])
        is_argument = index > 0 and lines[index - 1].rstrip().endswith(("(", ",", "[", "\\"))
        if group == "imports" or (opens_line and not is_argument):
            found -= set(range(index, index + match[group].count("\n") + 1))
    return found


def spans(diff: str) -> list[tuple[range, range]]:
    def as_span(line: str, count: str) -> range:
        size = int(count or 1)
        start = int(line) - 1 if size else int(line)
        return range(start, start + size)

    return [(as_span(*numbers[:2]), as_span(*numbers[2:])) for numbers in HUNK.findall(diff)]


def trimmed(span: range, code: set[int]) -> range:
    inside = code.intersection(span)
    return range(min(inside), max(inside) + 1) if inside else span


def code_hunks(path: str, before: list[str], after: list[str], diff: str) -> Iterator[tuple[Hunk, int]]:
    """The hunks that change behaviour, each with its count of lines of code. New names of the module stay defined."""
    old_code, new_code = code_lines(before), code_lines(after)
    for old, new in spans(diff):
        removed, added = old_code.intersection(old), new_code.intersection(new)
        if removed or (added and not DEFINITION.match(after[min(added)])):
            # A comment that only added code brought goes with it, or it would mark the place.
            new_lines = trimmed(new, new_code) if removed and len(old) > len(removed) else new
            yield Hunk(path, before, trimmed(old, old_code), after, new_lines), len(removed) + len(added)


def touched_tests(after: list[str], diff: str) -> set[str]:
    """The test functions in and around each hunk: a new case may stand in the decorator of the one below."""
    starts = [(index, found[1]) for index, line in enumerate(after) if (found := TEST_FUNCTION.match(line))]
    names = set()
    for _, new in spans(diff):
        if inside := [name for index, name in starts if index in new]:
            names.update(inside)
        else:
            names.update([name for index, name in starts if index < new.start][-1:])
            names.update([name for index, name in starts if index >= new.start][:1])
    return names


def small_fix(clone: Path, commit: str, time: int, sources: list[str], tests: list[str]) -> Fix | None:
    modules = [path for path in tests if path.endswith(".py")][:5]
    whole = git(clone, "diff", "-U0", "--no-ext-diff", "--no-renames", f"{commit}^", commit, "--", *sources, *modules)
    diffs = {part.split(" ", 1)[0]: part for part in ("\n" + whole).split("\ndiff --git a/")[1:]}
    changes = [span for path in sources for span in spans(diffs.get(path, ""))]
    if len(changes) > 3 * MAX_HUNKS or sum(len(old) + len(new) for old, new in changes) > 4 * MAX_LINES:
        return None  # too large even if most of it is comments

    def lines(revision: str, path: str) -> list[str]:
        return git(clone, "cat-file", "blob", f"{revision}:{path}").split("\n")

    sized = [
        pair
        for path in sources
        for pair in code_hunks(path, lines(f"{commit}^", path), lines(commit, path), diffs.get(path, ""))
    ]
    if not 0 < len(sized) <= MAX_HUNKS or sum(size for _, size in sized) > MAX_LINES:
        return None
    names = {name for path in modules for name in touched_tests(lines(commit, path), diffs.get(path, ""))}
    return Fix(commit, time, [hunk for hunk, _ in sized], tests, names)


def fixes(clone: Path, module: str, funnel: Counter, most: int) -> list[Fix]:
    """Newest first. A merge counts as one change, since a branch often has its test and its fix in two commits."""
    options = [f"--since={SINCE}", "--diff-merges=first-parent", "--no-renames", "--name-only", "--max-count=6000"]
    found = []
    for entry in git(clone, "log", *options, "--format=%x00%H %ct%n%B%x01").split("\0")[1:]:
        head, _, names = entry.partition("\x01")
        stamp, _, message = head.partition("\n")
        funnel["commits"] += 1
        tests = [path for path in names.split() if TEST_PATH.search(path)]
        sources = [path for path in names.split() if path.endswith(".py") and path not in tests]
        sources = [path for path in sources if {module, f"{module}.py"}.intersection(PurePosixPath(path).parts[:2])]
        if not tests or not 0 < len(sources) <= MAX_FILES:
            continue
        funnel["change tests and one or two source files"] += 1
        if not says_fix(message):
            continue
        funnel["say that they fix a bug"] += 1
        if fix := small_fix(clone, stamp.split()[0], int(stamp.split()[1]), sources, tests):
            funnel["are small"] += 1
            found.append(fix)
            if len(found) == most:
                break
    return found
