from faultlens.reports.github import annotation, workspace_path


def test_text_cannot_start_another_command():
    line = annotation("error", "100%\n::warning::x\r", title="a: b", path="a,b.py", line=3, column=2)

    assert line == "::error title=a%3A b,file=a%2Cb.py,line=3,col=2::100%25%0A::warning::x\\r\n"


def test_columns_are_left_out_when_it_spans_lines():
    line = annotation("notice", "x", title="t", path="a.py", line=1, end_line=2, column=5, end_column=2)

    assert line == "::notice title=t,file=a.py,line=1,endLine=2::x\n"


def test_paths_are_relative_to_the_repository(tmp_path, monkeypatch):
    monkeypatch.setenv("GITHUB_WORKSPACE", str(tmp_path))
    assert workspace_path(tmp_path.resolve() / "backend", "a.py") == "backend/a.py"
    monkeypatch.delenv("GITHUB_WORKSPACE")
    assert workspace_path(tmp_path.resolve() / "backend", "a.py") == "a.py"
