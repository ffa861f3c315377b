"""The server as an agent meets it: a process, and the SDK's own client."""

import asyncio
import contextlib
import os
import signal
import sys
import venv

import anyio
import psutil
import pytest
from mcp import Client, StdioServerParameters
from mcp.shared.message import SessionMessage
from mcp.types import jsonrpc_message_adapter
from shop import SHOP

CART = "from shop.price import total\nLIMIT = 9\ndef buy(count):\n    return total(min(count, LIMIT), 2)\n"
NEWER_TOOLS = ("inspect", "calls", "origin", "source")


def converse(root, python, conversation):
    async def connect():
        arguments = ["-m", "faultlens", "mcp", str(root), "--python", str(python), "--no-sandbox"]
        async with Client(
            StdioServerParameters(command=sys.executable, args=arguments, env=dict(os.environ))
        ) as client:

            async def call(tool, **arguments):
                result = await client.call_tool(tool, arguments)
                return "ERROR " * result.is_error + result.content[0].text

            await conversation(client, call)

    asyncio.run(connect())


@pytest.mark.slow
def test_an_agent_finds_the_bug_and_verifies_its_patch(make_project, python):
    root = make_project(SHOP | {"shop/cart.py": CART})
    before = (root / "shop/price.py").read_bytes()

    def edit(old, new, path="shop/price.py"):
        return [{"path": path, "old": old, "new": new}]

    async def conversation(client, call):
        names = {tool.name for tool in (await client.list_tools()).tools}
        assert names == {"localize", "check", "symbol", "callers", "callees", "verify_patch", *NEWER_TOOLS}
        ranked = await call("localize", tests=["tests/test_price.py"])
        for needed in ("1  shop/price.py:5  in total", "count = 6", "3| def test_many()", "6|     return count * 2"):
            assert needed in ranked
        assert "shop/cart.py:4" in await call("localize", report="`buy` ignores LIMIT", run_tests=False)
        assert "shop/cart.py:4:" in await call("check", paths=["shop"])
        assert (await call("symbol", name="buy")).splitlines() == [
            "function shop.cart.buy at shop/cart.py:3",
            "3| def buy(count):",
            "4|     return total(min(count, LIMIT), 2)",
        ]
        assert await call("callees", name="buy") == "shop/cart.py:4 shop.cart.buy -> shop.price.total"
        assert await call("callers", name="LIMIT") == "shop/cart.py:4 in shop.cart.buy"
        assert await call("callers", name="buy") == "No call to shop.cart.buy was found."
        make_project({"shop/app.py": "from shop.cart import buy\nbuy(1)\nbuy(2)\n"})
        assert (
            await call("callers", name="buy", limit=1)
            == "shop/app.py:2 shop.app -> shop.cart.buy\nand 1 more; a higher limit shows them"
        )
        assert "Did you mean" in await call("symbol", name="totl")

        verified = await call("verify_patch", edits=edit("count * 3", "count * 2"))
        assert verified == "Verified: it breaks no test that ran; 1 fixed, 2 pass, 0 fail."
        harmful = await call("verify_patch", edits=edit("count * 3\n    return count * 2", "12\n    return 0"))
        assert harmful.startswith("Rejected: tests/test_price.py::test_few passed before, and with it failed")
        assert "may be edited" in await call("verify_patch", edits=edit("12", "18", "tests/test_price.py"))
        assert "more than once" in await call("verify_patch", edits=edit("count", "n"))

    converse(root, python, conversation)
    assert (root / "shop/price.py").read_bytes() == before


@pytest.mark.slow
def test_tests_cannot_be_chosen_where_unittest_runs_them(make_project, tmp_path):
    root = make_project({"setup.cfg": "", "test_a.py": "import unittest\nclass A(unittest.TestCase): ...\n"})
    venv.create(tmp_path / "bare", symlinks=sys.platform != "win32")

    async def conversation(client, call):
        assert "only under pytest" in await call("localize", tests=["test_a.py::A"])

    converse(root, tmp_path / "bare", conversation)


@pytest.mark.posix("it needs symbolic links")
def test_nothing_outside_the_project_is_reached(make_project, python, tmp_path):
    root, outside = make_project(SHOP), tmp_path / "private.py"
    outside.write_text("def hidden_treasure():\n    return unheard_of\n")
    (root / "shop/link.py").symlink_to(outside)

    async def conversation(client, call):
        for path in ("../private.py", str(outside), "shop/link.py", "shop/\0"):
            assert "is outside the project" in await call("check", paths=[path])
            assert "is outside the project" in await call("localize", tests=[path])
            assert "is outside the project" in await call("verify_patch", edits=[{"path": path, "old": "r", "new": ""}])
        assert "There is no '--basetemp=shop'" in await call("localize", tests=["--basetemp=shop"])
        assert (await call("symbol", name="hidden_treasure")).startswith("ERROR")
        assert "unheard_of" not in await call("check")
        assert "unheard_of" not in await call("localize", report="hidden_treasure fails", run_tests=False)

    converse(root, python, conversation)


