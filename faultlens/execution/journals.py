"""Reads the journals that a test process and its children left: the lines of each segment."""

import errno
import os
import sys
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from faultlens.execution.probe.faultlens_probe import IMPORTED_AGAIN, OUTSIDE_TESTS, SEGMENT_MARK, WHILE_IMPORTING
from faultlens.execution.runs import Block, FileTable, block_keys, make_block

_HIGH_BYTE = 3 if sys.byteorder == "little" else 0


@dataclass(frozen=True)
class Segments:
    """The lines of one process and its children."""

    lines: dict[int, Block]  # by segment
    import_time: list[Block]  # lines that ran only because some segment was the first to import a module


def read_segments(stem: Path, table: FileTable) -> Segments:
    """The lines of an import count for no test, unless the file is imported again and again, as for each test."""
    pieces: defaultdict[int, list[Block]] = defaultdict(list)
    imports: list[tuple[int, list[int]]] = []
    imported_again: set[str] = set()
    known: dict[Block, Block] = {}  # parametrized tests often run the very same lines
    for segment, block, has_imports in _blocks(stem):
        if has_imports:
            keys = block_keys(block)
            imported_again.update(table.place(key - IMPORTED_AGAIN)[0] for key in keys if key >= IMPORTED_AGAIN)
            imports.append(
                (segment, [key - WHILE_IMPORTING for key in keys if WHILE_IMPORTING <= key < IMPORTED_AGAIN])
            )
            block = make_block(key for key in keys if key < WHILE_IMPORTING)
        if block:
            pieces[segment].append(known.setdefault(block, block))
    for segment, imported in imports:
        if imported_again:
            pieces[segment].append(make_block(key for key in imported if table.place(key)[0] in imported_again))
    lines = {segment: b"".join(parts) for segment, parts in pieces.items()}
    return Segments(lines, [make_block(imported) for _, imported in imports])


def _blocks(stem: Path) -> Iterator[tuple[int, Block, bool]]:
    """Each run of words between two marks, with its segment, and whether it has to do with an import."""
    open_segment: dict[str, int] = {}
    names = [name for name in os.listdir(stem.parent) if name.startswith(f"{stem.name}.") and name.endswith(".lines")]
    for name in sorted(names, key=lambda name: (".own." not in name, name)):
        page, writer = stem.with_name(name), name.split(".")[1]
        data = page.read_bytes().rstrip(b"\0")
        if not data and writer == "own":  # it could not be written, and the lines went nowhere
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        data += bytes(-len(data) % 4)
        high_bytes, start = data[_HIGH_BYTE::4], 0
        while start < len(high_bytes):
            mark = high_bytes.find(SEGMENT_MARK >> 24, start)
            end = len(high_bytes) if mark < 0 else mark
            yield (
                open_segment.get(writer, OUTSIDE_TESTS),
                data[4 * start : 4 * end],
                not high_bytes[start:end].isascii(),
            )
            if mark >= 0:
                open_segment[writer] = block_keys(data)[mark] - SEGMENT_MARK
            start = end + 1
