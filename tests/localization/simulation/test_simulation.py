import json
import os
import random

import pytest
from model_server import says, serving
from scripted_model import Scripted, simulation, step

from faultlens import Model, localize
from faultlens.llm.code import MaskedCode
from faultlens.llm.prompting import count_tokens
from faultlens.localization.simulation.context import BugContext
from faultlens.project.root import find_project
from faultlens.project.snapshot import Snapshot
from faultlens.results.suspects import Suspect

PROJECT = {
    "pytest.ini": "",
    "shop.py": """
        FEE = 2
        API_KEY = "invented-7Hq4zT-secret"

        def price(count):
            cents = count * 10
            if count > 100:
                cents = 0
            return cents

        def total(counts):
            result = FEE
            for count in counts:
                result += price(count)
            return result
    """,
    "store.py": "from shop import price\n\ndef restock(count):\n    return price(count) // 2  # wholesale\n",
    "conftest.py": "import pytest\n\n@pytest.fixture\ndef counts():\n    return [1, 2]\n",
    "test_shop.py": """
        from shop import price, total
        def test_price(): assert price(1) > 0
        def test_total(counts): assert total(counts) == 29
    """,
}
REPORT = "`total` in shop.py adds up to too much"


def run(root, python, *replies, **options):
    backend = Scripted(Simulation=list(replies))
    return localize(root, python=python, model=Model(backend, **options)), backend


def read_only(root, *replies):
    backend = Scripted(Simulation=list(replies))
    return localize(root, report=REPORT, run_tests=False, model=backend), backend


def test_confirmed_steps_earn_trust_and_rerank(make_project, python):
    steps = step("shop.py", 13, result="12"), step("shop.py", 5, cents="20", count="2", other="1")
    result, backend = run(make_project(PROJECT), python, simulation("shop.py", 5, *steps))
    (diagnosis,), (prompt,) = result.diagnoses, backend.prompts
    checks = [value.check for one in diagnosis.steps for value in one.values]
    assert checks == ["confirmed", "confirmed", "confirmed", "unchecked"]
    assert (diagnosis.trust, diagnosis.first_wrong_step, diagnosis.tests) == (0.72, 2, ("test_shop.py::test_total",))
    assert (result.lines[0].line, result.functions[0].name, result.groups[0].lines[0].line) == (5, "price", 5)
    assert result.lines[0].reasons[-1] == "the model's diagnosis names line 5"
    assert sum(one.score for one in result.functions) == pytest.approx(1, abs=0.001)
    for needed in ("assert 32 == 29", "test_total → total", "1| FEE = 2", "5|     return [1, 2]"):
        assert needed in prompt.context
    assert "result = 12" not in backend.sent()


def test_a_model_that_mispredicts_is_shown_the_run_and_loses_trust(make_project, python):
    wrong = simulation("shop.py", 7, step("shop.py", 5, cents="99"), step("shop.py", 7), step("gone.py", 1))
    result, backend = run(make_project(PROJECT), python, wrong)
    assert "shop.py:5: cents is 10, then 20, not 99." in backend.prompts[1].request
    assert "shop.py:7 never ran" in backend.prompts[1].request
    (diagnosis,) = result.diagnoses
    assert [(one.line, one.ran) for one in diagnosis.steps] == [(5, True), (7, False)]
    assert (diagnosis.trust, diagnosis.saw_values, len(backend.prompts)) == (0.064, True, 2)
    assert result.functions[0].name == "total"


def test_real_mode_gives_the_values_and_repeating_them_earns_no_trust(make_project, python):
    reply = simulation("./shop.py", 5, step("./shop.py", 13, result="32"))
    result, backend = run(make_project(PROJECT), python, reply, debug_mode="real")
    (diagnosis,) = result.diagnoses
    assert (diagnosis.path, diagnosis.steps[0].values[0].check, diagnosis.trust) == ("shop.py", "confirmed", 0.45)
    assert "shop.py:13 (run 2 times); with count = 2, result = 12; then result = 32" in backend.prompts[0].request


def test_it_works_when_nothing_can_run(make_project):
    root = make_project({**PROJECT, "conftest.py": "raise SystemExit"})
    result, _ = read_only(root, simulation("shop.py", 5, step("shop.py", 5, cents="99")))
    (diagnosis,) = result.diagnoses
    assert (diagnosis.trust, diagnosis.steps[0].ran, diagnosis.steps[0].values[0].check) == (0.45, None, "unchecked")


