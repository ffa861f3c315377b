import json
from urllib.parse import quote_plus

import pytest

from faultlens.base.secrets import is_secret_variable, mask_secrets, remember_secrets, remember_secrets_in


@pytest.mark.parametrize(
    ("text", "masked"),
    [
        ("key " + "AKIA" + "A" * 16, "key [masked]"),
        ('DB_PASSWORD: str = "hunter22"', 'DB_PASSWORD: str = "[masked]"'),
        ("{'api_key': 'abcd1234'}", "{'api_key': '[masked]'}"),
        ("postgres://ann:hunter22@db/shop", "postgres://ann:[masked]@db/shop"),
        ("-----BEGIN RSA " + "PRIVATE KEY-----\nabc\n-----END RSA PRIVATE KEY-----\nx", "[masked]\n\n\nx"),
    ],
)
def test_secrets_are_masked(text, masked):
    assert mask_secrets(text) == masked


@pytest.mark.parametrize(
    "text", ["password = read_password()", "if token == 'name':", 'pwd = "/srv/shop"', "http://host:80/a@b"]
)
def test_ordinary_code_is_left_alone(text):
    assert mask_secrets(text) == text


def test_values_of_secret_variables_are_masked(monkeypatch):
    monkeypatch.setenv("SHOP_API_TOKEN", "correct-horse")
    assert mask_secrets("got correct-horse") == "got [masked]"


@pytest.mark.parametrize(
    "name", ["DB_PASS", "MYSQL_PWD", "SECRET_KEY_BASE", "PGPASSWORD", "SSHPASS", "STRIPE_KEY", "GH_TOKEN_2", "smtp_pw"]
)
def test_names_of_secret_variables(name, monkeypatch):
    monkeypatch.setenv(name, "tiger7")
    assert mask_secrets("refused tiger7, not tiger77") == "refused [masked], not tiger77"


@pytest.mark.parametrize(
    "name",
    ["PWD", "OLDPWD", "PASSWORD_FILE", "TOKENIZERS_PARALLELISM", "MAX_TOKENS", "GIT_ASKPASS", "BYPASS", "KEYBOARD"],
)
def test_names_of_other_variables(name):
    assert not is_secret_variable(name)


@pytest.mark.parametrize("value", ["true", "1", "3600", "postgres", "/"])
def test_harmless_values_of_secret_variables_stay(value, monkeypatch):
    monkeypatch.setenv("SORT_KEY", "name")
    assert mask_secrets("'name'") == "'name'"
    monkeypatch.setenv("USE_PASSWORD", value)
    assert mask_secrets(f"got '{value}'") == f"got '{value}'"


@pytest.mark.parametrize(
    "value", ["postgres://ann:p%40ss-9Xq@db/shop", "host=db password=p@ss-9Xq", "Server=db;Pwd=p@ss-9Xq;Uid=ann"]
)
def test_a_password_inside_a_variable_with_a_plain_name(value, monkeypatch):
    monkeypatch.setenv("DATABASE", value)
    assert mask_secrets("ann p@ss-9Xq p%40ss-9Xq") == "ann [masked] [masked]"


@pytest.mark.parametrize("spell", [str, repr, ascii, json.dumps, lambda text: repr(text.encode()), quote_plus])
def test_escaped_values(spell, monkeypatch):
    secret = 'it\'s \\ a "clé" of mine'
    monkeypatch.setenv("DB_PASS", secret)
    assert mask_secrets(spell(secret)) == spell("X").replace("X", "[masked]")


def test_values_that_were_cut_short(monkeypatch):
    monkeypatch.setenv("DB_PASS", "application-Zq81-of-the-north")
    assert mask_secrets("'application-...of-the-north' 'appli…'") == "'[masked]...[masked]' '[masked]…'"
    assert mask_secrets("- 81-of-the-north") == "- [masked]"
    assert mask_secrets("sliced: tion-Zq81-of") == "sliced: [masked]"
    assert mask_secrets("the application faces north") == "the application faces north"


@pytest.mark.parametrize(
    ("name", "description"),
    [
        ("password", "'opensesame42'"),
        ("self.dbPassword", "b'opensesame42'"),
        ("token", "'opensesame42'"),
        ("settings", "{'user': 'annabel', 'api-key': 'opensesame42', 'host': 'annabel'}"),
        ("login", "Login(user='annabel', passwd='opensesame42')"),
        ("address", "'amqp://annabel:opensesame42@queue'"),
    ],
)
def test_a_value_seen_under_a_secret_name_is_masked_under_any_other(name, description):
    remember_secrets(name, description)
    assert mask_secrets("text = 'annabel:opensesame42'") == "text = 'annabel:[masked]'"


@pytest.mark.parametrize("name", ["token", "cache_key", "first_pass", "password_field", "secretary", "SORT_KEY", "PWD"])
def test_values_of_names_that_only_sound_secret_stay(name):
    remember_secrets(name, "'lambda'")
    assert mask_secrets("got 'lambda'") == "got 'lambda'"


def test_a_literal_is_masked_all_through_its_text_and_elsewhere_once_remembered():
    source = 'SMTP_PASSWORD = "invented-7Hq4zT"\nsend("invented-7Hq4zT")\n'
    assert mask_secrets(source) == 'SMTP_PASSWORD = "[masked]"\nsend("[masked]")\n'
    assert mask_secrets("invented-7Hq4zT") == "invented-7Hq4zT"
    remember_secrets_in(source)
    assert mask_secrets("invented-7Hq4zT") == "[masked]"


def test_a_plain_word_is_followed_only_from_an_assignment():
    remember_secrets_in('PASSWORD = "swordfish"\nfail("--password requires a value")\nCOLUMNS = {"secret": "hashed"}')
    assert mask_secrets("swordfish requires hashed") == "[masked] requires hashed"


@pytest.mark.parametrize(
    "start", ["AIza", "xoxb-", "sk-", "pypi-", "glpat-", "github_pat_", "rk_live_", "sk_test_", "hf_", "ghs_"]
)
def test_keys_of_well_known_providers(start):
    assert mask_secrets(f"got {start}{'A1b2C' * (7 if start == 'AIza' else 11)}.") == "got [masked]."


def test_paths_stay_readable_if_the_password_is_the_projects_name(monkeypatch):
    monkeypatch.setenv("POSTGRES_PASSWORD", "bookshop")
    assert mask_secrets("bookshop/cart.py, bookshop.cart: 'bookshop'") == "bookshop/cart.py, bookshop.cart: '[masked]'"


def test_a_parsers_token_that_holds_prose_is_no_secret():
    remember_secrets("token", "Comment(text='-- the statement starts here')")
    remember_secrets("token", "'Bearer k3jh45k2j3h4k5jh'")
    assert mask_secrets("the statement starts here (k3jh45k2j3h4k5jh)") == "the statement starts here ([masked])"
