"""A kill, a full disk, a read-only tree and a rival run: each file ends with its old content or its new one."""

import contextlib
import random
import shutil
import subprocess
import sys
import time

import pytest
from model_server import says, serving
from shop import REMARK, SHOP

from faultlens import Model, review
from faultlens.execution.run_files import load_run

UNTIDY = {f"shop/part{n}.py": f"import os\ndef part{n}():\n    return {n}\n" + "# filler\n" * 900 for n in range(6)}
PROJECT = SHOP | UNTIDY | {"task.md": "Set X.", "checks.txt": "assert X == 1", "old.run": "old", "old.html": "old"}
NOTES = {"functions": [{"name": "part0", "summary": "Zero."}], "responsibility": "Parts.", "overview": "A shop."}
COMMANDS = [
    "check --fix",
    "check --baseline accepted.json --update-baseline",
    "fix --apply PYTHON",
    "record -o old.run PYTHON",
    "localize --issue task.md --no-tests -o old.html",
    "document shop/part0.py --write MODEL",
    "review shop/price.py --history history.json MODEL",
    "review --history history.json --accept FINDING",
    "generate --task task.md --tests checks.txt -o x.py PYTHON MODEL",
]
KILLS = 4


class Trial:
    def __init__(self, root, command):
        self.root, self.command = root, command
        self.saved = shutil.copytree(root, root.with_name("saved"))
        self.old, started = self.contents(), time.monotonic()
        assert self.finish(self.start())[0] in (0, 1)
        self.seconds, self.new = time.monotonic() - started, self.contents()
        assert self.new != self.old

    def start(self, *wrapper):
        pipes = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE, "encoding": "utf-8"}
        return subprocess.Popen([*wrapper, *self.command], cwd=self.root, **pipes)

    def finish(self, process):
        said = process.communicate(timeout=120)[1]
        assert "Traceback" not in said, said
        return process.returncode, said

    def reset(self):
        shutil.rmtree(self.root)
        shutil.copytree(self.saved, self.root)

    def contents(self, root=None):
        root = root or self.root
        files = {file.relative_to(root): file for file in root.rglob("*") if file.is_file() and file.suffix != ".lock"}
        own = {name: file for name, file in files.items() if not any(p.startswith((".", "__py")) for p in name.parts)}
        return {name: self.meaning(file) for name, file in own.items()}

    def meaning(self, file):
        if file.suffix == ".run" and file.read_bytes() != b"old":  # it holds times
            return [(test.id, test.outcome) for test in load_run(file).tests]
        return file.read_bytes()

    def assert_whole(self, root=None):
        now = self.contents(root)
        assert [name for name in now | self.new if now.get(name) not in (self.old.get(name), self.new[name])] == []


@pytest.fixture(params=COMMANDS)
def trial(request, make_project, python):
    root = make_project(PROJECT)
    with serving(says({"code": "X = 1", "findings": [REMARK], **NOTES})) as server:
        words = {"PYTHON": ["--python", python], "MODEL": ["--model", "openai:small", "--base-url", server.url]}
        if "FINDING" in request.param:
            found = review(
                root / "shop/price.py", model=Model("openai:small", base_url=server.url), history=root / "history.json"
            )
            words["FINDING"] = [found.findings[0].review.id]
        arguments = [str(one) for word in request.param.split() for one in words.get(word, [word])]
        yield Trial(root, [sys.executable, "-m", "faultlens", *arguments])


def test_nothing_is_lost(trial, tmp_path, monkeypatch):
    rng = random.Random(1)
    monkeypatch.setenv("TMPDIR", str(tmp_path))  # a killed run cannot clear its temporary folder
    for _ in range(KILLS):
        trial.reset()
        process = trial.start()
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(rng.uniform(0.3, 1) * trial.seconds)
        process.kill()
        process.communicate()
        trial.assert_whole()

    trial.reset()
    for process in [trial.start(), trial.start()]:
        trial.finish(process)
    assert trial.contents() == trial.new

    if not shutil.which("bwrap") or subprocess.run(["bwrap", "--bind", "/", "/", "true"]).returncode:
        pytest.skip("the read-only tree and the full disk need bubblewrap")
    monkeypatch.delenv("TMPDIR")
    root, mounts = str(trial.root), ["bwrap", "--dev-bind", "/", "/"]
    trial.reset()
    status, said = trial.finish(trial.start(*mounts, "--ro-bind", root, root, "--chdir", root))
    assert (status, "read-only" in said.lower()) == (2, True), said

    after = tmp_path / "after"
    script = 'cp -r "$0"/. .; cat /dev/zero > .full; "$@"; status=$?; cp -r . "$0/../after"; exit $status'
    small_disk = ["--size", "400000", "--tmpfs", root, "--chdir", root, "sh", "-c", script, str(trial.saved)]
    status, said = trial.finish(trial.start(*mounts, *small_disk))
    assert (status, said.count("No space left") > 1) == (2, True), said
    trial.assert_whole(after)
