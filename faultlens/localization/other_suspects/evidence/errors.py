"""Where an exception points in a data file: a template's frame, a parser's line, or a name or value that it quotes."""

import json
import re
import tomllib
from collections import Counter
from collections.abc import Iterator

from faultlens.engine.data_files import DataFile, table_rows
from faultlens.engine.terms import IDENTIFIER
from faultlens.engine.tracebacks import Traceback
from faultlens.localization.other_suspects.clues import (
    Clue,
    DataContext,
    Spot,
    at_lines,
    misspellings,
    peer_groups,
    quoted_in,
    shape,
    whole_file,
)

_LINE = re.compile(r"\bline:? +(\d+)(?:,? col(?:umn)?:? (\d+))?")
_YAML_ERRORS = ("ScannerError", "ParserError", "ComposerError", "ConstructorError", "DuplicateKeyError")
_DATABASE_ERROR = re.compile(
    r"(?:Operational|Programming|Integrity|Database|Data)Error|Undefined(?:Column|Table|Function)"
)
_SQL_NAME = re.compile(
    r"(?:(?:column|table|function|failed)(?: name)?: |column named |(?:near|column|relation) [\"'])([\w.]+)"
)
_SQL = re.compile(r"\b(?:select\b.*\bfrom|insert\s+into|update\b.*\bset|create\s+table)\b", re.IGNORECASE | re.DOTALL)
_MISSING_KEY = ("KeyError", "AttributeError", "NoOptionError", "NoSectionError", "BadRequestKeyError")
_TYPE_NAMES = frozenset({"str", "int", "float", "bool", "list", "dict", "tuple", "bytes", "NoneType", "None"})
_MAX_NAMES = 6


def clues(context: DataContext) -> Iterator[Clue]:
    yield from _template_frames(context)
    for test, raised, error in context.errors():
        for file in context.files_of(test):
            if place := _refused_at(file, raised):
                line = min(max(place[0], 1), len(file.lines))
                column = f", at column {place[1]}" if place[1] and line == place[0] else ""
                yield from at_lines(file, "error.parser", {line: f"the parser gives up here{column}, with {error}"})
            elif file.kind == "sql" and _DATABASE_ERROR.fullmatch(raised.error):
                yield from _named_in_sql(context, file, raised, error)
            elif file.entries:
                yield from _named_in_data(context, file, raised, error)


def _template_frames(context: DataContext) -> Iterator[Clue]:
    for test in context.tests:
        for failure in test.failures:
            raised, name = failure.raised[0], context.name_of(test)
            for frame in failure.templates:
                spot = Spot(frame.path, frame.line, frame.line)
                if frame is failure.templates[-1] and failure.raised_in_template:
                    caught = ", which a library caught," if failure is test.caught else ""
                    said = failure.summary if len(failure.summary) < 120 else raised.error
                    yield Clue(spot, "error.in_template", f"raises {said}{caught} in {name}")
                elif frame is failure.templates[-1] or frame.path != failure.templates[-1].path:
                    yield Clue(spot, "error.through_template", f"on the way to the {raised.error} in {name}")


def _refused_at(file: DataFile, raised: Traceback) -> tuple[int, int] | None:
    """The line and column, or 0, at which a parser failed, if it was this file that it was reading."""
    message = raised.message
    places = [(int(line), int(column or 0)) for line, column in _LINE.findall(message)]
    name = re.escape(file.path.rpartition("/")[2])
    if file.kind in ("yaml", "ini") and places and re.search(rf"""(?:[/\\'"]){name}['"]""", message):
        # YAML first names the start of what it was reading, and then the place of the problem.
        return places[-1] if file.kind == "yaml" else places[0]
    if file.kind == "yaml" and raised.error in _YAML_ERRORS and places:  # from a string, it quotes the lines instead
        quoted = [text.strip(" .") for text in re.findall(r"column \d+:\n(.*)", message)]
        shown = zip(places, quoted, strict=False)
        matches = [text in "".join(file.lines[line - 1 : line]) for (line, _), text in shown if text]
        return places[-1] if matches and all(matches) else None
    if file.kind == "csv" and (fields := re.search(r"Expected \d+ fields in line (\d+), saw (\d+)", message)):
        is_so = any((line, len(row)) == (int(fields[1]), int(fields[2])) for line, row in table_rows(file))
        return (int(fields[1]), 0) if is_so else None
    if (file.kind, raised.error) in (("json", "JSONDecodeError"), ("toml", "TOMLDecodeError")):
        return _own_parse_error(file)
    return None


