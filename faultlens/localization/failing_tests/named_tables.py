"""Finds the tables and patterns that a test is about, though no statement that it runs reads them by name.

A lexer's rules or a form's fields are read by a metaclass, on import or through `getattr`, so no link leads to them.
"""

import re

from faultlens.engine.terms import IDENTIFIER
from faultlens.execution.runs import TestRecord
from faultlens.localization.failing_tests.recorded_code import RecordedCode
from faultlens.localization.failing_tests.statements import StatementFacts

_MAX_FILES = 3  # for one name; more say nothing
_SMALLEST_TABLE = 20  # in syntax nodes
_WORD = re.compile(r"[^\W_]+")


def tables_named_by(code: RecordedCode, test: TestRecord) -> dict[StatementFacts, str]:
    """Those of the classes in the test's text, and of the modules in the path of its file. Each with that name."""
    found: dict[StatementFacts, str] = {}
    folders = test.id.partition("::")[0].rpartition(".")[0].split("/")[1:]
    for word in sorted({word for part in folders for word in (part.removeprefix("test_"), *_WORD.findall(part))}):
        paths = code.paths_by_module.get(word, [])
        for path in paths if len(paths) <= _MAX_FILES else ():
            found |= dict.fromkeys(_tables_in(code, path), word)
    function = code.statement_at(*test.place) if test.place else None
    text = code.text(function.path, function.line, function.unit.end_line) if function else ""
    for name in sorted({name for name in IDENTIFIER.findall(text) if name[0].isupper()}):
        paths = [path for path in code.paths_defining.get(name, []) if path in code.source_paths]
        for path in paths if len(paths) <= _MAX_FILES else ():
            found |= {one: name for one in _tables_in(code, path) if one.unit.name.startswith(f"{name}.")}
    return found


def _tables_in(code: RecordedCode, path: str) -> list[StatementFacts]:
    file = code.file(path)
    values = (one for one in (file.statements if file else ()) if one.kind in ("Assign", "AnnAssign"))
    outside_functions = (one for one in values if one.function is None and "__all__" not in one.writes)
    return [one for one in outside_functions if one.size >= _SMALLEST_TABLE or "pattern" in one.traits]
