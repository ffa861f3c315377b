"""The project with some patches made, held in memory."""

from collections.abc import Container, Hashable, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from faultlens.project.sources import Source, UnusableSource, decode_source, read_bytes
from faultlens.repair.parsed_source import ParsedSource


@dataclass(frozen=True, eq=False)
class Version:
    root: Path
    originals: Mapping[str, bytes]  # the files that may be edited, as they were at the start
    patched: Mapping[str, bytes] = field(default_factory=dict)
    settled: frozenset[Hashable] = frozenset()  # a model's findings that it has answered, which no rule can check
    _texts: dict[str, ParsedSource | None] = field(default_factory=dict)

    def content(self, path: str) -> bytes:
        return self.patched[path] if path in self.patched else self.originals[path]

    def source(self, path: str) -> Source | None:
        """None if the file may not be edited, or is not text."""
        try:
            return decode_source(path, self.content(path)) if path in self.originals else None
        except UnusableSource:
            return None

    def text(self, path: str) -> ParsedSource | None:
        """None also if it does not parse."""
        if path not in self._texts:
            try:
                source = self.source(path)
                self._texts[path] = ParsedSource(source) if source else None
            except (SyntaxError, UnusableSource):
                self._texts[path] = None
        return self._texts[path]

    def without(self, paths: Container[str]) -> "Version":
        """The same, except that those files may not be edited."""
        return Version(self.root, {path: data for path, data in self.originals.items() if path not in paths})

    def changed(self, files: Mapping[str, bytes], settled: Iterable[Hashable] = ()) -> "Version":
        return Version(self.root, self.originals, {**self.patched, **files}, self.settled.union(settled))


def first_version(root: Path, editable: list[str]) -> Version:
    """A link is left out, since an edit to it would land on some other file."""
    originals = {}
    for path in editable:
        try:
            if (root / path).resolve() == root / path:
                originals[path] = read_bytes(root, path)
        except UnusableSource:
            continue
    return Version(root, originals)
