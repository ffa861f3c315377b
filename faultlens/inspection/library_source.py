"""Finds the source of an installed package or of the standard library by a dotted name. Nothing is imported."""

from pathlib import Path

from faultlens.base.errors import FaultlensError
from faultlens.engine.index.resolution import load_index_on_demand
from faultlens.engine.index.symbols import Module, Symbol
from faultlens.execution.interpreter import Installation
from faultlens.project.root import Project
from faultlens.project.settings import Settings
from faultlens.project.snapshot import Snapshot

_ADVICE = "Give a full dotted name, such as json.loads."


def find_in_libraries(installation: Installation, name: str) -> tuple[Snapshot, Symbol | Module]:
    """The definition, and the folder that its path is relative to. Only the interpreter's own folders are read."""
    top, *members = name.split(".")
    if not all(part.isidentifier() for part in (top, *members)):
        raise FaultlensError(f"{name[:200]!r} is not a dotted name.", _ADVICE)
    for folder in installation.import_path:
        if any(folder.is_relative_to(prefix) for prefix in installation.prefixes) and (paths := _files(folder, top)):
            snapshot = Snapshot(Project(folder, Settings(), None))
            index = load_index_on_demand(snapshot, paths)
            found: Symbol | Module | None = index.modules[paths[0]]
            for member in members:
                targets = index.attribute(found, member) if found else ()
                found = next((one for one in reversed(targets) if isinstance(one, Symbol | Module)), None)
            if found is None:
                raise FaultlensError(f"The Python source of {top} does not define {name}.", f"Look at {top} itself.")
            return snapshot, found
    raise FaultlensError(f"Neither the project nor an installed library has Python source named {name!r}.", _ADVICE)


def _files(folder: Path, top: str) -> list[str]:
    """Those of a package or a lone module, with the one that `import top` runs first."""
    if (folder / f"{top}.py").is_file():
        return [f"{top}.py"]
    paths = [file.relative_to(folder).as_posix() for file in (folder / top).rglob("*.py")]
    return sorted(paths, key=lambda path: path != f"{top}/__init__.py") if f"{top}/__init__.py" in paths else []
