"""Every question that faultlens asks git. Nothing is written, and the repository's configuration is not trusted.

Paths are relative to `root`, which may lie below the top of its repository. Without git or a repository, a question
about history has an empty answer; one about a revision that the user named is an error.
"""

import io
import os
import re
import shlex
import shutil
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from faultlens.base.errors import FaultlensError

_TIMEOUT = 30.0
# Each of these would otherwise let `.git/config` name a program, write to the repository or reshape the output.
_SETTINGS = {
    "core.fsmonitor": "false",
    "core.hooksPath": os.devnull,
    "core.quotePath": "false",
    "diff.autoRefreshIndex": "false",
    "diff.mnemonicPrefix": "false",
    "diff.noprefix": "false",
    "gc.auto": "0",
    "log.showSignature": "false",
    "protocol.allow": "never",
    # Heads each hunk with the nearest definition; git's own default sees only those that are not indented.
    "diff.default.xfuncname": "^[ \t]*((async def|def|class) .*)$",
}
_PLAIN_DIFF = ("--no-color", "--no-ext-diff", "--no-textconv", "--ignore-submodules=all", "--relative")
# A git hook sets these for its own repository, which need not be the one that is asked about.
_INHERITED = frozenset({"GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_PREFIX", "GIT_COMMON_DIR", "GIT_CONFIG"})
_HEADINGS = re.compile(rb"^diff --git \S+/(\d+) \S+/(\d+)$|^@@ -(\d+),?(\d*) \+(\d+),?(\d*) @@", re.MULTILINE)
_BLAMED_LINE = re.compile(rb"^([0-9a-f]{40,}) \d+ (\d+).*\n(?:.*\n)*?committer-time (\d+)", re.MULTILINE)
FETCH_HISTORY = "Run `git fetch --unshallow`. On GitHub Actions, give actions/checkout `fetch-depth: 0`."


class CommitMessage(NamedTuple):
    """What a commit says of itself, and the files that it changed."""

    id: str
    subject: str
    body: str
    paths: list[str]


class ComparedFile(NamedTuple):
    """A file that differs. A hunk has the number of lines above it and its own, in the old file and in the new."""

    old_path: str
    path: str
    hunks: list[tuple[int, int, int, int]]


def repository_root(folder: Path) -> Path | None:
    """The top of the working tree that holds `folder`."""
    return next((top for top in (folder, *folder.parents) if os.path.exists(top / ".git")), None)


def storage_folders(root: Path) -> list[Path]:
    """The repository's git folder and its common folder, which differ in a linked worktree. Empty outside one."""
    listing = os.fsdecode(_output(root, "rev-parse", "--git-dir", "--git-common-dir") or b"")
    return [(root / name).resolve() for name in listing.splitlines()]


def user_settings(root: Path) -> dict[str, str]:
    """The few of the user's own settings that git needs to make a commit as it would for them."""
    done = _run(
        root, ["config", "--global", "--includes", "--get-regexp", r"^(user\.(name|email)|init\.defaultbranch)$"]
    )
    lines = os.fsdecode(done.stdout).splitlines() if done else []
    return {key: value for key, _, value in (line.partition(" ") for line in lines)}


def prefix(root: Path) -> str:
    """The path from the top of the working tree to `root`."""
    return root.relative_to(repository_root(root) or root).as_posix()


def refusal(root: Path) -> FaultlensError | None:
    """Why git will not read the repository that holds `root`, if the reason is its `safe.directory` check."""
    top = repository_root(root)
    done = _run(root, ["rev-parse", "--git-dir"]) if top else None
    if done is None or b"safe.directory" not in done.stderr:
        return None
    return FaultlensError(
        f"git refuses to read the repository at {top}, because it belongs to another user.",
        f"If you trust it, run: git config --global --add safe.directory {shlex.quote(str(top))}",
    )


