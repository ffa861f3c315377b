"""Links running statements to those that ran on import and shape what they do: constants, tables, headers."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from faultlens.localization.codebase import Codebase
from faultlens.localization.sites import Site

_MAX_STEPS = 8  # patterns are built from other patterns
_MAX_FILES_FOR_A_NAME = 12
_NOT_VALUES = ("Import", "ImportFrom", "ClassDef", "FunctionDef", "AsyncFunctionDef")


class Readers:
    """Names are matched, not resolved: a wrong link only adds a weak candidate."""

    def __init__(self, code: Codebase, executed: Iterable[Site]) -> None:
        self._code = code
        self._definitions: dict[str, dict[str, list[Site]]] = {}
        self._links: dict[Site, list[Site]] = {}
        self._classes_in_use: set[str] = set()
        for site in executed:
            self._classes_in_use.update(site.reads, site.unit.name.split(".")[:-1])
        self._classes_in_use = {name.lstrip(".") for name in self._classes_in_use}

    def reached_from(self, site: Site) -> list[Site]:
        found: dict[Site, None] = {}
        frontier = [site]
        for _ in range(_MAX_STEPS):
            frontier = [linked for one in frontier for linked in self._direct(one) if linked not in found]
            found |= dict.fromkeys(frontier)
        found.pop(site, None)
        return list(found)

    def _direct(self, site: Site) -> list[Site]:
        if site not in self._links:
            self._links[site] = list(dict.fromkeys(self._find(site)))
        return self._links[site]

    def _find(self, site: Site) -> Iterator[Site]:
        file = self._code.file(site.path)
        if file is None:
            return
        if site.function is not None and site.parent is site.function:
            yield site.function
        if site.function is None and site.parent is not None and not site.is_definition:
            yield site.parent
        ran_on_import = site.function is None
        for name in site.names:
            found = [one for one in self._defined(site.path, name) if _class_of(one) in (None, _class_of(site))]
            if not found and (name in file.imported or "*" in file.imported):
                found = self._at_module_level(file.imported.get(name, name), "")
            yield from found
            if ran_on_import:
                yield from self._run_on_import(site.path, name)
        for owner, name in site.attributes:
            if owner in file.imported:
                yield from self._at_module_level(name, file.imported[owner])
            yield from (one for one in self._anywhere(name) if self._is_in_use(_class_of(one)))

    def _is_in_use(self, definition: Site | None) -> bool:
        if definition is None:
            return False
        return definition.unit.name.rpartition(".")[2] in self._classes_in_use

    def _at_module_level(self, name: str, module: str) -> list[Site]:
        found = [site for site in self._anywhere(name) if _class_of(site) is None]
        return [site for site in found if f"/{site.path}".endswith(f"/{module}.py")] or found

    def _anywhere(self, name: str) -> list[Site]:
        paths = self._code.paths_assigning.get(name, [])
        if len(paths) > _MAX_FILES_FOR_A_NAME:
            paths = [path for path in paths if path in self._code.failing_lines][:_MAX_FILES_FOR_A_NAME]
        return [site for path in paths for site in self._defined(path, name)]

    def _defined(self, path: str, name: str) -> list[Site]:
        return self._definitions_in(path).get(name, [])

    def _run_on_import(self, path: str, name: str) -> list[Site]:
        return self._definitions_in(path).get(f"{name}()", [])

    def _definitions_in(self, path: str) -> dict[str, list[Site]]:
        if path not in self._definitions:
            by_name = self._definitions[path] = defaultdict(list)
            file, imported = self._code.file(path), self._code.import_lines.get(path)
            for site in file.sites if file else ():
                if site.function is not None:
                    if imported and site.line in imported:
                        by_name[f"{site.unit.name.partition('.')[0]}()"].append(site)
                elif site.kind not in _NOT_VALUES and (not imported or not imported.isdisjoint(site.lines)):
                    for name in site.writes:
                        by_name[name.lstrip(".")].append(site)
        return self._definitions[path]


def _class_of(site: Site) -> Site | None:
    """The class in whose body the statement stands, outside any method."""
    parent = site.parent
    while parent is not None and parent.kind != "ClassDef" and not parent.is_definition:
        parent = parent.parent
    return parent if parent is not None and parent.kind == "ClassDef" else None
