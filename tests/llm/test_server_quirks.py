"""The real SDKs against servers on loopback that refuse, cut and count as their makers' docs and source say."""

import json

import pytest
from model_server import fails, raw, says, serving

from faultlens import Model
from faultlens.base.trace import Trace
from faultlens.llm import budget
from faultlens.llm.client import Question
from faultlens.llm.connection import connect
from faultlens.repair.model.replies import WholeFile

QUESTION = Question(purpose="a module", shape=WholeFile, context=lambda _: "word " * 4000, request="Write it.")
GOOD = says({"code": "x"})
EVERY_BACKEND = pytest.mark.parametrize("kind", ["anthropic", "openai", "gemini", "ollama"])


@pytest.fixture(autouse=True)
def pauses(monkeypatch):
    """The waits that were asked for. None is made."""
    asked = []
    original = budget.Scheduler.wait

    def wait(scheduler, event, seconds):
        return asked.append(seconds) if seconds < 100 else original(scheduler, event, seconds)

    monkeypatch.setattr(budget.Scheduler, "wait", wait)
    return asked


def client_for(kind, server, **options):
    return connect(Model(f"{kind}:small", base_url=server.url, **options)).client(Trace())


def limit_of(request):
    return request.body.get("max_tokens") or request.body["options"]["num_predict"]


def google_error(status, message, *details):
    error = {"code": status, "message": message, "status": "INVALID_ARGUMENT", "details": details}
    return lambda handler: handler.send(status, json.dumps([{"error": error}]))


@EVERY_BACKEND
def test_a_cut_reply_gets_twice_the_room_and_only_the_whole_one_is_cached(kind):
    with serving(says("", "truncated"), GOOD) as server:
        assert client_for(kind, server).ask(QUESTION).value.code == "x"
        assert client_for(kind, server).ask(QUESTION).value.code == "x"
    assert list(map(limit_of, server.requests)) == [16_000, 32_000]


@pytest.mark.parametrize(
    ("kind", "message"),
    [
        ("anthropic", "max_tokens: 16000 > 8192, which is the maximum allowed number of output tokens"),
        ("openai", "max_tokens is too large: 16000. This model supports at most 8192 completion tokens"),
        ("openai", "'max_tokens' or 'max_completion_tokens' is too large: 16000. Its maximum context length is 16384"),
    ],
)
def test_a_model_that_writes_less_is_asked_for_less(kind, message):
    with serving(fails(400, message), GOOD) as server:
        client = client_for(kind, server)
        assert client.ask(QUESTION) and client.ask(QUESTION, 1) and not client.warnings
    assert list(map(limit_of, server.requests)) == [16_000, 8000, 8000]


@EVERY_BACKEND
def test_an_overload_costs_one_question(kind):
    with serving(*[fails(529, "Overloaded")] * 4, GOOD) as server:
        client = client_for(kind, server)
        assert client.ask(QUESTION) is None and client.ask(QUESTION).value.code == "x"


@pytest.mark.parametrize("kind", ["anthropic", "openai"])
@pytest.mark.parametrize("first", [says("", "refused"), fails(429, "slow down", retry_after="3600")])
def test_a_refusal_or_too_long_a_wait_costs_one_question(kind, first):
    with serving(first, GOOD) as server:
        client = client_for(kind, server)
        assert client.ask(QUESTION) is None and client.ask(QUESTION).value.code == "x"


def test_a_server_that_stays_away_is_given_up_and_a_spent_quota_at_once():
    quota = json.dumps({"error": {"message": "No credit", "code": "insufficient_quota"}})
    for behaviour, calls in ((fails(503, ""), 12), (lambda handler: handler.send(429, quota), 1)):
        with serving(behaviour) as server:
            client = client_for("openai", server)
            assert not any(client.ask(QUESTION) for _ in range(5))
        assert (len(server.requests), client.is_available) == (calls, False)


