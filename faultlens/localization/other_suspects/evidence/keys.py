"""The entries of a data file that the failing tests may have read, and those among them that look wrong."""

import re
from collections.abc import Iterator

from faultlens.engine.data_files import DataEntry, DataFile
from faultlens.execution.runs import HeldKey, TestRecord
from faultlens.localization.other_suspects.clues import Clue, DataContext, at_lines, misspellings, peer_groups

_NUMBER = re.compile(r"[-+]?(?:\d[\d_]*\.?\d*|\.\d+)(?:[eE][-+]?\d+)?")
_LOOK_UP = re.compile(r"""(?:\[|\.get\w*\()\s*['"](\w{4,})['"]""")
_FEW_KEYS = 4
_IF_CLEARED = 0.5
_ABOUT_NAMES = ("KeyError", "AttributeError", "NameError", "ImportError")  # a wrong value seldom raises these
_MAX_LOOK_UPS = 50


def clues(context: DataContext) -> Iterator[Clue]:
    for test in context.tests:
        for file in context.files_of(test):
            held = _held_entries(context, test, file)
            for key in dict.fromkeys(held.values()):
                reasons = {entry.line: _as_held(key, context.name_of(test)) for entry in held if held[entry] is key}
                yield from at_lines(file, "key.held", reasons, _contrast(context, test, key))
            yield from _odd_values(context, test, file, held)
    for file in context.files:
        yield from _named_keys(context, file)
    yield from _unread_keys(context)


def _contrast(context: DataContext, test: TestRecord, held: HeldKey) -> float:
    """1 for a key that all failing tests use, and that no similar passing test spells out and takes to its function."""
    if test.raised[0].error in _ABOUT_NAMES:
        return _IF_CLEARED
    observed = [other for other in context.tests if other.held_keys]
    share = sum(any(one.key == held.key for one in other.held_keys) for other in observed) / len(observed)
    pattern = re.compile(rf"(?<!\w){re.escape(held.key)}(?!\w)")
    for similar in context.group.context.similar.get(test.id, ()):
        other = context.code.tests_by_id[similar.id]
        functions = {context.group.statements[row].unit.name.rpartition(".")[2] for row in similar.reached}
        if other.failure is None and held.function in functions and pattern.search(context.text_of(other)):
            return _IF_CLEARED * share
    return (1 + share) / 2


def _held_entries(context: DataContext, test: TestRecord, file: DataFile) -> dict[DataEntry, HeldKey]:
    """Code that loads a table holds each of its keys once, so of many keys only those that went furthest count."""
    keys = [one for one in test.held_keys if one.key in file.keys]
    if file.kind == "csv":
        columns = {entry.key for entry in file.entries}
        keys = [one for one in keys if one.key not in columns]
    if len(keys) > _FEW_KEYS or any(one.at_error for one in keys):
        furthest = max((one.at_error, one.holders) for one in keys)
        keys = [one for one in keys if (one.at_error, one.holders) == furthest]
    records = {entry.keys[0] for entry in file.entries if entry.keys} if keys else set()
    if len(keys) > 2 * _FEW_KEYS or (len(records) > 1 and records <= {one.key for one in keys}):  # none stands out
        return {}
    held: dict[DataEntry, HeldKey] = {}
    for key in keys:
        under = [entry for entry in file.entries if key.key in entry.keys]
        named = [entry for entry in under if entry.key in context.literals]
        held |= dict.fromkeys(named or under, key)
    return held


def _as_held(key: HeldKey, test: str) -> str:
    when = "at the error in" if key.at_error else "in"
    return f"is the entry for {key.key!r}, which {key.variable} held in {key.function} {when} {test}"


def _named_keys(context: DataContext, file: DataFile) -> Iterator[Clue]:
    if file.kind == "csv":  # a column's name says nothing of a row
        return
    for key in sorted(file.keys.intersection(context.literals)):
        reason = f"has the key {key!r}, which {context.literals[key].place} names"
        yield from at_lines(file, "key.named", {entry.line: reason for entry in file.entries if entry.key == key})


def _odd_values(
    context: DataContext, test: TestRecord, file: DataFile, held: dict[DataEntry, HeldKey]
) -> Iterator[Clue]:
    """A value that is no number, where those like it are. It weighs most if it was read, or if a type was wrong."""
    errors = {raised.error for failure in test.failures for raised in failure.raised}
    for peers in peer_groups(file):
        odd = [entry for entry in peers if entry.is_quoted or not _NUMBER.fullmatch(entry.value)]
        if len(peers) < 3 or not 0 < len(odd) <= max(1, len(peers) // 10):
            continue
        is_column = len({entry.key for entry in peers}) == 1
        for entry in odd:
            if is_column or entry.value[:1].isdigit():
                was_read = entry in held or (
                    entry.key in context.literals and bool(errors & {"TypeError", "ValueError"})
                )
                what = f"the text {entry.value!r}" if entry.value else "no value"
                others = f"values of {entry.key}" if is_column and entry.key else "values beside it"
                reason = f"has {what}, where {len(peers) - len(odd)} other {others} are numbers"
                yield from at_lines(file, "value.odd_and_read" if was_read else "value.odd", {entry.line: reason})


def _unread_keys(context: DataContext) -> Iterator[Clue]:
    """A look-up with a default fails in silence when the file has misspelt the key."""
    files = [file for file in context.files if file.entries]
    statements = context.source_statements if files else []
    asked = {name: one for one in reversed(statements) for name in _LOOK_UP.findall(context.group.text(one))}
    missing = [name for name in reversed(asked) if not any(name in file.keys for file in files)]
    for name in missing[:_MAX_LOOK_UPS]:
        for file in files:
            for slip in misspellings(name, file.keys):
                if not context.vocabulary[slip]:
                    reason = f"has the key {slip!r}, where {asked[name].place} asks for {name!r}"
                    value = 1.0 if context.vocabulary[name] > 1 else 0.7  # with one use, the slip may be the code's
                    yield from at_lines(file, "spelling.unread_key", {file.line_of(slip): reason}, value)
