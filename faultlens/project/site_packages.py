"""Where the packages that a project depends on are installed, found without running any Python."""

import os
from pathlib import Path

ENVIRONMENT_NAMES = (".venv", "venv", "env", ".conda")


def site_packages_of(environment: Path) -> Path | None:
    found = (one for pattern in ("lib/*/site-packages", "Lib/site-packages") for one in environment.glob(pattern))
    return max(found, default=None)


def installed_packages(root: Path) -> tuple[str, int]:
    """The folder of the project's own environment, or else of the active one, and when it last changed."""
    active = os.environ.get("VIRTUAL_ENV")
    for environment in [*(root / name for name in ENVIRONMENT_NAMES), *([Path(active)] if active else [])]:
        if (folder := site_packages_of(environment)) and os.path.isdir(folder):
            return str(folder), folder.stat().st_mtime_ns
    return "", 0
