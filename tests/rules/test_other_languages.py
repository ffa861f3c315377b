import random
import shutil
from pathlib import Path

import pytest

from faultlens import call_graph, check, localize

PIPELINE = Path(__file__).parents[2] / "fixtures" / "pipeline"
COMMAND, LEAK, OVERFLOW = "command-injection", "resource-leak", "buffer-overflow"
FLAWS = [
    ("collector.py", 13, "sql-injection"),
    ("collector.py", 19, "command-injection"),
    ("native/analyser.cpp", 25, "resource-leak"),
    ("native/analyser.cpp", 40, "buffer-overflow"),
    ("native/analyser.cpp", 45, "command-injection"),
    ("native/analyser.cpp", 59, "use-after-free"),
    ("reports/ReportWriter.java", 10, "resource-leak"),
    ("reports/ReportWriter.java", 14, "path-traversal"),
    ("reports/ReportWriter.java", 15, "cross-site-scripting"),
    ("scripts/process.sh", 6, "command-injection"),
]


def places(result):
    return [(one.path, one.line, one.rule) for one in result.findings]


def test_the_pipeline_has_its_flaws_and_its_twin_has_none():
    result = check(PIPELINE / "flawed")
    assert places(result) == FLAWS
    chain = list(dict.fromkeys(step.path for step in result.findings[8].flow))
    assert chain == ["collector.py", "scripts/process.sh", "native/analyser.cpp", "reports/ReportWriter.java"]
    assert result.findings[3].message.startswith("Remote input (`request.form` at collector.py:24)")
    assert check(PIPELINE / "flawed/native").findings == result.findings[2:6]
    assert places(check(PIPELINE / "repaired")) == []


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "latin-1"])
def test_encodings_and_line_ends_change_nothing(tmp_path, encoding):
    root = shutil.copytree(PIPELINE / "flawed", tmp_path / "my projé")
    for file in (root / "native/analyser.cpp", root / "reports/ReportWriter.java"):
        text = file.read_text().replace("    strcpy", "/*é*/strcpy").replace("\n", "\r\n")
        file.write_bytes(text.encode(encoding))
    result = check(root)
    assert (places(result), result.findings[3].column) == (FLAWS, 6)


@pytest.mark.parametrize(
    "command", ['["sh", "./my old tools/run it.sh", name]', "f\"sh 'my old tools/run it.sh' {name}\""]
)
def test_a_program_with_spaces_in_its_path_is_started(make_project, command):
    starter = f"import subprocess\ndef go(name):\n    subprocess.run({command})\n"
    root = make_project({"pyproject.toml": "", "app.py": starter, "my old tools/run it.sh": "echo $1\n"})
    assert [(one.caller, one.callee) for one in call_graph(root).edges] == [("app.go", "my old tools.run it.sh")]


def test_the_graph_crosses_languages():
    graph = call_graph(PIPELINE / "flawed")
    assert [(one.caller, one.callee, one.kind) for one in graph.edges if one.kind != "calls"] == [
        ("collector.analyse", "scripts.process.sh", "starts"),
        ("native.analyser.cpp.read_readings", "collector.store", "reads"),
        ("native.analyser.cpp.write_report", "reports.ReportWriter.java.ReportWriter.main", "starts"),
        ("reports.ReportWriter.java.ReportWriter.readMean", "native.analyser.cpp.save_mean", "reads"),
        ("scripts.process.sh", "native.analyser.cpp.main", "starts"),
    ]
    assert graph.callers("writePage", depth=9)[-1].caller == "collector.upload"
    assert graph.definition("read_readings").doc == "Adds up the readings. Returns false if there are none."


