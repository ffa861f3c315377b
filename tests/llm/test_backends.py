"""The real SDKs, against a server on loopback."""

import json
import re
import socket
import sys
from dataclasses import replace
from pathlib import Path

import pytest
from model_server import fails, hangs_up, raw, says, serving, trickles
from scripted_model import patch, simulation
from shop import BUG, SHOP

from faultlens import FaultlensError, Model, fix, localize
from faultlens.llm import budget

REPORT = "`total` in shop/price.py charges too much for six items"
GOOD = simulation(*BUG)
KEY = "invented-key-7Hq4zT90aa"


@pytest.fixture(params=["anthropic", "openai"])
def backend(request, monkeypatch):
    monkeypatch.setattr(budget, "_PAUSES", (0.01, 0.01, 0.01))
    monkeypatch.setenv(f"{request.param.upper()}_API_KEY", KEY)
    return request.param


@pytest.fixture
def ask(make_project, backend):
    root = make_project(SHOP)

    def run(url, trace=None, **options):
        model = Model(f"{backend}:small", base_url=url, **options)
        return localize(root, report=REPORT, run_tests=False, model=model, trace=trace)

    run.plain = localize(root, report=REPORT, run_tests=False)
    return run


def test_a_request_has_the_schema_and_the_key_and_its_usage_is_reported(ask, backend):
    with serving(says(GOOD)) as server:
        result = ask(server.url, reply_tokens=321)
        again = ask(server.url, reply_tokens=321)
    (request,) = server.requests
    assert (request.body["model"], request.body["max_tokens"]) == ("small", 321)
    assert any(value.endswith(KEY) for value in request.headers.values())
    if backend == "anthropic":
        assert "faulty_line" in request.body["output_config"]["format"]["schema"]["required"]
        assert request.body["messages"][0]["content"][0]["cache_control"] == {"type": "ephemeral"}
    else:
        assert "look_ups" in request.body["response_format"]["json_schema"]["schema"]["required"]
        assert request.body["logprobs"] is True
    usage = result.usage
    assert (usage.calls, usage.input_tokens, usage.cached_input_tokens, usage.output_tokens) == (1, 100, 30, 20)
    assert (result.diagnoses[0].path, result.diagnoses[0].line) == BUG
    assert (again.usage.calls, again.usage.cached_replies, again.diagnoses) == (0, 1, result.diagnoses)


@pytest.mark.parametrize(
    ("behaviour", "calls", "warning"),
    [
        (fails(429, "slow down"), 4, "answered 429 (slow down), 4 times in a row"),
        (fails(429, "slow down", retry_after="3600"), 1, "no time to wait 3600 seconds"),
        (fails(429, "slow down", retry_after="Fri, 01 Jan 2100 00:00:00 GMT"), 1, "no time to wait"),
        (fails(529, "overloaded"), 4, "answered 529"),
        (fails(401, f"{KEY} is not a key"), 1, "answered 401 ([masked] is not a key)"),
        (fails(400, "prompt is too long: maximum context length"), 5, "too long"),
        (hangs_up, 4, "cannot be reached"),
        (says("", "refused"), 1, "did not give a diagnosis: it refused"),
        (says('{"steps": [', "truncated"), 2, "cut off at 32,000 tokens or fewer. --reply-tokens allows more"),
        (says("As a language model, I like turtles."), 2, "it holds no JSON object"),
        (says({"steps": 3}), 2, "steps: Input should be a valid array"),
        (says(simulation("/etc/passwd", 1)), 2, "no line that it was shown"),
        (raw("<html>a proxy's page</html>"), 1, "its answer cannot be read"),
        (raw("{}"), 1, "its answer cannot be read"),
    ],
)
def test_a_failure_leaves_a_warning_and_the_deterministic_result(ask, tmp_path, behaviour, calls, warning):
    with serving(behaviour) as server:
        result = ask(server.url, tmp_path / "trace")
    assert len(server.requests) == calls
    assert warning in " ".join(result.warnings)
    assert replace(result, warnings=ask.plain.warnings, usage=None) == ask.plain
    assert KEY not in f"{result}{(tmp_path / 'trace').read_text()}"


def test_a_dead_endpoint(ask):
    with socket.socket() as unheard:  # bound and not listening, so the port is ours and refuses
        unheard.bind(("127.0.0.1", 0))
        result = ask(f"http://127.0.0.1:{unheard.getsockname()[1]}/v1")
    assert "cannot be reached" in result.warnings[-1]
    assert result.lines == ask.plain.lines


def test_a_reply_that_trickles_in_is_given_up(ask):
    with serving(trickles) as server:
        result = ask(server.url, max_seconds=0.4)
    assert "its 0.4 seconds are spent" in result.warnings[-1]


