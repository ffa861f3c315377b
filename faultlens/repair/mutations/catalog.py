"""Every small edit to a statement, with weights that take the rest of its function into account."""

import ast
import functools
import json
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from faultlens.engine.edits import Edit
from faultlens.repair.mutations import borrowing, calls, conditions, constants, operators, statements, variables
from faultlens.repair.mutations.context import WORD
from faultlens.repair.mutations.site import EditSite, Mutation

_FAMILIES = (operators, constants, variables, calls, conditions, statements, borrowing)
_DISTRUST_OF_REMOVAL = 0.7
_FOR_USING_AN_UNREAD_VARIABLE = 4.0
_FOR_LEAVING_A_VARIABLE_UNREAD = 0.3
_FOR_REPEATING = 0.5
_LEAST_WEIGHT_TO_REPEAT = 0.2


def mutations_of(site: EditSite, prior: Mapping[str, float] | None = None) -> Iterator[Mutation]:
    """`prior` replaces the fitted one."""
    prior = _prior() if prior is None else prior
    if isinstance(site.node, ast.Assert) or site.node not in site.context.nodes:  # the code's own tests, and docstrings
        return
    twins = _twins(site)
    for family in _FAMILIES:
        for mutation in family.mutations(site):
            weighed = replace(
                mutation,
                weight=mutation.weight * prior.get(mutation.title.partition(",")[0], 1) * _plausibility(site, mutation),
            )
            yield weighed
            if mutation.weight >= _LEAST_WEIGHT_TO_REPEAT and len(mutation.edits) == 1:
                yield from _repeated(weighed, twins)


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
    """A slip that was copied must be put right in each copy."""
    (edit,) = mutation.edits
    for start, end, copies in twins:
        if start <= edit.start and edit.end <= end:
            edits = tuple(Edit(edit.start + copy - start, edit.end + copy - start, edit.text) for copy in copies)
            title = f"{mutation.title}, in {len(copies)} places"
            yield replace(mutation, title=title, weight=mutation.weight * _FOR_REPEATING, edits=edits)
