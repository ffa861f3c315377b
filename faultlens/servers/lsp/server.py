"""The messages of the Language Server Protocol, and who answers each."""

import contextlib
import inspect
import logging
import os
import uuid
from importlib.metadata import version
from typing import Any, NoReturn

from lsprotocol import types
from pygls.exceptions import JsonRpcException, JsonRpcInvalidParams
from pygls.lsp.server import LanguageServer
from pygls.protocol import LanguageServerProtocol, lsp_method

from faultlens.base.errors import FaultlensError
from faultlens.project.root import ROOT_MARKERS
from faultlens.servers.lsp import findings, hierarchy, offers
from faultlens.servers.lsp.commands import EditorCommands
from faultlens.servers.lsp.editor import Editor

_WATCHED = "**/{*.py,.gitignore," + ",".join(name for name in ROOT_MARKERS if name != ".git") + "}"


class _Protocol(LanguageServerProtocol):
    """When a command is cancelled, pygls's own handler answers the request and lets the command go on."""

    @lsp_method(types.WORKSPACE_EXECUTE_COMMAND)
    async def lsp_workspace__execute_command(self, params: types.ExecuteCommandParams) -> Any:  # type: ignore[override]
        if params.command not in self.fm.commands:
            raise JsonRpcInvalidParams(f"There is no command {params.command!r}.")
        result = self.fm.commands[params.command](*(params.arguments or ()))
        return await result if inspect.isawaitable(result) else result


class _Server(LanguageServer):
    """pygls's own way to end would wait for a thread that reads the input."""

    def shutdown(self) -> None:
        return None


def serve() -> NoReturn:
    """On standard input and output, until the editor says so or goes away."""
    replies = open(os.dup(1), "wb")  # noqa: SIM115 - for as long as the process lives
    os.dup2(2, 1)  # what a plug-in prints must not be taken for a message
    logging.getLogger("pygls").setLevel(logging.ERROR)  # it warns of each cancellation that comes too late
    # On Windows, a library that looks at the standard input as it loads would wait behind the pending read.
    requests = open(os.dup(0), "rb")  # noqa: SIM115 - likewise
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    # pygls applies partial changes at other line ends than the protocol's, so each change sends the whole text.
    server = _Server(
        "faultlens",
        version("faultlens"),
        protocol_cls=_Protocol,
        text_document_sync_kind=types.TextDocumentSyncKind.Full,
    )
    editor = Editor(server)
    commands = EditorCommands(editor)
    for add_features in (_add_life_cycle, _add_code_actions, _add_test_results, _add_hierarchy):
        add_features(server, editor, commands)
    server.start_io(requests, replies)
    commands.jobs.close()
    os._exit(0 if server.protocol._shutdown else 1)


def _add_life_cycle(server: LanguageServer, editor: Editor, commands: EditorCommands) -> None:
    @server.feature(types.INITIALIZE)
    def initialize(params: types.InitializeParams) -> None:
        editor.configure(params.initialization_options)
        if server.workspace.root_path:  # it stands in for the root where nothing marks one
            with contextlib.suppress(OSError):
                os.chdir(server.workspace.root_path)

    @server.feature(types.INITIALIZED)
    def initialized(_params: types.InitializedParams) -> None:
        able = server.client_capabilities.workspace
        if able and able.did_change_watched_files and able.did_change_watched_files.dynamic_registration:
            options = types.DidChangeWatchedFilesRegistrationOptions([types.FileSystemWatcher(_WATCHED)])
            watching = types.Registration(str(uuid.uuid4()), types.WORKSPACE_DID_CHANGE_WATCHED_FILES, options)
            server.client_register_capability(types.RegistrationParams([watching]))

    @server.feature(types.WORKSPACE_DID_CHANGE_CONFIGURATION)
    def configure(params: types.DidChangeConfigurationParams) -> None:
        editor.configure(params.settings)

    @server.feature(types.WORKSPACE_DID_CHANGE_WATCHED_FILES)
    def reload(_params: types.DidChangeWatchedFilesParams) -> None:
        for project in editor.projects.values():
            project.reload()
            editor.lint(project)

    @server.feature(types.TEXT_DOCUMENT_DID_OPEN)
    def opened(params: types.DidOpenTextDocumentParams) -> None:
        editor.open(params.text_document)

    @server.feature(types.TEXT_DOCUMENT_DID_CHANGE)
    def changed(params: types.DidChangeTextDocumentParams) -> None:
        uri = params.text_document.uri
        editor.change(uri, server.workspace.get_text_document(uri).source, params.text_document.version)

    @server.feature(types.TEXT_DOCUMENT_DID_SAVE)
    def saved(params: types.DidSaveTextDocumentParams) -> None:
        if editor.document(params.text_document.uri) is not None:
            project = editor.project_of(params.text_document.uri)
            project.reload()
            editor.lint(project)
            if editor.settings.runs_on_save:
                editor.start(commands.localize(project, is_quiet=True))

    @server.feature(types.TEXT_DOCUMENT_DID_CLOSE)
    def closed(params: types.DidCloseTextDocumentParams) -> None:
        editor.close(params.text_document.uri)

    @server.feature(types.SHUTDOWN)
    def shut_down(_params: None) -> None:
        commands.jobs.cancel()


