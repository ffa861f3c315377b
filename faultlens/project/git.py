"""Read-only questions to git, in a repository whose configuration is not trusted."""

import io
import os
import subprocess
from pathlib import Path

from faultlens.base.errors import FaultlensError

# Each of these would otherwise let `.git/config` name a program, write to the repository or reshape the output.
_SETTINGS = {
    "core.fsmonitor": "false",
    "core.hooksPath": os.devnull,
    "core.quotePath": "false",
    "color.ui": "never",
    "color.diff": "never",
    "diff.autoRefreshIndex": "false",
    "diff.ignoreSubmodules": "all",
    "diff.mnemonicPrefix": "false",
    "diff.noprefix": "false",
    "diff.submodule": "short",
    "gc.auto": "0",
    "log.showSignature": "false",
    "protocol.allow": "never",
}
# Heads each hunk with the nearest definition; git's own default sees only those that are not indented.
_SETTINGS["diff.default.xfuncname"] = "^[ \t]*((async def|def|class) .*)$"
_SAFE_DIFF = ("--no-ext-diff", "--no-textconv", "--ignore-submodules=all")
_SAFE_OPTIONS = {
    "blame": ("--no-textconv",),
    "diff": _SAFE_DIFF,
    "diff-files": _SAFE_DIFF,
    "diff-index": _SAFE_DIFF,
    "diff-tree": _SAFE_DIFF,
    "log": _SAFE_DIFF,
    "show": _SAFE_DIFF,
    "status": ("--ignore-submodules=all",),
}
_READS_WORKING_FILES = frozenset({"blame", "diff", "diff-files", "diff-index", "ls-files", "status"})
# A git hook sets these for its own repository, which need not be the one that is asked about.
_INHERITED = frozenset({"GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_PREFIX", "GIT_COMMON_DIR", "GIT_CONFIG"})


def resolve(root: Path, revision: str) -> str:
    """The full id of the commit that a branch, tag or id names."""
    commit = run_git(root, "rev-parse", "--verify", "--quiet", "--end-of-options", f"{revision}^{{commit}}")
    if not commit:
        raise FaultlensError(
            f"git knows no such revision in {root}: {revision}.",
            "Name a branch, tag or commit of the project's repository. In a shallow clone, fetch it first.",
        )
    return commit.decode().strip()


def untracked_files(root: Path) -> frozenset[str]:
    """The files that git neither tracks nor ignores."""
    return frozenset(_names(run_git(root, "ls-files", "-z", "--others", "--exclude-standard")))


def edits_towards(root: Path, commit: str) -> dict[str, bytes | None]:
    """The content at `commit` of each tracked file that is different on disk; None if the commit lacks it."""
    fields = _names(run_git(root, "diff-index", "-z", "--raw", "--relative", "--no-renames", commit, "--"))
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


def _read_blobs(root: Path, ids: list[str]) -> list[bytes]:
    replies = io.BytesIO(run_git(root, "cat-file", "--batch", stdin="".join(f"{id}\n" for id in ids).encode()) or b"")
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


def _names(listing: bytes | None) -> list[str]:
    return os.fsdecode(listing or b"").split("\0")[:-1]


def run_git(root: Path, *args: str, timeout: float = 30.0, stdin: bytes = b"") -> bytes | None:
    """The output of `git ARGS` in `root`, or None without git or a repository, on failure and on timeout.

    The first of `args` is the subcommand.
    """
    command, *rest = args
    settings = dict(_SETTINGS)
    if command in _READS_WORKING_FILES:
        settings.update(_disabled_filters(root, timeout))
    return _run(root, [command, *_SAFE_OPTIONS.get(command, ()), *rest], settings, timeout, stdin)


def _disabled_filters(root: Path, timeout: float) -> dict[str, str]:
    """git has no switch for all content filters, so each one that is configured is emptied by name."""
    listing = _run(root, ["config", "-z", "--name-only", "--get-regexp", r"^filter\."], _SETTINGS, timeout) or b""
    drivers = {os.fsdecode(key).rpartition(".")[0] for key in listing.split(b"\0") if key}
    off = {"clean": "", "smudge": "", "process": "", "required": "false"}
    return {f"{driver}.{key}": value for driver in drivers for key, value in off.items()}


def _run(root: Path, args: list[str], settings: dict[str, str], timeout: float, stdin: bytes = b"") -> bytes | None:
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
        done = subprocess.run(
            ["git", "--no-pager", *options, *args],
            cwd=root,
            env=env,
            input=stdin,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            timeout=timeout,
        )
    except (OSError, ValueError, subprocess.TimeoutExpired):
        return None
    return done.stdout if done.returncode == 0 else None
