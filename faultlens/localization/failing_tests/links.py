"""Links statements that tests run to those that ran on import and shape what they do: constants, tables, headers."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import cache

from faultlens.localization.failing_tests.recorded_code import RecordedCode
from faultlens.localization.failing_tests.statements import StatementFacts

_MAX_STEPS = 8  # patterns are built from other patterns
_MAX_FILES_FOR_A_NAME = 12
_NOT_VALUES = ("Import", "ImportFrom", "ClassDef", "FunctionDef", "AsyncFunctionDef")


class NameLinks:
    """Follows names from a statement to their definitions. They are matched, not resolved.

    A wrong link only adds a weak candidate, so a reason may say of a link no more than that the names are the same.
    """

    def __init__(self, code: RecordedCode, executed: set[StatementFacts]) -> None:
        self._code = code
        self._executed = executed
        self._classes_in_use = {
            name.lstrip(".") for one in executed for name in (*one.reads, *one.unit.name.split(".")[:-1])
        }
        self._direct = cache(lambda statement: list(self._links_from(statement)))
        self._computed_by = cache(lambda statement: list(self._find_computing(statement)))
        self._values = cache(self._find_values)
        self._run_on_import = cache(self._find_run_on_import)
        self.computing: set[StatementFacts] = set()  # those found so far that computed a test's parameters

    def reached_from(self, statement: StatementFacts) -> list[StatementFacts]:
        return _closure(statement, self._direct)

    def _links_from(self, statement: StatementFacts) -> Iterator[StatementFacts]:
        file = self._code.file(statement.path)
        if file is None:
            return
        if statement.function is not None and statement.parent is statement.function:
            yield statement.function
        if statement.function is None and statement.parent is not None and not statement.is_definition:
            yield statement.parent
        own_class = _class_of(statement)
        for name in statement.names:
            found = [one for one in self._values(statement.path)[name] if _class_of(one) in (None, own_class)]
            if not found and (name in file.imported or "*" in file.imported):
                found = self._at_module_level(file.imported.get(name, name), "")
            yield from found
            if statement.function is None:
                functions = self._run_on_import(statement.path)
                yield from (one for one in functions if one.unit.name.partition(".")[0] == name)
        for owner, name in statement.attributes:
            if owner in file.imported:
                yield from self._at_module_level(name, file.imported[owner])
            yield from (one for one in self._anywhere(name) if self._is_in_use(_class_of(one)))
        if statement.function is None and statement.path not in self._code.source_paths:
            reached = _closure(statement, self._computed_by)
            computing = [one for one in reached if one.path in self._code.source_paths and one not in self._executed]
            self.computing.update(computing)
            yield from computing

    def _is_in_use(self, definition: StatementFacts | None) -> bool:
        return definition is not None and definition.unit.name.rpartition(".")[2] in self._classes_in_use

    def _at_module_level(self, name: str, module: str) -> list[StatementFacts]:
        found = [one for one in self._anywhere(name) if _class_of(one) is None]
        return [one for one in found if f"/{one.path}".endswith(f"/{module}.py")] or found

    def _anywhere(self, name: str) -> list[StatementFacts]:
        paths = self._code.paths_assigning.get(name, [])
        if len(paths) > _MAX_FILES_FOR_A_NAME:
            paths = [path for path in paths if path in self._code.failing_lines][:_MAX_FILES_FOR_A_NAME]
        return [one for path in paths for one in self._values(path)[name]]

    def _find_computing(self, statement: StatementFacts) -> Iterator[StatementFacts]:
        """What ran on import to give the statement its value, as `total` does for `CASES = [total(6)]`."""
        file = self._code.file(statement.path)
        imported = file.imported if file else {}
        of_modules = [name for owner, name in statement.attributes if owner in imported]
        for name in dict.fromkeys([*statement.names, *of_modules, *statement.calls]):
            original, is_called = imported.get(name, name), name in statement.calls
            is_own = name in statement.names and name not in imported and "*" not in imported
            paths = [statement.path] if is_own else self._code.paths_defining.get(original, [])
            for path in paths[:_MAX_FILES_FOR_A_NAME]:
                if path not in self._code.source_paths:
                    yield from self._values(path)[original]
                for one in self._run_on_import(path):
                    owner, _, function = one.unit.name.rpartition(".")
                    if function == original or (is_called and owner == original and function.endswith("__")):
                        yield one

    def _find_values(self, path: str) -> defaultdict[str, list[StatementFacts]]:
        """The statements outside functions that set each name."""
        by_name = defaultdict(list)
        file, imported = self._code.file(path), self._code.import_lines.get(path)
        if file is None:
            return defaultdict(list)
        for one in file.statements:
            has_run = not imported or not imported.isdisjoint(one.lines)
            if one.function is None and one.kind not in _NOT_VALUES and has_run:
                for name in one.writes:
                    by_name[name.lstrip(".")].append(one)
        return by_name

    def _find_run_on_import(self, path: str) -> list[StatementFacts]:
        """The statements inside functions that ran outside any test."""
        file, imported = self._code.file(path), self._code.import_lines.get(path, ())
        return [one for one in file.statements if one.function is not None and one.line in imported] if file else []


def _closure(start: StatementFacts, step: Callable[[StatementFacts], Iterable[StatementFacts]]) -> list[StatementFacts]:
    found, frontier = {start: None}, {start: None}
    for _ in range(_MAX_STEPS):
        frontier = {linked: None for one in frontier for linked in step(one) if linked not in found}
        found |= frontier
    return list(found)[1:]


def _class_of(statement: StatementFacts) -> StatementFacts | None:
    """The class in whose body the statement stands, outside any method."""
    scope = next((one for one in statement.parents if one.kind == "ClassDef" or one.is_definition), None)
    return scope if scope is not None and scope.kind == "ClassDef" else None