def _add_code_actions(server: LanguageServer, editor: Editor, _commands: EditorCommands) -> None:
    kinds = [types.CodeActionKind.QuickFix, findings.FIX_ALL]

    @server.feature(types.TEXT_DOCUMENT_CODE_ACTION, types.CodeActionOptions(kinds, resolve_provider=True))
    async def code_actions(params: types.CodeActionParams) -> list[types.CodeAction]:
        if (opened := editor.document(params.text_document.uri)) is None:
            return []
        document, project = opened
        found, _ = await project.findings([document.path])
        actions = [
            *findings.fix_actions(found, document, params.range, project),
            *offers.actions(document, params.range, project),
        ]
        if only := params.context.only:
            actions = [
                one for one in actions if f"{_text(one.kind)}.".startswith(tuple(f"{_text(kind)}." for kind in only))
            ]
        able = server.client_capabilities.text_document
        if able and able.code_action and able.code_action.resolve_support:
            return actions
        return [one for one in [await resolve(action) for action in actions] if one.edit or one.command]

    @server.feature(types.CODE_ACTION_RESOLVE)
    async def resolve(action: types.CodeAction) -> types.CodeAction:
        if isinstance(action.data, dict):
            opened = editor.document(action.data["uri"])
            if opened is None or opened[0].version != action.data["version"]:
                raise JsonRpcException("The text has changed.", types.LSPErrorCodes.ContentModified)
            try:
                action.edit = await findings.edit_of(action.data, *opened)
            except FaultlensError as error:
                editor.say(str(error), types.MessageType.Warning)
        return action


def _text(kind: Any) -> str:
    return str(getattr(kind, "value", kind))


def _add_test_results(server: LanguageServer, editor: Editor, commands: EditorCommands) -> None:
    @server.command(offers.LOCALIZE)
    async def localize(*arguments: Any) -> str | None:
        uri, test = (*arguments, None, None)[:2]
        return await commands.localize(editor.project_of(uri), test)

    @server.command(offers.FIX)
    async def fix(*arguments: Any) -> str | None:
        return await commands.fix(editor.project_of(next(iter(arguments), None)))

    @server.command(offers.CLEAR)
    def clear(*_arguments: Any) -> None:
        commands.jobs.cancel()
        for project in editor.projects.values():
            commands.show(project, None)

    @server.feature(types.TEXT_DOCUMENT_CODE_LENS)
    def code_lenses(params: types.CodeLensParams) -> list[types.CodeLens]:
        opened = editor.document(params.text_document.uri)
        return list(offers.lenses(*opened)) if opened else []

    @server.feature(types.TEXT_DOCUMENT_INLAY_HINT)
    def inlay_hints(params: types.InlayHintParams) -> list[types.InlayHint]:
        opened = editor.document(params.text_document.uri)
        return list(results.hints(opened[0], params.range)) if opened and (results := opened[1].results) else []

    @server.feature(types.TEXT_DOCUMENT_HOVER)
    def hover(params: types.HoverParams) -> types.Hover | None:
        opened = editor.document(params.text_document.uri)
        text = opened and opened[1].results and opened[1].results.hover(opened[0], params.position.line + 1)
        return types.Hover(types.MarkupContent(types.MarkupKind.PlainText, text)) if text else None


def _add_hierarchy(server: LanguageServer, editor: Editor, _commands: EditorCommands) -> None:
    @server.feature(types.TEXT_DOCUMENT_PREPARE_CALL_HIERARCHY)
    async def prepare(params: types.CallHierarchyPrepareParams) -> list[types.CallHierarchyItem] | None:
        opened = editor.document(params.text_document.uri)
        return await hierarchy.items_at(opened[0], params.position, opened[1]) or None if opened else None

    @server.feature(types.CALL_HIERARCHY_INCOMING_CALLS)
    async def incoming(params: types.CallHierarchyIncomingCallsParams) -> list[types.CallHierarchyIncomingCall]:
        return await hierarchy.incoming(str(params.item.data), editor.project_of(params.item.uri))

    @server.feature(types.CALL_HIERARCHY_OUTGOING_CALLS)
    async def outgoing(params: types.CallHierarchyOutgoingCallsParams) -> list[types.CallHierarchyOutgoingCall]:
        return await hierarchy.outgoing(str(params.item.data), editor.project_of(params.item.uri))
