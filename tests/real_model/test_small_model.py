"""Both SDKs end to end against llama-server. The model is tiny: it can read and keep to a schema, but not debug."""

import json
import re
import socket
import subprocess
import time
import urllib.request
from dataclasses import replace
from pathlib import Path

import pytest
from pydantic import BaseModel
from shop import SHOP

from faultlens import Model, Prompt, fix, generate, localize
from faultlens.llm.code import MaskedCode
from faultlens.llm.connection import connect
from faultlens.llm.prompting import listed_lines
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
def options(server, python, tmp_path):
    """For one call, on the route that enforces the reply's schema."""
    # Nearly the most at which a list is still held to two items. The model may fill a text with digits, a token each.
    model = Model("openai:small", base_url=server, reply_tokens=590, max_calls=1, needs_sandbox=False)
    return {"model": model, "python": python, "trace": tmp_path / "trace"}


def only_reply(options, result):
    """The JSON that the model sent, which must be whole, and counted as the server counted it."""
    events = [json.loads(line)["details"] for line in options["trace"].read_text().splitlines()]
    (reply,) = [event["reply"] for event in events if "reply" in event]
    assert reply["stop"] == "done", reply["text"]
    assert (result.usage.calls, result.usage.output_tokens) == (1, reply["output_tokens"])
    return json.loads(reply["text"])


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
        timeout=600,
    )
    # Anthropic's protocol has no temperature, so each reply is another draw.
    assert any("Biscuit" in backend.complete(prompt).text for _ in range(4))
    cut = backend.complete(replace(prompt, max_tokens=2))
    assert (cut.stop, cut.output_tokens, bool(cut.logprobs)) == ("truncated", 2, kind == "openai")
    assert 20 < cut.input_tokens < 100


def test_localize_offers_the_projects_paths_and_believes_only_shown_lines(options, make_project):
    result = localize(make_project(SHOP), **options)
    said = only_reply(options, result)
    events = [json.loads(line)["details"] for line in options["trace"].read_text().splitlines()]
    shown = listed_lines(next(event["prompt"]["context"] for event in events if "reply" in event))
    places = [(step["path"], step["line"]) for step in said["steps"]]
    assert places and {path for path, _ in places} | {said["faulty_path"]} <= SHOP.keys()
    first_wrong = [place for number, place in enumerate(places, 1) if number == said["first_wrong_step"]]
    believable = [place for place in [(said["faulty_path"], said["faulty_line"]), *first_wrong] if place in shown]
    is_an_answer = not said["look_ups"] and said["confidence"] > 0 and re.search(r"\w", said["diagnosis"])
    assert [(one.path, one.line) for one in result.diagnoses] == (believable[:1] if is_an_answer else [])


def test_fix_gets_a_reply_in_the_shape_of_a_patch(options, make_project):
    """To get the patch right is beyond this model."""
    options["model"] = replace(options["model"], debug_mode="off")
    said = only_reply(options, fix(make_project(SHOP), budget=0, **options))
    assert said.keys() == {"explanation", "edits"}
    assert said["edits"] and all(edit.keys() == {"path", "old", "new"} for edit in said["edits"])


def test_generate_tests_the_models_code_and_does_not_save_it_when_it_fails(options, make_project):
    """This model's likeliest reply, even to so plain a task, is code that does not work."""
    root = make_project({"checks.py": "assert add(2, 3) == 5\n"})
    task = "Write this function:\n\ndef add(a, b):\n    return a + b\n"
    result = generate(task, root / "checks.py", output=root / "adding.py", max_attempts=1, **options)
    assert result.draft.strip() == only_reply(options, result)["code"].strip() != ""
    assert (result.status, result.candidates, result.passed, result.code) == ("unverified", 1, 0, None)
    assert not (root / "adding.py").exists()


def test_embeddings_find_an_example_that_shares_no_word(make_project):
    tasks = ["Sort pairs by their second item", "Compute the arithmetic mean", "Open a network socket"]
    root = make_project({"examples": "\n".join(json.dumps({"task": task, "code": ""}) for task in tasks)})
    retriever = Retriever(Model("openai:small", examples=root / "examples", retrieval="embeddings"))
    found = retriever.similar("average of numbers", MaskedCode(Snapshot(find_project(root))))
    assert (retriever.warnings, found[0].about) == ([], tasks[1])
