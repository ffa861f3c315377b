"""No piece of a secret is in anything that a command prints or saves, however the secret reached the failure."""

import zipfile

import pytest

VARIABLES = {
    "DB_PASS": "Zq81-aaaa",
    "MYSQL_PWD": "Zq82'b\\b\"bb",
    "SECRET_KEY_BASE": "Zq83" + "c0ffee" * 40 + "Zq84",
    "DATABASE_URL": "postgres://ann:Zq85%21dd@db/shop",
}
FILES = {
    "pytest.ini": "[pytest]\npythonpath = .\n",
    ".env": "MAIL_PASSWORD=Zq86-eeee\n",
    "config.py": 'SMTP_PASSWORD = "Zq87-ffff"\ndef mail(): return SMTP_PASSWORD\n',
    "shop.py": """
        class Account:
            def __init__(self, user, password):
                self.user, self.password = user, password

        def login(user, password):
            return check(password)

        def check(text):
            padded = text + "!"
            if len(padded) > 3:
                raise ValueError(f"refused {padded} ({text!r})")
            return padded

        def echo(text):
            copy = text[:-1]
            return copy
    """,
    "test_shop.py": """
        import os, pathlib, urllib.parse, pytest, config
        from shop import Account, check, echo, login

        def made(number): return "Z" + f"q{number}-gggg"

        def test_short(): assert check("a") == "a!"
        def test_before_it_is_known(): check(made(89))
        def test_variable(): check(os.environ["DB_PASS"])
        def test_escaped(): check(os.environ["MYSQL_PWD"])
        def test_cut_short(): assert echo(os.environ["SECRET_KEY_BASE"]) == os.environ["SECRET_KEY_BASE"]
        def test_url(): check(urllib.parse.unquote(urllib.parse.urlsplit(os.environ["DATABASE_URL"]).password))
        def test_env_file(): check(pathlib.Path(".env").read_text().strip().split("=")[1])
        def test_literal(): check(config.mail())
        def test_argument(): login("ann", "Zq88-hhhh")
        def test_attribute():
            account = Account("ann", made(89))
            check(account.password)
        def test_key():
            settings = {"db": {"api_key": made(90)}}
            check(settings["db"]["api_key"])
        @pytest.mark.parametrize("password", [made(91), made(92)])
        def test_id(password): check(password)
    """,
}


@pytest.fixture
def run(make_project, cli, python):
    root = make_project(FILES)

    def run(*arguments):
        done = cli(root, *arguments, "--python", python, env=VARIABLES)
        assert done.returncode in (0, 1), done.stderr
        return done.stdout + done.stderr

    run.root = root
    return run


def leaks(text):
    assert "[masked]" in text
    return [line.strip()[:200] for line in text.splitlines() if "Zq8" in line or "Zq9" in line or "c0ffee" in line]


@pytest.mark.parametrize("form", ["json", "html"])
@pytest.mark.slow
def test_reports_and_traces(run, form):
    report = run("localize", "--format", form, "--trace", "trace.jsonl")
    assert "refused [masked]" in report
    assert leaks(report + (run.root / "trace.jsonl").read_text()) == []


def test_run_files(run, cli):
    run("record", "-o", "saved.run")
    assert leaks(zipfile.ZipFile(run.root / "saved.run").read("run.json").decode().replace(",", "\n")) == []
    assert "12 of 13 tests fail" in cli(run.root, "localize", "--from", "saved.run").stdout


def test_prompts(run):
    assert leaks(run("localize", "--model", "openai:any", "--show-prompts")) == []
