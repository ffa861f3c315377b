"""The server as an agent meets it: a process, and the SDK's own client."""

import asyncio
import os
import sys
import venv

import pytest
from mcp import Client, StdioServerParameters
from shop import SHOP

CART = "from shop.price import total\nLIMIT = 9\ndef buy(count):\n    return total(min(count, LIMIT), 2)\n"


def converse(root, python, conversation):
    async def connect():
        arguments = ["-m", "faultlens", "mcp", str(root), "--python", str(python)]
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
        assert names == {"localize", "check", "symbol", "callers", "callees", "verify_patch"}
        assert "1  shop/price.py:5  in total" in await call("localize", tests=["tests/test_price.py"])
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
        assert await call("callers", name="buy", limit=1) == "shop/app.py:2 shop.app -> shop.cart.buy\nand 1 more"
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