@pytest.mark.slow
def test_an_agent_questions_a_run_and_reads_source(make_project, python):
    invoices = """
        class Invoice:
            paid = False
            @property
            def due(self): return 1
        def settle(invoice: "Invoice | None", others):
            return invoice.paid, invoice.due, [one.paid for one in others]
    """
    root = make_project(SHOP | {"shop/invoices.py": invoices, "shop/long.py": "x = 1\n" * 300})

    async def conversation(client, call):
        expressions = ["count * 2", "open('made', 'w').close()"]
        assert "count * 2 = 12" in await call(
            "inspect", test="test_many", at="shop/price.py:5", expressions=expressions
        )
        assert "6   ≠  1" in await call("calls", test="test_many", function="total", compare=True)
        assert "← shop/price.py:5" in await call("origin", test="test_many")
        assert await call("source", path="shop/price.py", line=6) == "shop/price.py\n6|     return count * 2"
        assert (await call("source", path="shop/long.py")).endswith("source(path='shop/long.py', line=201) goes on")
        assert "| def loads(s" in await call("source", path="json.loads")
        assert await call("callers", name="Invoice.due") == "shop/invoices.py:6 in shop.invoices.settle"
        assert (await call("callers", name="Invoice.paid")).splitlines() == [
            "shop/invoices.py:6 in shop.invoices.settle",
            "shop/invoices.py:6 in shop.invoices.settle (guessed)",
        ]

    converse(root, python, conversation)
    assert not (root / "made").exists()


@pytest.mark.slow
def test_a_patch_may_edit_data_and_when_asked_the_tests(make_project, python):
    test = "import json\ndef test(): assert json.load(open('rates.json'))['de'] == 19\n"
    root = make_project({"pytest.ini": "[pytest]\n", "a.py": "", "rates.json": '{"de": 16}', "test_a.py": test})

    async def conversation(client, call):
        def verify(path, old, new, **options):
            return call("verify_patch", edits=[{"path": path, "old": old, "new": new}], **options)

        assert (
            await verify("rates.json", "16", "19") == "Verified: it breaks no test that ran; 1 fixed, 1 pass, 0 fail."
        )
        assert "only with edit_tests" in await verify("pytest.ini", "[pytest]", "[pytest]\naddopts = -x")
        verdict, warning = (await verify("test_a.py", "19", "16", edit_tests=True)).splitlines()
        assert verdict.startswith("Verified") and warning.startswith("The judge changed: the patch edits test_a.py")

    converse(root, python, conversation)


async def until(condition):
    async with asyncio.timeout(50):
        while not (found := condition()):
            await asyncio.sleep(0.05)
    return found


@pytest.fixture
def waiting(make_project, tmp_path):
    """A project whose test waits, and a way to get that test's process once it has started."""
    file = tmp_path / "pid"
    test = f"import os, time\ndef test():\n    open({str(file)!r}, 'w').write(str(os.getpid()))\n    time.sleep(600)\n"

    async def started():
        return psutil.Process(int(await until(lambda: file.exists() and file.read_text())))

    return make_project(SHOP | {"tests/test_wait.py": test}), started


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.slow
def test_a_long_call_shows_progress_blocks_no_look_up_and_can_be_cancelled(waiting, python):
    root, started = waiting

    async def conversation(client, call):
        steps = []

        async def note(progress, _total, message):
            steps.append((progress, message))

        running = asyncio.create_task(client.call_tool("localize", {}, progress_callback=note))
        test = await started()
        assert "def total" in await call("symbol", name="total") and "findings in" in await call("check")
        await until(lambda: len(steps) > 1)
        assert not running.done() and [step for step, _ in steps[:2]] == [1, 2]
        running.cancel()
        await until(lambda: is_gone(test))
        assert "returns 18" in await call("calls", test="test_many", function="total")

    converse(root, python, conversation)


@pytest.mark.slow
@pytest.mark.parametrize("how", ["signal", "end of input"])
def test_shutting_down_stops_the_tests(waiting, python, how):
    root, started = waiting

    async def talk():
        command = [sys.executable, "-m", "faultlens", "mcp", str(root), "--python", str(python)]
        pipe = asyncio.subprocess.PIPE
        server = await asyncio.create_subprocess_exec(*command, stdin=pipe, stdout=pipe)

        # The SDK's own transport would kill a server that is slow to end, and so hide that.
        @contextlib.asynccontextmanager
        async def transport():
            to_client, replies = anyio.create_memory_object_stream(100)
            requests, from_client = anyio.create_memory_object_stream(100)

            async def read():
                with to_client:
                    async for line in server.stdout:
                        await to_client.send(SessionMessage(jsonrpc_message_adapter.validate_json(line)))

            async def write():
                async for one in from_client:
                    server.stdin.write(one.message.model_dump_json(by_alias=True, exclude_unset=True).encode() + b"\n")

            async with anyio.create_task_group() as tasks:
                tasks.start_soon(read)
                tasks.start_soon(write)
                yield replies, requests
                tasks.cancel_scope.cancel()

        async with Client(transport()) as client:
            running = asyncio.create_task(client.call_tool("localize", {}))
            test = await started()
            workers = psutil.Process(server.pid).children(recursive=True)
            server.send_signal(signal.SIGTERM) if how == "signal" else server.stdin.close()
            assert await asyncio.wait_for(server.wait(), 40) == 0
            await asyncio.gather(running, return_exceptions=True)
        await until(lambda: all(map(is_gone, [test, *workers])))

    asyncio.run(talk())