@pytest.mark.parametrize(
    ("files", "edges"),
    [
        (
            {"a.c": "static int f() {}\nint g() { f(); h(); }", "b.c": "static int f() {}\nint h() {}"},
            {("a.c.g", "a.c.f"), ("a.c.g", "b.c.h")},
        ),
        (
            {"a.cpp": "struct A { int f(); };\nint A::f() {}\nstruct B { int f() {} };\nint g(A *a) { a->f(); }"},
            {("a.cpp.g", "a.cpp.A.f")},
        ),
        (
            {
                "A.java": "class A { B b; void f(String s) { b.trim(); s.trim(); new B(); } }",
                "B.java": "class B { B() {}\nvoid trim() {} }",
            },
            {("A.java.A.f", "B.java.B.trim"), ("A.java.A.f", "B.java.B.B")},
        ),
        (
            {
                "a.js": "import {g} from './b.js';\nconst f = () => g(h());",
                "b.js": "function g() {}",
                "c.js": "function h() {}",
            },
            {("a.js.f", "b.js.g")},
        ),
    ],
)
def test_calls_are_resolved(make_project, files, edges):
    assert {one[:2] for one in call_graph(make_project(files)).edges} == edges


def test_a_system_program_is_not_the_projects_file_of_that_name(make_project):
    root = make_project({"sort.c": "int main() {}", "a.sh": "sort names\n./sort names\n"})
    assert [one.line for one in call_graph(root).edges] == [2]


def test_a_report_finds_code_in_any_language():
    result = localize(PIPELINE / "flawed", report="at ReportWriter.writePage(ReportWriter.java:14)", run_tests=False)
    assert (result.lines[0].path, result.lines[0].line) == ("reports/ReportWriter.java", 14)


