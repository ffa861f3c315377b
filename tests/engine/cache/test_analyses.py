import os
import random
import shutil
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import sample_analyses

import faultlens
from faultlens.engine.cache import analyses, store, workers
from faultlens.engine.cache.analyses import Analysis, analyse, cached
from faultlens.project.root import find_project
from faultlens.project.snapshot import Snapshot

NAMES = Analysis(sample_analyses.first_names, 2)
FILES = {"a.py": "def a(): ...\ndef b(): ...\ndef c(): ...", "é/b.py": "class B: ..."}
EXPECTED = {"a.py": ["a", "b"], "é/b.py": ["B"]}


@pytest.fixture
def in_workers(monkeypatch):
    monkeypatch.setattr(workers, "_BYTES_PER_WORKER", 1)
    monkeypatch.setattr(workers, "usable_cores", lambda: 2)


def on_disk(root):
    return Snapshot(find_project(root))


def cache_file():
    (file,) = store.cache_folder().glob("*.sqlite")
    return file


def test_only_changed_files_and_options_are_built_again(make_project):
    root = make_project(FILES)
    assert analyse(on_disk(root), FILES, [NAMES]).built == ("a.py", "é/b.py")
    warm = analyse(on_disk(root), FILES, [NAMES])
    assert (warm.built, dict(warm[NAMES])) == ((), EXPECTED)
    make_project({"é/b.py": "class C: ..."})
    edited = analyse(on_disk(root), FILES, [NAMES])
    assert (edited.built, edited[NAMES]["é/b.py"]) == (("é/b.py",), ["C"])
    one = Analysis(sample_analyses.first_names, 1)
    assert analyse(on_disk(root), FILES, [one])[one]["a.py"] == ["a"]
    assert sorted(path.name for path in root.rglob("*")) == ["a.py", "b.py", "é"]


def test_a_run_after_one_edit_reads_one_file(make_project, monkeypatch):
    monkeypatch.setattr(analyses, "_CLOCK_GRAIN_NS", -(10**10))  # as if the files were old
    root = make_project(FILES)
    analyse(on_disk(root), FILES, [NAMES])
    make_project({"a.py": "def z(): ..."})
    read, real = [], Snapshot.read_bytes
    monkeypatch.setattr(Snapshot, "read_bytes", lambda self, path: read.append(path) or real(self, path))
    assert analyse(on_disk(root), FILES, [NAMES])[NAMES]["a.py"] == ["z"]
    assert read == ["a.py"]


@pytest.mark.posix("`stat` gives no time of the last change there")
def test_an_edit_that_keeps_size_and_date_is_noticed(make_project):
    root = make_project({"a.py": "def a(): ..."})
    for name in "abc":
        make_project({"a.py": f"def {name}(): ..."})
        os.utime(root / "a.py", (1, 1))
        assert analyse(on_disk(root), ["a.py"], [NAMES])[NAMES]["a.py"] == [name]


def test_an_edit_stands_in_for_the_disk_and_other_files_are_not_read(make_project, monkeypatch):
    monkeypatch.setattr(analyses, "_CLOCK_GRAIN_NS", -(10**10))
    disk = on_disk(make_project(FILES))
    analyse(disk, FILES, [NAMES])
    read, real = [], Snapshot.read_bytes
    monkeypatch.setattr(Snapshot, "read_bytes", lambda self, path: read.append(path) or real(self, path))
    edited = analyse(disk.with_edits({"a.py": b"def new(): ..."}), FILES, [NAMES])
    assert (dict(edited[NAMES]), edited.built) == (EXPECTED | {"a.py": ["new"]}, ("a.py",))
    again = analyse(disk, FILES, [NAMES])
    assert (dict(again[NAMES]), again.built, read) == (EXPECTED, (), ["a.py"])


def test_bad_files_have_reasons_and_the_rest_is_built(make_project):
    bad = {"binary.py": b"\0\1", "broken.py": "x = 1\ndef (", "deep.py": "x = " + "(" * 999 + ")" * 999}
    root = make_project({**FILES, **bad, "huge.py": b"#" * 5_000_001})
    for _ in ("cold", "warm"):
        got = analyse(on_disk(root), [*FILES, *bad, "huge.py", "gone.py"], [NAMES])
        assert dict(got[NAMES]) == EXPECTED
        assert [failure.warning(path) for path, failure in got.failures.items()] == [
            "binary.py was skipped: it is binary, or saved as UTF-16, which Python cannot run.",
            "broken.py was skipped: it has a syntax error at line 2 (invalid syntax).",
            "deep.py was skipped: it is nested too deeply.",
            "gone.py was skipped: it cannot be read (No such file or directory).",
            "huge.py was skipped: it is larger than 5 MB.",
        ]


def test_workers_give_the_same_results(make_project, in_workers):
    pid = Analysis(sample_analyses.process_id)
    got = analyse(on_disk(make_project(FILES)), FILES, [NAMES, pid])
    assert dict(got[NAMES]) == EXPECTED
    assert os.getpid() not in got[pid].values()


