"""The language server, driven by a real client."""

import asyncio
import contextlib
import functools
import json
import sys

import psutil
import pytest
import pytest_lsp
from lsprotocol import types
from pygls.exceptions import JsonRpcException
from shop import SHOP

EVERYWHERE = types.Range(types.Position(0, 0), types.Position(999, 0))
RIGHT = "def total(count):\n    cents = count * 2\n    return cents\n"
WRONG = RIGHT.replace("*", "+")
PRICE, TESTS = "shop/price.py", "tests/test_price.py"


class Session:
    """One editor on one folder."""

    def __init__(self, client, root):
        self.client, self.root, self.texts, self.versions, self.edits = client, root, {}, {}, []

    def uri(self, path):
        return (self.root / path).as_uri()

    def named(self, path):
        return types.TextDocumentIdentifier(self.uri(path))

    def open(self, path, text=None):
        self.texts[path], self.versions[path] = (self.root / path).read_text() if text is None else text, 1
        item = types.TextDocumentItem(self.uri(path), "python", 1, self.texts[path])
        self.client.text_document_did_open(types.DidOpenTextDocumentParams(item))

    def type(self, path, text):
        self.texts[path] = text
        self.versions[path] += 1
        document = types.VersionedTextDocumentIdentifier(self.versions[path], self.uri(path))
        change = types.TextDocumentContentChangeWholeDocument(text)
        self.client.text_document_did_change(types.DidChangeTextDocumentParams(document, [change]))

    async def shows(self, path, *codes):
        """Waits for exactly these diagnostics."""

        def shown():
            return sorted(self.client.diagnostics.get(self.uri(path), [None]), key=lambda one: one and one.code)

        await until(lambda: [one and one.code for one in shown()] == sorted(codes))
        return shown()

    async def actions(self, path, only=None, at=EVERYWHERE):
        params = types.CodeActionParams(self.named(path), at, types.CodeActionContext([], only))
        return await self.client.text_document_code_action_async(params)

    async def text_after(self, path, action):
        edit = action.edit or (await self.client.code_action_resolve_async(action)).edit
        return applied(self.texts[path], edit.changes[self.uri(path)])

    async def run(self, command, *arguments):
        return await self.client.workspace_execute_command_async(types.ExecuteCommandParams(command, arguments))


def applied(text, edits):
    """Columns count UTF-16 units."""
    lines = [line.encode("utf-16-le") for line in text.replace("\n", "\n\0").split("\0")]
    data = b"".join(lines)
    for edit in reversed(edits):
        start, end = (
            len(b"".join(lines[: one.line])) + 2 * one.character for one in (edit.range.start, edit.range.end)
        )
        data = data[:start] + edit.new_text.encode("utf-16-le") + data[end:]
    return data.decode("utf-16-le")


async def until(condition):
    async with asyncio.timeout(60):
        while not condition():
            await asyncio.sleep(0.02)


def in_a_loop(test):
    return functools.wraps(test)(lambda *arguments, **fixtures: asyncio.run(test(*arguments, **fixtures)))


@pytest.fixture
def editor(python):
    @contextlib.asynccontextmanager
    async def start(root, capabilities=None, **settings):
        client = pytest_lsp.make_test_lsp_client()
        session = Session(client, root)
        for method in (
            types.CLIENT_REGISTER_CAPABILITY,
            types.WORKSPACE_CODE_LENS_REFRESH,
            types.WORKSPACE_INLAY_HINT_REFRESH,
        ):
            client.feature(method)(lambda _params: None)
        client.feature(types.WORKSPACE_APPLY_EDIT)(
            lambda params: session.edits.append(params.edit) or types.ApplyWorkspaceEditResult(False)
        )
        await client.start_io(sys.executable, "-m", "faultlens", "server")
        able = capabilities or pytest_lsp.client_capabilities("visual-studio-code")
        options = {"python": str(python), **settings}
        await client.initialize_session(
            types.InitializeParams(able, root_uri=root.as_uri(), initialization_options=options)
        )
        try:
            yield session
        finally:
            await client.shutdown_session()
            await client.stop()
        assert client._server.returncode == 0

    return start


