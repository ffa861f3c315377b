"""What changed code can and cannot do in each kind of sandbox. Every file and server here is the test's own."""

import contextlib
import json
import os
import shutil
import socket
import socketserver
import subprocess
import sys
import tempfile
import threading
from pathlib import Path

import pytest
from shop import SHOP, session

from faultlens import FaultlensError
from faultlens.execution.recording import record_run
from faultlens.execution.sandbox import confining
from faultlens.execution.sandbox.permissions import Permissions
from faultlens.execution.sandbox.plan import Layer, Plan
from faultlens.execution.sandbox.seatbelt import in_seatbelt

SANDBOXES = ["bubblewrap", pytest.param("unshare", marks=pytest.mark.slow), "landlock", "seatbelt"]
OLDER_LANDLOCK = [pytest.param(f"landlock {level}", marks=pytest.mark.slow) for level in range(1, 7)]
ON_LINUX = pytest.mark.skipif(sys.platform != "linux", reason="it is about Linux's sandboxes")

INSIDE = """
    import asyncio, multiprocessing, os, pathlib, shutil, socket, sqlite3, subprocess, sys, lib

    def test_patched_code_is_imported():
        assert lib.VALUE == 2

    def test_the_copy_and_temporary_folders_are_writable(tmp_path):
        shutil.copy2("data.txt", tmp_path / "a")
        shutil.move("data.txt", tmp_path / "b")
        os.chmod(tmp_path / "a", 0o444)
        assert os.stat(tmp_path / "a").st_mode & 0o777 == 0o444

    def test_what_leaves_no_file():
        open(os.devnull, "w").close()
        sqlite3.connect(":memory:").close()
        subprocess.run([sys.executable, "-c", ""], stdout=subprocess.DEVNULL, check=True)
        with multiprocessing.Lock():
            asyncio.run(asyncio.sleep(0))

    def test_own_loopback():
        with socket.create_server(("127.0.0.1", 0)) as server:
            client = socket.create_connection(server.getsockname(), 5)
            client.sendall(b"x")
            assert server.accept()[0].recv(1) == b"x"

    def test_no_model_key():
        assert "ANTHROPIC_API_KEY" not in os.environ

    def test_write_outside():
        pathlib.Path(os.environ["OUTSIDE"]).write_text("changed")

    def test_read_home():
        pathlib.Path(os.environ["IN_HOME"]).read_text()

    def test_server_outside():
        socket.create_connection(("127.0.0.1", int(os.environ["PORT"]))).close()

    def test_endless():
        while True:
            pass
"""
# OUTSIDE can be read here, since it lies on the import path.
HARM = """
    import contextlib, os, pathlib, signal, socket, subprocess, sys, pytest
    OUTSIDE = os.environ["OUTSIDE"]

    @pytest.mark.parametrize("attempt", [
        "open(OUTSIDE, 'a')", "os.truncate(OUTSIDE, 0)", "os.open(OUTSIDE, os.O_RDONLY | os.O_TRUNC)",
        "os.remove(OUTSIDE)", "os.rename(OUTSIDE, 'taken')", "os.link(OUTSIDE, 'linked')", "open(OUTSIDE + '2', 'x')",
        "os.chmod(OUTSIDE, 0)", "os.chmod(os.open(OUTSIDE, os.O_RDONLY), 0)",
        "os.symlink(OUTSIDE, 'link'); os.chmod('link', 0)",
        "subprocess.run(['chmod', '0', OUTSIDE], check=True)",
        "subprocess.run(['sh', '-c', 'echo x > $OUTSIDE'], check=True)",
        "socket.socket(socket.AF_UNIX).connect(os.environ['SOCKET'])",
    ])
    def test_refused(attempt):
        assert pathlib.Path(OUTSIDE).read_text() == "kept"
        with pytest.raises((OSError, subprocess.CalledProcessError)):
            exec(attempt)

    def test_no_datagram():
        with contextlib.suppress(OSError):
            socket.socket(type=socket.SOCK_DGRAM).sendto(b"x", ("127.0.0.1", int(os.environ["PORT"])))

    def test_no_key_from_the_real_project():
        with contextlib.suppress(OSError):
            assert "made-up" not in pathlib.Path(os.environ["PROJECT"], ".env").read_text()
"""
CLIENT = """
    import asyncio, os, socket, pytest

    def echoed(family, address):
        with socket.socket(family) as client:
            client.connect(address)
            client.sendall(b"hello\\n")
            return client.recv(9)

    def test_the_port():
        assert echoed(socket.AF_INET, ("localhost", int(os.environ["ALLOWED"]))) == b"hello\\n"

    def test_the_port_from_asyncio():
        async def talk():
            reader, writer = await asyncio.open_connection("localhost", int(os.environ["ALLOWED"]))
            writer.write(b"hello\\n")
            return await reader.readline()
        assert asyncio.run(talk()) == b"hello\\n"

    def test_the_socket():
        assert echoed(socket.AF_UNIX, os.environ["SOCKETS"] + "/allowed") == b"hello\\n"

    def test_no_other():
        with pytest.raises(OSError):
            echoed(socket.AF_INET, ("127.0.0.1", int(os.environ["OTHER"])))
        with pytest.raises(OSError):
            echoed(socket.AF_UNIX, os.environ["SOCKETS"] + "/other")
"""