def test_a_crash_costs_one_file_and_is_not_remembered(make_project, in_workers):
    files = {**FILES, "raises.py": "x = 1", "dies.py": "x = 1"}
    root, fussy = make_project(files), Analysis(sample_analyses.fussy, os.getpid())
    got = analyse(on_disk(root), files, [fussy])
    assert dict(got[fussy]) == {"a.py": 3, "é/b.py": 1}
    assert {path: failure.reason for path, failure in got.failures.items()} == {
        "dies.py": "the process that analysed it died",
        "raises.py": "faultlens failed on it (KeyError: 'oops')",
    }
    assert analyse(on_disk(root), files, [fussy]).built == ("raises.py", "dies.py")


def test_work_is_done_here_where_no_worker_starts(make_project, in_workers, monkeypatch):
    monkeypatch.setattr(sys, "executable", "/no/such/python")
    assert dict(analyse(on_disk(make_project(FILES)), FILES, [NAMES])[NAMES]) == EXPECTED


def test_a_script_without_a_main_guard_runs_once_and_changed_code_is_run(make_project):
    script = """
        import plugin
        from faultlens.engine.cache.analyses import Analysis, analyse
        from faultlens.project.root import find_project
        from faultlens.project.snapshot import Snapshot
        analysis = Analysis(plugin.build)
        print(dict(analyse(Snapshot(find_project(".")), ["a.py", "b.py"], [analysis])[analysis]))
    """
    root = make_project({"run.py": script, "a.py": "#" * 300_000, "b.py": "#" * 300_000})
    for answer in (1, 22):
        make_project({"plugin.py": f"def build(file, options): return {answer}"})
        done = subprocess.run([sys.executable, "run.py"], cwd=root, capture_output=True, text=True)
        assert done.stdout == f"{{'a.py': {answer}, 'b.py': {answer}}}\n", done.stderr


def test_a_change_anywhere_in_our_own_code_is_noticed(make_project):
    root = make_project({"run.py": "from faultlens.engine.cache.analyses import cached\nprint(cached((1,), input))"})
    shutil.copytree(Path(faultlens.__file__).parent, root / "faultlens")

    def answer(fresh):
        done = subprocess.run([sys.executable, "run.py"], cwd=root, input=fresh, capture_output=True, text=True)
        return done.stdout.strip()

    assert [answer("first"), answer("second")] == ["first", "first"]
    (root / "faultlens" / "base" / "new.py").write_text("LIMIT = 1")
    assert answer("third") == "third"


def test_damage_anywhere_in_the_cache_changes_nothing(make_project):
    root, chance = make_project(FILES), random.Random(1)
    analyse(on_disk(root), FILES, [NAMES])
    file = cache_file()
    intact = file.read_bytes()
    used = [place for place, byte in enumerate(intact) if byte]
    for _ in range(100):
        damaged = bytearray(intact if chance.random() < 0.8 else intact[: chance.randrange(len(intact))])
        for place in chance.sample(used, 5):
            damaged[place : place + 1] = chance.randbytes(1)
        file.write_bytes(damaged)
        assert dict(analyse(on_disk(root), FILES, [NAMES])[NAMES]) == EXPECTED


def test_a_ruined_cache_is_replaced(make_project):
    root = make_project(FILES)
    analyse(on_disk(root), FILES, [NAMES])
    cache_file().write_bytes(b"not a database" * 100)
    analyse(on_disk(root), FILES, [NAMES])
    assert analyse(on_disk(root), FILES, [NAMES]).built == ()


def test_a_locked_or_unwritable_cache_changes_nothing(make_project, monkeypatch):
    root = make_project(FILES)
    analyse(on_disk(root), FILES, [NAMES])
    monkeypatch.setattr(store, "_LOCK_WAIT_SECONDS", 0)
    other = sqlite3.connect(cache_file())
    other.execute("BEGIN EXCLUSIVE")
    assert dict(analyse(on_disk(root), FILES, [NAMES])[NAMES]) == EXPECTED
    other.close()
    assert analyse(on_disk(root), FILES, [NAMES]).built == ()
    monkeypatch.setenv("FAULTLENS_CACHE_DIR", str(root / "a.py" / "cache"))
    assert dict(analyse(on_disk(root), FILES, [NAMES])[NAMES]) == EXPECTED


def test_threads_share_the_cache(make_project, in_workers):
    root = make_project(FILES)
    with ThreadPoolExecutor(4) as threads:
        assert (
            list(threads.map(lambda _: dict(analyse(on_disk(root), FILES, [NAMES])[NAMES]), range(4))) == [EXPECTED] * 4
        )


def test_the_oldest_entries_make_room():
    keys = [bytes([number]) for number in range(40)]
    for key in keys:
        store.save({key: key * 20_000}, max_bytes=200_000)
    kept = store.load(keys)
    assert keys[-1] in kept
    assert keys[0] not in kept
    assert cache_file().stat().st_size < 300_000


def test_cached_values_go_by_their_key():
    assert [cached(("k", key), lambda v=value: v) for key, value in [(1, "a"), (1, "b"), (2, "c")]] == [
        "a",
        "a",
        "c",
    ]
