"""Building a project's index, from the cache as far as it goes."""

from collections.abc import Mapping, Sequence

from faultlens.engine.cache.analyses import Analysis, analyse
from faultlens.engine.index.definitions import DEFINITIONS
from faultlens.engine.index.resolution import Index
from faultlens.project.discovery import Discovery, discover
from faultlens.project.root import Project


def load_index(
    project: Project,
    *,
    also: Sequence[Analysis] = (),
    paths: Sequence[str] | None = None,
    overlay: Mapping[str, bytes] | None = None,
) -> Index:
    """Index `paths`, or else all that discovery finds. The analyses in `also` come from the same parse."""
    found = discover(project) if paths is None else Discovery(tuple(paths), ())
    files = sorted({*found.files, *(overlay or ())})
    analyses = analyse(project.root, files, [DEFINITIONS, *also], overlay=overlay)
    warnings = (*found.skipped, *(failure.warning(path) for path, failure in analyses.failures.items()))
    return Index(project.root, files, analyses, warnings, overlay)
