import json
import random
import shutil
import sys
import zipfile
from pathlib import Path

import pytest
from shop import BUG, SHOP, first_line, record

import faultlens
from faultlens import FaultlensError
from faultlens.execution.run_files import load_run, save_run

SAMPLE = Path(__file__).with_name("samples") / "version-1.run"


def rewritten(folder, change):
    with zipfile.ZipFile(SAMPLE) as old, zipfile.ZipFile(folder / "changed.run", "w") as new:
        document = json.loads(old.read("run.json"))
        change(document)
        new.writestr("run.json", json.dumps(document))
        new.writestr("lines.bin", old.read("lines.bin"))
    return folder / "changed.run"


def test_version_1_opens_whole(make_project, tmp_path):
    run = load_run(SAMPLE)
    assert {test.id.rpartition("::")[2]: test.outcome for test in run.tests} == {
        "test_few": "passed",
        "test_many": "failed",
        "test_first": "passed",
        "test_second": "failed",
        "test_once": "flaky",
        "test_skipped": "skipped",
        "test_parts": "failed",
    }
    assert [test.polluters for test in run.failing] == [(), ("tests/test_rest.py::test_first",), ()]
    assert [len(test.passed_parts) for test in run.failing] == [0, 0, 1]
    save_run(run, tmp_path / "again.run")
    assert load_run(tmp_path / "again.run") == run
    assert first_line(faultlens.localize(make_project(SHOP), runs=[SAMPLE])) == BUG


def test_a_saved_run_is_the_recorded_one_and_names_no_absolute_path(make_project, tmp_path):
    run = record(make_project(SHOP))
    save_run(run, tmp_path / "saved")
    assert load_run(tmp_path / "saved") == run
    assert str(tmp_path) not in zipfile.ZipFile(tmp_path / "saved").read("run.json").decode()


@pytest.mark.slow
def test_shards_from_different_checkouts_rank_like_one_run(make_project, tmp_path, cli):
    root = make_project(SHOP)
    other = shutil.copytree(root, tmp_path / "other")
    (other / "added.py").write_text("x = 1\n")  # moves the offsets of the other files
    (other / "shop/price.py").write_bytes((root / "shop/price.py").read_bytes().replace(b"\n", b"\r\n"))
    for folder, name, selection, status in [(root, "a", "few", 0), (other, "b", "many", 1), (root, "all", "test", 1)]:
        done = cli(folder, "record", "-o", tmp_path / name, "--python", sys.executable, "--", "-k", selection)
        assert done.returncode == status
    merged = cli(root, "localize", "--from", tmp_path / "a", tmp_path / "b", "--format", "json")
    assert merged.stdout == cli(root, "localize", "--from", tmp_path / "all", "--format", "json").stdout
    assert json.loads(merged.stdout)["lines"][0]["line"] == BUG[1]


def test_shards_of_different_commits_are_refused(make_project, tmp_path):
    other = rewritten(tmp_path, lambda document: document["files"][1].__setitem__(1, "0" * 16))
    with pytest.raises(FaultlensError, match="different versions of shop/price"):
        faultlens.localize(make_project(SHOP), runs=[SAMPLE, other])


@pytest.mark.parametrize("content", ["", "def total(count):\n    return 1\n", "def ("])
def test_changed_source_is_reported(make_project, content):
    result = faultlens.localize(make_project(SHOP | {"shop/price.py": content}), runs=[SAMPLE])
    assert any("changed since the run" in warning and "shop/price.py" in warning for warning in result.warnings)


def test_damage_gives_an_error_or_the_same_run(tmp_path):
    rng, data, intact = random.Random(1), SAMPLE.read_bytes(), load_run(SAMPLE)
    refused = 0
    for _ in range(300):
        at = rng.randrange(len(data))
        damaged = rng.choice([data[:at], data[:at] + bytes([rng.randrange(256)]) + data[at + 1 :]])
        (tmp_path / "damaged").write_bytes(damaged)
        try:
            assert load_run(tmp_path / "damaged") == intact
        except FaultlensError:
            refused += 1
    assert refused > 200


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda document: document.update(version=2), "Upgrade faultlens"),
        (lambda document: document["files"][0].__setitem__(0, "../outside.py"), "not hold a valid run"),
        (lambda document: document.update(files=[]), "not hold a valid run"),
        (lambda document: document["tests"][1].pop("failure"), "not hold a valid run"),
    ],
)
def test_invalid_content_is_refused(tmp_path, change, message):
    with pytest.raises(FaultlensError, match=message):
        load_run(rewritten(tmp_path, change))