def test_look_ups_are_answered_a_bounded_number_of_times(make_project):
    others = {f"far_{n}.py": f"def thing_{n}():\n    return {n}\n" for n in range(5)}
    asks = [[("callers", "shop.price"), ("symbol", "thing_0")], [("search", "return 1")], [("symbol", "thing_2")]]
    replies = [simulation("far_1.py", 2, look_ups=one) for one in asks]
    result, backend = read_only(make_project({**PROJECT, **others}), *replies)
    assert ["Answer now" in prompt.request for prompt in backend.prompts] == [False] * 4 + [True]
    assert all(text in backend.prompts[2].request for text in ("# wholesale", "def thing_0", "def thing_1"))
    assert len({prompt.context for prompt in backend.prompts}) == 1
    assert "far_1.py" in [one.path for one in result.files]


def test_nothing_outside_the_project_and_no_secret_can_be_fetched(make_project, tmp_path, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "private-model-key")
    (tmp_path / "outside.py").write_text("def hidden():\n    return 'private-outside'\n")
    root = make_project({**PROJECT, ".env": "KEPT='private-env'\n", "key.py": "KEPT = 'private-model-key'\n"})
    os.symlink(tmp_path / "outside.py", root / "link.py")
    os.symlink(".env", root / "settings.py")
    first = [("search", "invented-7H"), ("symbol", "hidden"), ("search", "KEPT")]
    second = [("symbol", "../outside.py"), ("search", "private-"), ("symbol", "API_KEY")]
    _, backend = read_only(root, *(simulation("shop.py", 5, look_ups=one) for one in (first, second, ())))
    assert "search 'invented-7H'\nNothing found" in backend.sent()
    assert 'API_KEY = "[masked]"' in backend.sent()
    assert not any(text in backend.sent() for text in ("private-outside", "private-env", "private-model", "7Hq4zT"))


@pytest.mark.slow
def test_the_dossier_keeps_its_budget_and_the_first_suspect(make_project):
    rng = random.Random(3)
    bodies = (
        "".join(f"    v{n} = {'x + ' * rng.randrange(9)}1\n" for n in range(rng.randrange(1, 200))) for _ in "x" * 30
    )
    root = make_project({"pytest.ini": "", "big.py": "".join(f"def f{n}(x):\n{b}\n" for n, b in enumerate(bodies))})
    code = MaskedCode(Snapshot(find_project(root)))
    for _ in range(40):
        lines = [one.line for one in rng.sample(code.outline("big.py").statements, 20)]
        suspects = [
            Suspect(path="big.py", line=line, end_line=line, name="f", score=0.4**rank, reasons=())
            for rank, line in enumerate(lines)
        ]
        bug, tokens = BugContext(code=code, report="word " * 9000, suspects=suspects), rng.randrange(700, 9000)
        assert count_tokens(bug.within(tokens)) <= tokens
        assert ("big.py", lines[0]) in bug.shown


@pytest.mark.slow
def test_reports_mark_the_diagnosis_and_keep_it_text(make_project, cli, python, tmp_path):
    root, hostile = make_project(PROJECT), "<script>x</script> \x1b[2J @someone"
    reply = simulation("shop.py", 5, step("shop.py", 5, hostile, cents="20", count="7"), text=hostile)
    with serving(says(reply)) as server:
        options = ["--python", python, "--model", "openai:small", "--base-url", server.url]
        terminal = cli(root, "localize", *options, "--trace", tmp_path / "trace").stdout
    assert "The model's diagnosis (openai:small at 127.0.0.1" in terminal
    assert "cents = 20 ✓, count = 7 ✗ really 1, then 2" in terminal
    assert ": 2 calls, 200 tokens in and 40 out" in terminal
    replay = ["localize", "--python", python, "--model", f"replay:{tmp_path / 'trace'}", "--format"]
    html, markdown, document = (cli(root, *replay, form).stdout for form in ("html", "markdown", "json"))
    assert "The model&#39;s diagnosis" in html and "<script>x" not in html
    assert "The model's diagnosis" in markdown and "\\<script\\>" in markdown and " @someone" not in markdown
    assert "\x1b" not in terminal + html + markdown
    assert json.loads(document)["diagnoses"][0]["steps"][0]["values"][1]["actual"] == "1, then 2"


@pytest.mark.slow
def test_prompts_can_be_seen_with_no_key_and_a_repository_cannot_name_a_model(make_project, cli):
    root = make_project(PROJECT)
    arguments = ("localize", "--issue", "-", "--no-tests")
    with serving(says("")) as server:
        done = cli(root, *arguments, "--model", "anthropic:x", "--base-url", server.url, "--show-prompts", stdin=REPORT)
    assert (done.returncode, server.requests) == (0, [])
    assert REPORT in done.stdout and "13|         result += price(count)" in done.stdout
    assert "--max-calls needs --model" in cli(root, *arguments, "--max-calls", "1", stdin=REPORT).stderr
    make_project({"pyproject.toml": '[tool.faultlens]\nmodel = "openai:x"\n'})
    assert "unknown key 'model'" in cli(root, *arguments, stdin=REPORT).stderr


