"""A ranked search of small edits at the top suspects."""

import contextlib
import heapq
import time
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache, partial
from itertools import count, islice, pairwise, takewhile
from posixpath import commonpath

from faultlens.engine.edits import Edit, UnfaithfulEdit, narrowed
from faultlens.engine.syntax.nodes import is_docstring
from faultlens.engine.syntax.outline import Statement
from faultlens.project.sources import UnusableSource
from faultlens.repair.mutations.borrowing import from_other_files
from faultlens.repair.mutations.catalog import mutations_of
from faultlens.repair.mutations.context import outermost_function
from faultlens.repair.mutations.siblings import copies_of, in_all_copies
from faultlens.repair.mutations.site import EditSite, Mutation
from faultlens.repair.parsed_source import ParsedSource
from faultlens.repair.proposals import Proposal, Symptoms, edits_between
from faultlens.repair.proposers.clues import clues_of
from faultlens.repair.proposers.synthesis import synthesized
from faultlens.results.suspects import Suspect

_MAX_STATEMENTS, _MAX_SYNTHESIZED_AT, _MAX_BORROWING_AT, _MAX_FUNCTIONS_TO_GUARD = 40, 25, 10, 3
_MAX_FIRST_EDITS, _MAX_LATER_EDITS, _MAX_CORRECTIONS, _MAX_SECOND_EDITS = 150, 1850, 200, 250
_MAX_OTHER_FILES = 2  # for each name
_TRUST_IN_THE_RANKING = 0.6  # an exponent: at 0 every suspect is as good as the first
_WEIGHT_OF_A_LIKELY_EDIT = 1.5
_FOR_NEEDING_A_NEW_PROCESS = 0.15  # such a trial takes as long as dozens of others

Suspicions = list[tuple[float, EditSite]]  # the most suspect first
_Key = tuple[str, tuple[Edit, ...]]


