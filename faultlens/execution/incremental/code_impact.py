"""Which tests a change to Python code may reach.

A function's body reaches the tests that ran it. Anything that runs on import reaches the code that reads the names
it binds. Where that cannot be followed, all tests are reached.
"""

import re
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property

from faultlens.engine.parts.comparing import PartChanges
from faultlens.engine.parts.splitting import Part
from faultlens.execution.incremental.coverage import PartCoverage
from faultlens.execution.incremental.effects import ancestors, effect_of
from faultlens.execution.incremental.readers import NameReaders, module_name
from faultlens.project.root import is_test_name

_CALLED_BY_THE_RUNNER = re.compile(r"pytest_|set_?up|tear_?down|load_tests$|__\w+__$", re.IGNORECASE)


class ReachesAll(Exception):
    """No test can be reused. The message says why, as a clause."""


class CodeImpact:
    """Collects changes to the code of an earlier run. Any method may raise ReachesAll."""

    def __init__(self, coverage: PartCoverage, readers: NameReaders) -> None:
        self.changes_imports = False  # whether collecting the tests may give another result
        self._coverage, self._readers = coverage, readers
        self._tests: set[str] = set()
        self._bodies: set[Part] = set()  # that may now do something else
        self._others: set[Part] = set()  # likewise, of those that run on import
        self._modules: set[str] = set()  # the files of those
        self._new_parts: list[Part] = []
        self._pending: list[Part] = []
        self._tests_of_file: defaultdict[str, set[str]] = defaultdict(set)
        for test in coverage.run.tests:
            self._tests_of_file[test.id.partition("::")[0]].add(test.id)

    def add_edits(self, edits: Iterable[PartChanges]) -> None:
        edits = list(edits)
        self._new_parts += [part for edit in edits for part in edit.added]
        for edit in edits:
            self._tests |= self._coverage.tests_that_ran(edit.removed)
            for part in (*edit.removed, *edit.added):
                if part.kind == "body":
                    self._add_edited_body(part, edit)
                else:
                    self._add_edited(part, edit)

    def add(self, *parts: Part) -> None:
        """Parts of the earlier code that may now do something else."""
        self._pending += parts

    def add_tests(self, tests: Iterable[str]) -> None:
        self._tests.update(tests)

    def add_whole_file(self, path: str, reason: str) -> None:
        """For a change that cannot be followed. Nothing but its own tests sees a test file that no other imports."""
        self.changes_imports = True
        importers = (part for part in self._readers.of_word(module_name(path)) if part.path != path)
        if path not in self._tests_of_file or not self._is_test_code(path) or any(importers):
            raise ReachesAll(reason)
        self._tests |= self._tests_of_file[path]

    def has_effects(self, parts: Iterable[Part]) -> bool:
        """Whether importing a module that is made of these may change what other modules do."""
        parts = list(parts)
        classes = [*self._classes, *(part for part in parts if part.kind == "class")]
        own = {part.name for part in classes}
        return any(effect_of(part, classes, self._hooked) or not own.isdisjoint(part.bases) for part in parts)

    def reached_tests(self) -> set[str]:
        self._follow()
        tests = self._tests | self._coverage.tests_that_ran(self._bodies | self._others)
        run = self._coverage.run
        # An import inside a test may fail now.
        for test, reads in run.execution.reads.items():
            if any(read.kind == "module" and read.path in self._modules for read in reads):
                tests.add(test)
        if not all(map(self._is_test_code, self._modules)):
            tests.update(test.id for test in run.tests if test.place is None)  # a doctest reads names unseen
        return tests

    def reached_bodies(self) -> set[Part]:
        """Without those of tests, which fill no cache for others."""
        self._follow()
        return {body for body in self._bodies if not self._is_test(body)}

    def _add_edited_body(self, body: Part, edit: PartChanges) -> None:
        """What it leaves behind may reach later tests that do not run it."""
        if body in edit.removed:
            self.add(body)
            if body.cleans_up:
                raise ReachesAll(f"{body.name} in {body.path} cleans up for later tests")
        for written in body.shared_writes:
            start, _, attribute = written.partition(".")
            imports = (one for one in self._coverage.parts([body.path]) if one.kind == "import" and one.name == start)
            if attribute and any(one.module in sys.stdlib_module_names for one in imports):
                raise ReachesAll(f"{body.name} in {body.path} changes {written}, which later tests may see")
            readers = [*self._readers.of_name(body, start), *self._readers.of_word(attribute)]
            named = (part for part in readers if part.kind == "body" and part.mentions(attribute or start))
            self._tests |= self._coverage.tests_that_ran(named)

    def _add_edited(self, part: Part, edit: PartChanges) -> None:
        """A part that runs on import has been added, removed or rewritten."""
        is_replaced = edit.is_replaced(part)
        if part in edit.removed:
            self.add(*self._beside(part, "body"))
        if part.kind == "statement":  # even in a test file, it may change what all tests share
            raise ReachesAll(f"the statement at {part.place} has changed")
        if part.kind == "import" and not is_replaced and self._is_there_for_its_own_sake(part):
            self.add_whole_file(part.path, f"the import at {part.place} has changed, and may have side effects")
        if part.kind == "function" and not is_replaced and not self._is_test(part):
            if part.owner:
                self.add(*self._class_of(part))  # a library or `getattr` may call a method that no code names
            elif _CALLED_BY_THE_RUNNER.match(part.name):
                self.add_whole_file(part.path, f"{part.name} in {part.path} is called by the test runner or by Python")
        if part.kind == "class" and part.bases:
            self.add(*self._readers.of_word("__subclasses__"))
        self._follow_names(part, is_new=part in edit.added and not is_replaced)

    def _is_there_for_its_own_sake(self, imported: Part) -> bool:
        if imported.name == "*" or imported.module == "__future__":
            return True
        if imported.module in sys.stdlib_module_names or imported.path.endswith("__init__.py"):
            return False
        own = (one for one in (*self._coverage.parts([imported.path]), *self._new_parts) if one.path == imported.path)
        return not any(one.kind != "import" and one.mentions(imported.name) for one in own)

    def _follow(self) -> None:
        while self._pending:
            part = self._pending.pop()
            seen = self._bodies if part.kind == "body" else self._others
            if part not in seen:
                seen.add(part)
                if part.kind == "body":
                    self._follow_body(part)
                else:
                    self.add(*self._beside(part, "body"))
                    self._follow_names(part)

    def _follow_body(self, body: Part) -> None:
        # On the line of its header, a body seems to run on import whether it does or not.
        if headers := [part for part in self._beside(body, "function") if body.lines[0] in part.lines]:
            self.add(*headers)
        elif self._coverage.ran_on_import(body) or self._may_have_run_in_an_import(body):
            self.add_whole_file(body.path, f"{body.name} in {body.path} runs on import, or outside any test")

    def _may_have_run_in_an_import(self, body: Part) -> bool:
        """coverage.py's tracer cannot tell the lines of an import from those of the test that asked for it."""
        importing = self._importing_tests
        return bool(importing) and not importing.isdisjoint(self._coverage.tests_that_ran([body]))

    def _follow_names(self, part: Part, *, is_new: bool = False) -> None:
        self.changes_imports = True
        if part.path not in self._modules:
            self._modules.add(part.path)
            self.add(*self._readers.of_whole_module(part.path))
        if not self._is_test(part) and (what := self._why_not_followed(part, is_new=is_new)):
            self.add_whole_file(part.path, f"{what} at {part.place} may have changed")
        for name in part.binds:
            self.add(*self._readers.of_name(part, name))
        if part.owner and (part.kind != "function" or part.name.startswith("__")):
            self.add(*self._class_of(part))
        if part.kind == "class":
            family = {part.name, *ancestors(part, self._classes)}
            methods = (one for one in self._coverage.all_parts if one.kind == "body" and one.owner in family)
            self._tests |= self._coverage.tests_that_ran(methods)

    def _why_not_followed(self, part: Part, *, is_new: bool) -> str | None:
        """What it is, if it may have effects beyond the names that it binds, or readers that do not name it."""
        classes = [*self._classes, *(one for one in self._new_parts if one.kind == "class")]
        if effect := effect_of(part, classes, self._hooked):
            return effect
        if part.kind == "class" and self._is_test_code(part.path):
            return "the class"
        if part.kind == "assignment" and "settings" in part.path:
            return "the setting"
        if part.name == "__all__" and self._readers.star_imports_of(part.path):
            return "the list of exports"
        if part.owner or part.name.startswith("__") or (is_new and (part.kind == "class" or part.name.isupper())):
            return None
        if not (part.kind in ("assignment", "class") or part.is_fixture) or self._readers.is_named_beyond(part):
            return None
        is_named_now = any(one.mentions(part.name) for one in self._new_parts if one.binds != part.binds)
        return None if is_named_now else "a value that only a library can be reading"

    def _class_of(self, member: Part) -> Iterator[Part]:
        return (part for part in self._classes if (part.path, part.name) == (member.path, member.owner))

    def _beside(self, part: Part, kind: str) -> Iterator[Part]:
        """The header of a body, or the body of a header."""
        parts = self._coverage.parts([part.path])
        return (one for one in parts if (one.kind, one.owner, one.binds) == (kind, part.owner, part.binds))

    def _is_test(self, part: Part) -> bool:
        is_named_so = part.kind in ("function", "body") and part.name.startswith("test")
        is_a_fixture = part.is_fixture or part.path.endswith("conftest.py")
        return is_named_so and self._is_test_code(part.path) and not is_a_fixture

    def _is_test_code(self, path: str) -> bool:
        return path in self._coverage.run.test_files or is_test_name(path)

    @cached_property
    def _classes(self) -> list[Part]:
        return [part for part in self._coverage.all_parts if part.kind == "class"]

    @cached_property
    def _hooked(self) -> set[str]:
        """The classes that run code for each subclass: by a hook, or as its metaclass."""
        hooked = {part.owner for part in self._coverage.all_parts if part.name == "__init_subclass__"}
        return hooked | {part.name for part in self._classes if part.bases in (("type",), ("ABCMeta",))}

    @cached_property
    def _importing_tests(self) -> set[str]:
        run = self._coverage.run
        if "coverage" not in run.tracer:
            return set()
        return {name for name, reads in run.execution.reads.items() if any(read.kind == "module" for read in reads)}
