"""Where the editor offers to run the tests, to look for a patch, and to apply one."""

import contextlib
import json
import re
from collections.abc import Iterator

from lsprotocol import types

from faultlens.base.errors import FaultlensError
from faultlens.base.files import read_at_most
from faultlens.project.root import is_test_name
from faultlens.project.sources import decode_source
from faultlens.results.repairs import FixResult
from faultlens.servers.lsp.documents import Document
from faultlens.servers.lsp.projects import OpenProject

LOCALIZE, FIX, CLEAR = "faultlens.localize", "faultlens.fix", "faultlens.clear"

_CONFIRMATION = "faultlens"
_MAX_LIST_OF_FAILURES = 5_000_000  # bytes


def lenses(document: Document, project: OpenProject) -> Iterator[types.CodeLens]:
    for line, test in _failing_tests(document, project).items():
        for command in _commands(document, test):
            yield types.CodeLens(document.range_of_lines(line, line), command)


def actions(document: Document, wanted: types.Range, project: OpenProject) -> Iterator[types.CodeAction]:
    """The same for editors that show no lenses, and the patch that is waiting."""
    line = wanted.start.line + 1
    if test := _failing_tests(document, project).get(line):
        yield from (
            types.CodeAction(one.title, types.CodeActionKind.QuickFix, command=one) for one in _commands(document, test)
        )
    elif is_test_name(document.path) and re.match(r"\s*(?:async )?def test", document.line(line)):
        command = types.Command("Run the tests with faultlens", LOCALIZE, arguments=[document.uri])
        yield types.CodeAction(command.title, types.CodeActionKind.QuickFix, command=command)
    if (patch := project.patch) and document.path in patch._files and (edit := edit_for(patch, project)):
        yield types.CodeAction(f"Apply the patch: {title_of(patch)}", types.CodeActionKind.QuickFix, edit=edit)


def title_of(patch: FixResult) -> str:
    return "; ".join(change.title for change in patch.changes)


def edit_for(patch: FixResult, project: OpenProject, *, to_confirm: bool = False) -> types.WorkspaceEdit | None:
    """None if one of its files is no longer as the tests have seen it. `to_confirm` has the editor show it first."""
    edits: list[tuple[Document, list[types.TextEdit]]] = []
    for path, (old, new) in patch._files.items():
        document = project.document(path)
        if old is None or document.edits_to(decode_source(path, old).text):
            return None
        if old != new:
            edits.append((document, document.edits_to(decode_source(path, new).text)))
    if not to_confirm:
        return types.WorkspaceEdit(changes={document.uri: own for document, own in edits})
    changes = [
        types.TextDocumentEdit(
            types.OptionalVersionedTextDocumentIdentifier(document.uri, document.version),
            [
                types.AnnotatedTextEdit(annotation_id=_CONFIRMATION, range=one.range, new_text=one.new_text)
                for one in own
            ],
        )
        for document, own in edits
    ]
    annotation = types.ChangeAnnotation(title_of(patch), needs_confirmation=True)
    return types.WorkspaceEdit(document_changes=changes, change_annotations={_CONFIRMATION: annotation})


def _commands(document: Document, test: str) -> list[types.Command]:
    return [
        types.Command("Find the cause", LOCALIZE, arguments=[document.uri, test]),
        types.Command("Try a fix", FIX, arguments=[document.uri]),
    ]


def _failing_tests(document: Document, project: OpenProject) -> dict[int, str]:
    """By the line of their `def`, without their parameters."""
    ids = [test.id for test in project.results.found.result.failed] if project.results else _last_failed(project)
    found = {}
    for test in dict.fromkeys(name.partition("[")[0] for name in ids if name.startswith(f"{document.path}::")):
        line = 0
        for name in test.split("::")[1:]:
            definition = re.compile(rf"\s*(?:class|(?:async )?def) {re.escape(name)}\b")
            later = range(line + 1, len(document.lines) + 1)
            line = next((number for number in later if definition.match(document.line(number))), line)
        if line:
            found[line] = test
    return found


def _last_failed(project: OpenProject) -> list[str]:
    """What pytest remembers of the user's own last run."""
    with contextlib.suppress(FaultlensError, ValueError, TypeError, RecursionError):
        file = project.root / ".pytest_cache/v/cache/lastfailed"
        return list(map(str, json.loads(read_at_most(file, _MAX_LIST_OF_FAILURES, "")))) if file.is_file() else []
    return []