class EditSearch:
    """Each method gives proposals, the likeliest first, for as long as they have `least_weight`."""

    def __init__(self, symptoms: Symptoms, least_weight: float = 0.0) -> None:
        self._symptoms, self._least_weight = symptoms, least_weight
        self._site = cache(partial(EditSite, clues=clues_of(symptoms)))
        self._mutations = cache(lambda site: list(mutations_of(site)))
        self._proposed: set[_Key] = set()

    def first_edits(self) -> Iterator[Proposal]:
        """Most slips are among these, which need no further run of the tests."""
        edits = self._likely_enough(self._best_first(self._sites(self._symptoms.suspects)))
        return islice(_each_once(edits, self._proposed), _MAX_FIRST_EDITS)

    def later_edits(self) -> Iterator[Proposal]:
        """The rest, after a closer look at the values in the failing tests."""
        symptoms = self._symptoms
        sites = self._sites(symptoms.closer_look() if symptoms.closer_look else symptoms.suspects)
        if self._is_late:
            return
        costly = sorted([*self._from_values(sites), *self._from_other_files(sites)], key=lambda one: -one.weight)
        self._proposed -= {_key(one) for one in costly}  # the values give such an edit more weight than it had
        edits = self._likely_enough(heapq.merge(costly, self._best_first(sites), key=lambda one: -one.weight))
        yield from islice(_each_once(edits, self._proposed), _MAX_LATER_EDITS)

    def corrections(self, path: str, lines: Collection[int]) -> Iterator[Proposal]:
        """Edits to the lines of a change that is known to be at fault."""
        text = self._symptoms.parsed(path)
        blamed = [one for one in text.outline.statements if one.line in lines] if text else []
        return islice(self._at_equal_suspects(text, blamed) if text else (), _MAX_CORRECTIONS)

    def at_like_places(self, first_edits: Sequence[Proposal]) -> Iterator[Proposal]:
        """Each of these, repeated wherever its file has a copy of the statement."""
        for first in first_edits:
            text = self._symptoms.parsed(first.source.path)
            if text and (statement := text.outline.at_line.get(first.line)):
                copies = copies_of(text, statement, text.outline.statements)
                edits = tuple(sorted(in_all_copies(first.edits, copies)))
                if edits and _are_apart(edits):
                    yield replace(first, title=f"{first.title}, in {len(copies) + 1} places", edits=edits)

    def second_edits(self, first_edits: Sequence[Proposal]) -> Iterator[Proposal]:
        """Each of these, together with one more edit of the same function."""
        for first in first_edits:
            with contextlib.suppress(SyntaxError, UnusableSource, UnfaithfulEdit):
                text = ParsedSource(first.patched())
                seconds = self._at_equal_suspects(text, _in_the_function_at(text, first.line))
                pairs = (_joined(first, second) for second in islice(seconds, _MAX_SECOND_EDITS))
                yield from self._likely_enough(pair for pair in pairs if pair.edits)

    @property
    def _is_late(self) -> bool:
        return time.monotonic() > self._symptoms.deadline

    def _likely_enough(self, proposals: Iterable[Proposal]) -> Iterator[Proposal]:
        return takewhile(lambda one: one.weight >= self._least_weight, proposals)

    def _from_values(self, sites: Suspicions) -> Iterator[Proposal]:
        suspicions = {site: suspicion for suspicion, site in [*self._starts(sites), *sites[:_MAX_SYNTHESIZED_AT]]}
        for site, mutation in synthesized(self._symptoms, list(suspicions)):
            yield from _proposals(site, [mutation], suspicions[site], "values")

    def _from_other_files(self, sites: Suspicions) -> Iterator[Proposal]:
        for suspicion, site in sites[:_MAX_BORROWING_AT]:
            mutations = from_other_files(site, partial(self._files_that_define, beside=site.statement.path))
            yield from _proposals(site, mutations, suspicion, "search")

    def _files_that_define(self, name: str, beside: str) -> list[ParsedSource]:
        """The nearest ones, but for that file itself."""
        spellings = (f"def {name}(".encode(), f"class {name}(".encode(), f"class {name}:".encode())
        files = self._symptoms.scope.originals.items()
        paths = [path for path, data in files if path != beside and any(one in data for one in spellings)]
        paths.sort(key=lambda path: -len(commonpath([path, beside])))
        return list(filter(None, map(self._symptoms.parsed, paths[:_MAX_OTHER_FILES])))

    def _at_equal_suspects(self, text: ParsedSource, statements: list[Statement]) -> Iterator[Proposal]:
        chosen = statements[:_MAX_STATEMENTS]
        sites = [(len(chosen) ** -_TRUST_IN_THE_RANKING, self._site(text, one)) for one in chosen]
        return _each_once(self._best_first(sites), set())

    def _best_first(self, sites: Suspicions) -> Iterator[Proposal]:
        """A weak suspect's edits are not made up until a typical one of them would be next."""
        waiting: list[tuple[float, int, Proposal]] = []
        arrivals = count()
        for suspicion, site in sites:
            if self._is_late:
                return
            while waiting and -waiting[0][0] > suspicion * _WEIGHT_OF_A_LIKELY_EDIT:
                yield heapq.heappop(waiting)[2]
            cost = 1 if site.statement.function else _FOR_NEEDING_A_NEW_PROCESS
            for proposal in _proposals(site, self._mutations(site), suspicion * cost, "search"):
                heapq.heappush(waiting, (-proposal.weight, next(arrivals), proposal))
        yield from (proposal for *_, proposal in sorted(waiting))

    def _sites(self, suspects: Sequence[Suspect]) -> Suspicions:
        found = []
        for suspect in [one for one in suspects if one.path in self._symptoms.scope.originals][:_MAX_STATEMENTS]:
            if text := self._symptoms.parsed(suspect.path):
                # In `if x: y`, one line holds two statements.
                statements = (one for one in text.outline.statements if one.line == suspect.line)
                found += [(suspect.score**_TRUST_IN_THE_RANKING, self._site(text, one)) for one in statements]
        return found

    def _starts(self, sites: Suspicions) -> Suspicions:
        """The first statements of the most suspect functions, where a missing guard mostly belongs."""
        found: dict[object, tuple[float, EditSite]] = {}
        for suspicion, site in sites:
            function = site.statement.function
            if function and function not in found and len(found) < _MAX_FUNCTIONS_TO_GUARD:
                inside = (one for one in site.text.outline.statements if one.parent is function)
                first = next((one for one in inside if not is_docstring(one.node)), site.statement)  # type: ignore[arg-type]
                found[function] = suspicion, self._site(site.text, first)
        return list(found.values())


def _in_the_function_at(text: ParsedSource, line: int) -> list[Statement]:
    """The nearest first."""
    own = text.outline.at_line.get(line)
    function = own and outermost_function(own)
    inside = [one for one in text.outline.statements if one.function and outermost_function(one) is function]
    return sorted(inside, key=lambda one: abs(one.line - line))


def _joined(first: Proposal, second: Proposal) -> Proposal:
    """`second` is an edit of what `first` gives."""
    return replace(
        second,
        proposer=first.proposer if first.is_guess else second.proposer,
        title=f"{first.title}; {second.title.lower()}",
        source=first.source,
        edits=edits_between(first.source.text, second.patched().text),
        line=first.line,
        weight=first.weight * second.weight**0.5,
        removes_code=first.removes_code or second.removes_code,
    )


def _key(proposal: Proposal) -> _Key:
    return proposal.source.path, proposal.edits


def _each_once(proposals: Iterable[Proposal], seen: set[_Key]) -> Iterator[Proposal]:
    for proposal in proposals:
        if _key(proposal) not in seen:
            seen.add(_key(proposal))
            yield proposal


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
                line=mutation.line or site.statement.line,
                weight=suspicion * mutation.weight,
                removes_code=mutation.removes,
                is_guess=True,
                subject=mutation.subject,
            )


def _are_apart(edits: tuple[Edit, ...]) -> bool:
    return all(one.end <= other.start for one, other in pairwise(edits))
