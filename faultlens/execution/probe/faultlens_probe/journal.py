"""The lines that one process runs, in memory-mapped files, so that they outlive a crash or a kill."""

from __future__ import annotations

from _thread import RLock
from collections.abc import Iterator
from io import FileIO
from mmap import mmap
from typing import Any

_FIRST_PAGE_WORDS = 1 << 12
_LARGEST_PAGE_WORDS = 1 << 18


def map_words(path: str, count: int | None = None) -> memoryview[int]:
    """A file as shared 32-bit words; created with `count` zeros if that is given."""
    with FileIO(path, "r+" if count is None else "w+") as file:
        # Real zeros: with a sparse file, a full disk would show later, as a bus error.
        if count is not None and file.write(bytes(4 * count)) != 4 * count:
            raise OSError("no space is left for the record of the tests")
        return memoryview(mmap(file.fileno(), 0)).cast("I")


class Journal:
    """Pages of words, each a file that is larger than the one before."""

    def __init__(self) -> None:
        self._inherited: list[Any] = []
        self.page: memoryview[int] = memoryview(b"")

    def open(self, stem: str) -> None:
        # A forked child may have reused the descriptor of its parent's page, and freeing the page would close it.
        self._inherited.append(self.page)
        self._stem = stem
        self._pages = 0
        self.slots: Iterator[int] = iter(())
        self._turning = RLock()

    def close(self) -> None:
        """Windows removes no file that is still mapped."""
        self.slots, self.page = iter(()), memoryview(b"")
        self._inherited.clear()

    def write(self, word: int) -> None:
        try:
            self.page[next(self.slots)] = word  # `next` hands each thread a slot of its own
        except StopIteration:
            self.turn_page(word)

    def turn_page(self, word: int) -> None:
        with self._turning:
            slot = next(self.slots, None)
            if slot is None:
                size = min(_FIRST_PAGE_WORDS << 2 * min(self._pages, 8), _LARGEST_PAGE_WORDS)
                try:
                    self.page = map_words(f"{self._stem}.{self._pages:06}.lines", size)
                except OSError:  # the run is over, or this process gave up its rights: never fail the test for that
                    self.page = memoryview(bytearray(4 * size)).cast("I")
                self._pages += 1
                self.slots, slot = iter(range(1, size)), 0
            self.page[slot] = word
