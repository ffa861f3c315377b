"""`faultlens.document`: a project's documentation, and the docstrings that it lacks."""

from collections.abc import Iterable

from faultlens.documentation.describing import document_paths
from faultlens.llm.options import AnyModel
from faultlens.project.root import StrPath
from faultlens.project.targets import as_paths
from faultlens.results.documents import Documentation


def document(
    paths: StrPath | Iterable[StrPath] = ".",
    *,
    model: AnyModel | None = None,
    write: bool = False,
    dry_run: bool = False,
    trace: StrPath | None = None,
) -> Documentation:
    """Describe files and folders. No project code is run.

    `write` adds missing Python docstrings; with `dry_run` they are not written.
    Raises FaultlensError if it cannot start.
    """
    return document_paths(as_paths(paths), model=model, write=write, dry_run=dry_run, trace=trace)
