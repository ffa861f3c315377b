import pytest

from faultlens.base.errors import FaultlensError
from faultlens.localization.bug_report.reading import MAX_REPORT_BYTES, decode_report, read_piped_report, read_report
from faultlens.localization.bug_report.report import parse_report

TEXT = "Le total du café est faux\n\n\tcart.total(6)\n"


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "latin-1"])
def test_every_way_to_save_a_report_reads_the_same(tmp_path, encoding, newline):
    file = tmp_path / "rapport é.md"
    file.write_bytes(TEXT.replace("\n", newline).encode(encoding))
    assert read_report(file) == TEXT


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"\x7fELF\x02\x01\0\0\0\0\0\0", "is not a text file"),
        (b"%PDF-1.7 text", "is not a text file"),
        (b"x" * (MAX_REPORT_BYTES + 1), "is larger than 2 MB"),
    ],
    ids=["binary", "pdf", "huge"],
)
def test_what_is_no_report_is_refused(data, cause):
    with pytest.raises(FaultlensError, match=f"standard input {cause}"):
        decode_report(data, "standard input")


def test_unreadable_paths_name_their_cause(tmp_path):
    causes = {tmp_path / "gone.md": "does not exist", tmp_path: "cannot be read", "https://example.org/1": "an address"}
    for path, cause in causes.items():
        with pytest.raises(FaultlensError, match=cause):
            read_report(path)


def test_a_report_is_taken_apart():
    report = parse_report(
        "Total is wrong\n<!-- Please fill in\nthe template -->\nSee https://example.org/x for more.\n"
        ">>> cart.total(6)\n```\nshop checkout\n```\nnumpy: 1.26.4\n"
        'Traceback (most recent call last):\n  File "a.py", line 3, in f\n    g()\nKeyError: 6\n'
        "### Environment\nUbuntu, with conda\n### More\nOnly on Mondays\n"
    )
    assert report.title == "Total is wrong"
    assert " ".join(report.prose.split()) == "See for more. KeyError: 6 ### More Only on Mondays"
    assert report.code == "cart.total(6)\nshop checkout"
    assert [traceback.error for traceback in report.tracebacks] == ["KeyError"]


def test_an_endless_pipe_is_refused(monkeypatch):
    with open("/dev/zero") as endless:
        monkeypatch.setattr("sys.stdin", endless)
        with pytest.raises(FaultlensError, match="standard input is larger than 2 MB"):
            read_piped_report()
