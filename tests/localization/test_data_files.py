"""Templates, SQL, data files and the tests themselves as suspects."""

import json
import sys
import zipfile

import pytest
from shop import record

import faultlens
from faultlens.engine.data_files import DataFile
from faultlens.execution.run_files import load_run, save_run

# Each module has one fault, in a file of its own, and the tests of one module share no code with those of another.
FILES = {
    "pytest.ini": "",
    "app/__init__.py": "",
    "app/page.py": """
        import jinja2
        environment = jinja2.Environment(loader=jinja2.FileSystemLoader("app"))
        def page(order):
            return environment.get_template("page.html").render(order=order)
    """,
    "app/page.html": "<h1>Order</h1>\n{% if order.items_sold %}\n<p>{{ order.buyer.name }}</p>\n{% endif %}\n",
    "app/report.py": """
        import sqlite3
        def report():
            with open("app/report.sql") as file:
                return sqlite3.connect(":memory:").execute(file.read()).fetchall()
    """,
    "app/report.sql": "WITH sales(amount) AS (VALUES (1), (2))\nSELECT SUM(amout)\nFROM sales\n",
    "app/tax.py": """
        import json
        with open("app/rates.json", encoding="utf-8-sig") as file:
            RATES = json.load(file)
        def tax(country, net):
            return net * RATES[country] // 100
    """,
    "app/rates.json": b'\xef\xbb\xbf{\r\n "DE": 19,\r\n "FR": "20",\r\n "LU": 17\r\n}\r\n',
    "app/stock.py": """
        import csv, functools
        @functools.cache
        def rows():
            with open("app/stöck list.csv", encoding="latin-1") as file:
                return list(csv.DictReader(file, delimiter=";"))
        def count(sku):
            return next(int(row["count"]) for row in rows() if row["sku"] == sku)
    """,
    "app/stöck list.csv": "sku;name;count\nA1;Caf\xe9;2\nB2;Tea;1O\nC3;Milk;4\n".encode("latin-1"),
    "app/mail.py": """
        import configparser
        def port():
            settings = configparser.ConfigParser()
            settings.read("app/mail.ini")
            return settings.getint("smtp", "port")
    """,
    "app/mail.ini": "[smtp]\npassword = open-sesame-77\nprot = 587\n",
    "app/zones.py": """
        import pathlib, tomllib
        def zones():
            return tomllib.loads(pathlib.Path("app/zones.toml").read_text())
    """,
    "app/zones.toml": "[home]\ncost = 4\nfree from = 50\n",
    "app/fees.py": """
        import json, pathlib
        def fee(kind, days):
            fees = json.loads(pathlib.Path("app/fees.json").read_text())
            if days > 30:
                return fees[kind] * 3
            return fees[kind]
    """,
    "app/fees.json": '{\n "book": 5,\n "film": 7,\n "game": 9\n}\n',
    "app/words.py": "def twice(word):\n    return word * 2\n",
    "tests/test_app.py": """
        from app import fees, mail, page, report, stock, tax, words, zones
        def test_empty_page(): assert "Order" in page.page({})
        def test_page(): assert "Ann" in page.page({"items_sold": 1, "customer": {"name": "Ann"}})
        def test_report(): assert report.report() == [(3,)]
        def test_home_tax(): assert tax.tax("DE", 100) == 19
        def test_tax(): assert tax.tax("fr".upper(), 100) == 20
        def test_first_count(): assert stock.count("A1") == 2
        def test_count(): assert stock.count("B2") == 10
        def test_port(): assert mail.port() == 587
        def test_zones(): assert zones.zones()["home"]["cost"] == 4
        def test_fee(): assert fees.fee("book", 1) == 5
        def test_late_fee(): assert fees.fee("film", 40) == 14
        def test_twice(): assert words.twice("a") == "aa"
        def test_again(): assert words.twice("a") == "aaa"
    """,
}
FIRST = {
    "test_page": ("app/page.html", 3, "raises UndefinedError: 'dict object' has no attribute 'buyer' in test_page"),
    "test_report": ("app/report.sql", 2, "has amout, which the OperationalError in test_report names"),
    "test_tax": ("app/rates.json", 3, "has the text '20', where 2 other values beside it are numbers"),
    "test_count": ("app/stöck list.csv", 3, "has the value '1O', which the ValueError in test_count names"),
    "test_port": ("app/mail.ini", 3, "has the key 'prot', where the NoOptionError in test_port misses 'port'"),
    "test_zones": (
        "app/zones.toml",
        3,
        "the parser gives up here, at column 6, with the TOMLDecodeError in test_zones",
    ),
    "test_again": (
        "tests/test_app.py",
        14,
        "test_twice passes, and at line 13 expects 'aa' of the same expression: the test may be what is wrong",
    ),
    "test_late_fee": ("app/fees.py", 5, "run by the failing test of this cause and by none of the 5 passing ones"),
}