@pytest.mark.parametrize(
    ("path", "code", "rule"),
    [
        ("a.c", "int f(char *p) {\nfree(p);\nfree(p); //!\n}", "use-after-free"),
        ("a.c", "int f(struct s *p, int x) {\nif (x) free(p);\nif (!x) return p->n;\n}", None),
        ("a.c", "int f(struct s *p) {\nfree(p);\np = make();\nreturn p->n;\n}", None),
        ("a.c", "int f(struct s *p) {\nif (bad()) { free(p); goto out; }\nuse(p->n);\nout: return 0;\n}", None),
        ("a.c", "void f(struct s *s) {\nchar *p = malloc(9);\nif (p == NULL) return;\ns->p = p;\n}", None),
        ("a.c", "void f() {\nchar *p = malloc(9);\nif (!p) goto out;\np[0] = 1;\nout: free(p);\n}", None),
        ("a.cpp", "int f(int n) {\nint *p = new int[n];\nreturn p[0]; //!\n}", "resource-leak"),
        ("a.c", "void f() {\nchar b[9];\ngets(b); //!\n}", "buffer-overflow"),
        ("a.c", 'void f() {\nchar b[9];\nsprintf(b, "%s", getenv("X")); //!\n}', "buffer-overflow"),
        ("a.c", 'int main(int c, char **v) {\nchar b[9];\nsprintf(b, "%.8s%d", v[1], atoi(v[2]));\n}', None),
        ("a.c", "int main(int c, char **v) {\nchar *b = room();\nstrcpy(b, v[1]);\n}", None),
        ("a.c", 'void f() {\nsystem(getenv("EDITOR"));\n}', None),
        (
            "A.java",
            'class A { void f() {\nReader r = new FileReader("a");\ntry { return; } finally { r.close(); }\n}}',
            None,
        ),
        (
            "A.java",
            'class A { void f(R request) {\nnew ProcessBuilder("sh", "-c", request.getParameter("x")); //!\n}}',
            "command-injection",
        ),
        (
            "a.js",
            "app.get('/', (req, res) => {\nconst {name} = req.query;\nfs.readFile(path.join('up', name)); //!\n});",
            "path-traversal",
        ),
        ("a.js", "function f(req) {\nfs.readFile(path.join('up', path.basename(req.query.name)));\n}", None),
        ("a.js", "function f(req) {\n/x/.exec(req.query.name);\n}", None),
        ("a.js", "box.innerHTML = location.hash.slice(1); //!", "cross-site-scripting"),
        ("a.js", "go();\nbox.innerHTML = location.hash; // faultlens: ignore[cross-site-scripting]", None),
        ("a.sh", 'eval "$@"\n[[ $1 =~ ^[a-z]+$ ]] || exit\neval "ls $1"', None),
        ("a.cpp", "int f() {\n  int a = g(1; //!\n  return a;\n}", "syntax-error"),
        ("A.java", "class A {\n  void f() {\n    a.b = g(1) //!\n    c = 2;\n  }\n}", "syntax-error"),
        ("a.js", "function f() {\n  return (1 + ; //!\n}", "syntax-error"),
        ("a.js", "{% if x %}\nvar a = {{ value }};\n{% endif %}", None),
        (
            "a.c",
            '#include "list.h"\nAPI int EXPORT f(void) {\n  each_item(p, struct x, list) {\n    BEGIN g(); END\n  }\n}',
            None,
        ),
        ("a.c", "#if A\nif (a) {\n#else\nif (b) {\n#endif\n}", None),
        ("a.cpp", "void f(std::vector<int> v = {}) {}\nint g(A *a, int A::*m) { return a->*m; }", None),
        ("a.cpp", 'template <class T> class B {};\ntemplate class B<int>;\nauto s = R"-(a " ( )-";', None),
        ("a.cpp", "#include <QObject>\nclass A {\n  Q_OBJECT\npublic slots:\n  void f();\n};", None),
        ("a.c", "int f(int x) {\nswitch (x) { case 1 ... 5: return 1; }\nreturn 0;\n}", None),
        ("A.java", "class A { void f(Object o) {\nif (o instanceof A.P(int a)) g(a);\n}}", None),
        ("a.jsx", "const a = <p>Salt & pepper</p>;", None),
        ("a.js", "import a from './a.json' assert { type: 'json' };\nvar u = {{ url_for('a') }};", None),
        ("a.c", "struct s *all;\nint f() {\nfree(all);\nreload();\nreturn all->n;\n}", None),
        ("a.c", "void f(struct s *s, struct s *o) {\nfree(s->p);\n*s = *o;\nfree(s->p);\n}", None),
        ("a.c", "void f(struct s *s) {\nfree(s->p);\nmemset(s, 0, 8);\nfree(s->p);\n}", None),
        ("a.c", 'char *f() {\nchar *p = malloc(9);\nreturn strcpy(p, "a");\n}', None),
        ("a.c", 'void f() {\nFILE *p = fopen("a", "r");\nint ok = p != NULL;\nif (!ok) return;\nfclose(p);\n}', None),
        ("A.java", 'class A { void f() {\nReader r = new FileReader("a");\ntry (r) { r.read(); }\n}}', None),
        ("A.java", 'class A { void f() {\nWriter w = new FileWriter("a");\nw.append("a").close();\n}}', None),
        ("A.java", 'class A { void f() {\n@Cleanup Reader r = new FileReader("a");\nr.read();\n}}', None),
        ("A.java", 'class A { void f(R req) {\nrt.exec("ls " + req.getParameter("x")); //!\n}}', "command-injection"),
        ("A.java", 'class A { void f(R req) {\nrt.exec("ls " + Long.valueOf(req.getParameter("x")));\n}}', None),
        ("A.java", 'class A { void f(R req) {\nString[] c = {"ls", req.getParameter("x")};\nrt.exec(c);\n}}', None),
        ("a.js", "function f(req) {\nconst n = req.query.n;\nif (n === 'a' || n === 'b') exec('ls ' + n);\n}", None),
        ("a.js", "function f(req) {\nconst n = req.query.n;\nif (ALLOWED[n]) exec('ls ' + n);\n}", None),
        ("a.js", "function f(req) {\nconst n = req.query.n;\nswitch (n) { case 'a': exec('ls ' + n); }\n}", None),
        ("a.js", "function f(req) {\nconst n = req.query.n, ok = /^a$/.test(n);\nif (ok) exec('ls ' + n);\n}", None),
        ("a.js", "function f(req) {\nconst n = req.query.n;\nif (n !== '') exec(n); //!\n}", "command-injection"),
        ("a.js", "function f(req, res) {\nres.send('Hi ' + req.query.n); //!\n}", "cross-site-scripting"),
        ("a.js", "function f(req, res) {\nres.sendFile(req.query.n, () => {}); //!\n}", "path-traversal"),
        ("a.cpp", "int main(int c, char **v) {\nstd::string t(v[1]);\nsystem(t.c_str()); //!\n}", "command-injection"),
        ("a.c", 'void f(FILE *p) {\nchar b[9];\nfscanf(p, "%8s %*s", b);\nfscanf(p, "%d%s", &n, b); //!\n}', OVERFLOW),
        ("a.c", 'int main(int c, char **v) {\nchar b[9];\nsscanf(v[1], "%[^,]", b); //!\n}', OVERFLOW),
        ("a.c", "int main(int c, char **v) {\nchar b[9];\nmemcpy(b, v[1], strlen(v[1]) + 1); //!\n}", OVERFLOW),
        ("a.c", "int main(int c, char **v) {\nchar b[9];\nstrncpy(b, v[1], sizeof b - 1);\n}", None),
        ("a.c", "void f(int s) {\nchar a[99], b[9];\nrecv(s, a, sizeof(a) - 1, 0);\nstrcpy(b, a); //!\n}", OVERFLOW),
        ("a.c", "void f(int s) {\nchar a[99], b[9];\nrecv(s, a, 8, 0);\nstrcpy(b, a);\n}", None),
        ("a.c", "void f() {\nchar a[99], b[9];\nfgets(a, 99, stdin);\na[8] = 0;\nstrcpy(b, a);\n}", None),
        ("a.cpp", "void f() {\nchar b[9];\ncin >> setw(9) >> b;\nstd::cin >> b; //!\n}", OVERFLOW),
        ("a.c", 'void f() {\nchar b[9];\nscanf("%8s", b);\nsystem(b); //!\n}', COMMAND),
        ("a.c", "void f(int l) {\nchar b[9];\nread(accept(l, 0, 0), b, 8);\nunlink(b); //!\n}", "path-traversal"),
        ("a.c", "void f(int file) {\nchar b[9];\nread(file, b, 8);\nunlink(b);\n}", None),
        ("a.c", 'int f() {\nint d = open("a", O_RDWR);\nif (d < 0) return 1;\nreturn write(d, "a", 1); //!\n}', LEAK),
        ("a.c", 'int f() {\nint d = open("a", O_RDWR);\nif (d == -1) return 1;\nreturn close(d);\n}', None),
        ("a.cpp", 'int f() {\nbool ok = open("a");\nif (!ok) return 1;\nreturn 0;\n}', None),
        (
            "a.cpp",
            "namespace a::b { void f(char *s) {\nsystem(s); //!\n}}\nint main(int c, char **v) { a::b::f(v[1]); }",
            COMMAND,
        ),
        (
            "A.java",
            'class A { void f() {\nR r = new FileReader("a"), b = new BufferedReader(r);\nb.read();\n} //!\n}',
            LEAK,
        ),
        ("A.java", 'class A { void f() {\nR r = new FileReader("a"), b = new BufferedReader(r);\nr.close();\n}}', None),
        ("A.java", 'class A { int f() {\nS s = new Scanner(new File("a"));\nreturn s.nextInt(); //!\n}}', LEAK),
        ("A.java", 'class A { int f() {\nS s = new Scanner("1");\nreturn s.nextInt();\n}}', None),
        ("A.java", 'class A { void f(@RequestParam("a") String a) {\nnew File(a).delete(); //!\n}}', "path-traversal"),
        (
            "A.java",
            "class A { void f(@PathVariable String a, @RequestParam int b) {\nnew File(a + b).delete();\n}}",
            None,
        ),
        (
            "A.java",
            'class A { void f(@RequestParam String a) {\nrt.exec(new String[]{"sh", "-c", a}); //!\n}}',
            COMMAND,
        ),
        (
            "a.js",
            "spawn('ls', [req.query.d], {shell: false});\nspawn('ls', [req.query.d], {shell: true}); //!",
            COMMAND,
        ),
        ("a.js", "const u = new URL(req.url);\nexec('ls ' + u.searchParams.get('d')); //!", COMMAND),
        ("a.js", "res.send(req.body);\nres.send(req.query.name); //!", "cross-site-scripting"),
        ("a.test.js", "res.send(req.query.name);", None),
        ("a.js", "var using;\nusing = function (a) {};", None),
        ("a.c", '#include "a.h"\nvoid f() {\n#if A\nif (a)\n#else\nif ((n = g()) <= 0)\n#endif\n{ h(); }\n}', None),
    ],
)
def test_only_what_is_sure_is_reported(make_project, path, code, rule):
    marked = [(path, number, rule) for number, line in enumerate(code.split("\n"), 1) if "//!" in line]
    result = check(make_project({path: code}))
    assert (places(result), result.warnings, result.errors) == (marked, (), ())


