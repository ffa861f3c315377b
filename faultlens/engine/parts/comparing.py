"""Which parts of a file an edit has changed, and where the lines of the others are now."""

from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher

from faultlens.engine.parts.splitting import Part


class PartChanges:
    """The difference between two versions of a file. A changed part is both removed and added."""

    def __init__(self, old: Sequence[Part], new: Sequence[Part]) -> None:
        matcher = SequenceMatcher(None, [part.digest for part in old], [part.digest for part in new], autojunk=False)
        self.removed: list[Part] = []
        self.added: list[Part] = []
        self._kept: list[tuple[Part, Part]] = []
        for operation, old_start, old_end, start, end in matcher.get_opcodes():
            if operation == "equal":
                self._kept += zip(old[old_start:old_end], new[start:end], strict=True)
            else:
                self.removed += old[old_start:old_end]
                self.added += new[start:end]

    def moved_lines(self) -> Iterator[tuple[int, int]]:
        """Each old line of the unchanged parts, with its new number."""
        for old, new in self._kept:
            for position, (line, new_line) in enumerate(zip(old.lines, new.lines, strict=False)):
                following = old.lines[position + 1] if position + 1 < len(old.lines) else line + 1
                for step in range(following - line):
                    yield line + step, min(new_line + step, new.lines[-1])

    def is_replaced(self, part: Part) -> bool:
        """Whether something of its kind and name stands in both versions."""
        return all(
            any((one.kind, one.owner, one.binds) == (part.kind, part.owner, part.binds) for one in side)
            for side in (self.removed, self.added)
        )
