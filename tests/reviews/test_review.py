import json
import random
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from model_server import says, serving
from scripted_model import Scripted, patch

from faultlens import BackendError, FaultlensError, Model, fix, review, review_outcome
from faultlens.reviews.history import history_file

SHOP = {
    "pytest.ini": "",
    "shop.py": """
        from rates import RATE

        def mean(values):
            return sum(values) / (len(values) - 1)

        def taxed(values, seen=[]):
            seen.append(1)
            return mean(values) * RATE
    """,
    "rates.py": "RATE = 1.2\n",
    "test_shop.py": "import shop\ndef test_it(): assert shop.taxed([0, 0]) == 0\n",
}


def remark(line, code, message, kind="logic", confidence=0.8):
    return {"line": line, "code": code, "message": message, "kind": kind, "severity": "error", "confidence": confidence}


MEAN = remark(4, "(len(values) - 1)", "It divides by one too few")
RATE = remark(8, "mean(values) * RATE", "The tax is taken twice", confidence=0.1)


def focus_of(prompt):
    return re.search(r"only in\n([a-z ]+):", prompt.request)[1]


def panel(**by_focus):
    def reply(prompt):
        said = by_focus.get(focus_of(prompt), [])
        return said if isinstance(said, Exception | str) else {"findings": said}

    return Scripted(Remarks=reply)


def opinions(result):
    return [(one.line, one.rule, one.review.reviewers, one.review.consensus) for one in result.findings if one.review]


def test_views_are_merged_by_weight_and_a_lone_one_is_kept(make_project):
    default = remark(6, "seen=[]", "The default list is mutable and shared", "state")
    miscounted, made_up = {**MEAN, "line": 3, "message": "Wrong divisor"}, remark(4, "nowhere()", "Made up")
    backend = panel(semantics=[MEAN], state=[miscounted, default], syntax=[RATE, made_up])
    result = review(make_project(SHOP) / "shop.py", model=backend)
    assert opinions(result) == [
        (4, "logic-bug", ("semantics", "state"), True),
        (6, "mutable-default", ("state",), False),
        (8, "logic-bug", ("syntax",), False),
    ]
    assert (result.findings[0].review.score, len(backend.prompts)) == (0.4, 4)
    (context,) = {prompt.context for prompt in backend.prompts}
    assert "RATE = 1.2" in context and "test_shop.test_it calls shop.taxed" in context


def test_a_lone_finding_survives_any_weights_and_company(make_project):
    rng, file = random.Random(1), make_project(SHOP) / "shop.py"
    for _ in range(12):
        lone, *others = rng.sample(["syntax", "semantics", "state"], 3)
        said = {lone: [{**RATE, "confidence": rng.random()}], **{name: [MEAN] for name in others}}
        result = review(file, model=Model(panel(**said), reply_cache=False))
        assert (8, "logic-bug", (lone,), False) in opinions(result)
        review_outcome(file, accept=[result.findings[0].review.id])


@pytest.mark.parametrize("failure", [BackendError("it broke"), "turtles"])
def test_one_reviewers_failure_costs_only_its_view(make_project, failure):
    result = review(make_project(SHOP), model=panel(syntax=failure, security=[MEAN]))
    assert opinions(result) == [(4, "logic-bug", ("security",), False)]
    assert (result.windows, result.unreviewed, len(result.weights)) == (2, 0, 6)
    assert "the syntax review of shop.py:1" in " ".join(result.warnings)
    assert result.warnings[-1] == "2 of the reviewers' 12 answers are missing."


def test_outcomes_move_weights_choose_models_and_hide_what_was_dismissed(make_project):
    file, wrong, spare = make_project(SHOP) / "shop.py", panel(semantics=[MEAN], syntax=[RATE]), panel()
    spare.name = "spare"
    models = [wrong, Model(spare, capability=0.9)]
    right, _, false = review(file, model=models).findings
    assert spare.prompts == []
    review_outcome(file, accept=[right.review.id], dismiss=[false.review.id])
    result = review(file, model=models)
    weights = dict(result.weights)
    assert weights["semantics"] > weights["state"] > weights["syntax"]
    assert [focus_of(prompt) for prompt in spare.prompts] == ["syntax"]
    review_outcome(file, accept=[right.review.id])
    again = review(file, model=wrong)
    assert (again.weights, [line for line, *_ in opinions(again)]) == (result.weights, [4])
    with pytest.raises(FaultlensError, match="has a finding 'nope'"):
        review_outcome(file, accept=["nope"])