def test_a_chain_can_end_in_python_and_follows_only_the_argument_that_is_filled(make_project):
    root = make_project(
        {
            "web.js": "app.get('/', (req) => execFile('python', ['tool.py', req.query.name]));\n"
            "app.get('/', (req) => execFile('./page', ['title', req.query.name]));",
            "tool.py": "import os, sys\nos.system('ls ' + sys.argv[1])\n",
            "page.c": 'int main(int c, char **v) {\nprintf("<b>%s", v[1]);\nprintf("<p>%s", v[2]);\n}',
        }
    )
    result = check(root)
    assert places(result) == [("page.c", 3, "cross-site-scripting"), ("tool.py", 2, "command-injection")]
    assert [step.path for step in result.findings[1].flow] == ["web.js", "web.js", "tool.py", "tool.py"]


def test_a_script_may_run_what_its_user_names_but_not_what_a_request_does(make_project):
    root = make_project({"run.sh": 'eval "$1"\ncat "/srv/$1"\neval "ls $1"\n'})
    assert places(check(root)) == [("run.sh", 3, COMMAND)]
    (root / "web.js").write_text("execFile('sh', ['run.sh', req.query.name]);")
    assert places(check(root)) == [("run.sh", 1, COMMAND), ("run.sh", 2, "path-traversal"), ("run.sh", 3, COMMAND)]


