import pytest

from faultlens.base.errors import FaultlensError
from faultlens.project.settings import Settings, load_settings, oldest_python


def settings_from(folder, content):
    (folder / "pyproject.toml").write_bytes(content if isinstance(content, bytes) else content.encode())
    return load_settings(folder)


def test_no_file_or_no_table_gives_the_defaults(tmp_path):
    assert load_settings(tmp_path) == settings_from(tmp_path, "tool = 1\nproject = 2") == Settings()


def test_every_key_is_read_even_with_a_bom_and_crlf(tmp_path):
    text = """\ufeff[project]
        requires-python = "<4, >= 3.9.2"
        [tool.faultlens]
        source = ["src"]
        tests = ["checks"]
        exclude = ["vendé/"]
        test-timeout = 5
        select = ["all"]
        ignore = ["bare-except"]
        builtins = ["_"]
        baseline = "lint/accepted.json"
        per-file-ignores = {"tests/" = ["eval-exec-usage"]}
    """
    assert settings_from(tmp_path, text.replace("\n", "\r\n")) == Settings(
        source=("src",),
        tests=("checks",),
        exclude=("vendé/",),
        test_timeout=5.0,
        select=("all",),
        ignore=("bare-except",),
        builtins=("_",),
        baseline="lint/accepted.json",
        per_file_ignores=(("tests/", ("eval-exec-usage",)),),
        requires_python="<4, >= 3.9.2",
    )


@pytest.mark.parametrize(
    ("line", "says"),
    [
        ("selcet = []", "Did you mean 'select'"),
        ("oldest-python = [3, 9]", "unknown key"),
        ('select = "all"', "a list of strings"),
        ("test-timeout = 0", "above 0"),
        ("test-timeout = true", "above 0"),
        ('builtins = ["a b"]', "Python names"),
        ('per-file-ignores = ["a"]', "a table of patterns"),
        ('per-file-ignores = {a = "b"}', "a table of patterns"),
        ('baseline = "../outside.json"', "inside the project"),
        ('baseline = "/outside.json"', "inside the project"),
        ('baseline = "setup.py"', "inside the project"),
        ("select = [", "not valid TOML"),
    ],
)
def test_a_bad_setting_is_named_with_the_next_step(tmp_path, line, says):
    with pytest.raises(FaultlensError, match=says):
        settings_from(tmp_path, f"[tool.faultlens]\n{line}\n")


def test_other_encodings_are_refused(tmp_path):
    with pytest.raises(FaultlensError, match="not UTF-8"):
        settings_from(tmp_path, "[tool.faultlens]".encode("utf-16"))


@pytest.mark.parametrize(
    ("requirement", "expected"),
    [
        (">=3.9", (3, 9)),
        ("<4, >=3.8.1, >=3.10", (3, 10)),
        ("==3.11.*", (3, 11)),
        ("<4", None),
        ("new", None),
        ("", None),
    ],
)
def test_the_oldest_python_that_a_requirement_allows(requirement, expected):
    assert oldest_python(requirement) == expected