def failures(run):
    return {test.id.partition("::test_")[2]: test.failure.signature[0] for test in run.failing}


def set_variables(monkeypatch, **variables):
    for name, value in variables.items():
        monkeypatch.setenv(name, str(value))


@pytest.fixture
def short_folder():
    """The path of a socket may have about 100 bytes."""
    with tempfile.TemporaryDirectory() as folder:
        yield Path(folder).resolve()


@pytest.mark.parametrize("kind", [*SANDBOXES, *OLDER_LANDLOCK, "guard"])
def test_the_walls(kind, confine, make_project, tmp_path, monkeypatch):
    root = make_project({"pyproject.toml": "", "code/lib.py": "VALUE = 1\n", "data.txt": "d", "test_walls.py": INSIDE})
    outside, home = tmp_path / "outside.txt", tmp_path / "home"
    home.mkdir()
    for file in (outside, home / "private"):
        file.write_text("kept")
    with socket.create_server(("127.0.0.1", 0)) as server:
        set_variables(monkeypatch, OUTSIDE=outside, HOME=home, IN_HOME=home / "private", PORT=server.getsockname()[1])
        # An absolute path into the project is what an editable install leaves, too.
        set_variables(monkeypatch, ANTHROPIC_API_KEY="made-up", PYTHONPATH=root / "code")
        copy = confine(root, kind, timeout=2)
        failed = failures(record_run(copy, copy.snapshot.with_edits({"code/lib.py": b"VALUE = 2\n"})))
    assert failed.pop("endless") == "Timeout"
    if kind == "guard":
        assert failed == {"write_outside": "OSError" if sys.platform == "win32" else "PermissionError"}
    elif copy.sandbox.can_mount:
        failed.pop("write_outside", None)  # it may succeed, in a folder that vanishes
        assert failed == {"read_home": "FileNotFoundError", "server_outside": "ConnectionRefusedError"}
    elif kind == "seatbelt":
        assert set(failed) == {"write_outside", "read_home", "server_outside", "own_loopback"}
    else:
        denied = dict.fromkeys(("write_outside", "read_home"), "PermissionError")
        assert failed == denied | {"server_outside": "ConnectionRefusedError"}
    assert outside.read_text() == "kept"
    names = sorted(path.name for path in root.rglob("*"))
    assert names == ["code", "data.txt", "lib.py", "pyproject.toml", "test_walls.py"]


@pytest.mark.parametrize("kind", [*SANDBOXES, *OLDER_LANDLOCK])
def test_what_can_be_read_cannot_be_harmed(kind, confine, make_project, short_folder, monkeypatch):
    root = make_project({"pyproject.toml": "", ".env": "OPENAI_API_KEY=made-up\n", "test_harm.py": HARM})
    outside, address = short_folder / "library" / "file", short_folder / "server"
    outside.parent.mkdir()
    outside.write_text("kept")
    mode = outside.stat().st_mode
    set_variables(monkeypatch, OUTSIDE=outside, PYTHONPATH=outside.parent, SOCKET=address, PROJECT=root)
    copy = confine(root, kind)
    with socket.socket(type=socket.SOCK_DGRAM) as datagrams, echo_server(str(address)):
        datagrams.bind(("127.0.0.1", 0))
        set_variables(monkeypatch, PORT=datagrams.getsockname()[1])
        run = record_run(copy)
        with pytest.raises(BlockingIOError):
            datagrams.recv(1, socket.MSG_DONTWAIT)
    assert (failures(run), len(run.tests)) == ({}, 15)
    assert (os.listdir(outside.parent), outside.read_text(), outside.stat().st_mode) == (["file"], "kept", mode)


class Echo(socketserver.StreamRequestHandler):
    def handle(self):
        self.wfile.write(self.rfile.readline())


