import pytest

from faultlens.reports.github import Annotation, checkout_root, workflow_commands


def test_text_cannot_start_another_command(tmp_path):
    line = workflow_commands([Annotation("error", "a: b", "100%\n::warning::x\r", "a,b.py", 3, column=2)], tmp_path)

    assert line == "::error title=a%3A b,file=a%2Cb.py,line=3,col=2::100%25%0A::warning::x\\r\n"


def test_columns_are_left_out_when_it_spans_lines(tmp_path):
    line = workflow_commands([Annotation("notice", "t", "x", "a.py", 1, 2, column=5, end_column=2)], tmp_path)

    assert line == "::notice title=t,file=a.py,line=1,endLine=2::x\n"


def test_what_github_would_drop_goes_to_the_log(tmp_path):
    counts = {"error": 11, "warning": 10, "notice": 10}
    text = "x\n::stop-commands::y ##[error]z"
    annotations = [Annotation(level, "t", text, "a.py", n + 1) for level, count in counts.items() for n in range(count)]
    *commands, error, notice = workflow_commands(annotations, tmp_path).splitlines()

    assert [command.split()[0] for command in commands] == ["::error"] * 10 + ["::warning"] * 10 + ["::notice"] * 10
    assert commands[-1].endswith("log has 2 more results.")
    assert error == "error at a.py:11: t: x ::stop-commands::y ## [error]z"
    assert notice.startswith("notice at a.py:10:")
    assert "more result" not in workflow_commands(annotations[1:], tmp_path)


@pytest.mark.parametrize(
    ("repositories", "is_on_github", "expected"),
    [
        ([], False, "a/b"),
        (["."], False, "."),
        ([], True, "."),
        (["a"], True, "a"),
        ([".", "a"], True, "."),
    ],
)
def test_paths_are_relative_to_the_repository(tmp_path, monkeypatch, repositories, is_on_github, expected):
    for folder in repositories:
        (tmp_path / folder / ".git").mkdir(parents=True)
    monkeypatch.setenv("GITHUB_WORKSPACE", str(tmp_path) if is_on_github else "")
    assert checkout_root(tmp_path / "a/b") == tmp_path / expected