def test_unfit_files_are_skipped_with_their_reason(make_project):
    files = {
        "binary.c": b"\0\1",
        "deep.js": "x = " + "[" * 5000 + "]" * 5000 + "\n" * 99,
        "long.js": "a=1;" * 9000,
        "vendor/theirs.c": "int f( {",
        "ok.c": "void f() { char b[2]; gets(b); }",
    }
    result = check(make_project(files))
    assert places(result) == [("ok.c", 1, "buffer-overflow")]
    assert [one.partition(": ")[2] for one in result.warnings] == [
        "it is binary.",
        "it is nested too deeply.",
        "it is minified or generated.",
    ]


def test_damaged_code_crashes_nothing(make_project):
    rng, files = random.Random(8), {}
    originals = [file for file in sorted((PIPELINE / "flawed").rglob("*")) if file.suffix in (".cpp", ".java", ".sh")]
    for number in range(150):
        file = rng.choice(originals)
        text = file.read_text()
        for _ in range(rng.randrange(1, 6)):
            start = rng.randrange(len(text))
            text = text[:start] + rng.choice(["", *"(){};\"'&*=é"]) + text[start + rng.randrange(30) :]
        files[f"f{number}{rng.choice([file.suffix, '.js', '.c'])}"] = text.encode()
    root = make_project(files)
    result = check(root)
    assert (result.errors, result.warnings, call_graph(root).warnings) == ((), (), ())
    assert any(one.rule == "syntax-error" for one in result.findings)
