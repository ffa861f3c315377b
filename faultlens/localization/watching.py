"""Chooses what the second look watches, and puts what it saw into words."""

from collections.abc import Sequence

from faultlens.execution.second_look import Values, Visit, Watch
from faultlens.localization.case import short_name
from faultlens.localization.sites import Site

_MAX_EXPRESSIONS = 8
_MAX_SHOWN = 4
_MAX_CALLS = 6
_BRANCHES = ("If", "While")


def watches_for(sites: Sequence[Site]) -> list[Watch]:
    """The statements, and the conditions above them, where a passing test may have turned away."""
    guards = (site.parent for site in sites if site.parent is not None and site.parent.kind in _BRANCHES)
    return [_watch(site) for site in dict.fromkeys([*sites, *guards]) if not site.is_definition]


def _watch(site: Site) -> Watch:
    owners = {owner for owner, _ in site.attributes}
    attributes = [f"{owner}.{name}" for owner, name in site.attributes if owner in site.names]
    # Of `book.cents` the value tells more than that of `book`; of `items.append`, only `items` has one.
    called_on = {owner for owner, name in site.attributes if name in site.calls} - {"self"}
    names = [name for name in site.names if name not in owners or name in called_on]
    writes = [f"self{name}" if name.startswith(".") else name for name in site.writes if name != "self"]
    reads = (*names, *attributes)[:_MAX_EXPRESSIONS]
    return Watch(site.path, site.line, site.end_line, reads, tuple(writes[:_MAX_EXPRESSIONS]))


def observations(site: Site, visits: Sequence[Visit], failing: set[str]) -> list[str]:
    """Reasons for a statement: its values in one of the `failing` tests and in a passing one, and the way there."""
    here = _at(site, visits)
    failed = next((visit for visit in here if visit.test in failing), None)
    if failed is None:
        return []
    said = [_sentence(failed, site)]
    if passed := next((visit for visit in here if visit.passed), None):
        said.append(_sentence(passed, site))
    elif site.parent is not None and site.parent.kind in _BRANCHES:
        turned = next((visit for visit in _at(site.parent, visits) if visit.passed), None)
        if turned and turned.before:
            said.append(f"{_opening(turned)}: {_listed(turned.before)}, and line {site.parent.line} turns away")
    if len(calls := failed.calls) > 1:
        shown = calls if len(calls) <= _MAX_CALLS else (*calls[:2], "…", *calls[3 - _MAX_CALLS :])
        said.append(f"reached by {' → '.join(shown)}")
    return [sentence for sentence in said if sentence]


def _at(site: Site, visits: Sequence[Visit]) -> list[Visit]:
    return [visit for visit in visits if (visit.watch.path, visit.watch.line) == (site.path, site.line)]


def _opening(visit: Visit) -> str:
    which = f" (visit {visit.number} of {visit.times})" if visit.times > 1 else ""
    return f"in {'passing ' * visit.passed}{short_name(visit.test)}{which}"


def _listed(values: Values) -> str:
    return ", ".join(f"{name} = {value}" for name, value in values[:_MAX_SHOWN])


def _sentence(visit: Visit, site: Site) -> str:
    parts = [_listed(visit.before)]
    if visit.raised:
        parts.append(f"raises {visit.raised}")
    elif site.kind in _BRANCHES:
        parts.append("leaves the function" if visit.next_line is None else f"goes on at line {visit.next_line}")
    elif site.kind == "Return" and visit.result is not None:
        parts.append(f"returns {visit.result}")
    elif changed := tuple(pair for pair in visit.after if pair not in visit.before):
        parts.append(f"then {_listed(changed)}")
    return f"{_opening(visit)}: {', '.join(filter(None, parts))}" if any(parts) else ""
