import json
import os
import random
import subprocess
import textwrap

import pytest

from faultlens.base.errors import FaultlensError
from faultlens.localization.bug_report.commits import read_commits
from faultlens.localization.bug_report.ranking import rank_report
from faultlens.project.root import find_project
from faultlens.project.snapshot import Snapshot
from faultlens.results.suspects import Ranking

DEPOT = {
    "pyproject.toml": "",
    "depot/__init__.py": "from depot.labels import render as draw\n",
    "depot/freight.py": '''
        SURCHARGE_BY_ZONE = {"north": 2, "south": 3}

        def _round_up(amount):
            return int(amount) + 1

        def quote(parcel):
            """The price of sending a parcel."""
            amount = parcel.kilos * 1.5
            return _round_up(amount)

        def check(parcel):
            if parcel.kilos >= 30:
                raise ValueError(f"a load of {parcel.kilos} is too heavy " "for any of our vans")
            return parcel
        ''',
    "depot/stock.py": """
        class Store:
            def release(self, item):
                self.items.remove(item)

        class Shelf(Store):
            def count(self):
                return len(self.items)
        """,
    "depot/locks.py": """
        class Latch:
            def release(self, item):
                self.held.remove(item)
        """,
    "depot/labels.py": """
        def render(address):
            street = address["street"]
            town = address["town"].upper()
            return street + town

        def barcode(number):
            return str(number).zfill(12)
        """,
    "tests/test_freight.py": """
        from types import SimpleNamespace
        from depot.freight import check, quote

        def test_a():
            assert check(SimpleNamespace(kilos=2)) and quote(SimpleNamespace(kilos=2)) == 3
        """,
}
TRACEBACK = r"""Traceback (most recent call last):
  File "C:\Users\ann\run.py", line 3, in <module>
    main()
  File "C:\venv\Lib\site-packages\depot\labels.py", line 7, in render
    town = address["town"].upper()
KeyError: 'x'
"""


@pytest.fixture
def root(make_project):
    return make_project(DEPOT)


def ranked(root, text, top=10):
    ranking, warnings = rank_report(Snapshot(find_project(root)), text, top=top)
    assert warnings == []
    return ranking


def git(root, *args):
    subprocess.run(["git", "-c", "user.name=t", "-c", "user.email=t@example.org", *args], cwd=root, check=True)


@pytest.mark.parametrize(
    ("text", "name", "reason"),
    [
        ("The price of sending is off", "quote", "shares words with the report"),
        ("`barcode()` gives nonsense", "barcode", "the report's title names barcode"),
        ("SURCHARGE_BY_ZONE lacks the west", "SURCHARGE_BY_ZONE", "SURCHARGE_BY_ZONE"),
        ("Refused\n\nValueError: a load of 30 is too heavy for any of our vans", "check", "shares a phrase"),
        ("Odd\n\n    return str(number).zfill(12)", "barcode", "the report quotes its code"),
        ("Odd\n\nhttps://example.org/o/r/blob/main/depot/labels.py#L7", "barcode", "the report points at line 7"),
        ("Shelf.release() breaks", "Store.release", "the report names Shelf.release"),
        (TRACEBACK, "render", "the project's innermost frame in the report's KeyError"),
    ],
    ids=["words", "name", "constant", "message", "code", "link", "inheritance", "frame"],
)
def test_each_kind_of_evidence_finds_its_place_and_says_so(root, text, name, reason):
    best = ranked(root, text).functions[0]
    assert best.name == name
    assert any(reason in given for given in best.reasons), best.reasons


def test_a_frame_from_another_version_is_found_by_its_code(root):
    ranking = ranked(root, TRACEBACK)
    assert ranking.files[0].path == "depot/labels.py"
    assert (ranking.functions[0].line, ranking.functions[0].end_line) == (1, 4)
    assert (ranking.lines[0].line, ranking.lines[0].name) == (3, "render")


@pytest.mark.parametrize(
    ("line", "code", "reason"),
    [
        (3, 'town = address["town"].upper()', "passes through this line"),
        (7, 'town = address["town"].upper()', "shows a line with this code"),
        (3, "town = address.town", "gives this line's number"),
    ],
)
def test_a_line_claims_only_the_part_of_a_frame_that_matches(root, line, code, reason):
    frame = f'  File "depot/labels.py", line {line}, in render\n    {code}\n'
    text = f"Traceback (most recent call last):\n{frame}KeyError: 'x'\n"
    [town] = [one for one in ranked(root, text).lines if (one.name, one.line) == ("render", 3)]
    assert town.reasons == (
        f"the report's traceback {reason}",
        "render: the project's innermost frame in the report's KeyError",
    )


