"""A ranked search of small edits at the top suspects."""

import contextlib
import heapq
import re
import time
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import count, islice, pairwise

from faultlens.engine.edits import Edit, UnfaithfulEdit, narrowed
from faultlens.engine.syntax.nodes import is_docstring
from faultlens.project.sources import UnusableSource
from faultlens.repair.mutations.catalog import mutations_of
from faultlens.repair.mutations.context import outermost_function
from faultlens.repair.mutations.site import Clues, EditSite, Mutation
from faultlens.repair.parsed_source import ParsedSource
from faultlens.repair.proposals import Proposal, Symptoms, edits_between
from faultlens.repair.proposers.synthesis import synthesized

_MAX_STATEMENTS, _MAX_SYNTHESIZED_AT, _MAX_FUNCTIONS_TO_GUARD = 40, 25, 3
_MAX_PROPOSALS, _BEFORE_A_CLOSER_LOOK, _MAX_CORRECTIONS, _MAX_SECOND_EDITS = 2000, 150, 200, 250
_TRUST_IN_THE_RANKING = 0.6  # an exponent: at 0 every suspect is as good as the first
_WEIGHT_OF_A_LIKELY_EDIT = 1.5
_FOR_NEEDING_A_NEW_PROCESS = 0.15  # such a trial takes as long as dozens of others
_MAX_WORDS = 30
_QUOTED = re.compile(r"""'([^'\\\n]{1,40})'|"([^"\\\n]{1,40})\"""")
_NOT_RAISED = re.compile(r"DID NOT RAISE (?:<class ')?(?:\w+\.)*(\w+)|^(\w+) not raised")
_TYPE_NAME = re.compile(r"'(?:\w+\.)*(\w+)'|\btype (\w+)|\b(?:not|got) (\w+)")

Suspicions = list[tuple[float, EditSite]]  # the most suspect first


def small_edits(symptoms: Symptoms) -> Iterator[Proposal]:
    return islice(_each_once(_in_two_stages(symptoms)), _MAX_PROPOSALS)


def _in_two_stages(symptoms: Symptoms) -> Iterator[Proposal]:
    """Most slips are among the first few edits, so the runs that look at values come after those."""
    yield from islice(_best_first(_sites(symptoms), symptoms.deadline), _BEFORE_A_CLOSER_LOOK)
    if time.monotonic() > symptoms.deadline:
        return
    sites = _sites(replace(symptoms, suspects=symptoms.closer_look()) if symptoms.closer_look else symptoms)
    if time.monotonic() > symptoms.deadline:
        return
    chosen = {
        site.statement: (suspicion, site)
        for suspicion, site in [*_first_statements(sites), *sites[:_MAX_SYNTHESIZED_AT]]
    }
    found = synthesized(symptoms, [site for _, site in chosen.values()])
    from_values = [
        one for site, mutation in found for one in _proposals(site, [mutation], chosen[site.statement][0], "values")
    ]
    from_values.sort(key=lambda one: -one.weight)
    yield from heapq.merge(from_values, _best_first(sites, symptoms.deadline), key=lambda one: -one.weight)


def corrections(symptoms: Symptoms, path: str, lines: Collection[int]) -> Iterator[Proposal]:
    """Edits to the lines of a change that is known to be at fault."""
    text = symptoms.parsed(path)
    blamed = [one for one in text.outline.statements if one.line in lines][:_MAX_STATEMENTS] if text else []
    clues = _clues(symptoms)
    sites = [(len(blamed) ** -_TRUST_IN_THE_RANKING, EditSite(text, one, clues)) for one in blamed if text]
    return islice(_each_once(_best_first(sites, symptoms.deadline)), _MAX_CORRECTIONS)


def second_edits(symptoms: Symptoms, first_edits: Sequence[Proposal]) -> Iterator[Proposal]:
    """Each of these, together with one more edit of the same function."""
    clues = _clues(symptoms)
    for first in first_edits:
        with contextlib.suppress(SyntaxError, UnusableSource, UnfaithfulEdit):
            text = ParsedSource(first.patched())
            own = text.outline.at_line.get(first.line)
            function = own and outermost_function(own)
            statements = [
                one
                for one in text.outline.statements
                if function and one.function and outermost_function(one) is function
            ]
            near = sorted(statements, key=lambda one: abs(one.line - first.line))[:_MAX_STATEMENTS]
            sites = [(len(near) ** -_TRUST_IN_THE_RANKING, EditSite(text, one, clues)) for one in near]
            for second in islice(_each_once(_best_first(sites, symptoms.deadline)), _MAX_SECOND_EDITS):
                if edits := edits_between(first.source.text, second.patched().text):
                    title = f"{first.title}; {second.title.lower()}"
                    weight, removes = first.weight * second.weight**0.5, first.removes_code or second.removes_code
                    yield replace(
                        second,
                        proposer=first.proposer if first.is_guess else second.proposer,
                        title=title,
                        source=first.source,
                        edits=edits,
                        line=first.line,
                        weight=weight,
                        removes_code=removes,
                    )


