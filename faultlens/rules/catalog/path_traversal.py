"""The rule for input that reaches a file's path."""

from faultlens.rules.rule import Example, ProjectRule
from faultlens.rules.taint.marks import PATH
from faultlens.rules.taint.tracing import input_problems

RULE = ProjectRule(
    name="path-traversal",
    severity="error",
    summary="Outside input chooses which file is read, written or deleted.",
    explanation="""
        Input such as `../../etc/passwd` leaves the folder that was meant. Keep only `os.path.basename` of it, or
        resolve the path and test it with `is_relative_to`.

        Input from a web request or a socket is followed to `open`, `pathlib`, `shutil`, `os` and `send_file`. A user
        may name any file on their own machine, so `sys.argv` and standard input count only when they are joined to a
        fixed folder, and the options that a tool declares with argparse or click do not count.
    """,
    check_project=lambda program, path: input_problems(program, path, PATH, "a file path"),
    follows_input=True,
    examples=[
        Example("""
            import os

            def download(request):
                with open(os.path.join("/srv/files", request.GET["name"])) as file:  # flagged
                    return file.read()
        """),
        Example("""
            import os

            def download(request):
                name = os.path.basename(request.GET["name"])
                with open(os.path.join("/srv/files", name)) as file:
                    return file.read()
        """),
    ],
)
