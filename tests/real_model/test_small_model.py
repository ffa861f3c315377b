"""Both SDKs end to end against llama-server. The model is tiny, so its tasks are ones that it can do."""

import json
import socket
import subprocess
import time
import urllib.request
from dataclasses import replace
from pathlib import Path

import pytest
from pydantic import BaseModel
from shop import SHOP

from faultlens import Model, Prompt
from faultlens.llm.code import MaskedCode
from faultlens.llm.connection import connect
from faultlens.llm.replies import strict_schema
from faultlens.project.root import find_project
from faultlens.project.snapshot import Snapshot
from faultlens.repair.model.examples import Retriever

SECONDS_TO_START = 1200  # the first time, with the downloads


class DogName(BaseModel):
    name: str


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    script, log = Path(__file__).parents[2] / "tools/serve_model.sh", tmp_path_factory.mktemp("server") / "log"
    with (
        log.open("w") as output,
        subprocess.Popen([script, "135M", str(port)], stdout=output, stderr=output) as process,
    ):
        try:
            deadline = time.monotonic() + SECONDS_TO_START
            while not is_healthy(port):
                assert process.poll() is None and time.monotonic() < deadline, log.read_text()[-3000:]
                time.sleep(0.5)
            yield f"http://127.0.0.1:{port}/v1"
        finally:
            process.kill()


def is_healthy(port):
    try:
        urllib.request.build_opener(urllib.request.ProxyHandler({})).open(f"http://127.0.0.1:{port}/health", timeout=5)
    except OSError:
        return False
    return True


@pytest.fixture
def run(server, cli, python, tmp_path):
    """Runs a command on the route that enforces the schema. Gives the report, and the replies in the trace."""

    def command(root, *arguments, stdin=""):
        model = ["--model", "openai:small", "--base-url", server, "--reply-tokens", "300", "--max-calls", "1"]
        common = ["--python", python, "--format", "json", "--trace", tmp_path / "trace"]
        done = cli(root, *arguments, *model, *common, stdin=stdin)
        events = [json.loads(line)["details"] for line in (tmp_path / "trace").read_text().splitlines()]
        (reply,) = [event["reply"] for event in events if "reply" in event]
        print(reply["text"], done.stderr)
        report = json.loads(done.stdout)
        assert reply["stop"] == "done"
        assert (report["usage"]["calls"], report["usage"]["output_tokens"]) == (1, reply["output_tokens"])
        return report, json.loads(reply["text"])

    return command


@pytest.mark.parametrize("kind", ["anthropic", "openai"])
def test_the_model_reads_the_context_and_a_cut_reply_is_reported(server, kind):
    backend = connect(Model(f"{kind}:small", base_url=server)).backend
    prompt = Prompt(
        system="Answer briefly.",
        context="Anna's dog is called Biscuit.",
        request="What is Anna's dog called?",
        schema=strict_schema(DogName, 40),
        max_tokens=40,
        sample=0,
        timeout=100,
    )
    # Anthropic's protocol has no temperature, so each reply is another draw.
    assert any("Biscuit" in backend.complete(prompt).text for _ in range(4))
    cut = backend.complete(replace(prompt, max_tokens=2))
    assert (cut.stop, cut.output_tokens, bool(cut.logprobs)) == ("truncated", 2, kind == "openai")
    assert 20 < cut.input_tokens < 100


def test_localize_reports_the_models_diagnosis_and_ranks_its_line(run, make_project):
    report, said = run(make_project(SHOP), "localize")
    (diagnosis,) = report["diagnoses"]
    assert diagnosis["text"] == " ".join(said["diagnosis"].split())
    assert diagnosis["path"] == said["faulty_path"] and diagnosis["path"] in SHOP
    assert diagnosis["confidence"] == pytest.approx(min(said["confidence"], 1), abs=0.01) or said["confidence"] > 1


def test_fix_gets_a_patch_and_applies_none_that_fails(run, make_project):
    root = make_project(
        {**SHOP, "tests/test_never.py": "from shop.price import total\ndef test_it(): assert total(6) == 13"}
    )
    report, said = run(root, "fix", "--budget", "0", "--debug-mode", "off", "--no-sandbox", "--apply")
    assert all(edit.keys() == {"path", "old", "new"} for edit in said["edits"]) and said["explanation"]
    assert report["status"] != "fixed"


def test_generate_writes_code_that_works(run, make_project):
    root = make_project({"checks.py": "assert add(2, 3) == 5\n"})
    options = ["--tests", "checks.py", "--max-attempts", "1", "--no-sandbox", "-o", "adding.py"]
    task = "Write this function:\n\ndef add(a, b):\n    return a + b\n"
    report, _ = run(root, "generate", "--task", "-", *options, stdin=task)
    assert (report["status"], report["passed"]) == ("verified", 1)
    assert 0 < report["uncertainty"] < 1
    assert "def add(" in (root / "adding.py").read_text()


def test_embeddings_find_an_example_that_shares_no_word(make_project):
    tasks = ["Sort pairs by their second item", "Compute the arithmetic mean", "Open a network socket"]
    root = make_project({"examples": "\n".join(json.dumps({"task": task, "code": ""}) for task in tasks)})
    retriever = Retriever(Model("openai:small", examples=root / "examples", retrieval="embeddings"))
    found = retriever.similar("average of numbers", MaskedCode(Snapshot(find_project(root))))
    assert (retriever.warnings, found[0].about) == ([], tasks[1])
