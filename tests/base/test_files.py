import os
import random
import signal
import subprocess
import sys

import pytest

from faultlens import FaultlensError
from faultlens.base.files import MAX_TEXT_BYTES, decode_text, read_text

TEXT = "Le total du café est faux\n\n\tcart.total(6)\n"


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "latin-1"])
def test_every_way_to_save_a_text_reads_the_same(tmp_path, encoding, newline):
    file = tmp_path / "rapport é.md"
    file.write_bytes(TEXT.replace("\n", newline).encode(encoding))
    assert read_text(str(file)) == TEXT


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_unicode_is_never_taken_for_another_encoding(encoding):
    pieces = [*"ab ;\né€“│╭注о😀\a", "\x1b[31m", "charset=latin-1 "]
    generator = random.Random(0)
    for length in [0, 1, 2, 3, 10, 40, 900] * 20:
        text = "".join(generator.choices(pieces, k=length))
        assert decode_text(text.encode(encoding)) == text


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"\x7fELF\x02\x01\0\0\0\0\0\0", "is not a text file"),
        (b"\0\1", "is not a text file"),
        (random.Random(0).randbytes(2000), "is not a text file"),
        (b"%PDF-1.7 text", "is not a text file"),
        (b"x" * (MAX_TEXT_BYTES + 1), "is larger than 2 MB"),
    ],
    ids=["binary", "tiny", "random", "pdf", "huge"],
)
def test_what_is_no_text_is_refused(tmp_path, data, cause):
    (tmp_path / "report").write_bytes(data)
    with pytest.raises(FaultlensError, match=f"report {cause}"):
        read_text(str(tmp_path / "report"))


def test_unreadable_paths_name_their_cause(tmp_path):
    causes = {tmp_path / "gone.md": "not exist", tmp_path: "it is a folder", "https://example.org/1": "an address"}
    for path, cause in causes.items():
        with pytest.raises(FaultlensError, match=cause):
            read_text(str(path))


@pytest.mark.posix("there is no /dev/zero")
def test_an_endless_pipe_is_refused(monkeypatch):
    with open("/dev/zero") as endless:
        monkeypatch.setattr("sys.stdin", endless)
        with pytest.raises(FaultlensError, match="standard input is larger than 2 MB"):
            read_text("-")


@pytest.mark.posix("it needs signals")
@pytest.mark.parametrize("name", ["SIGTERM", "SIGHUP", "SIGINT"])
def test_a_signal_during_a_save_ends_the_program_and_leaves_no_temporary_file(tmp_path, name):
    program = f"""if True:
        import os, pathlib, signal
        from faultlens.base.files import save_atomically
        signal.signal(signal.{name}, signal.SIG_DFL)
        os.fsync = lambda _: os.kill(os.getpid(), signal.{name})
        save_atomically(pathlib.Path("a.py"), b"new")
    """
    (tmp_path / "a.py").write_text("old")
    assert subprocess.run([sys.executable, "-c", program], cwd=tmp_path).returncode == -getattr(signal, name)
    assert (os.listdir(tmp_path), (tmp_path / "a.py").read_text()) == (["a.py"], "new")