@pytest.mark.parametrize("damage", [b"", b'{"schema": 1, "reviewers": {"state": {"moved": NaN}}}', b"\xff["])
def test_a_damaged_history_is_set_aside(make_project, tmp_path, damage):
    (history := tmp_path / "history.json").write_bytes(damage)
    result = review(make_project(SHOP), model=panel(state=[MEAN]), history=history)
    assert "starts anew" in result.warnings[0]
    assert Path(f"{history}.damaged-1").read_bytes() == damage
    assert len(json.loads(history.read_text())["findings"]) == 1


@pytest.mark.parametrize(("name", "text"), [("package.json", '{"name": "a"}'), ("notes.txt", "Buy milk")])
def test_a_file_that_is_no_history_is_left_where_it_is(make_project, tmp_path, name, text):
    (file := tmp_path / name).write_text(text)
    with pytest.raises(FaultlensError, match="not a reviewers' history"):
        review(make_project(SHOP), model=panel(), history=file)
    assert file.read_text() == text


def test_two_bugs_of_one_statement_stay_apart_and_equal_lines_have_their_own_ids(make_project):
    file = make_project({"a.py": "def f(a, b):\n    return a[9] / b\ndef g(a, b):\n    return a[9] / b\n"}) / "a.py"
    first = review(file, model=panel(state=[remark(2, "a[9]", "Index too high"), remark(2, "/ b", "May be zero")]))
    second = review(file, model=Model(panel(state=[remark(4, "a[9]", "Index too high")]), reply_cache=False))
    assert len({one.review.id for one in (*first.findings, *second.findings)}) == 3


@pytest.mark.parametrize(
    ("path", "code"),
    [
        ("a.sh", "DB_PASSWORD=k9qLm2x7"),
        ("a.sh", "export db_password=k9qLm2x7"),
        ("a.sh", "login --password k9qLm2x7"),
        ("a.sh", "mysql -u root -pk9qLm2x7 shop"),
        ("a.sh", "curl -u admin:k9qLm2x7 localhost"),
        ("a.c", '#define PASSWORD "k9qLm2x7"'),
        ("a.c", 'char password[] = "k9qLm2x7";'),
        ("a.cpp", 'std::string password("k9qLm2x7");'),
        ("a.js", 'user.setPassword("k9qLm2x7");'),
        ("a.js", "const password = `k9qLm2x7`;"),
        ("a.py", 'password: typing.Optional[str] = "k9qLm2x7"'),
    ],
)
def test_no_credential_is_sent(make_project, path, code):
    backend = panel()
    review(make_project({path: f"{code}\n"}) / path, model=backend, reviewers=["state"])
    assert code.replace("k9qLm2x7", "[masked]") in backend.sent() and "k9qLm2x7" not in backend.sent()


def test_the_first_format_of_the_history_opens_and_a_newer_one_is_kept(make_project, tmp_path):
    history = Path(shutil.copy(Path(__file__).with_name("samples") / "history-schema-1.json", tmp_path))
    file, before = make_project(SHOP) / "shop.py", history.read_bytes()
    result = review(file, model=panel(syntax=[RATE]), history=history)
    assert dict(result.weights)["semantics"] > 0.25
    assert (opinions(result), history.read_bytes()) == ([], before)
    history.write_text('{"schema": 2}')
    with pytest.raises(FaultlensError, match="newer format"):
        review(file, model=panel(), history=history)


def test_since_looks_only_at_changed_code_in_any_language(make_project):
    functions = "".join(f"int f{n}(int x) {{\n    return x + {n};\n}}\n" for n in range(40))
    root = make_project({**SHOP, "a.c": functions})
    for command in ("init", "add .", "-c user.name=t -c user.email=t@example.com commit -m first"):
        subprocess.run(["git", *command.split()], cwd=root, check=True, capture_output=True)
    (root / "a.c").write_text(functions.replace("x + 20", "x - 20"))
    backend = panel()
    result = review(root, model=backend, since="HEAD", reviewers=["state"])
    (prompt,) = backend.prompts
    assert "lines 49 to 96 of a.c" in prompt.request and "careful C engineer" in prompt.system
    assert result.findings == ()