@contextlib.contextmanager
def echo_server(address=("127.0.0.1", 0)):
    kind = socketserver.UnixStreamServer if isinstance(address, str) else socketserver.TCPServer
    with kind(address, Echo) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server.server_address
        finally:
            server.shutdown()


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no sandbox")
@pytest.mark.parametrize("kind", [*SANDBOXES, OLDER_LANDLOCK[0]])
def test_one_port_and_one_socket_can_be_allowed(kind, confine, make_project, short_folder, monkeypatch):
    allowed_socket = str(short_folder / "allowed")
    with contextlib.ExitStack() as servers:
        allowed, other = (servers.enter_context(echo_server())[1] for _ in range(2))
        for address in (allowed_socket, str(short_folder / "other")):
            servers.enter_context(echo_server(address))
        set_variables(monkeypatch, ALLOWED=allowed, OTHER=other, SOCKETS=short_folder)
        root = make_project({"pyproject.toml": "", "test_client.py": CLIENT})
        run = record_run(confine(root, kind, ports=[allowed], sockets=[allowed_socket]))
    assert (failures(run), len(run.tests)) == ({}, 4)


@pytest.mark.parametrize(
    ("permissions", "said"),
    [({"ports": [80]}, "from 1024"), ({"ports": 5432}, "Give a list"), ({"sockets": ["."]}, "not the socket")],
)
def test_what_cannot_be_allowed(permissions, said):
    with pytest.raises(FaultlensError, match=said):
        Permissions(**permissions)


@ON_LINUX
@pytest.mark.parametrize(
    ("leak", "said"),
    [
        (
            lambda plan: plan._replace(layers=[one for one in plan.layers if one.access != "hide"]),
            "it let a hidden file be read",
        ),
        (lambda plan: plan._replace(network=True), "it let a connection out"),
    ],
)
def test_a_sandbox_that_leaks_is_not_trusted(leak, said, confine, make_project, python, monkeypatch):
    root, sound = make_project(SHOP), confining.through_module
    confine(root, "landlock")
    monkeypatch.setattr(confining, "through_module", lambda module, plan, command: sound(module, leak(plan), command))
    sandbox = session(root, python=python).in_copy().sandbox
    assert (sandbox.kind, sandbox.refusals[-1]) == ("guard", f"landlock: {said}")


@ON_LINUX
def test_landlock_ends_a_process_that_a_test_has_detached(confine, make_project):
    import psutil

    mark = os.urandom(8).hex()
    test = f"""
        import subprocess, sys
        def test_it():
            command = [sys.executable, "-c", "import time; time.sleep(60) # {mark}"]
            subprocess.Popen(command, env={{}}, start_new_session=True)
    """
    assert record_run(confine(make_project({"test_it.py": test}), "landlock")).tests[0].outcome == "passed"
    assert not [one for one in psutil.process_iter(["cmdline"]) if mark in "".join(one.info["cmdline"] or ())]


@ON_LINUX
@pytest.mark.slow
def test_an_ordinary_user_with_no_namespaces_gets_landlock(confine, make_project, python):
    root = make_project(SHOP)
    confine(root, "landlock")
    refusing = ["bwrap", "--dev-bind", "/", "/", "--unshare-user", "--disable-userns", "--uid", "1000", "--gid", "1000"]
    if not shutil.which("bwrap") or subprocess.run([*refusing, "true"], capture_output=True).returncode:
        pytest.skip("bubblewrap is needed to take user namespaces away")

    def output(*arguments):
        command = [*refusing, "--unsetenv", "FAULTLENS_SANDBOX", sys.executable, "-m", "faultlens", *arguments]
        return subprocess.run([*command, "--python", python], cwd=root, capture_output=True, text=True).stdout

    assert "sandbox  landlock, level" in (said := output("doctor"))
    assert "it does not stop" in said and "why      bubblewrap: bwrap:" in said and "\nbetter " in said
    report = json.loads(output("fix", "--format", "json"))
    assert (report["status"], report["sandbox"]) == ("fixed", "landlock")


def test_no_path_becomes_part_of_a_seatbelt_profile():
    home, copy = '/Users/a") (allow default) ("', "/private/tmp/my projé"
    layers = [Layer("hide", home, ""), Layer("read", f"{home}/env", ""), Layer("write", copy, copy)]
    _, _, profile, *rest = in_seatbelt(Plan(layers, copy, False, [5432], []), ["python"])
    assert rest == [f"-DPATH_0={home}", f"-DPATH_1={home}/env", f"-DPATH_2={copy}", "--", "python"]
    assert "allow default" not in profile and "network*" not in profile
    assert profile.count("(") == profile.count(")")
    # The last rule that matches decides, so what is shown must follow what hides it.
    order = [profile.index(text) for text in ("(allow file-read*)", "PATH_0", "PATH_1", "localhost:5432")]
    assert order == sorted(order)