def test_code_is_followed_through_its_imports_and_re_exports(root):
    suspects = ranked(root, "Odd\n\n```\nimport depot as d\nd.draw(x)\n```").functions
    best = next(suspect for suspect in suspects if suspect.path == "depot/labels.py")
    assert (best.name, best.reasons[0]) == ("render", "d.draw in the report leads to depot.labels.render")


def test_a_report_that_fits_hundreds_of_places_alike_gets_a_warning(make_project):
    root = make_project({"pyproject.toml": "", "a.py": "".join(f"def f{n}(parcel): pass\n" for n in range(300))})
    ranking, [warning] = rank_report(Snapshot(find_project(root)), "A parcel is lost", top=1)
    assert ranking.functions[0].score == pytest.approx(1 / 300)
    assert "little more than a guess" in warning


def test_suspicion_follows_calls(root):
    suspects = {suspect.name: suspect for suspect in ranked(root, "`quote()` is too high").functions}
    assert "called by quote, and so shares its suspicion" in suspects["_round_up"].reasons


def test_history_knows_words_that_the_code_lacks(root):
    git(root, "init", "-q")
    git(root, "add", ".")
    git(root, "commit", "-qm", "Start")
    file = root / "depot/stock.py"
    file.write_text(file.read_text().replace("len(self.items)", "len(set(self.items))"))
    git(root, "commit", "-qam", "Stop phantom duplicates in the inventory")
    [(_, subject, _, changed)] = read_commits(root)
    assert (subject, changed) == ("Stop phantom duplicates in the inventory", {"depot/stock.py": ["count"]})
    assert read_commits(root / "depot")[0][3] == {"stock.py": ["count"]}
    suspects = {s.name: s for s in ranked(root, "Phantom duplicates in the inventory of items").functions}
    assert any(subject in reason for reason in suspects["Shelf.count"].reasons)


def commit_change_to_barcode(root, subject, *other_files):
    git(root, "init", "-q")
    git(root, "add", ".")
    git(root, "commit", "-qm", "Start")
    file = root / "depot/labels.py"
    file.write_text(file.read_text().replace("zfill(12)", "zfill(13)"))
    for name in other_files:
        (root / name).write_text("")
    git(root, "add", ".")
    git(root, "commit", "-qm", subject)
    return read_commits(root)[0][0]


@pytest.mark.parametrize(
    ("citation", "reason"),
    [
        ("{id:.9}", "a commit that"),
        ("https://example.com/depot/commit/{id}", "a commit that"),
        ("#482", "#482, and a commit with that number"),
        ("https://example.com/depot/pull/482", "#482, and a commit with that number"),
        ("#48", None),
        ("{id:.7}0000000", None),
    ],
)
def test_a_cited_commit_points_to_what_it_changed(root, citation, reason):
    name = commit_change_to_barcode(root, "Tidy up (#482)")
    suspects = ranked(root, f"The number of items is wrong since {citation.format(id=name)}").functions
    cited = [(one.name, said) for one in suspects for said in one.reasons if "cites" in said and "near" in said]
    expected = f'the report cites {reason} changed code at or near barcode: {name[:8]} "Tidy up (#482)"'
    assert cited == ([("barcode", expected)] if reason else [])


def test_a_test_file_like_the_report_points_to_what_changed_with_it(root):
    commit_change_to_barcode(root, "Tidy up", "tests/test_scanner_beeps.py")
    suspects = {s.name: s for s in ranked(root, "The scanner beeps for a parcel with items").functions}
    assert any("together with tests/test_scanner_beeps.py" in reason for reason in suspects["barcode"].reasons)
    assert not any("together with" in reason for reason in suspects["quote"].reasons)


@pytest.mark.parametrize("text", ["", " \n\t\n", "<!-- a template -->", "My cat prefers lasagne on Tuesdays.", "?! 42"])
def test_an_empty_or_unrelated_report_says_that_nothing_matched(root, text):
    ranking, [warning] = rank_report(Snapshot(find_project(root)), text, top=10)
    assert ranking == Ranking()
    assert "nothing matched" in warning


