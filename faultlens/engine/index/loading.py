"""Building a project's index, from the cache as far as it goes."""

from collections.abc import Iterable, Sequence

from faultlens.engine.cache.analyses import Analysis, analyse
from faultlens.engine.index.definitions import DEFINITIONS
from faultlens.engine.index.resolution import Index
from faultlens.project.snapshot import Snapshot


def load_index(snapshot: Snapshot, *, also: Sequence[Analysis] = (), paths: Iterable[str] | None = None) -> Index:
    """Index `paths`, or else all of the snapshot's Python files. The analyses in `also` share the one parse."""
    skipped = snapshot.discovery.skipped if paths is None else ()
    wanted = snapshot.files() if paths is None else paths
    files = sorted({path for path in wanted if snapshot.edits.get(path, b"") is not None})
    analysed = analyse(snapshot, files, [DEFINITIONS, *also])
    return Index(snapshot, files, analysed, (*skipped, *analysed.warnings))
