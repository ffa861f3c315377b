"""What a project says about itself: its README, its dependencies and its latest commits."""

import re
from pathlib import Path

from faultlens.base.credentials import masked_source
from faultlens.llm.prompting import clipped
from faultlens.project import git
from faultlens.project.sources import UnusableSource, read_bytes

_COMMITS = 15


def background_of(root: Path, tokens: int) -> str:
    readme = next(filter(None, (_text(root, f"README{suffix}") for suffix in (".md", ".rst", ".txt", ""))), "")
    listed = re.search(r"^dependencies\s*=\s*(\[.*?\])\s*$", _text(root, "pyproject.toml"), re.M | re.S)
    parts = [
        ("README", readme, tokens // 2),
        ("Packages that it needs", listed[1] if listed else _text(root, "requirements.txt"), tokens // 5),
        ("Latest commits", "\n".join(git.recent_subjects(root, _COMMITS)), tokens // 5),
    ]
    return "\n\n".join(
        f"## {title}\n{clipped(masked_source(text.strip()), room)}" for title, text, room in parts if text
    )


def _text(root: Path, name: str) -> str:
    """A link is not followed, since it could lead to any of the user's files."""
    try:
        return (
            ""
            if (root / name).is_symlink() or not (root / name).is_file()
            else read_bytes(root, name).decode("utf-8-sig", "replace")
        )
    except UnusableSource:
        return ""
