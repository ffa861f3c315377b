"""Input followed to commands, queries and paths."""

import pytest
from rule_cases import expect

from faultlens.api.check import check


def test_command_sinks_and_what_cleans_input():
    expect(
        "command-injection",
        """
        import os, re, shlex, subprocess, sys
        from subprocess import Popen as P
        name = sys.argv[1]
        os.system("cat " + name)  # flagged
        os.popen("cat %s" % name.strip())  # flagged
        P("cat {}".format(name), shell=True)  # flagged
        subprocess.run(args=" ".join(["cat", name]), shell=True)  # flagged
        subprocess.run(["sh", "-c", f"cat {name}"])  # flagged
        os.system(f"cat {os.path.basename(name)}")  # flagged
        os.system(f"cat {os.environ['FILE']}")  # flagged
        subprocess.run(["sh", "-c", 'cat "$0"', name])
        subprocess.run(f"cat {name}", shell=False)
        os.system(os.environ["EDITOR"] + " notes")
        os.system(f"cat {shlex.quote(name)} {int(name)} {len(name)} {sys.argv[0]}")
        os.system("sleep %d" % name)
        os.system({"a": "ls"}[name])
        def checked():
            a, b, c, d = input(), input(), input(), input()
            if a not in ("x", "y") or not re.fullmatch(r"\\w+", b):
                raise ValueError
            if c.isdigit():
                os.system(f"echo {a} {b} {c}")
            os.system(f"echo {c}")  # flagged
            int(c)
            os.system(f"kill {c}")
            parser.add_argument("-n", "--run-count", type=int)
            args = parser.parse_args()
            os.system(f"sleep {args.run_count}")
            os.system(f"echo {args.text}")  # flagged
            d = "fixed"
            os.system(d)
        """,
    )


def test_a_function_carries_only_what_each_call_gives_it():
    expect(
        "command-injection",
        """
        import os, shlex
        def command(name): return "cat " + name
        def quoted(name): return shlex.quote(name)
        def ask(): return input()
        def pair(name): return "ls", name
        os.system(command(ask()))  # flagged
        os.system(command("notes"))
        os.system(quoted(ask()))
        fixed, given = pair(ask())
        os.system(fixed)
        os.system(given)  # flagged
        def again(text, n):
            return again(text, n - 1) if n else text
        os.system(again(ask(), 3))  # flagged
        def never_given_input(text): os.system(text)
        never_given_input("ls")
        def by_keyword(*, safe, **rest):
            os.system(safe)
            os.system(rest["risky"])  # flagged
        by_keyword(safe="ls", risky=ask())
        """,
    )


def test_input_passes_through_objects_closures_and_modules():
    expect(
        "command-injection",
        """
        import os
        from config import TARGET, FIXED
        class Job:
            def __init__(self, name, kind):
                self.name, self.kind = name, kind
            def run(self):
                os.system("run " + self.name)  # flagged
                os.system("run " + self.kind)
            def send(self, text):
                os.system(text)  # flagged
        class Nightly(Job):
            def __init__(self, name):
                super().__init__(name, "nightly")
        def outer(request):
            host = request.GET.get("host", "")
            def ping(): os.system("ping " + host)  # flagged
        os.system(TARGET)  # flagged
        os.system(FIXED)
        """,
        files={
            "config.py": "import sys\nTARGET = sys.argv[1]\nFIXED = 'ls'\n",
            "main.py": """
                import argparse
                from example import Nightly as N
                def main():
                    args = argparse.ArgumentParser().parse_args()
                    job = N(args.name)
                    job.send(args.text)
            """,
        },
    )


def test_queries():
    expect(
        "sql-injection",
        """
        from flask import request
        from sqlalchemy import text
        def build(name): return "SELECT * FROM t WHERE a = ?", [name]
        @app.route("/u/<name>/<int:number>")
        def view(name, number):
            query = "SELECT * FROM t"
            if name:
                query += " WHERE a = '%s'" % name
            db.cursor().execute(query)  # flagged
            session.execute(text(f"DELETE FROM t WHERE a = {request.form['a']}"))  # flagged
            User.objects.raw("SELECT " + request.get_json()["columns"])  # flagged
            db.execute(f"SELECT * FROM t LIMIT {number}")
            query, values = build(name)
            db.execute(query, values)
            marks = ",".join("?" for _ in request.args.getlist("id"))
            db.execute(f"SELECT * FROM t WHERE id IN ({marks})")
            order = name if name in COLUMNS else "id"
            db.execute("SELECT * FROM t ORDER BY " + order)
            workflow.execute(name)
        """,
    )


def test_paths():
    expect(
        "path-traversal",
        """
        import os, shutil, sys
        from pathlib import Path
        from flask import request, send_file
        from werkzeug.utils import secure_filename
        BASE = Path("/srv")
        def view():
            name = request.args["name"]
            (BASE / name).read_text()  # flagged
            send_file(name)  # flagged
            shutil.copy("a", f"/srv/{name}")  # flagged
            open(BASE / secure_filename(name))
            open(BASE / Path(name).name)
            path = (BASE / name).resolve()
            if not path.is_relative_to(BASE):
                abort(403)
            path.read_text()
            full = os.path.realpath(os.path.join(BASE, name))
            if os.path.commonpath([BASE, full]) == BASE:
                open(full)
            if ".." in name or name.startswith("/"):
                return
            open(os.path.join(BASE, name))
        open(BASE / parser.parse_args().name)
        open(sys.argv[1])
        open(sys.argv[1] + ".bak")
        open(os.path.join(sys.argv[1], sys.argv[2]))
        open(os.path.join("/srv/reports", sys.argv[1]))  # flagged
        """,
    )


def test_the_finding_shows_the_whole_path(make_project):
    root = make_project(
        {
            "pyproject.toml": "",
            "run.py": "import os\ndef shell(line):\n    os.system(line)\n",
            "jobs.py": "import run\ndef convert(name):\n    run.shell('convert ' + name)\n",
            "main.py": "import sys, jobs\ndef ask():\n    return sys.argv[1]\njobs.convert(ask())\n",
        }
    )

    (finding,) = check(root / "run.py").findings

    assert finding.message == "User input (`sys.argv` at main.py:3) reaches a shell command"
    assert [(step.path, step.line, step.message) for step in finding.flow] == [
        ("main.py", 3, "input enters as `sys.argv`"),
        ("main.py", 3, "`ask` returns it"),
        ("main.py", 4, "it is passed to `convert` as `name`"),
        ("jobs.py", 3, "it is passed to `shell` as `line`"),
        ("run.py", 3, "it becomes part of a shell command"),
    ]


@pytest.mark.parametrize("query", ['t"SELECT {name}"', 't"SELECT " Rt"{name}"'])
def test_a_t_string_keeps_input_out_of_the_query(query):
    code = f"name = input()\ncursor.execute({query})\n"
    expect("sql-injection", code + 'cursor.execute(f"SELECT {name}")  # flagged\n')


def test_input_passes_through_a_function_with_overloads():
    expect(
        "command-injection",
        """
        import os
        from typing import overload
        @overload
        def trimmed(name: str) -> str: ...
        @overload
        def trimmed(name: bytes) -> bytes: ...
        def trimmed(name):
            return name.strip()
        os.system("cat " + trimmed(input()))  # flagged
        os.system("cat " + trimmed("notes"))
        """,
    )
