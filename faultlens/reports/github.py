"""Annotations in the form that GitHub Actions reads from a step's output."""

import os
from pathlib import Path
from typing import Literal

from faultlens.base.secrets import mask_secrets
from faultlens.base.text import printable, printable_lines

Level = Literal["error", "warning", "notice"]

_IN_MESSAGE = str.maketrans({"%": "%25", "\n": "%0A"})
_IN_PROPERTY = str.maketrans({"%": "%25", ":": "%3A", ",": "%2C"})


def annotation(
    level: Level,
    text: str,
    *,
    title: str,
    path: str,
    line: int,
    end_line: int | None = None,
    column: int | None = None,
    end_column: int | None = None,
) -> str:
    """One line of output, with its line end. Nothing in `text`, `title` or `path` can start another command."""
    if end_line not in (None, line):  # GitHub drops an annotation that has columns and spans lines
        column = end_column = None
    properties = {
        "title": mask_secrets(title),
        "file": path,
        "line": line,
        "endLine": end_line,
        "col": column,
        "endColumn": end_column,
    }
    listed = ",".join(
        f"{key}={printable(str(value)).translate(_IN_PROPERTY)}"
        for key, value in properties.items()
        if value is not None
    )
    return f"::{level} {listed}::{printable_lines(mask_secrets(text)).translate(_IN_MESSAGE)}\n"


def workspace_path(root: Path, path: str) -> str:
    """`path` as GitHub wants it: relative to the repository, which may lie above the project's root."""
    workspace = Path(os.environ.get("GITHUB_WORKSPACE") or root).resolve()
    return (root.relative_to(workspace) / path).as_posix() if root.is_relative_to(workspace) else path
