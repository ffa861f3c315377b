"""Reads templates, SQL and data files as lines, and the keys and values on each line.

It goes by patterns, since the formats' own parsers give no line numbers and refuse the broken files that matter most.
"""

import contextlib
import csv
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import PurePosixPath

from faultlens.base.files import decode_text
from faultlens.base.secrets import remember_secrets
from faultlens.project.snapshot import Snapshot
from faultlens.project.sources import UnusableSource

_SUFFIXES = {
    "template": ".html .htm .jinja .jinja2 .j2 .tmpl .tpl .mako",
    "sql": ".sql",
    "json": ".json .jsonl .ndjson",
    "yaml": ".yaml .yml",
    "toml": ".toml",
    "ini": ".ini .cfg .conf .properties",
    "csv": ".csv .tsv",
    "text": ".txt .md .rst .xml .out .expected .golden .snap",
}
_KINDS = {suffix: kind for kind, suffixes in _SUFFIXES.items() for suffix in suffixes.split()}
MAX_ENTRIES = 20_000
_MAX_LINE, _LINES_SHOWN = 2000, 30

_STRING = r""""(?:[^"\\]|\\.)*"|'[^']*'"""
_JSON_TOKEN = re.compile(r'("(?:[^"\\\n]|\\.)*")(\s*:)?|[{}\[\]]|[\w.+-]+')
_YAML_LINE = re.compile(rf"( *)(- +)?(?:({_STRING}|[^\s:#'\"{{\[][^:#]*):(?: +|$))?(.*)")
_SETTING = re.compile(rf"\s*({_STRING}|[^\s=:#;\[][^=:]*)\s*[=:]\s*(.*)")
_SECTION = re.compile(r"\s*(\[\[?)([^\[\]]+)\]")
_VALUE = re.compile(rf"{_STRING}|.*?(?=\s#|$)")
_TEMPLATE_TAG = re.compile(r"\{\{.*?\}\}|\{%.*?%\}")


@dataclass(frozen=True, slots=True)
class DataEntry:
    """One value of a data file. In a table, each cell is one, and its key is its column."""

    line: int
    key: str  # empty for an item of a list
    value: str  # without its quotes
    is_quoted: bool
    parents: tuple[str, ...]  # the keys above it. A row, or a record in a list, goes by its first value

    @property
    def keys(self) -> tuple[str, ...]:
        return (*self.parents, self.key) if self.key else self.parents


@dataclass(frozen=True, eq=False)
class DataFile:
    """A file of the project that is text and not Python."""

    path: str
    kind: str
    text: str

    @cached_property
    def lines(self) -> list[str]:
        """Very long ones are cut."""
        return [line[:_MAX_LINE] for line in self.text.removesuffix("\n").split("\n")]

    @cached_property
    def entries(self) -> list[DataEntry]:
        """Of a large file, only the first `MAX_ENTRIES`."""
        readers = {"json": _of_json, "yaml": _of_yaml, "toml": _of_settings, "ini": _of_settings, "csv": _of_table}
        return list(islice(readers[self.kind](self), MAX_ENTRIES)) if self.kind in readers else []

    def remember_secrets_near(self, line: int) -> None:
        """Have the secrets masked that a report may show around the line. Only their keys or columns tell them."""
        for entry in self.entries:
            if abs(entry.line - line) <= _LINES_SHOWN:
                remember_secrets(entry.key, repr(entry.value))

    @cached_property
    def keys(self) -> set[str]:
        return {key for entry in self.entries for key in entry.keys}

    def line_of(self, key: str) -> int:
        """Where one of its keys first stands."""
        entry = next(entry for entry in self.entries if key in entry.keys)
        pattern = re.compile(rf"(?<!\w){re.escape(key)}(?!\w)")
        return next((line for line in range(entry.line, 0, -1) if pattern.search(self.lines[line - 1])), entry.line)


def kind_of(path: str) -> str | None:
    """None for a file that is not ranked, such as an image or a private key."""
    return _KINDS.get(PurePosixPath(path).suffix.lower())


