"""The rule for input that reaches the text of an SQL query."""

from faultlens.rules.rule import Example, ProjectRule
from faultlens.rules.taint.marks import SQL
from faultlens.rules.taint.tracing import input_problems

RULE = ProjectRule(
    name="sql-injection",
    severity="error",
    summary="Outside input becomes part of the text of an SQL query.",
    explanation="""
        Input such as `' OR 1=1 --` changes what the query means. Pass values as parameters, and check names of
        tables and columns against a fixed list.

        Input is followed as for `command-injection`, to the query argument of `execute`, Django's `raw` and
        `RawSQL`, pandas' `read_sql` and the like. A value that was converted to a number, or tested against a list
        or a pattern, is no longer input.
    """,
    check_project=lambda program, path: input_problems(program, path, SQL, "an SQL query"),
    follows_input=True,
    twins=("S608", "S611"),
    examples=[
        Example("""
            from flask import request

            def find(cursor, name):
                cursor.execute(f"SELECT * FROM users WHERE name = '{name}'")  # flagged

            def view(cursor):
                find(cursor, request.args["name"])
        """),
        Example("""
            from flask import request

            def view(cursor):
                cursor.execute("SELECT * FROM users WHERE name = ?", [request.args["name"]])
        """),
    ],
)