@pytest.mark.parametrize(
    ("kind", "first", "seconds"),
    [
        ("anthropic", fails(429, "", retry_after="60"), 60),
        ("openai", fails(429, "", retry_after_ms="1500"), 1.5),
        ("gemini", google_error(429, "Quota exceeded", {"@type": "google.rpc.RetryInfo", "retryDelay": "37s"}), 37),
    ],
)
def test_the_wait_that_a_server_asks_for_is_kept(kind, first, seconds, pauses):
    with serving(first, GOOD) as server:
        assert client_for(kind, server).ask(QUESTION)
    assert pauses == [seconds]


@pytest.mark.parametrize(
    ("refusal", "left_out"),
    [
        (google_error(400, "Logprobs is not enabled for this model"), {"logprobs"}),
        (google_error(400, 'Invalid JSON payload received. Unknown name "seed": Cannot find field.'), {"seed"}),
        (google_error(400, "Request contains an invalid argument."), {"logprobs", "seed", "temperature"}),
        (fails(400, "The provided JSON schema contains features not supported by xgrammar."), {"response_format"}),
        (fails(500, "Grammar error: Unimplemented keys"), {"response_format"}),
    ],
)
def test_an_option_is_left_out_however_the_server_refuses_it(refusal, left_out):
    with serving(refusal, GOOD) as server:
        client = client_for("openai", server)
        assert client.ask(QUESTION) and client.ask(QUESTION, 1)
    first, _, later = server.requests
    assert first.body.keys() - later.body.keys() == left_out


def test_an_older_anthropic_model_is_asked_without_the_schema():
    with serving(fails(400, "'small' does not support output format."), GOOD) as server:
        assert client_for("anthropic", server).ask(QUESTION)
    assert ["output_config" in request.body for request in server.requests] == [True, False]


def test_gemini_gets_its_own_key_and_its_thinking_filter_and_window_are_understood(monkeypatch):
    monkeypatch.setenv("GEMINI_API_KEY", "invented-for-gemini-7Hq4")
    monkeypatch.setenv("OPENAI_API_KEY", "invented-for-openai-7Hq4")
    usage = {"prompt_tokens": 100, "completion_tokens": 20, "total_tokens": 520}
    filtered = {"choices": [{"finish_reason": "content_filter: PROHIBITED_CONTENT"}], "usage": usage}
    too_long = google_error(400, "The input token count (9000) exceeds the maximum number of tokens allowed (8192).")
    with serving(too_long, raw(json.dumps(filtered))) as server:
        client = client_for("gemini", server)
        assert client.ask(QUESTION) is None
    assert ("too long" in client.warnings[0], "it refused" in client.warnings[1]) == (True, True)
    assert (client.usage().output_tokens, client.is_available) == (420, True)
    request = server.requests[0]
    assert request.headers["Authorization"].endswith("gemini-7Hq4") and not {"seed", "logprobs"} & request.body.keys()


def test_ollama_gets_a_window_that_fits_and_may_not_cut(monkeypatch):
    too_long = json.dumps({"error": "the prompt is longer than the context length currently available to the model"})
    with serving(lambda handler: handler.send(400, too_long), GOOD) as server:
        monkeypatch.setenv("OLLAMA_HOST", f"127.0.0.1:{server.server_port}")
        client = connect("ollama:small").client(Trace())
        assert client.ask(QUESTION).reply.logprobs and "too long" in client.warnings[0]
    for request in server.requests:
        assert (request.path, request.body["truncate"], request.body["options"]["num_ctx"]) == (
            "/api/chat",
            False,
            32768,
        )
        assert request.body["format"]["required"] == ["code"]


def test_a_prompt_that_ollamas_openai_route_has_cut_is_noticed():
    choice = {"message": {"content": '{"code": "cut"}'}, "finish_reason": "stop"}
    cut = {"choices": [choice], "system_fingerprint": "fp_ollama", "usage": {"prompt_tokens": 2048}}
    with serving(raw(json.dumps(cut)), GOOD) as server:
        client = client_for("openai", server)
        assert client.ask(QUESTION).value.code == "x" and "too long" in client.warnings[0]
