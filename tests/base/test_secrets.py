import pytest

from faultlens.base.secrets import mask_secrets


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


@pytest.mark.parametrize("text", ["password = read_password()", "if token == 'name':", "http://host:80/a@b"])
def test_ordinary_code_is_left_alone(text):
    assert mask_secrets(text) == text


def test_values_of_secret_variables_are_masked(monkeypatch):
    monkeypatch.setenv("SHOP_API_TOKEN", "correct-horse")
    assert mask_secrets("got correct-horse") == "got [masked]"