def test_comments_hide_the_panels_findings(make_project):
    root = make_project({**SHOP, "shop.py": SHOP["shop.py"].replace("- 1)", "- 1)  # faultlens: ignore[logic-bug]")})
    assert opinions(review(root, model=panel(state=[MEAN]))) == []


@pytest.mark.slow
def test_the_command_announces_its_calls_stops_at_the_budget_and_goes_on(make_project, cli):
    root = make_project(SHOP)
    with serving(says({"findings": [{**MEAN, "message": "Too few \x1b[2J"}]})) as server:
        model = ["--model", "openai:small", "--base-url", server.url, "--max-calls", 6]
        first, second = cli(root, "review", *model), cli(root, "review", *model)
        log = json.loads(cli(root, "review", *model, "--format", "sarif").stdout)
    assert first.stderr.startswith("This takes 12 calls") and "1 of 2 windows were not reviewed" in first.stderr
    assert (second.returncode, len(server.requests), "\x1b" in second.stdout) == (1, 12, False)
    name = re.search(r"error\[logic-bug\] Too few .* \[(\w+): consensus of syntax, semantics", second.stdout)[1]
    assert [one["ruleId"] for one in log["runs"][0]["results"]] == ["logic-bug", "mutable-default"]
    assert cli(root, "review", "--dismiss", name).returncode == 0
    assert "review needs a model" in cli(root, "review").stderr


def test_with_no_reply_cache_it_does_not_promise_to_go_on_later(make_project, cli):
    with serving(says({"findings": []})) as server:
        model = ["--model", "openai:small", "--base-url", server.url, "--max-calls", 6, "--no-reply-cache"]
        said = cli(make_project(SHOP), "review", *model).stderr
    assert re.match(r"This takes 12 calls to .*\d\. --max-calls stops it at 6\.\n", said) and "from there" not in said


@pytest.mark.slow
def test_findings_are_handed_to_fix_and_a_verified_fix_teaches_the_panel(make_project, cli, python, tmp_path):
    root, report = make_project(SHOP), tmp_path / "review.json"
    with serving(says({"findings": [MEAN]})) as server:
        model = ["--model", "openai:small", "--base-url", server.url]
        cli(root, "review", "shop.py", *model, "--format", "json", "-o", report, "--reviewers", "state")
    assert "only --model can mend them" in " ".join(fix(root, python=python, findings=report).warnings)
    mender = Scripted(probability=0.99, Patch=patch(("shop.py", "(len(values) - 1)", "len(values)")))
    result = fix(root, python=python, findings=report, apply=True, model=Model(mender, needs_sandbox=False))
    assert (result.status, [one.proposer for one in result.changes]) == ("fixed", ["mutable-default", "model"])
    (finding,) = json.loads(history_file(root).read_text())["findings"].values()
    assert finding["outcome"] == "accepted"


def test_reviewers_agree_on_a_defect_whatever_kind_they_call_it(make_project):
    as_state = MEAN | {"kind": "state", "message": "Crashes for a single item"}
    result = review(make_project(SHOP) / "shop.py", model=panel(semantics=[MEAN], state=[as_state]))
    assert opinions(result) == [(4, "logic-bug", ("semantics", "state"), True)]


def test_a_budget_goes_to_the_riskiest_code_and_the_rest_is_named(make_project):
    plain = "".join(f"def f{n}():\n    return {n}\n" for n in range(5))
    tricky = "def g(a, b):\n    return a - 1 if a < b or not b else b[1:]\n"
    root, backend = make_project({"pytest.ini": "", "a.py": plain, "z.py": tricky}), panel()
    result = review(root, model=Model(backend, max_calls=1), reviewers=["state"], window=5)
    assert [prompt.purpose for prompt in backend.prompts] == ["the state review of z.py:1"]
    assert [(one.path, one.line, one.end_line) for one in result.unread] == [("a.py", 1, 10)]
    assert result.warnings[-1].endswith("windows were not reviewed: a.py:1-10.")