def read_data_file(snapshot: Snapshot, path: str) -> DataFile | None:
    """None if it is gone, too large or not text."""
    try:
        data = snapshot.read_bytes(path)
        text = data.decode("utf-8-sig") if b"\0" not in data else decode_text(data)
    except UnusableSource:
        return None
    except UnicodeDecodeError:
        text = decode_text(data)
    if (kind := kind_of(path)) is None or not text:
        return None
    if kind == "text" and _TEMPLATE_TAG.search(text[: 10 * _MAX_LINE]):
        kind = "template"
    return DataFile(path, kind, text.replace("\r\n", "\n").replace("\r", "\n"))


def _entry(line: int, key: str, value: str, parents: tuple[str, ...]) -> DataEntry:
    value = value.strip()
    return DataEntry(line, _unquoted(key.strip()), _unquoted(value), _unquoted(value) != value, parents)


def _unquoted(text: str) -> str:
    return text[1:-1] if len(text) > 1 and text[0] == text[-1] and text[0] in "'\"" else text


def _without_comment(text: str) -> str:
    found = _VALUE.match(text)
    return "" if found is None or text.startswith("#") else found[0]


def _named(parents: list[str | None], first_value: str) -> tuple[str, ...]:
    """The keys above a value. None stands for a record that has had no value yet, and takes this one as its name."""
    if parents and parents[-1] is None:
        parents[-1] = _unquoted(first_value.strip())
    return tuple(filter(None, parents))


def _of_json(file: DataFile) -> Iterator[DataEntry]:
    parents: list[str | None] = []
    key = ""
    for number, line in enumerate(file.lines, 1):
        for token in _JSON_TOKEN.finditer(line):
            if token[2]:
                key = token[1]
                continue
            if token[0] in "{[":
                is_record = token[0] == "{" and not key and (parents or not file.path.lower().endswith(".json"))
                parents.append(None if is_record else _unquoted(key))
            elif token[0] in "}]":
                del parents[-1:]
            else:
                yield _entry(number, key, token[0], _named(parents, token[0]))
            key = ""


def _of_yaml(file: DataFile) -> Iterator[DataEntry]:
    parents: list[str | None] = []
    indents: list[float] = []
    for number, line in enumerate(file.lines, 1):
        found = _YAML_LINE.match(line)
        if found is None or not (found[2] or found[3]):
            continue
        # A list's dashes may stand right under its key, and are inside it all the same.
        indent = len(found[1]) + (0.5 if found[2] else 0)
        while indents and indents[-1] >= indent:
            del indents[-1], parents[-1]
        if found[2] and found[3]:
            parents.append(None)
            indents.append(indent)
        if value := _without_comment(found[4]):
            yield _entry(number, found[3] or "", value, _named(parents, value))
        elif found[3]:
            parents.append(_unquoted(found[3].strip()))
            indents.append(len(found[1]) + len(found[2] or ""))


def _of_settings(file: DataFile) -> Iterator[DataEntry]:
    parents: list[str | None] = []
    for number, line in enumerate(file.lines, 1):
        if section := _SECTION.match(line):
            parents = [_unquoted(part.strip()) for part in section[2].split(".")]
            if section[1] == "[[":
                parents.append(None)
        elif setting := _SETTING.match(line):
            value = _without_comment(setting[2])
            yield _entry(number, setting[1], value, _named(parents, value))


def table_rows(file: DataFile) -> Iterator[tuple[int, list[str]]]:
    """The rows of a CSV file that are not empty, each with the line where it ends."""
    reader = csv.reader(file.lines, delimiter=max(",;\t|", key=file.lines[0].count))
    with contextlib.suppress(csv.Error):
        yield from ((reader.line_num, row) for row in reader if row)


def _of_table(file: DataFile) -> Iterator[DataEntry]:
    rows = table_rows(file)
    _, header = next(rows, (0, []))
    for number, row in rows:
        for column, cell in zip(header, row, strict=False):
            yield DataEntry(number, column, cell, False, (row[0],))
