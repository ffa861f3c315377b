"""Which parts of the code that ran may read a name that another part binds."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from functools import cached_property

from faultlens.engine.parts.splitting import Part
from faultlens.execution.incremental.coverage import PartCoverage


def module_name(path: str) -> str:
    return path.removesuffix(".py").removesuffix("/__init__").rpartition("/")[2]


class NameReaders:
    """It goes by spelling alone, which finds too many and is quick."""

    def __init__(self, coverage: PartCoverage) -> None:
        self._coverage = coverage

    def of_word(self, word: str) -> list[Part]:
        """Those that have it as an attribute, a parameter or an imported name, or in a string."""
        return self._by_word.get(word, [])

    def of_name(self, part: Part, name: str) -> Iterator[Part]:
        """A plain name is read in its own file. Another file has to name the module to import it."""
        yield from (one for one in self._coverage.parts([part.path]) if name in one.names)
        module = module_name(part.path)
        naming_the_module = {one.path for one in self.of_word(module)}
        for reader in self.of_word(name):
            if reader.kind == "import":
                is_reader = module in reader.words and not part.owner
            else:
                is_reader = part.kind != "import" or module == "conftest" or reader.path in naming_the_module
            if is_reader:
                yield reader
        for star in self.star_imports_of(part.path) if not part.owner else ():
            yield star._replace(binds=(name,), words=frozenset(), digest=star.digest + name.encode())

    def star_imports_of(self, path: str) -> list[Part]:
        return [star for star in self.of_word("*") if module_name(path) in star.words and star.path != path]

    def of_whole_module(self, path: str) -> Iterator[Part]:
        """Those that may read any of its names: they hand the module on, name it in a string, or use `globals`."""
        module = module_name(path)
        aliases = {(part.path, part.name) for part in self.of_word(module) if part.imported_name == module}
        for part in self._coverage.all_parts:
            if (
                (part.path == path and (part.mentions("globals") or part.mentions("modules")))
                or f"'{module}" in part.handed_on
                or any((part.path, name) in aliases for name in part.handed_on)
            ):
                yield part

    def through_other_names(self, name: str) -> list[Part]:
        """The bodies that name a function, or an alias or a table that holds it."""
        names, count = {name}, 0
        while count < len(names):
            count = len(names)
            readers = [part for part in self._coverage.all_parts if any(map(part.mentions, names))]
            names.update(bound for part in readers if part.kind in ("import", "assignment") for bound in part.binds)
        return readers

    def calling(self, names: Collection[str]) -> list[Part]:
        return [part for part in self._coverage.all_parts if not part.calls.isdisjoint(names)]

    def is_named_beyond(self, part: Part) -> bool:
        """Whether other code names all that it binds."""
        others = [one for one in self._coverage.all_parts if (one.path, one.binds) != (part.path, part.binds)]
        return all(any(one.mentions(name) for one in others) for name in part.binds)

    @cached_property
    def _by_word(self) -> dict[str, list[Part]]:
        readers = defaultdict(list)
        for part in self._coverage.all_parts:
            for word in part.words:
                readers[word].append(part)
        return readers
