#!/usr/bin/env python3
"""Fit how often real fixes make each kind of edit, on the training bugs. See docs/benchmarks/fix.md.

For each bug, all edits of its faulty statements are made. Where one gives the real fix, its kind has a hit, and each
kind is expected to have had the share that its weights have of all.
"""

import argparse
import ast
import contextlib
import json
from collections import Counter
from pathlib import Path

from real_fixes import bugs_of, texts_of

from faultlens.engine.edits import UnfaithfulEdit, apply_edits
from faultlens.engine.syntax.parsing import parse
from faultlens.project.sources import decode_source
from faultlens.repair.mutations import catalog
from faultlens.repair.mutations.site import Clues, EditSite
from faultlens.repair.parsed_source import ParsedSource

PRIOR = Path(catalog.__file__).with_name("prior.json")
SMOOTHING = 3  # hits that every kind is granted, and is expected to have
LEAST_FACTOR = 0.6  # the corpus has released bugs; the slips of a working day must stay in reach too
MAX_FAULTY_STATEMENTS = 4


def code_of(text: str) -> str:
    """A quick key, under which texts that differ only in layout are mostly equal."""
    return "".join(text.replace("'", '"').translate(dict.fromkeys(map(ord, "(),\\"))).split())


def edits_of(bug: dict, faulty: str, fixed: str) -> tuple[Counter[str], set[str]]:
    """The weight of each kind of edit, and the kinds that give the fix."""
    text = ParsedSource(decode_source("faulty.py", faulty.encode()))
    statements = {text.outline.at_line[line] for _, line in bug["faulty"] if line in text.outline.at_line}
    weights, hits, wanted = Counter[str](), set(), ast.dump(parse(decode_source("fixed.py", fixed.encode())))
    growth = len(code_of(ast.unparse(ast.parse(fixed)))) - len(code_of(ast.unparse(text.tree)))
    for statement in statements if len(statements) <= MAX_FAULTY_STATEMENTS else ():
        for mutation in catalog.mutations_of(EditSite(text, statement, Clues()), prior={}):
            kind = mutation.title.partition(",")[0]
            weights[kind] += mutation.weight
            if growth == sum(
                len(code_of(edit.text)) - len(code_of(faulty[edit.start : edit.end])) for edit in mutation.edits
            ):
                with contextlib.suppress(SyntaxError, UnfaithfulEdit, ValueError):
                    if ast.dump(parse(apply_edits(text.source, mutation.edits))) == wanted:
                        hits.add(kind)
    return weights, hits


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--write", action="store_true", help=f"replace {PRIOR.name}")
    args = parser.parse_args()

    bugs, observed, expected, reached = bugs_of("train"), Counter[str](), Counter[str](), []
    for bug, project in bugs:
        texts = list(texts_of(bug, project).values())
        weights, hits = edits_of(bug, *texts[0]) if len(texts) == 1 else (Counter(), set())
        if hits:
            reached.append(bug["id"])
            observed.update({kind: 1 / len(hits) for kind in hits})
            expected.update({kind: weight / weights.total() for kind, weight in weights.items()})
    prior = {
        kind: round(max((observed[kind] + SMOOTHING) / (expected[kind] + SMOOTHING), LEAST_FACTOR), 2)
        for kind in sorted(expected)
    }
    for kind, factor in prior.items():
        print(f"{kind:45} {observed[kind]:5.1f} hits, {expected[kind]:5.1f} expected: {factor}")
    print(f"One edit gives the real fix of {len(reached)} of {len(bugs)} bugs:", *reached)
    if args.write:
        PRIOR.write_text(json.dumps(prior, indent=1) + "\n", "utf-8")


if __name__ == "__main__":
    main()
