"""The rule for remote input that reaches HTML."""

from faultlens.project.root import is_foreign_test
from faultlens.rules.rule import Example, ProjectRule
from faultlens.rules.taint.marks import MARKUP
from faultlens.rules.taint.tracing import input_problems

RULE = ProjectRule(
    name="cross-site-scripting",
    severity="error",
    summary="Outside Python, remote input is written into HTML as it is.",
    explanation="""
        Input such as `<script>` then runs in the browser of whoever opens the page. Escape it, or set `textContent`.

        Input is a web request or the page's address, also where another program passes it on. It is reported where it
        reaches `innerHTML`, `document.write` or a servlet's writer, or is printed as part of a text with HTML tags.
        Tests are left alone, since their servers often echo on purpose.
    """,
    check_project=lambda program, path: () if is_foreign_test(path) else input_problems(program, path, MARKUP, "HTML"),
    follows_input=True,
    examples=[
        Example(
            """
            app.get("/hello", (req, res) => {
                res.send(`<h1>Hello, ${req.query.name}</h1>`);  # flagged
            });
            """,
            path="example.js",
        ),
        Example(
            """
            app.get("/hello", (req, res) => {
                res.send(`<h1>Hello, ${escapeHtml(req.query.name)}</h1>`);
            });
            """,
            path="example.js",
        ),
    ],
)
