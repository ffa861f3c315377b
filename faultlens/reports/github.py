"""Annotations in the form that GitHub Actions reads from a step's output."""

import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from faultlens.base.secrets import mask_secrets
from faultlens.base.text import counted, printable, printable_lines
from faultlens.project import git

Level = Literal["error", "warning", "notice"]

_SHOWN_PER_LEVEL = 10  # in one step; GitHub drops the others without a word
_IN_MESSAGE = str.maketrans({"%": "%25", "\n": "%0A"})
_IN_PROPERTY = str.maketrans({"%": "%25", ":": "%3A", ",": "%2C"})


@dataclass(frozen=True)
class Annotation:
    """A remark on some lines of a file. `path` is relative to the project's root."""

    level: Level
    title: str
    text: str
    path: str
    line: int
    end_line: int | None = None
    column: int | None = None
    end_column: int | None = None


def workflow_commands(annotations: Sequence[Annotation], root: Path) -> str:
    """The first annotations of each level as commands. The rest are lines for the log, and a notice says so."""
    room: Counter[Level] = Counter({"error": _SHOWN_PER_LEVEL, "warning": _SHOWN_PER_LEVEL, "notice": _SHOWN_PER_LEVEL})
    if Counter(one.level for one in annotations) - room:
        room["notice"] -= 1
    folder = root.relative_to(checkout_root(root))
    commands, logged = [], []
    for one in annotations:
        path = (folder / one.path).as_posix()
        room[one.level] -= 1
        if room[one.level] >= 0:
            commands.append(_command(one, path))
        else:
            logged.append(log_line(f"{one.level} at {path}:{one.line}: {one.title}: {' '.join(one.text.splitlines())}"))
    if logged:
        rest = counted(len(logged), "more result")
        commands.append(f"::notice title=faultlens::GitHub shows few annotations; this step's log has {rest}.\n")
    return "".join(commands + logged)


def log_line(text: str) -> str:
    """A line that is no command, if it starts with our own words. GitHub obeys `##[` anywhere in a line."""
    return printable(mask_secrets(text)).replace("##[", "## [") + "\n"


def checkout_root(root: Path) -> Path:
    """The folder that GitHub takes paths to be relative to: the top of the repository, which may lie above `root`."""
    named = os.environ.get("GITHUB_WORKSPACE")
    if not named or not root.is_relative_to(workspace := Path(named).resolve()):
        return git.repository_root(root) or root
    # The checkout may lie in a folder of the workspace, and the project in one of its submodules.
    outermost_first = (folder for folder in (*reversed(root.parents), root) if folder.is_relative_to(workspace))
    return next((folder for folder in outermost_first if git.repository_root(folder) == folder), workspace)


def _command(one: Annotation, path: str) -> str:
    """Nothing in the annotation's text, title or path can start another command."""
    properties = {"title": mask_secrets(one.title), "file": path, "line": one.line, "endLine": one.end_line}
    if one.end_line in (None, one.line):  # GitHub drops an annotation that has columns and spans lines
        properties |= {"col": one.column, "endColumn": one.end_column}
    listed = ",".join(
        f"{key}={printable(str(value)).translate(_IN_PROPERTY)}"
        for key, value in properties.items()
        if value is not None
    )
    return f"::{one.level} {listed}::{printable_lines(mask_secrets(one.text)).translate(_IN_MESSAGE)}\n"