def _each_once(proposals: Iterable[Proposal]) -> Iterator[Proposal]:
    seen: set[tuple[str, tuple[Edit, ...]]] = set()
    for proposal in proposals:
        if (key := (proposal.source.path, proposal.edits)) not in seen:
            seen.add(key)
            yield proposal


def _best_first(sites: Suspicions, deadline: float) -> Iterator[Proposal]:
    """A weak suspect's edits are not made up until a typical one of them would be next."""
    waiting: list[tuple[float, int, Proposal]] = []
    arrivals = count()
    for suspicion, site in sites:
        if time.monotonic() > deadline:
            return
        while waiting and -waiting[0][0] > suspicion * _WEIGHT_OF_A_LIKELY_EDIT:
            yield heapq.heappop(waiting)[2]
        cost = 1 if site.statement.function else _FOR_NEEDING_A_NEW_PROCESS
        for proposal in _proposals(site, mutations_of(site), suspicion * cost, "search"):
            heapq.heappush(waiting, (-proposal.weight, next(arrivals), proposal))
    yield from (proposal for *_, proposal in sorted(waiting))


def _proposals(site: EditSite, mutations: Iterable[Mutation], suspicion: float, proposer: str) -> Iterator[Proposal]:
    source = site.text.source
    for mutation in mutations:
        narrow = (narrowed(edit, source.text) for edit in mutation.edits)
        edits = tuple(sorted(edit for edit in narrow if edit.text or edit.start < edit.end))
        if edits and _are_apart(edits):
            yield Proposal(
                proposer=proposer,
                title=mutation.title,
                source=source,
                edits=edits,
                line=site.statement.line,
                weight=suspicion * mutation.weight,
                removes_code=mutation.removes,
                is_guess=True,
            )


def _clues(symptoms: Symptoms) -> Clues:
    def matches(pattern: re.Pattern[str]) -> list[str]:
        found = (match for one in symptoms.raised for match in pattern.finditer(one.message))
        return list(dict.fromkeys(next(filter(None, match.groups())) for match in found))[:_MAX_WORDS]

    errors = frozenset(one.error for one in symptoms.raised)
    return Clues(
        errors, matches(_QUOTED), _strings_of_the_tests(symptoms), frozenset(matches(_TYPE_NAME)), matches(_NOT_RAISED)
    )


def _strings_of_the_tests(symptoms: Symptoms) -> list[str]:
    """Those on the lines at which they fail."""
    frames = {(frame.path, frame.line) for one in symptoms.raised for frame in one.frames}
    lines = []
    for path, line in sorted(frames):
        with contextlib.suppress(UnusableSource, IndexError):
            lines += [] if path in symptoms.scope.originals else [symptoms.snapshot.source(path).lines[line - 1]]
    return [found[1] or found[2] for line in lines for found in _QUOTED.finditer(line)][:_MAX_WORDS]


def _sites(symptoms: Symptoms) -> Suspicions:
    clues, found = _clues(symptoms), []
    for suspect in [one for one in symptoms.suspects if one.path in symptoms.scope.originals][:_MAX_STATEMENTS]:
        if text := symptoms.parsed(suspect.path):
            # In `if x: y`, one line holds two statements.
            statements = (one for one in text.outline.statements if one.line == suspect.line)
            found += [(suspect.score**_TRUST_IN_THE_RANKING, EditSite(text, one, clues)) for one in statements]
    return found


def _first_statements(sites: Suspicions) -> Suspicions:
    """Those of the most suspect functions, where a missing guard mostly belongs."""
    found: dict[object, tuple[float, EditSite]] = {}
    for suspicion, site in sites:
        function = site.statement.function
        if function and function not in found and len(found) < _MAX_FUNCTIONS_TO_GUARD:
            inside = (one for one in site.text.outline.statements if one.parent is function)
            first = next((one for one in inside if not is_docstring(one.node)), site.statement)  # type: ignore[arg-type]
            found[function] = suspicion, EditSite(site.text, first, site.clues)
    return list(found.values())


def _are_apart(edits: tuple[Edit, ...]) -> bool:
    return all(one.end <= other.start for one, other in pairwise(edits))