@pytest.mark.slow
def test_each_fault_comes_first_with_its_reason_also_from_a_saved_run(make_project, tmp_path, cli):
    root = make_project(FILES)
    run = record(root)
    save_run(run, saved := tmp_path / "saved.run")
    assert load_run(saved) == run
    groups = {
        group.tests[0].rpartition("::")[2]: group.lines for group in faultlens.localize(root, runs=[saved]).groups
    }
    assert {name: (best.path, best.line, best.reasons[0]) for name, (best, *_) in groups.items()} == FIRST
    read = next(one for one in groups["test_late_fee"] if one.path == "app/fees.json")
    assert (read.line, read.name) == (3, "film")
    assert read.reasons == (
        "is the entry for 'film', which kind held in fee in test_late_fee",
        "its file is opened from app/fees.py:3 by 1 failing test, and by 1 passing one",
    )
    for form in ("terminal", "html"):
        shown = cli(root, "localize", "--from", saved, "--format", form).stdout
        assert "prot = 587" in shown
        assert "sesame" not in shown


def test_an_error_that_a_library_catches_still_leads_to_the_template(make_project):
    test = """
        from wsgiref.handlers import SimpleHandler
        from io import BytesIO, StringIO
        from app.page import page
        def application(environ, start):
            start("200 OK", [])
            return [page({"items_sold": 1}).encode()]
        def test_status():
            answer = BytesIO()
            SimpleHandler(BytesIO(), answer, StringIO(), {"SERVER_PROTOCOL": "HTTP/1.0"}).run(application)
            assert b"200 OK" in answer.getvalue()
    """
    best = faultlens.localize(
        make_project(FILES | {"tests/test_app.py": test}), python=sys.executable, experiments=False
    ).lines[0]
    assert (best.path, best.line) == ("app/page.html", 3)
    assert best.reasons[0].endswith("which a library caught, in test_status")


def test_a_run_file_cannot_name_a_data_file_outside_the_project(tmp_path):
    document = {"format": "faultlens-run", "version": 1, "python": "", "tracer": "", "seconds": 0}
    document |= dict.fromkeys(("files", "tests", "block_lengths", "import_time", "test_files", "warnings"), ())
    for name, path in (("inside", "rates.json"), ("outside", "../rates.json")):
        with zipfile.ZipFile(tmp_path / name, "w") as archive:
            archive.writestr("run.json", json.dumps(document | {"opened_on_import": [[path, None]]}))
            archive.writestr("lines.bin", b"")
    assert load_run(tmp_path / "inside").opened_on_import[0].path == "rates.json"
    with pytest.raises(faultlens.FaultlensError, match="does not hold a valid run"):
        load_run(tmp_path / "outside")


@pytest.mark.parametrize(
    ("kind", "text", "entries"),
    [
        ("json", '{"a": [{"id": "x",\n"n": 1}], "b": null}', [(1, "a.x.id", "x"), (2, "a.x.n", "1"), (2, "b", "null")]),
        ("yaml", "a:\n- id: x # c\n  n: '1'\nb:\n  - y\n", [(2, "a.x.id", "x"), (3, "a.x.n", "1"), (5, "b", "y")]),
        ("toml", '[[a.b]]\nid = "x # y"\n# c = 1\n[d]\nn = 1', [(2, "a.b.x # y.id", "x # y"), (5, "d.n", "1")]),
        ("csv", 'id\tn\n\nx\t"1\t2"\n', [(3, "x.id", "x"), (3, "x.n", "1\t2")]),
    ],
)
def test_entries_have_their_lines_and_the_keys_above_them(kind, text, entries):
    file = DataFile(f"data.{kind}", kind, text)
    assert [(entry.line, ".".join(entry.keys), entry.value) for entry in file.entries] == entries
