"""The installed packages that have changed since the failing tests passed, and that their failures pass through."""

import contextlib
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from faultlens.engine.parts.splitting import parts_of
from faultlens.execution.incremental.saved import Checkpoint
from faultlens.execution.incremental.surroundings import Package
from faultlens.execution.runs import Run, TestRecord, block_keys
from faultlens.project.snapshot import Snapshot
from faultlens.project.sources import UnusableSource
from faultlens.results.causes import ChangedDependency, Place


def changed_dependencies(
    run: Run, snapshot: Snapshot, checkpoint: Checkpoint, packages: Mapping[str, Package]
) -> Iterator[ChangedDependency]:
    failing = [test for test in run.failing if test.id not in checkpoint.failing]
    for name in sorted({*packages, *checkpoint.versions}):
        package = packages.get(name)
        before, now = checkpoint.versions.get(name), package.version if package else None
        if before != now:
            modules = _modules_of(package) if package else {name}
            uses = {test.id: place for test in failing if (place := _use_of(modules, test, run, snapshot))}
            if uses:
                yield ChangedDependency(
                    name=name, before=before, now=now, tests=tuple(uses), place=next(iter(uses.values()))
                )


def _modules_of(package: Package) -> set[str]:
    """The top-level names under which it is imported."""
    metadata = Path(package.metadata)
    names = {metadata.name.partition("-")[0].lower()}
    for listing in ("RECORD", "top_level.txt"):
        with contextlib.suppress(OSError):
            names.update(re.findall(r"^\w+(?=/|\.py,|$)", (metadata / listing).read_text("utf-8", "replace"), re.M))
    return names - {"__pycache__"}


def _use_of(modules: set[str], test: TestRecord, run: Run, snapshot: Snapshot) -> Place | None:
    """Where the failure leaves the project for the package or, for a wrong value, the last line that used it."""
    frames = [frame for raised in test.raised for frame in raised.frames[-1:]]
    is_missing = any(f"No module named '{module}" in raised.message for module in modules for raised in test.raised)
    if frames and test.failure and (is_missing or not modules.isdisjoint(test.failure.libraries)):
        return Place(path=frames[0].path, line=frames[0].line, end_line=frames[0].line)
    ran = [run.table.place(key) for key in dict.fromkeys(block_keys(b"".join(test.alone or test.blocks)))]
    imported = {
        path: {part.name for part in parts if part.kind == "import" and part.module in modules} | modules
        for path, parts in parts_of(snapshot, {path for path, _ in ran}).items()
        if any(not modules.isdisjoint(part.words) for part in parts)
    }
    lines: dict[str, list[str]] = {}
    for path, line in (place for place in reversed(ran) if place[0] in imported):
        with contextlib.suppress(UnusableSource, IndexError):
            lines[path] = lines.get(path) or snapshot.source(path).lines
            if not imported[path].isdisjoint(re.findall(r"(?<![.\w])\w+", lines[path][line - 1])):
                return Place(path=path, line=line, end_line=line)
    return None
