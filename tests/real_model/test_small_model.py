"""Both SDKs end to end against llama-server. The model is too small to be right, so this tests the plumbing."""

import json
import socket
import subprocess
import time
import urllib.request
from pathlib import Path

import pytest
from shop import BUG, SHOP

from faultlens import Model
from faultlens.llm.code import MaskedCode
from faultlens.project.root import find_project
from faultlens.project.snapshot import Snapshot
from faultlens.repair.model.examples import Retriever

SECONDS_TO_START = 1200  # the first time, with the downloads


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


@pytest.fixture(params=["anthropic", "openai"])
def run(request, server, cli, python, tmp_path):
    """Gives the report, and the replies in the trace."""

    def command(root, *arguments, stdin=""):
        model = ["--model", f"{request.param}:small", "--base-url", server, "--reply-tokens", "120", "--max-calls", "3"]
        model += ["--max-model-seconds", "90", "--concurrency", "1"]
        trace = tmp_path / "trace"
        done = cli(root, *arguments, *model, "--python", python, "--format", "json", "--trace", trace, stdin=stdin)
        assert done.returncode in (0, 1), done.stderr
        events = [json.loads(line) for line in trace.read_text().splitlines()]
        replies = [event["details"]["reply"] for event in events if "reply" in event["details"]]
        assert replies, done.stderr
        for reply in replies:
            assert reply["input_tokens"] > 100 and 0 < reply["output_tokens"] <= 120
            assert bool(reply["logprobs"]) == (request.param == "openai")
            if request.param == "openai":  # the route that enforces the schema
                assert reply["text"].lstrip().startswith("{")
        return json.loads(done.stdout)

    return command


def test_localize(run, make_project):
    report = run(make_project(SHOP), "localize")
    assert BUG in [(one["path"], one["line"]) for one in report["lines"][:2]]
    assert report["diagnoses"] or report["warnings"]


def test_fix(run, make_project, python):
    root = make_project(SHOP)
    report = run(root, "fix", "--budget", "0", "--debug-mode", "off", "--no-sandbox", "--apply")
    passes = subprocess.run([python, "-m", "pytest", "-q"], cwd=root, capture_output=True).returncode == 0
    assert (report["status"] == "fixed") == passes


def test_generate(run, make_project):
    root = make_project({"checks.py": "assert add(2, 3) == 5\n"})
    options = ["--tests", "checks.py", "--max-attempts", "1", "--no-sandbox", "-o", "adding.py"]
    report = run(root, "generate", "--task", "-", *options, stdin="Write add(a, b), which returns their sum.")
    assert (report["status"] == "verified") == (root / "adding.py").exists() == (report["passed"] == 1)


def test_embeddings_find_an_example_that_shares_no_word(make_project):
    tasks = ["Sort pairs by their second item", "Compute the arithmetic mean", "Open a network socket"]
    root = make_project({"examples": "\n".join(json.dumps({"task": task, "code": ""}) for task in tasks)})
    retriever = Retriever(Model("openai:small", examples=root / "examples", retrieval="embeddings"))
    found = retriever.similar("average of numbers", MaskedCode(Snapshot(find_project(root))))
    assert (retriever.warnings, found[0].about) == ([], tasks[1])