@in_a_loop
async def test_findings_follow_unsaved_text_across_files_and_through_broken_code(make_project, editor):
    root = make_project(SHOP | {PRICE: RIGHT, "shop/cart.py": "from shop.price import total\nprint(total(1))\n"})
    async with editor(root) as session:
        session.open("shop/cart.py")
        session.open(PRICE)
        await session.shows("shop/cart.py")
        session.type(PRICE, RIGHT.replace("(count)", "(count, rate)"))
        await session.shows("shop/cart.py", "call-signature")
        session.type(PRICE, "def total(count,\n")
        await session.shows(PRICE, "syntax-error")
        await session.shows("shop/cart.py")
        assert not await session.actions(PRICE)
        session.type(PRICE, "\0\ud800")
        session.type(PRICE, "def sum_up(): ...\n")
        await session.shows("shop/cart.py", "missing-import-name")
        session.client.text_document_did_close(types.DidCloseTextDocumentParams(session.named(PRICE)))
        await session.shows("shop/cart.py")
    assert (root / PRICE).read_text() == RIGHT


@pytest.mark.parametrize(("encoding", "column"), [("utf-16", 16), ("utf-8", 19), ("utf-32", 15)])
@in_a_loop
async def test_columns_are_in_the_units_of_the_client(make_project, editor, encoding, column):
    able = types.ClientCapabilities(general=types.GeneralClientCapabilities(position_encodings=[encoding]))
    async with editor(make_project(SHOP), able) as session:
        session.open("new.py", "# coding: utf-8\r\n\f# \u2028\r\nprint('é😀', 1, missing)\r\n")
        (found,) = await session.shows("new.py", "undefined-name")
    assert found.range == types.Range(types.Position(2, column), types.Position(2, column + len("missing")))


@pytest.mark.parametrize("resolves", [True, False])
@in_a_loop
async def test_fixes_are_code_actions_and_fix_all_takes_only_safe_ones(make_project, editor, resolves):
    text = "import os\r\nimport re\r\n\r\ntry:\r\n    print('😀')\r\nexcept:\r\n    pass"
    async with editor(make_project(SHOP), None if resolves else types.ClientCapabilities()) as session:
        session.open("a.py", text)
        first, _, unsafe = await session.actions("a.py", ["quickfix"])
        assert (first.is_preferred, unsafe.is_preferred, "unsafe" in unsafe.title) == (True, False, True)
        assert await session.text_after("a.py", first) == text.replace("import os\r\n", "")
        assert await session.text_after("a.py", unsafe) == text.replace("except:", "except Exception:")
        (fix_all,) = await session.actions("a.py", ["source.fixAll"])
        assert (await session.text_after("a.py", fix_all)).lstrip() == text[text.index("try") :]
        if resolves:
            session.type("a.py", "")
            with pytest.raises(JsonRpcException, match="The text has changed"):
                await session.text_after("a.py", first)


@in_a_loop
async def test_bad_settings_are_told_and_a_save_mends_them(make_project, editor):
    root = make_project({"pyproject.toml": "[tool.faultlens]\nignore = ['no-such-rule']\n", "a.py": "import os\n"})
    async with editor(root) as session:
        session.open("a.py")
        await until(lambda: any("no-such-rule" in one.message for one in session.client.messages))
        make_project({"pyproject.toml": ""})
        session.client.text_document_did_save(types.DidSaveTextDocumentParams(session.named("a.py")))
        await session.shows("a.py", "unused-import")


@in_a_loop
async def test_a_lens_finds_the_suspects_with_their_values_and_a_patch(make_project, editor):
    last_failed = json.dumps({f"{TESTS}::test_many": True})
    root = make_project(SHOP | {PRICE: WRONG, ".pytest_cache/v/cache/lastfailed": last_failed})
    async with editor(root) as session:
        client = session.client
        session.open(TESTS)
        session.open(PRICE)
        localize, fix = await client.text_document_code_lens_async(types.CodeLensParams(session.named(TESTS)))
        assert localize.range.start.line == 2
        assert "Suspect 1: shop/price.py:2" in await session.run(localize.command.command, *localize.command.arguments)
        await session.shows(TESTS, "failure", "failure")
        session.type(PRICE, "# Prices.\n" + WRONG)
        await until(lambda: [one.range.start.line for one in client.diagnostics[session.uri(PRICE)]] == [2])
        (suspect,) = await session.shows(PRICE, "suspect")
        assert any(
            one.message.startswith("cents = ") and one.location.range.start.line == 2
            for one in suspect.related_information
        )
        hints = await client.text_document_inlay_hint_async(types.InlayHintParams(session.named(PRICE), EVERYWHERE))
        assert {hint.position.line: hint.label for hint in hints}[2] in (
            "count = 1  →  cents = 3",
            "count = 6  →  cents = 8",
        )
        hover = await client.text_document_hover_async(types.HoverParams(session.named(PRICE), types.Position(2, 5)))
        assert "Run by 2 tests, 2 failing:\n  test_few (fails)" in hover.contents.value

        assert "Save the files" in await session.run(fix.command.command, *fix.command.arguments)
        session.type(PRICE, WRONG)
        await session.run(fix.command.command, *fix.command.arguments)
        await until(lambda: session.edits)
        (edit,) = session.edits
        assert all(annotation.needs_confirmation for annotation in edit.change_annotations.values())
        assert applied(WRONG, edit.document_changes[0].edits) == RIGHT
        (action,) = await session.actions(PRICE)
        assert await session.text_after(PRICE, action) == RIGHT
        session.type(PRICE, RIGHT)
        await session.shows(PRICE)
    assert (root / PRICE).read_text() == WRONG