@pytest.mark.parametrize("first", [fails(429, "wait", retry_after="0.05"), fails(503, ""), says("no"), hangs_up])
def test_the_second_try_can_succeed(ask, first):
    with serving(first, says(GOOD)) as server:
        result = ask(server.url)
    assert (len(result.diagnoses), result.usage.calls, result.warnings) == (1, 2, ask.plain.warnings)


def test_less_is_sent_after_an_overlong_context_and_a_replay_follows(make_project, backend, tmp_path):
    helpers = "".join(f"def total_{n}(count):\n" + f"    count += {'1 + ' * 70}1\n" * 25 for n in range(12))
    root, trace = make_project({**SHOP, "shop/totals.py": helpers}), tmp_path / "trace"
    too_long = says("", "model_context_window_exceeded") if backend == "anthropic" else fails(400, "context size")
    with serving(too_long, says(GOOD)) as server:
        model = Model(f"{backend}:small", base_url=server.url)
        result = localize(root, report=REPORT, run_tests=False, model=model, trace=trace)
    first, second = (len(json.dumps(request.body["messages"])) for request in server.requests)
    assert second < 0.7 * first
    replayed = localize(root, report=REPORT, run_tests=False, model=f"replay:{trace}", trace=trace)
    assert replayed.diagnoses[0].text == result.diagnoses[0].text
    assert replayed.lines == result.lines


def test_options_that_a_server_refuses_are_left_out(make_project):
    refusals = fails(400, "Unsupported: 'logprobs'"), fails(400, "Not 'max_tokens'; use 'max_completion_tokens'")
    with serving(*refusals, says(GOOD)) as server:
        model = Model("openai:small", base_url=server.url)
        assert localize(make_project(SHOP), report=REPORT, run_tests=False, model=model).diagnoses
    assert {"logprobs", "max_tokens", "max_completion_tokens"} & set(server.requests[-1].body) == {
        "max_completion_tokens"
    }


@pytest.mark.slow
def test_fix_takes_a_patch_and_survives_a_dead_model(make_project, backend, python):
    root = make_project(SHOP)
    with serving(says(patch(("shop/price.py", "count * 3", "count * 2")))) as server:
        model = Model(f"{backend}:small", base_url=server.url, debug_mode="off")
        (change,) = fix(root, python=python, model=model, budget=0).changes
    assert (len(server.requests), change.uncertainty) == {"anthropic": (1, None), "openai": (1, 0.0488)}[backend]
    script = make_project({"script.py": "def add(item, items=[]):\n    return eval(item) + items\n"}) / "script.py"
    with serving(hangs_up) as server:
        result = fix(script, run_tests=False, model=Model(f"{backend}:small", base_url=server.url))
    assert result.diff() == fix(script, run_tests=False).diff() != b""
    assert "is not asked any further" in result.warnings[-1]


@pytest.mark.parametrize("command", ["localize", "fix"])
def test_a_missing_key_stops_it_before_any_test_runs(make_project, cli, backend, command, monkeypatch):
    monkeypatch.delenv(f"{backend.upper()}_API_KEY")
    root = make_project({**SHOP, "conftest.py": "raise SystemExit('a test ran')"})
    done = cli(root, command, "--python", "no-such-python", env={"FAULTLENS_MODEL": f"{backend}:small"})
    assert (done.returncode, done.stdout) == (2, "")
    assert done.stderr.startswith(f"error: {backend.upper()}_API_KEY is not set.")


def test_a_missing_sdk_is_named(make_project, backend, monkeypatch):
    monkeypatch.setitem(sys.modules, backend, None)
    with serving(says(GOOD)) as server, pytest.raises(FaultlensError, match=f"pip install {backend}"):
        localize(make_project(SHOP), python="no-such-python", model=Model(f"{backend}:small", base_url=server.url))


def test_the_manuals_backend_works_from_another_package(make_project, cli, tmp_path):
    manual = (Path(__file__).parents[2] / "docs/models.md").read_text("utf-8")
    (tmp_path / "house_model.py").write_text(re.search(r"```python\n(# house_model.*?)```", manual, re.DOTALL)[1])
    (tmp_path / "house-1.dist-info").mkdir()
    (tmp_path / "house-1.dist-info/METADATA").write_text("Name: house\nVersion: 1\n")
    (tmp_path / "house-1.dist-info/entry_points.txt").write_text("[faultlens.backends]\nhouse = house_model:HouseModel")
    root, env = make_project(SHOP), {"PYTHONPATH": str(tmp_path)}
    with serving(raw(json.dumps(GOOD))) as server:
        arguments = ("localize", "--issue", "-", "--no-tests", "--base-url", server.url, "--model")
        assert "diagnosis (house:small" in cli(root, *arguments, "house:small", stdin=REPORT, env=env).stdout
        assert "Did you mean 'house'?" in cli(root, *arguments, "hose:small", stdin=REPORT, env=env).stderr
