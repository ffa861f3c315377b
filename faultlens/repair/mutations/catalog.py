"""Every small edit to a statement, with weights that take the rest of its function into account."""

import ast
import functools
import json
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from faultlens.engine.edits import Edit
from faultlens.repair.mutations import (
    borrowing,
    calls,
    conditions,
    constants,
    errors,
    lookups,
    operators,
    statements,
    texts,
    variables,
)
from faultlens.repair.mutations.context import WORD
from faultlens.repair.mutations.siblings import copies_of, in_all_copies
from faultlens.repair.mutations.site import EditSite, Mutation

_FAMILIES = (operators, constants, variables, calls, conditions, statements, borrowing, errors, lookups, texts)
_DISTRUST_OF_REMOVAL = 0.7
_FOR_USING_AN_UNREAD_VARIABLE = 4.0
_FOR_LEAVING_A_VARIABLE_UNREAD = 0.3
_FOR_REPEATING = 0.5
_LEAST_WEIGHT_TO_REPEAT, _LEAST_WEIGHT_TO_COPY = 0.2, 0.04  # in equal expressions, and in like statements


def mutations_of(site: EditSite, prior: Mapping[str, float] | None = None) -> Iterator[Mutation]:
    """`prior` replaces the fitted one."""
    prior = _prior() if prior is None else prior
    if isinstance(site.node, ast.Assert) or site.node not in site.context.nodes:  # the code's own tests, and docstrings
        return
    twins, unit = _twins(site), site.statement.unit
    copies = copies_of(site.text, site.statement, (one for one in site.text.outline.statements if one.unit is unit))
    for family in _FAMILIES:
        for mutation in family.mutations(site):
            weighed = replace(
                mutation,
                weight=mutation.weight * prior.get(mutation.title.partition(",")[0], 1) * _plausibility(site, mutation),
            )
            yield weighed
            if mutation.weight >= _LEAST_WEIGHT_TO_REPEAT and len(mutation.edits) == 1:
                yield from _repeated(weighed, twins)
            if mutation.weight >= _LEAST_WEIGHT_TO_COPY and (edits := in_all_copies(mutation.edits, copies)):
                yield _in_several_places(weighed, edits, len(copies) + 1)


@functools.cache
def _prior() -> dict[str, float]:
    """For each kind of edit, how much more often real fixes make it than its weight says."""
    fitted: dict[str, float] = json.loads(Path(__file__).with_name("prior.json").read_text("utf-8"))
    return fitted


def _plausibility(site: EditSite, mutation: Mutation) -> float:
    """Code that is right tends to read each of its variables."""
    context, text = site.context, site.text.source.text
    gained: Counter[str] = Counter()
    for edit in mutation.edits:
        gained.update(WORD.findall(edit.text))
        gained.subtract(WORD.findall(text[edit.start : edit.end]))
    factor = _DISTRUST_OF_REMOVAL if mutation.removes else 1.0
    if any(count > 0 and name in context.unread for name, count in gained.items()):
        factor *= _FOR_USING_AN_UNREAD_VARIABLE
    if any(name in context.locals and 0 < context.reads[name] <= -count for name, count in gained.items()):
        factor *= _FOR_LEAVING_A_VARIABLE_UNREAD
    return factor


def _twins(site: EditSite) -> list[tuple[int, int, list[int]]]:
    """The span of each expression that the function repeats, and where its copies start. The smallest come first."""
    text = site.text
    starts: dict[str, list[int]] = {}
    for node in site.context.nodes:
        if isinstance(node, ast.expr) and not isinstance(node, ast.Name):
            starts.setdefault(text.of(node), []).append(text.start(node))
    repeated = [node for node in site.expressions if len(starts.get(text.of(node), ())) > 1]
    return [(text.start(node), text.end(node), starts[text.of(node)]) for node in reversed(repeated)]


def _repeated(mutation: Mutation, twins: list[tuple[int, int, list[int]]]) -> Iterator[Mutation]:
    (edit,) = mutation.edits
    for start, end, copies in twins:
        if start <= edit.start and edit.end <= end:
            edits = tuple(Edit(edit.start + copy - start, edit.end + copy - start, edit.text) for copy in copies)
            yield _in_several_places(mutation, edits, len(copies))


def _in_several_places(mutation: Mutation, edits: tuple[Edit, ...], places: int) -> Mutation:
    title = f"{mutation.title}, in {places} places"
    return replace(mutation, title=title, weight=mutation.weight * _FOR_REPEATING, edits=edits)