@in_a_loop
async def test_tests_run_on_a_save_only_once_that_is_turned_on(make_project, editor, python, tmp_path):
    notes_a_run = f"try: open({str(tmp_path / 'ran')!r}, 'w').close()\nexcept OSError: pass  # in a sandbox"
    root = make_project(SHOP | {PRICE: RIGHT, "conftest.py": notes_a_run})
    async with editor(root) as session:
        client, save = session.client, types.DidSaveTextDocumentParams(session.named(PRICE))
        session.open(PRICE)
        client.text_document_did_save(save)
        await session.shows(PRICE)
        await asyncio.sleep(2)
        assert not (tmp_path / "ran").exists()
        assert "2 tests pass" in await session.run("faultlens.localize")
        settings = {"faultlens": {"runOnSave": True, "python": str(python)}}
        client.workspace_did_change_configuration(types.DidChangeConfigurationParams(settings))
        make_project({PRICE: WRONG})
        session.type(PRICE, WRONG)
        client.text_document_did_save(save)
        (cause,) = await session.shows(PRICE, "cause")
        assert "makes both tests pass\nIt was: cents = count * 2" in cause.message
        await session.run("faultlens.clear")
        await session.shows(TESTS)


@pytest.mark.parametrize("how", ["request", "progress bar", "shutdown"])
@in_a_loop
async def test_a_run_can_be_cancelled_and_typing_does_not_wait_for_it(make_project, editor, tmp_path, how):
    pid = tmp_path / "pid"
    test = f"""
        import os, time
        def test():
            print(os.getpid(), file=open({str(pid)!r}, "w"), flush=True)
            time.sleep(50)
            open({str(tmp_path / "finished")!r}, "w")
    """
    async with editor(make_project({"pytest.ini": "", "test_a.py": test})) as session:
        protocol, params = session.client.protocol, types.ExecuteCommandParams("faultlens.localize")
        request = asyncio.ensure_future(protocol.send_request_async(types.WORKSPACE_EXECUTE_COMMAND, params, "run"))
        await until(lambda: pid.exists() and pid.read_text())
        session.open("b.py", "print(missing)")
        await session.shows("b.py", "undefined-name")
        if how == "request":
            session.client.cancel_request(types.CancelParams("run"))
            with pytest.raises(JsonRpcException, match="cancel"):
                await request
        elif how == "progress bar":
            (token,) = session.client.progress_reports
            session.client.window_work_done_progress_cancel(types.WorkDoneProgressCancelParams(token))
            assert await request is None
        if how != "shutdown":
            await until(lambda: not psutil.pid_exists(int(pid.read_text())))
    await asyncio.gather(request, return_exceptions=True)
    assert not psutil.pid_exists(int(pid.read_text()))
    assert not (tmp_path / "finished").exists()


@in_a_loop
async def test_the_call_hierarchy_includes_unsaved_calls(make_project, editor):
    async with editor(make_project(SHOP)) as session:
        client = session.client
        session.open("shop/cart.py", "from shop.price import total\ndef pay():\n    return 'é😀', total(1)\n")
        at = types.CallHierarchyPrepareParams(session.named("shop/cart.py"), types.Position(2, 20))
        (total,) = await client.text_document_prepare_call_hierarchy_async(at)
        assert (total.name, total.uri) == ("total", session.uri(PRICE))
        calls = await client.call_hierarchy_incoming_calls_async(types.CallHierarchyIncomingCallsParams(total))
        by_name = {call.from_.name: call for call in calls}
        assert set(by_name) == {"pay", "test_few", "test_many"}
        assert by_name["pay"].from_ranges[0].start == types.Position(2, 18)
        (call,) = await client.call_hierarchy_outgoing_calls_async(
            types.CallHierarchyOutgoingCallsParams(by_name["pay"].from_)
        )
        assert call.to.name == "total"
