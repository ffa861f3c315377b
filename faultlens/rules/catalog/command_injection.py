"""The rule for input that reaches a shell command."""

from faultlens.rules.rule import Example, ProjectRule
from faultlens.rules.taint.marks import COMMAND
from faultlens.rules.taint.tracing import input_problems

RULE = ProjectRule(
    name="command-injection",
    severity="error",
    summary="Outside input reaches a shell command.",
    explanation="""
        Input such as `x; rm -rf ~` runs a second command. Pass the arguments as a list without `shell=True`, or wrap
        each in `shlex.quote`.

        Input is a web request, a socket, standard input or the command line, and also an environment variable that
        is spliced into a command. It is followed through functions, methods, fields and modules to `os.system`,
        `subprocess` with a shell, and the like. The finding stands at the command and shows the path to it.
        In other languages the sinks are `system`, `popen`, `exec`, `sh -c`, `shell: true` and the shell's `eval`.
    """,
    check_project=lambda program, path: input_problems(program, path, COMMAND, "a shell command"),
    follows_input=True,
    twins=("S602", "S604", "S605"),
    examples=[
        Example(
            """
            import subprocess

            def shrink(image):
                subprocess.run(f"mogrify -resize 50% {image}", shell=True)  # flagged
            """,
            path="images.py",
            other_files={"main.py": "import sys\n\nfrom images import shrink\n\nshrink(sys.argv[1])\n"},
        ),
        Example("""
            import os, shlex, sys

            os.system("mogrify -resize 50% " + shlex.quote(sys.argv[1]))
        """),
    ],
)
