"""Read-only questions to git, in a repository whose configuration is not trusted."""

import os
import subprocess
from pathlib import Path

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


def run_git(root: Path, *args: str, timeout: float = 30.0) -> bytes | None:
    """The output of `git ARGS` in `root`, or None without git or a repository, on failure and on timeout.

    The first of `args` is the subcommand.
    """
    command, *rest = args
    settings = dict(_SETTINGS)
    if command in _READS_WORKING_FILES:
        settings.update(_disabled_filters(root, timeout))
    return _run(root, [command, *_SAFE_OPTIONS.get(command, ()), *rest], settings, timeout)


def _disabled_filters(root: Path, timeout: float) -> dict[str, str]:
    """git has no switch for all content filters, so each one that is configured is emptied by name."""
    listing = _run(root, ["config", "-z", "--name-only", "--get-regexp", r"^filter\."], _SETTINGS, timeout) or b""
    drivers = {os.fsdecode(key).rpartition(".")[0] for key in listing.split(b"\0") if key}
    off = {"clean": "", "smudge": "", "process": "", "required": "false"}
    return {f"{driver}.{key}": value for driver in drivers for key, value in off.items()}


def _run(root: Path, args: list[str], settings: dict[str, str], timeout: float) -> bytes | None:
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
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            timeout=timeout,
        )
    except (OSError, ValueError, subprocess.TimeoutExpired):
        return None
    return done.stdout if done.returncode == 0 else None
