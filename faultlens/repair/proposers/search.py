"""A ranked search of small edits at the top suspects."""

import heapq
import re
import time
from collections.abc import Iterator
from itertools import count, pairwise

from faultlens.engine.edits import Edit, narrowed
from faultlens.repair.mutations.catalog import mutations_of
from faultlens.repair.mutations.site import Clues, EditSite
from faultlens.repair.proposals import Proposal, Symptoms
from faultlens.results.suspects import Suspect

_MAX_STATEMENTS = 40
_MAX_PROPOSALS = 2000
_TRUST_IN_THE_RANKING = 0.6  # an exponent: at 0 every suspect is as good as the first
_WEIGHT_OF_A_LIKELY_EDIT = 1.5
_FOR_NEEDING_A_NEW_PROCESS = 0.15  # such a trial takes as long as dozens of others
_MAX_WORDS = 30
_QUOTED = re.compile(r"""'([^'\\\n]{1,40})'|"([^"\\\n]{1,40})\"""")


def small_edits(symptoms: Symptoms) -> Iterator[Proposal]:
    seen: set[tuple[str, tuple[Edit, ...]]] = set()
    for proposal in _best_first(symptoms):
        if (key := (proposal.source.path, proposal.edits)) not in seen:
            seen.add(key)
            yield proposal
        if len(seen) == _MAX_PROPOSALS:
            return


def _best_first(symptoms: Symptoms) -> Iterator[Proposal]:
    """A weak suspect's edits are not made up until a typical one of them would be next."""
    waiting: list[tuple[float, int, Proposal]] = []
    arrivals = count()
    for suspect, site in _sites(symptoms):
        if time.monotonic() > symptoms.deadline:
            return
        suspicion = suspect.score**_TRUST_IN_THE_RANKING
        while waiting and -waiting[0][0] > suspicion * _WEIGHT_OF_A_LIKELY_EDIT:
            yield heapq.heappop(waiting)[2]
        for proposal in _proposals(site, suspicion * (1 if site.statement.function else _FOR_NEEDING_A_NEW_PROCESS)):
            heapq.heappush(waiting, (-proposal.weight, next(arrivals), proposal))
    yield from (proposal for *_, proposal in sorted(waiting))


def _proposals(site: EditSite, suspicion: float) -> Iterator[Proposal]:
    source = site.text.source
    for mutation in mutations_of(site):
        narrow = (narrowed(edit, source.text) for edit in mutation.edits)
        edits = tuple(sorted(edit for edit in narrow if edit.text or edit.start < edit.end))
        if edits and _are_apart(edits):
            yield Proposal(
                proposer="search",
                title=mutation.title,
                source=source,
                edits=edits,
                line=site.statement.line,
                weight=suspicion * mutation.weight,
                removes_code=mutation.removes,
                is_guess=True,
            )


def _sites(symptoms: Symptoms) -> Iterator[tuple[Suspect, EditSite]]:
    raised = symptoms.raised
    words = dict.fromkeys(found[1] or found[2] for one in raised for found in _QUOTED.finditer(one.message))
    clues = Clues(frozenset(one.error for one in raised), list(words)[:_MAX_WORDS])
    for suspect in [one for one in symptoms.suspects if one.path in symptoms.scope.originals][:_MAX_STATEMENTS]:
        text = symptoms.parsed(suspect.path)
        if text is None:
            continue
        # In `if x: y`, one line holds two statements.
        for statement in [one for one in text.outline.statements if one.line == suspect.line]:
            yield suspect, EditSite(text, statement, clues)


def _are_apart(edits: tuple[Edit, ...]) -> bool:
    return all(one.end <= other.start for one, other in pairwise(edits))
