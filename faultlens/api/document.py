"""`faultlens.document`: a project's documentation, and the docstrings that it lacks."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

from faultlens.api.reading import read_project
from faultlens.base.errors import FaultlensError
from faultlens.base.trace import open_trace
from faultlens.documentation.describing import describe_file
from faultlens.engine.edits import UnfaithfulEdit, write_source
from faultlens.execution.options import quietly
from faultlens.llm.connection import announcement, connect
from faultlens.llm.options import AnyModel
from faultlens.project.root import StrPath
from faultlens.project.sources import Source, UnusableSource, read_source
from faultlens.project.targets import as_paths
from faultlens.results.documents import Documentation


@dataclass(frozen=True, kw_only=True)
class Request:
    paths: StrPath | Iterable[StrPath]
    model: AnyModel | None
    write: bool
    dry_run: bool
    trace: StrPath | None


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
    return describe(Request(**locals()), quietly, quietly)


def describe(request: Request, show: Callable[[str], None], announce: Callable[[str], None]) -> Documentation:
    connection, reading = connect(request.model), read_project(as_paths(request.paths))
    project, atlas, warnings = reading.targets.project, reading.atlas, list(reading.targets.warnings)
    sources, components = {}, []
    for path in reading.files:
        try:
            sources[path] = read_source(project.root, path)
            if path not in atlas.parts:
                raise UnusableSource("it is too large, minified or nested too deeply")
            components.append(describe_file(atlas, sources[path]))
        except (UnusableSource, SyntaxError) as reason:
            warnings.append(f"{path} was skipped: {reason}.")
    if not components:
        raise FaultlensError(" ".join(warnings), "Nothing else was given to document.")
    own = {one.path for one in components}
    dependencies = tuple(
        one for one in atlas.dependencies if one[0] in own and (one[1] in own or not reading.has_a_folder)
    )
    result = Documentation(root=project.root, components=tuple(components), dependencies=dependencies)
    with open_trace(request.trace) as trace:
        if connection:
            from faultlens.documentation.documenting import calls_needed, with_explanations
            from faultlens.llm.code import MaskedCode

            client = connection.client(trace)
            code = MaskedCode(project, paths=[*reading.targets.context, *reading.targets.foreign])
            announcement(client, calls_needed(code, components), announce)
            result = replace(with_explanations(result, client, code, atlas, show), usage=client.usage())
            warnings += client.warnings
    if request.write:
        inheritable = {one.short_name for one in atlas.named.values() if one.kind == "method" and one.doc}
        result = _with_docstrings(result, sources, inheritable, warnings, is_written=not request.dry_run)
    return replace(result, warnings=tuple(dict.fromkeys(warnings)))


def _with_docstrings(
    result: Documentation, sources: dict[str, Source], inheritable: set[str], warnings: list[str], *, is_written: bool
) -> Documentation:
    from faultlens.documentation.docstrings import with_docstrings

    changes, errors = {}, []
    for component in (one for one in result.components if one.language == "Python"):
        path, source = component.path, sources[component.path]
        # Where a model was asked, a definition that it left out gets no placeholder: a later run can still explain it.
        entries = tuple(entry for entry in component.entries if not entry.doc and (entry.summary or not result.usage))
        if not entries or (result.root / path).is_symlink():
            continue
        try:
            new = with_docstrings(source, replace(component, entries=entries), inheritable).data
            if new != source.data:
                if is_written:
                    write_source(result.root, path, old=source.data, new=new)
                changes[path] = source.data, new
        except UnfaithfulEdit as reason:
            warnings.append(f"{path} is left as it is: {reason}.")
        except FaultlensError as error:
            errors.append(f"{error.cause} {error.next_step}")
    return replace(result, written=tuple(changes) if is_written else (), errors=tuple(errors), _changes=changes)
