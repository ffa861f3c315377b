import random
import subprocess

import pytest

from faultlens.base.errors import FaultlensError
from faultlens.engine.edits import Edit, UnfaithfulEdit, apply_edits, write_source
from faultlens.project.sources import decode_source
from faultlens.results.diffs import unified_diff


@pytest.mark.parametrize(("head", "encoding"), [("", "utf-8"), ("\ufeff", "utf-8"), ("# coding: latin-1\n", "latin-1")])
def test_random_edits_keep_every_other_byte(head, encoding):
    chance = random.Random(1)
    for _ in range(200):
        pieces = [chance.choice(["é", "a b", "\t", "\f", "x\n", "x\r\n", "x\r", "OLD"]) for _ in range(30)]
        raw = head + "".join(pieces)
        source = decode_source("m.py", raw.encode(encoding))
        starts = [n for n in range(len(source.text)) if source.text.startswith("OLD", n)]

        edited = apply_edits(source, [Edit(start, start + 3, "ñew") for start in reversed(starts)])

        assert edited.data == raw.replace("OLD", "ñew").encode(encoding)


def test_new_lines_end_like_their_neighbours():
    source = decode_source("m.py", b"a\nb\r\nc")
    assert apply_edits(source, [Edit(2, 2, "x\n"), Edit(5, 5, "\ny")]).data == b"a\nx\r\nb\r\nc\ny"


def test_edits_that_cannot_be_faithful_are_refused():
    source = decode_source("m.py", b"# coding: ascii\nabc\n")
    with pytest.raises(UnfaithfulEdit, match="cannot be saved as ascii"):
        apply_edits(source, [Edit(16, 17, "é")])
    with pytest.raises(UnfaithfulEdit, match="overlap"):
        apply_edits(source, [Edit(16, 18, "x"), Edit(17, 19, "y")])


@pytest.mark.posix("it needs symbolic links")
def test_writing_keeps_the_mode_and_the_link(tmp_path):
    (tmp_path / "real.py").write_bytes(b"old")
    (tmp_path / "real.py").chmod(0o750)
    (tmp_path / "link.py").symlink_to("real.py")

    write_source(tmp_path, "link.py", old=b"old", new=b"new")

    assert (tmp_path / "link.py").is_symlink()
    assert (tmp_path / "real.py").read_bytes() == b"new"
    assert (tmp_path / "real.py").stat().st_mode & 0o777 == 0o750
    assert sorted(file.name for file in tmp_path.iterdir()) == ["link.py", "real.py"]


def test_a_changed_deleted_or_read_only_file_is_refused(tmp_path):
    file = tmp_path / "m.py"
    with pytest.raises(FaultlensError, match=r"Cannot read m\.py again"):
        write_source(tmp_path, "m.py", old=b"old", new=b"new")
    file.write_bytes(b"the user's")
    with pytest.raises(FaultlensError, match="changed after it was read"):
        write_source(tmp_path, "m.py", old=b"old", new=b"new")
    file.chmod(0o444)
    with pytest.raises(FaultlensError, match="read-only"):
        write_source(tmp_path, "m.py", old=b"the user's", new=b"new")
    assert file.read_bytes() == b"the user's"


@pytest.mark.parametrize(
    "name", ["m.py", "my é.py", pytest.param('a"b\tc.py', marks=pytest.mark.posix("Windows allows no such file name"))]
)
def test_git_applies_the_diff(tmp_path, name):
    old, new = b"caf\xe9\r\n\x0cgone\r\nlast", b"caf\xe9\r\nlast\r\nmore"
    (tmp_path / name).write_bytes(old)

    subprocess.run(["git", "apply"], input=unified_diff(name, old, new), cwd=tmp_path, check=True, capture_output=True)

    assert (tmp_path / name).read_bytes() == new
