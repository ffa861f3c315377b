"""Reads the journals that a test process and its children left: the lines of each segment."""

import sys
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from faultlens.execution.probe.faultlens_probe import OUTSIDE_TESTS, SEGMENT_MARK, WHILE_IMPORTING
from faultlens.execution.runs import Block, block_keys, make_block

_HIGH_BYTE = 3 if sys.byteorder == "little" else 0


@dataclass(frozen=True)
class Segments:
    lines: dict[int, Block]
    import_time: list[Block]  # lines that ran only because some segment was the first to import a module


def read_segments(stem: Path) -> Segments:
    pieces: defaultdict[int, list[Block]] = defaultdict(list)
    import_time: list[Block] = []
    known: dict[Block, Block] = {}  # parametrized tests often run the very same lines
    open_segment: dict[str, int] = {}
    pages = stem.parent.glob(f"{stem.name}.*.lines")
    for page in sorted(pages, key=lambda page: (".own." not in page.name, page.name)):
        writer = page.name.split(".")[1]
        data = page.read_bytes()
        data = data[: (len(data.rstrip(b"\0")) + 3) // 4 * 4]
        high_bytes, start = data[_HIGH_BYTE::4], 0
        while start < len(high_bytes):
            mark = high_bytes.find(SEGMENT_MARK >> 24, start)
            end = len(high_bytes) if mark < 0 else mark
            piece = data[4 * start : 4 * end]
            if not high_bytes[start:end].isascii():
                keys = block_keys(piece)
                import_time.append(make_block(key - WHILE_IMPORTING for key in keys if key >= WHILE_IMPORTING))
                piece = make_block(key for key in keys if key < WHILE_IMPORTING)
            if piece:
                pieces[open_segment.get(writer, OUTSIDE_TESTS)].append(known.setdefault(piece, piece))
            if mark >= 0:
                open_segment[writer] = block_keys(data)[mark] - SEGMENT_MARK
            start = end + 1
    return Segments({segment: b"".join(parts) for segment, parts in pieces.items()}, import_time)
