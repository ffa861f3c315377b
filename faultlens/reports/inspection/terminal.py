"""The answer as plain lines, for a terminal or an agent."""

from collections.abc import Iterator, Mapping
from itertools import zip_longest

from faultlens.base.text import counted, printable
from faultlens.reports.localization.origin import step_lines
from faultlens.results.inspections import Call, Hit, Inspection

_WIDEST_COLUMN = 40  # a longer value has the other one below it
_MAX_MESSAGE = 300


def render(found: Inspection) -> str:
    blocks = [[_headline(found)]]
    if found.failed_at:
        blocks[0].append(f"    at {found.failed_at.path}:{found.failed_at.line}: {found.failed_code}")
    if found.compared:
        blocks[0].append(f"beside {_headline(found.compared)}")
    if found.hits or found.calls or (found.compared and (found.compared.hits or found.compared.calls)):
        blocks.append([_count(found), *(_side_by_side(found, found.compared) if found.compared else _alone(found))])
    for one in filter(None, (found, found.compared)):
        where = f" in {one.test}" if found.compared else ""
        blocks.append([f"Where the value came from{where}", *step_lines(one.origin)] if one.origin else [])
    other_notes = found.compared.notes if found.compared else ()
    blocks.append([*found.notes, *(f"In the other test: {note}" for note in other_notes)])
    return "\n\n".join("\n".join(map(printable, block)) for block in blocks if block) + "\n"


def _headline(found: Inspection) -> str:
    ending = {"passed": "passes", "failed": "fails", "skipped": "is skipped"}[found.outcome]
    message = found.message or ""
    if len(message) > _MAX_MESSAGE:
        message = f"{message[:_MAX_MESSAGE]}…"
    return f"{found.test} {ending}" + (f": {message}" if message else "")


def _count(found: Inspection) -> str:
    both = [found, *filter(None, [found.compared])]
    if hit := next((hit for one in both for hit in one.hits), None):
        return f"{hit.path}:{hit.line} is reached {', and there '.join(counted(one.hit_count, 'time') for one in both)}"
    return ", and there ".join(counted(one.call_count, "call") for one in both)


def _alone(found: Inspection) -> Iterator[str]:
    """A value that is as at the hit before is not written again."""
    earlier: Hit | None = None
    for hit in found.hits:
        is_new_path = earlier is None or hit.call_path != earlier.call_path
        yield f"#{hit.number}" + (f"  {' → '.join(hit.call_path)}" if is_new_path else "")
        same = [name for name, text in hit.values.items() if earlier and earlier.values.get(name) == text]
        same = same if len(hit.values) > 3 else []
        yield from (f"    {name} = {text}" for name, text in hit.values.items() if name not in same)
        if same:
            yield f"    as before: {', '.join(same)}"
        elif not hit.values:
            yield "    no variable is set yet"
        earlier = hit
    for call in found.calls:
        arguments = ", ".join(f"{name}={text}" for name, text in call.arguments.items())
        yield f"#{call.number}  {call.function}({arguments})"
        yield from (f"    {what} {text}" for what, text in _ending(call).items())


def _side_by_side(found: Inspection, other: Inspection) -> Iterator[str]:
    """With `≠` between the values that differ."""
    missing: tuple[str, Mapping[str, str]] = ("", {})
    pairs = list(zip_longest(_entries(found), _entries(other), fillvalue=missing))
    names = max((len(name) for pair in pairs for _, values in pair for name in values), default=0)
    lengths = (len(text) for (_, values), _ in pairs for text in values.values())
    width = max((length for length in lengths if length <= _WIDEST_COLUMN), default=0)
    for (label, left), (other_label, right) in pairs:
        yield label if label == other_label else f"{label or '(none)'}, and there {other_label or '(none)'}"
        for name in {**left, **right}:
            one, another = left.get(name, ""), right.get(name, "")
            if one == another:
                yield f"    {name:{names}}  {one:{width}}  in both"
            elif len(one) <= width:
                yield f"    {name:{names}}  {one:{width}}  ≠  {another or '(none)'}"
            else:
                yield from (f"    {name:{names}}  {one}", f"    {'≠':>{names}}  {another or '(none)'}")


def _entries(found: Inspection) -> list[tuple[str, Mapping[str, str]]]:
    hits = [(f"#{hit.number}", hit.values) for hit in found.hits]
    return hits or [(f"#{one.number}  {one.function}", {**one.arguments, **_ending(one)}) for one in found.calls]


def _ending(call: Call) -> dict[str, str]:
    ending = {f"leaves {name} as": text for name, text in call.changed.items()}
    if call.yielded:
        ending["yields"] = ", ".join(call.yielded)
    if call.raised:
        return ending | {"raises": call.raised}
    if call.returned is None:
        return ending or {"does not": "end"}
    return ending if call.yielded and call.returned == "None" else ending | {"returns": call.returned}
