"""A runner that keeps a test database on a server, and asks before it replaces one, as Django's does."""

import socketserver
import threading

import pytest

import faultlens
from faultlens.repair.proposers import search

pytestmark = pytest.mark.slow

MANAGE = """
    import os, socket, sys, unittest
    sys.path.insert(0, os.getcwd())
    def ask(word):
        with socket.create_connection(("127.0.0.1", int(os.environ["DATABASE_PORT"]))) as server:
            server.sendall(word + b"\\n")
            return server.recv(9)
    def _create_test_db():
        if ask(b"create") == b"exists" and "--noinput" not in sys.argv:
            input("Delete it?")
    _create_test_db()
    connection = socket.socket()
    try:
        unittest.TextTestRunner().run(unittest.defaultTestLoader.discover("tests"))
    finally:
        ask(b"drop")
"""
CASES = """
    import unittest
    from shop.price import total
    class Price(unittest.TestCase):
        def test_many(self): self.assertEqual(total(6), 12)
"""
SITE = {
    "setup.cfg": "",
    "manage.py": MANAGE,
    "shop/__init__.py": "",
    "shop/price.py": "RATE = 2\ndef total(count):\n    return count * RAET\n",
    "tests/test_price.py": CASES,
}


class Database(socketserver.StreamRequestHandler):
    def handle(self):
        word = self.rfile.readline().strip()
        existed, self.server.has_database = self.server.has_database, word == b"create"
        self.wfile.write(b"exists" if existed else b"done")


@pytest.fixture
def server(monkeypatch):
    with socketserver.TCPServer(("127.0.0.1", 0), Database) as server:
        server.has_database = False
        monkeypatch.setenv("DATABASE_PORT", str(server.server_address[1]))
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def fix(root, **options):
    return faultlens.fix(root, runner="manage.py", **options)


def test_trials_drop_their_database(make_project, server, monkeypatch):
    monkeypatch.setattr(search, "_MAX_FIRST_EDITS", 2)
    monkeypatch.setattr(search, "_MAX_LATER_EDITS", 0)
    root = make_project(SITE | {"shop/price.py": "def total(count):\n    return 'none'\n"})
    result = fix(root, allow_network=True)
    assert (result.status, server.has_database) == ("unfixed", False)
    assert result.rounds[0].attempts > 0


def test_a_database_that_a_crash_left_is_replaced(make_project, server):
    crashing = CASES + "        def test_crash(self): __import__('os')._exit(3)\n"
    result = fix(make_project(SITE | {"tests/test_price.py": crashing}), allow_network=True, max_rounds=1)
    assert (result.passed, result.failing) == (1, ("tests/test_price.py::Price::test_crash",))


def test_the_user_s_own_database_is_left_alone(make_project, server):
    server.has_database = True
    with pytest.raises(faultlens.FaultlensError, match="give it --keepdb to use that database"):
        fix(make_project(SITE), allow_network=True)
    assert server.has_database


def test_a_server_out_of_reach_is_put_down_to_the_sandbox(make_project, server):
    with pytest.raises(faultlens.FaultlensError, match=r"but not in the sandbox(?s:.*)--allow-network"):
        result = fix(make_project(SITE))
        assert result.sandbox == "guard"
        pytest.skip("the guard lets loopback through")


def test_trials_that_cannot_start_are_not_taken_for_failures(make_project, server, monkeypatch, tmp_path):
    refusing = MANAGE + "    if os.environ['TMPDIR'] != os.environ['OUTSIDE']:\n        ask(b'create')\n"
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.setenv("OUTSIDE", str(tmp_path))
    root = make_project(SITE | {"run.py": refusing})
    result = faultlens.fix(root, runner="run.py", allow_network=True)
    assert result.rounds[0].attempts == 0
    assert "No edit was tried, as the tests would not start again: EOFError: EOF when reading a line" in result.warnings