def test_a_project_without_code_and_a_report_past_the_limit(make_project):
    project = find_project(make_project({"pyproject.toml": "", "a.py": "# nothing\n"}))
    assert "no code outside tests" in rank_report(Snapshot(project), "quote is wrong", top=5)[1][0]
    with pytest.raises(FaultlensError, match="larger than 2 MB"):
        rank_report(Snapshot(project), "x" * 2_000_001, top=5)


@pytest.mark.posix("it needs symbolic links")
def test_bad_files_are_skipped_with_their_reasons(root, make_project):
    expected = ranked(root, TRACEBACK).functions
    make_project({"broken.py": "def f(:\n", "binary.py": b"\0\1", "deep.py": "x = " + "-" * 100_000 + "1"})
    os.symlink("loop.py", root / "loop.py")
    ranking, warnings = rank_report(Snapshot(find_project(root)), TRACEBACK, top=10)
    assert ranking.functions == expected
    assert sorted(warning.partition(".py")[0] for warning in warnings) == ["binary", "broken", "deep", "loop"]


def test_line_ends_marks_and_a_damaged_cache_change_nothing(root, make_project):
    expected = ranked(root, TRACEBACK)
    for entry in os.scandir(os.environ["FAULTLENS_CACHE_DIR"]):
        with open(entry.path, "r+b") as file:
            file.write(b"damage" * 2000)
    assert ranked(root, TRACEBACK) == expected
    texts = {path: textwrap.dedent(text).lstrip("\n") for path, text in DEPOT.items() if path.endswith(".py")}
    make_project({p: t.replace("    ", "\t").replace("\n", "\r\n").encode("utf-8-sig") for p, t in texts.items()})
    assert ranked(root, "\ufeff" + TRACEBACK.replace("\n", "\r\n")) == expected


def test_secrets_do_not_come_back_in_reasons(root):
    ranking = ranked(root, "Refused\n\nValueError: too heavy for any of our vans, password='barcode_street'")
    reasons = " ".join(reason for suspect in ranking.functions + ranking.lines for reason in suspect.reasons)
    assert "[masked]" in reasons
    assert "street" not in reasons


def test_any_report_gives_ordered_probabilities_with_reasons(root):
    parts = [*TRACEBACK.splitlines(), "\n", "\n", "```", "`", "Shelf.release", "depot/stock.py:99999", "quote(", " "]
    parts += ["from depot import *", "import depot.stock as", "<!--", "\ud800", "depot.labels.render.x.y", "kilos="]
    generator = random.Random(0)
    project = find_project(root)
    for _ in range(40):
        ranking, _ = rank_report(Snapshot(project), "".join(generator.choices(parts, k=12)), top=4)
        for level in (ranking.files, ranking.functions, ranking.lines):
            scores = [suspect.score for suspect in level]
            assert scores == sorted(scores, reverse=True)
            assert len(scores) <= 4
            assert sum(scores) <= 1 + 1e-9
        assert all(suspect.reasons for suspect in ranking.functions + ranking.lines)
        assert not any(file.path.startswith("tests/") for file in ranking.files)


def test_the_command_reads_files_and_standard_input_alike(root, cli):
    (root / "log.txt").write_bytes(TRACEBACK.encode("utf-16"))
    options = ("localize", "--no-tests", "--format", "json")
    from_file = cli(root, *options, "--traceback", "log.txt", env={"PYTHONHASHSEED": "1"})
    from_input = cli(root, *options, "--issue", "-", stdin=TRACEBACK, env={"PYTHONHASHSEED": "2"})
    first, second = (json.loads(done.stdout) for done in (from_file, from_input))
    assert first["functions"] == second["functions"]
    assert first["functions"][0]["name"] == "render"


def test_the_command_explains_a_missing_or_unrelated_report(root, cli):
    missing = cli(root, "localize", "--no-tests", "--issue", "gone.md")
    assert missing.returncode == 2
    assert "gone.md" in missing.stderr
    assert "nothing matched" in cli(root, "localize", "--no-tests", "--issue", "-", stdin="Lasagne!").stderr


def test_a_test_run_and_a_report_make_one_ranking(root, cli):
    done = cli(root, "localize", "--format", "json", "--issue", "-", stdin="`_round_up` adds 1 to whole amounts")
    [best] = [suspect for suspect in json.loads(done.stdout)["functions"][:2] if suspect["name"] == "_round_up"]
    assert "the report's title names _round_up" in best["reasons"]
    assert any("failing" in reason for reason in best["reasons"])