def test_the_schema_of_a_small_project_offers_only_its_paths(make_project):
    _, backend = read_only(make_project(PROJECT), simulation("shop.py", 11))
    schema, paths = backend.prompts[0].schema, ["conftest.py", "shop.py", "store.py", "test_shop.py"]
    assert schema["properties"]["faulty_path"]["enum"] == paths
    assert schema["$defs"]["SimulatedStep"]["properties"]["path"]["enum"] == paths


def test_a_sure_first_reading_that_checks_out_takes_one_call_and_comes_first(make_project, python):
    reply = simulation("store.py", 4, step("shop.py", 5, cents="10"))
    result, backend = run(
        make_project(PROJECT), python, simulation("x", 0, look_ups=[("lines", "store.py:3-4")]), reply
    )
    assert (result.lines[0].path, result.lines[0].line, result.diagnoses[0].checks_out) == ("store.py", 4, True)
    assert all("Read the suspect functions together" in prompt.request for prompt in backend.prompts)


def test_doubt_leads_to_stepping_through(make_project):
    result, backend = read_only(
        make_project(PROJECT), simulation("shop.py", 5, confidence=0.5), simulation("shop.py", 11)
    )
    assert ["stepping through" in prompt.request for prompt in backend.prompts] == [False, True]
    assert (result.diagnoses[0].line, result.diagnoses[0].checks_out) == (11, False)


@pytest.mark.slow
def test_the_model_questions_the_run_and_reads_a_library(make_project, python):
    root = make_project(PROJECT)
    first = [
        ("evaluate", "shop.py:13 (result, open('made', 'w').close())"),
        ("calls", "price"),
        ("library", "json.loads"),
    ]
    second = [("lines", "shop.py:900"), ("evaluate", "shop.py:13 x = 1")]
    replies = [simulation("shop.py", 1, look_ups=one) for one in (first, second)]
    final = simulation("shop.py", 11, step("shop.py", 13, result="32"))
    result, backend = run(root, python, *replies, final, needs_sandbox=False)
    for answer in ("= (12, None)", "price(count=2) returns 20", "def loads(s", "no such lines", "not an expression"):
        assert answer in backend.prompts[2].request
    assert not (root / "made").exists()
    assert (result.diagnoses[0].saw_values, result.diagnoses[0].trust) == (True, 0.45)
    assert len({(prompt.system, prompt.context, str(prompt.schema)) for prompt in backend.prompts}) == 1


def test_an_empty_look_up_goes_on_and_a_placeholder_is_never_a_diagnosis(make_project):
    root = make_project(PROJECT)
    waiting = simulation("shop.py", 5, text="I need to see more.", confidence=0.1, look_ups=[("search", "nowhere")])
    result, backend = read_only(root, waiting, simulation("shop.py", 11))
    assert "Nothing found" in backend.prompts[1].request and result.diagnoses[0].line == 11
    for later in (waiting, "turtles"):
        model = Model(Scripted(Simulation=[waiting, later]), reply_cache=False)
        assert localize(root, report=REPORT, run_tests=False, model=model).diagnoses == ()


def test_a_value_from_before_the_line_or_inside_a_comprehension_is_left_unchecked(make_project, python):
    source = "def f(n):\n    n += 1\n    n = sum([n for n in (7, 8)])\n    return n\n"
    root = make_project({"a.py": source, "test_a.py": "import a\ndef test(): assert a.f(1) == 0\n"})
    steps = step("a.py", 2, n="1"), step("a.py", 2, n="2"), step("a.py", 3, n="7"), step("a.py", 4, n="14")
    result, _ = run(root, python, simulation("a.py", 3, *steps))
    checks = [one.values[0].check for one in result.diagnoses[0].steps]
    assert checks == ["unchecked", "confirmed", "unchecked", "contradicted"]


def test_a_function_that_is_cut_says_so(make_project):
    root = make_project({"pytest.ini": "", "a.py": "def f(x):\n" + "    x += 1\n" * 400})
    suspect = Suspect(path="a.py", line=200, end_line=200, name="f", score=1, reasons=())
    text = BugContext(code=MaskedCode(Snapshot(find_project(root))), suspects=[suspect]).within(5000)
    assert "… lines 2 to 169 of it are not shown" in text and text.endswith("… lines 231 to 401 of it are not shown")