def ignored_paths(root: Path) -> frozenset[str] | None:
    """The untracked files and folders (ending in `/`) that git ignores. None if git cannot say, or ignores `root`."""
    listing = _output(root, "ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
    return None if listing is None or "./" in _names(listing) else frozenset(_names(listing))


def untracked_files(root: Path, patterns: Sequence[str] = ()) -> frozenset[str]:
    """The files that git neither tracks nor ignores."""
    return frozenset(_names(_output(root, "ls-files", "-z", "--others", "--exclude-standard", "--", *patterns)))


def head(root: Path) -> str | None:
    """The id of the commit that is checked out."""
    return _commit_named(root, "HEAD")


def resolve(root: Path, revision: str) -> str:
    """The full id of the commit that a branch, tag or id names."""
    if commit := _commit_named(root, revision):
        return commit
    unknown = f"git knows no such revision in {root}: {revision}."
    if is_shallow(root):
        raise FaultlensError(f"{unknown} This is a shallow clone, which has only the latest commits.", FETCH_HISTORY)
    if _run(root, ["version"]) is None:
        raise FaultlensError(f"Cannot look for {revision}: git is not installed.", "Install it, or put it on PATH.")
    raise refusal(root) or FaultlensError(unknown, "Name a branch, tag or commit of the project's repository.")


def branch_point(root: Path, revision: str) -> str:
    """The last commit that HEAD shares with `revision`, or `revision` itself if their histories are unrelated."""
    commit = resolve(root, revision)
    shared = _text(root, "merge-base", commit, "HEAD").strip()
    if shared == commit or not is_shallow(root):
        return shared or commit
    for oldest in _text(root, "rev-list", "--max-parents=0", "HEAD").split():
        # A commit still names its parents where the clone is cut off, as the merge of a pull request does.
        if f"\nparent {commit}\n" in _text(root, "cat-file", "commit", oldest).partition("\n\n")[0]:
            return commit
    if shared:
        # A later shared commit can only hide behind a cut that is no older than this one.
        time = _log(root, "-n1", "--format=%ct", shared).strip()
        if not _text(root, "rev-list", "--max-parents=0", f"--max-age={time}", "HEAD", commit, f"^{shared}"):
            return shared
    raise FaultlensError(
        f"This is a shallow clone, which lacks the commit at which your work left {revision}.", FETCH_HISTORY
    )


def diff_from(root: Path, commit: str, patterns: Sequence[str]) -> bytes | None:
    """The patch, without context, from `commit` to the files on disk. None without git, or before the first commit."""
    options = ("-U0", "--inter-hunk-context=0", "-M", "--ignore-space-at-eol", "--dst-prefix=b/")
    return _output(root, "diff", *_PLAIN_DIFF, *options, commit, "--", *patterns, settings=_without_filters(root))


def edits_towards(root: Path, commit: str) -> dict[str, bytes | None]:
    """The content at `commit` of each tracked file that is different on disk; None if the commit lacks it."""
    options = ("-z", "--raw", "--no-renames", *_PLAIN_DIFF)
    fields = _names(_output(root, "diff-index", *options, commit, "--", settings=_without_filters(root)))
    edits: dict[str, bytes | None] = {}
    blobs = {}
    for status, path in zip(fields[::2], fields[1::2], strict=True):
        old_mode, new_mode, blob, *_ = status.removeprefix(":").split()
        if old_mode.startswith("100"):  # a regular file
            blobs[path] = blob
        elif old_mode == "000000" and new_mode.startswith("100"):
            edits[path] = None
    for path, data in zip(blobs, _read_blobs(root, list(blobs.values())), strict=True):
        # git also lists files that were only touched. It holds only a pointer to a file of Git LFS.
        if not _has_content(root / path, data) and not data.startswith(b"version https://git-lfs."):
            edits[path] = data
    return edits


def compare(old: Mapping[str, bytes | None], new: Mapping[str, bytes | None]) -> list[ComparedFile]:
    """How files differ, whichever line ends they have. Both sides name the same paths, with None for a missing file."""
    paths = list(old)
    if not paths:
        return []
    if shutil.which("git") is None:
        return [ComparedFile(path, path, _hunks_without_git(old[path], new[path])) for path in sorted(paths)]
    with tempfile.TemporaryDirectory(prefix="faultlens-") as folder:
        for side, files in (("old", old), ("new", new)):
            Path(folder, side).mkdir()
            for number, path in enumerate(paths):  # numbers for names, which git need not quote
                if (data := files[path]) is not None:
                    Path(folder, side, str(number)).write_bytes(data.replace(b"\r\n", b"\n"))
        options = ("--no-index", "--no-color", "--no-ext-diff", "--no-textconv", "-U0", "--inter-hunk-context=0", "-M")
        done = _run(Path(folder), ["diff", *options, "old", "new"])
    if done is None or done.returncode > 1:
        raise FaultlensError("git could not compare the changed files.", "Commit the largest of them, or ignore them.")
    compared: list[ComparedFile] = []
    for old_number, number, old_line, old_count, line, count in _HEADINGS.findall(done.stdout):
        if number:
            compared.append(ComparedFile(paths[int(old_number)], paths[int(number)], []))
        else:
            compared[-1].hunks.append((*_span(old_line, old_count), *_span(line, count)))
    return sorted(compared, key=lambda file: file.path)


def _hunks_without_git(old: bytes | None, new: bytes | None) -> list[tuple[int, int, int, int]]:
    from difflib import SequenceMatcher

    before, after = (list(io.BytesIO((data or b"").replace(b"\r\n", b"\n"))) for data in (old, new))
    changes = (row[1:] for row in SequenceMatcher(None, before, after).get_opcodes() if row[0] != "equal")
    return [(old_start, old_end - old_start, start, end - start) for old_start, old_end, start, end in changes]


def _span(line: bytes, count: bytes) -> tuple[int, int]:
    """git gives the first line of a range, but the line above an empty one."""
    return (int(line), 0) if count == b"0" else (int(line) - 1, int(count or 1))


def first_parent_line(root: Path, tip: str, limit: int, paths: Sequence[str] = ()) -> list[str]:
    """Ids from `tip` back, newest first. With `paths`, only the commits that change one of them."""
    return _text(root, "--literal-pathspecs", "rev-list", f"-n{limit}", "--first-parent", tip, "--", *paths).split()


def parents_of(root: Path, commit: str) -> list[str]:
    return _text(root, "rev-parse", f"{commit}^@").split()


def subject_of(root: Path, commit: str) -> str:
    return _log(root, "-n1", "--format=%s", commit, "--").strip()


def last_to_write(root: Path, path: str, lines: Sequence[int]) -> dict[int, tuple[str, int]]:
    """For lines of a file on disk, the id and the time of the commit on the first-parent line that wrote each."""
    options = ("--line-porcelain", "--first-parent", "--no-textconv", *(f"-L{line},{line}" for line in lines))
    listing = _output(root, "blame", *options, "--", path, settings=_without_filters(root)) or b""
    return {int(line): (commit.decode(), int(time)) for commit, line, time in _BLAMED_LINE.findall(listing)}


def recent_commits(root: Path, limit: int) -> list[str]:
    """Ids, newest first. Merges are left out, and so is a first commit, which seems to add every file."""
    return _text(root, "rev-list", f"-n{limit}", "--min-parents=1", "--max-parents=1", "HEAD", "--").split()


def recent_subjects(root: Path, limit: int) -> list[str]:
    return _log(root, f"-n{limit}", "--no-merges", "--format=%s").splitlines()


def recent_fixes(root: Path, limit: int) -> list[tuple[str, str]]:
    """The subject and the patch to Python files of each commit whose message speaks of a fix, newest first."""
    options = ("--min-parents=1", "--max-parents=1", "-i", "-E", r"--grep=\b(fix|bug)", "-U2", "--format=%x00%s")
    return _headed(_log(root, f"-n{limit}", *options, "HEAD", "--", "*.py"))


def messages_of(root: Path, commits: Sequence[str]) -> list[CommitMessage]:
    options = ("--no-walk=unsorted", "--no-renames", "--name-only", "-z", "--format=%x01%H%x02%s%x02%b%x02")
    messages = []
    for entry in _log(root, *options, *commits, "--").split("\x01"):
        if len(fields := entry.split("\x02")) == 4:
            commit, subject, body, listing = fields
            messages.append(CommitMessage(commit, subject, body, listing.lstrip("\0\n").split("\0")[:-1]))
    return messages


def patches_of(root: Path, commits: Sequence[str]) -> dict[str, str]:
    """What each commit did to Python files, without context."""
    if not commits:
        return {}
    options = ("--no-walk=unsorted", "--no-renames", "-U0", "--ignore-space-at-eol", "--format=%x00%H")
    return dict(_headed(_log(root, *options, *commits, "--", "*.py")))


def _commit_named(root: Path, revision: str) -> str | None:
    return _text(root, "rev-parse", "--verify", "--quiet", "--end-of-options", f"{revision}^{{commit}}").strip() or None


def is_shallow(root: Path) -> bool:
    return _text(root, "rev-parse", "--is-shallow-repository").strip() == "true"


def _read_blobs(root: Path, ids: list[str]) -> list[bytes]:
    replies = io.BytesIO(_output(root, "cat-file", "--batch", stdin="\n".join(ids).encode()) or b"")
    contents = []
    for _ in ids:
        header = replies.readline().split()
        if len(header) != 3:
            raise FaultlensError(
                f"The repository at {root} lacks the files of that revision.",
                "If it is a partial clone, run `git fetch --refetch --no-filter`.",
            )
        contents.append(replies.read(int(header[2]) + 1)[:-1])
    return contents


def _has_content(file: Path, data: bytes) -> bool:
    """Whichever line ends the checkout has."""
    try:
        return file.is_file() and file.read_bytes().replace(b"\r\n", b"\n") == data.replace(b"\r\n", b"\n")
    except OSError:
        return False


def _without_filters(root: Path) -> dict[str, str]:
    """For commands that read working files. git has no switch for all content filters, so each is emptied by name."""
    keys = _names(_output(root, "config", "-z", "--name-only", "--get-regexp", r"^filter\."))
    off = {"clean": "", "smudge": "", "process": "", "required": "false"}
    return _SETTINGS | {f"{key.rpartition('.')[0]}.{name}": value for key in keys for name, value in off.items()}


def _headed(log: str) -> list[tuple[str, str]]:
    """The first line and the rest of each entry, in a log whose entries start with a zero byte."""
    return [entry.partition("\n")[::2] for entry in log.split("\0")[1:]]


def _names(listing: bytes | None) -> list[str]:
    return os.fsdecode(listing or b"").split("\0")[:-1]


def _log(root: Path, *args: str) -> str:
    return _text(root, "log", *_PLAIN_DIFF, "--encoding=UTF-8", *args)


def _text(root: Path, *args: str) -> str:
    return (_output(root, *args) or b"").decode("utf-8", "replace")


def _output(root: Path, *args: str, stdin: bytes = b"", settings: dict[str, str] = _SETTINGS) -> bytes | None:
    """None on any failure."""
    done = _run(root, args, stdin, settings) if repository_root(root) else None
    return done.stdout if done and done.returncode == 0 else None


def _run(
    root: Path, args: Sequence[str], stdin: bytes = b"", settings: dict[str, str] = _SETTINGS
) -> subprocess.CompletedProcess[bytes] | None:
    env = {name: value for name, value in os.environ.items() if name not in _INHERITED}
    env.update(GIT_OPTIONAL_LOCKS="0", GIT_TERMINAL_PROMPT="0", GIT_NO_LAZY_FETCH="1", GIT_ALLOW_PROTOCOL="none")
    options = []
    for number, (key, value) in enumerate(settings.items()):
        if "=" in key:  # `-c` would split such a key in the wrong place
            env[f"FAULTLENS_GIT_{number}"] = value
            options.append(f"--config-env={key}=FAULTLENS_GIT_{number}")
        else:
            options += ["-c", f"{key}={value}"]
    try:
        command = ["git", "--no-pager", *options, *args]
        return subprocess.run(command, cwd=root, env=env, input=stdin, capture_output=True, timeout=_TIMEOUT)
    except (OSError, ValueError, subprocess.TimeoutExpired):
        return None
