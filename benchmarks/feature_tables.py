#!/usr/bin/env python3
"""Save the feature table of each recorded bug, so that a fit needs neither tests nor source."""

import argparse
import gc
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from locations import line_maps, units
from real_bugs import CACHE
from recent_edits import changes_by_situation
from saved_bugs import SavedBug, saved_bugs

from faultlens.localization.investigation import Investigation

TABLES = CACHE / "tables"
KINDS = ("real", "mined", "large", "seeded", "edited")  # the last are the real bugs among uncommitted edits


@dataclass(eq=False)
class Table:
    """One bug's candidates: a row of features for each, and which are faulty."""

    kind: str
    project: str
    names: list[str]
    own_weights: np.ndarray  # those that the features come with
    values: np.ndarray
    function: np.ndarray  # a number for the function of each row
    faulty: np.ndarray
    in_faulty_function: np.ndarray
    is_wrong_value: bool  # and no other exception
    passing: int
    situation: str = ""


def table_of(kind: str, bug: SavedBug, found: Investigation, situation: str = "") -> Table:
    root, table = bug.folder / "tree", found.table
    places = [found.places[row] for row in table.rows]
    maps = {path: line_maps((root / path).read_bytes()) for path in {path for path, _ in places}}
    statements = [(path, maps[path][0].get(line, line)) for path, line in places]
    functions = [(path, maps[path][1].get(line, line)) for path, line in statements]
    faulty, around = (set(units(root, bug.faulty[0], level)) for level in ("statement", "function"))
    return Table(
        kind=kind,
        project=bug.project,
        names=[feature.name for feature in table.features],
        own_weights=np.array([feature.weight for feature in table.features]),
        values=np.column_stack([table.column(feature) for feature in table.features]).astype(np.float16),
        function=np.unique(np.array(found.units)[table.rows], return_inverse=True)[1],
        faulty=np.array([one in faulty for one in statements]),
        in_faulty_function=np.array([one in around for one in functions]),
        is_wrong_value=found.result.failed[0].message.startswith(("AssertionError", "Failed")),
        passing=found.result.passed,
        situation=situation,
    )


def save(kind: str, bug: SavedBug) -> None:
    situations = changes_by_situation(bug) if kind == "edited" else {"": None}
    for number, (situation, changes) in enumerate(situations.items()):
        if (found := bug.rank(changes=changes)).table.features:
            table = table_of(kind, bug, found, situation)
            np.savez_compressed(TABLES / f"{kind}+{bug.folder.name}+{number}.npz", **vars(table))


def load_tables() -> list[Table]:
    files = sorted(TABLES.glob("*.npz"))
    if not files:
        raise SystemExit(f"No table is saved yet. Run: python {__file__}")
    return [_load(file) for file in files]


def _load(file: Path) -> Table:
    with np.load(file) as arrays:
        fields = {name: arrays[name] for name in arrays}
    return Table(**{name: one.tolist() if one.ndim == 0 or name == "names" else one for name, one in fields.items()})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kinds", nargs="*", default=KINDS, help=f"any of {', '.join(KINDS)} (default: all)")
    parser.add_argument("--part", default="1/1", help="1/2 and 2/2 share the work between two processes")
    args = parser.parse_args()
    part, parts = map(int, args.part.split("/"))
    TABLES.mkdir(parents=True, exist_ok=True)
    gc.disable()
    for kind in args.kinds:
        for bug in saved_bugs("real" if kind == "edited" else kind)[part - 1 :: parts]:
            save(kind, bug)
            gc.collect()
            print(kind, bug.folder.name, flush=True)


if __name__ == "__main__":
    main()
