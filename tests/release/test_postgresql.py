"""`fix` on a project whose tests need a real PostgreSQL, with only that server allowed."""

import json
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psycopg
import pytest

PROJECT = {
    "pyproject.toml": "",
    "stock.py": """
        def low(connection, limit):
            rows = connection.execute("select name, copies from books order by name")
            return [name for name, copies in rows if copies > limit]
    """,
    "test_stock.py": """
        import os, psycopg, stock

        def test_low():
            with psycopg.connect(os.environ["DATABASE"]) as connection:
                connection.execute("create temporary table books (name text, copies int)")
                connection.execute("insert into books values ('a', 1), ('b', 5), ('c', 9)")
                assert stock.low(connection, 5) == ["a"]
    """,
}


@pytest.fixture(scope="module")
def server():
    """Its port, and the folder of its socket."""
    initdb = shutil.which("initdb", path=os.pathsep.join([f"{sys.prefix}/postgresql/bin", os.environ["PATH"]]))
    if initdb is None:
        pytest.skip("PostgreSQL is not installed")
    # It refuses to run as root.
    as_user = ["bwrap", "--dev-bind", "/", "/", "--unshare-user", "--uid", "1000", "--die-with-parent"]
    as_user = as_user if os.geteuid() == 0 else []
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with tempfile.TemporaryDirectory() as folder:
        if as_user:
            Path(folder, "passwd").write_text("tests:x:1000:0::/:/bin/sh\n")
            as_user += ["--ro-bind", f"{folder}/passwd", "/etc/passwd"]
        subprocess.run([*as_user, initdb, "-U", "tests", "-N", f"{folder}/data"], check=True, capture_output=True)
        options = ["-D", f"{folder}/data", "-h", "127.0.0.1", "-p", str(port), "-k", folder]
        with subprocess.Popen([*as_user, Path(initdb).with_name("postgres"), *options]) as process:
            try:
                wait_for(f"host={folder} port={port} user=tests dbname=postgres")
                yield port, folder
            finally:
                process.terminate()


def wait_for(database):
    deadline = time.monotonic() + 30
    while True:
        try:
            return psycopg.connect(database).close()
        except psycopg.OperationalError:
            assert time.monotonic() < deadline
            time.sleep(0.1)


@pytest.mark.parametrize("kind", ["bubblewrap", "landlock"] if sys.platform == "linux" else ["seatbelt"])
@pytest.mark.parametrize("way", ["port", "socket"])
def test_a_patch_is_verified_against_the_database(server, make_project, cli, kind, way):
    port, folder = server
    host, allowed = ("localhost", port) if way == "port" else (folder, f"{folder}/.s.PGSQL.{port}")
    variables = {"DATABASE": f"host={host} port={port} user=tests dbname=postgres", "FAULTLENS_SANDBOX": kind}
    root, options = make_project(PROJECT), ["--python", sys.executable, "--format", "json"]
    if "self-test passed" not in cli(root, "doctor", env=variables).stdout:
        pytest.skip(f"no {kind} here")
    refused = cli(root, "fix", *options, env=variables)
    assert refused.returncode == 2 and f"--allow-{way}" in refused.stderr
    report = json.loads(cli(root, "fix", *options, f"--allow-{way}", allowed, "--apply", env=variables).stdout)
    assert (report["status"], report["sandbox"]) == ("fixed", kind)
    assert "copies < limit" in (root / "stock.py").read_text()