def _own_parse_error(file: DataFile) -> tuple[int, int] | None:
    """These parsers do not say which file they read, so it is parsed again."""
    by_line = file.kind == "json" and not file.path.lower().endswith(".json")
    for before, text in enumerate(file.text.split("\n") if by_line else [file.text]):
        try:
            if text.strip():
                (json.loads if file.kind == "json" else tomllib.loads)(text)
        except RecursionError:
            return None
        except ValueError as error:
            found = _LINE.search(str(error))
            return (before + int(found[1]), int(found[2] or 0)) if found else (len(file.lines), 0)
    return None


def _named_in_sql(context: DataContext, file: DataFile, raised: Traceback, error: str) -> Iterator[Clue]:
    found = _SQL_NAME.search(raised.message.partition("\n")[0])
    if found is None:
        return
    name = found[1].rpartition(".")[2]
    code = {number: line.partition("--")[0] for number, line in enumerate(file.lines, 1)}
    python = (context.group.text(one) for one in context.source_statements)
    # The query may be in the Python code, and a broken constraint is mostly the doing of whoever writes the row.
    is_doubtful = raised.error == "IntegrityError" or any(_SQL.search(text) and name in text for text in python)
    for spelling in dict.fromkeys((found[1], name)):
        pattern = re.compile(rf"(?<!\w){re.escape(spelling)}(?!\w)")
        if lines := [number for number, text in code.items() if pattern.search(text)]:
            defines_it = "no such" in raised.message and re.search(r"(?i)\bcreate\s+table\b", file.text)
            feature = "error.mentions" if is_doubtful or defines_it else "error.names"
            yield from at_lines(file, feature, dict.fromkeys(lines, f"has {spelling}, which {error} names"))
            return
    for slip in misspellings(name, set(IDENTIFIER.findall("\n".join(code.values())))):
        lines = [number for number, text in code.items() if slip in IDENTIFIER.findall(text)]
        is_known = context.vocabulary[slip] or any(slip in other.text for other in context.files if other is not file)
        feature = "error.mentions" if is_known or context.vocabulary[name] < 2 else "error.names"
        yield from at_lines(file, feature, dict.fromkeys(lines, f"has {slip}, where {error} misses {name}"))


def _named_in_data(context: DataContext, file: DataFile, raised: Traceback, error: str) -> Iterator[Clue]:
    names = [name for name in quoted_in(raised.message.partition("\n")[0]) if name not in _TYPE_NAMES]
    for name in names[:_MAX_NAMES]:
        if name not in context.literals:
            yield from _as_a_value(file, name, error)
        if raised.error in _MISSING_KEY:
            yield from _as_a_missing_key(context, file, name, raised, error)
        elif name in file.keys and "unexpected keyword" in raised.message:
            feature = "error.mentions" if context.vocabulary[name] else "error.names"
            yield from at_lines(file, feature, {file.line_of(name): f"has the key {name!r}, which {error} names"})


def _as_a_value(file: DataFile, name: str, error: str) -> Iterator[Clue]:
    """A value like all others of its column more likely shows that the code cannot read any of them."""
    for peers in peer_groups(file):
        if holding := [entry for entry in peers if entry.value == name]:
            alike = Counter(shape(entry.value) for entry in peers)[shape(name)]
            is_unusual = alike == len(holding) or 2 * alike < len(peers)
            reasons = {entry.line: f"has the value {name!r}, which {error} names" for entry in holding}
            yield from at_lines(file, "error.names" if is_unusual else "error.mentions", reasons)


def _as_a_missing_key(context: DataContext, file: DataFile, name: str, raised: Traceback, error: str) -> Iterator[Clue]:
    """Either side may have misspelt it. The file has if its spelling stands alone, or its key is unlike the rest."""
    slips = misspellings(name, file.keys)
    for slip in slips:
        is_usual = context.vocabulary[name] > 1 or name in file.keys
        is_stray = is_usual and not context.vocabulary[slip]
        shapes = Counter(map(shape, file.keys))
        is_unlike = shapes[shape(slip)] == 1 and shapes[shape(name)] > 1
        reason = f"has the key {slip!r}, where {error} misses {name!r}"
        feature = "error.names" if is_stray or is_unlike else "error.mentions"
        yield from at_lines(file, feature, {file.line_of(slip): reason})
    if not slips and raised.error != "AttributeError" and name not in file.text:
        yield Clue(whole_file(file), "error.absent", f"has no key {name!r}, which {error} names")
