"""What `review` and `document` both start from."""

import os
from dataclasses import dataclass
from pathlib import Path

from faultlens.engine.code_graph import CodeGraph, build_code_graph
from faultlens.project.snapshot import Snapshot
from faultlens.project.targets import Targets, find_targets


@dataclass(frozen=True)
class Reading:
    targets: Targets
    files: list[str]  # the targets, without the tests in a folder
    atlas: CodeGraph
    has_a_folder: bool


def read_project(paths: list[Path]) -> Reading:
    targets = find_targets(paths)
    project, named = targets.project, {Path(os.path.realpath(path.parent)) / path.name for path in paths}
    own = set(project.source_files([*targets.context, *targets.foreign]))
    files = [path for path in targets.files if path in own or project.root / path in named] or targets.files
    graph = build_code_graph(Snapshot(project), targets.context, targets.foreign)
    return Reading(targets, files, graph, any(map(Path.is_dir, paths)))
