"""Programs in place of tests: from the command lines that a user gives to the run in which each is one test."""

import os
import re
import shlex
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from faultlens.base.errors import FaultlensError
from faultlens.base.paths import real_path
from faultlens.base.secrets import mask_test_id
from faultlens.execution.probe.faultlens_probe.protocol import NOT_FOUND, CommandLine
from faultlens.execution.requests import Selection
from faultlens.execution.runs import Run, TestRecord
from faultlens.project.sources import UnusableSource, read_source

_EXAMPLE = "Give what you would type after `python`, as in --run 'bill.py 12' or --run '-m shop 12'."
_PYTHON = re.compile(r"py(?:thon[\d.]*)?(?:\.exe)?")
_QUOTED = re.compile(r"""'[^']*'|"(?:\\.|[^"\\])*"|\\.""")
_SHELL_OPERATOR = re.compile(r"(?:^|\s)(\|\|?|&&?|;|\d?>>?(?:&\d)?|<<+)")
_INPUT_FILE = re.compile(r"""\s<\s*('[^']+'|"[^"]+"|[^\s'"]+)\s*$""")
_OTHER_INTERPRETER = re.compile(r"#!(?!.*(?:python|pypy|uv run))(?!.*\n'''exec')")


def read_programs(root: Path, python: Path, run: str, expect: str | None, passing: Sequence[str]) -> list[CommandLine]:
    """The command of `--run`, and then those of `--passing`."""
    first = _read_program(root, python, run)._replace(expect=expect and expect.replace("\r\n", "\n"))
    others = {program.id: program for program in (_read_program(root, python, line) for line in passing)}
    if first.id in others:
        raise FaultlensError(
            f"`{mask_test_id(first.id)}` is given to both --run and --passing.",
            "Give --passing other arguments, with which the program works.",
        )
    return [first, *others.values()]


def _read_program(root: Path, python: Path, line: str) -> CommandLine:
    words, stdin = _split(line)
    name = shlex.join(words) + (f" < {shlex.quote(stdin)}" if stdin else "")
    working = Path.cwd().resolve()
    is_module = words[0] == "-m"
    # It runs where it was typed. From outside the project, what is not found there is taken to be meant from the root.
    folder = working if working.is_relative_to(root) or (not is_module and os.path.exists(words[0])) else root
    if stdin is not None and not os.path.isfile(folder / stdin):
        raise FaultlensError(f"There is no file {stdin} in {folder}.", "Give the path of the program's input.")
    program = CommandLine(name, words[0], words[1:], _from_root(root, folder), stdin=stdin)
    if is_module and len(words) > 1 and all(words[1].split(".")):
        return program._replace(target=words[1], arguments=words[2:], is_module=True)
    if words[0].startswith("-"):
        raise FaultlensError(f"`{mask_test_id(name)}` does not begin with a script or with -m MODULE.", _EXAMPLE)
    script = _find_script(words[0], folder, python)
    return program._replace(target=_from_root(root, script), source=_python_source(script, words[0]).decode("latin-1"))


def _split(line: str) -> tuple[list[str], str | None]:
    """The words after any `python`, and the file after a `<`."""
    if operator := _SHELL_OPERATOR.search(_QUOTED.sub("_", line)):
        raise FaultlensError(
            f"The command has `{operator[1]}`, but no shell runs it.",
            "Put that in quotes if it is an argument. Input can come from a file: --run 'quiz.py < answers.txt'.",
        )
    redirection = _INPUT_FILE.search(line)
    command = line[: redirection.start()] if redirection else line
    lexer = shlex.shlex(command, posix=True)
    lexer.whitespace_split, lexer.commenters = True, ""
    if os.sep == "\\":  # it is part of a path, and escapes nothing
        lexer.escape = ""
    try:
        words = list(lexer)
    except ValueError as error:
        raise FaultlensError(f"The command cannot be read: {str(error).lower()}.", _EXAMPLE) from None
    if words and _PYTHON.fullmatch(words[0]):
        del words[0]
    if not words or "\0" in line:
        raise FaultlensError("The command names no program.", _EXAMPLE)
    return words, redirection[1].strip("'\"") if redirection else None


def _find_script(name: str, folder: Path, python: Path) -> Path:
    """A file, a folder with a `__main__.py`, or a command that is installed beside the project's Python."""
    given = folder / os.path.expanduser(name)
    for script in (given, given / "__main__.py", python.parent / name):
        if os.path.isfile(script):
            return real_path(script.parent) / script.name
    raise FaultlensError(f"There is no script {name} in {folder}.", _EXAMPLE)


def _python_source(script: Path, name: str) -> bytes:
    try:
        source = read_source(script.parent, script.name)
    except UnusableSource as reason:
        raise FaultlensError(f"{name} cannot be run: {reason}.", _EXAMPLE) from None
    if script.suffix != ".py" and (script.suffix == ".sh" or _OTHER_INTERPRETER.match(source.text)):
        raise FaultlensError(f"{name} is not a Python script.", _EXAMPLE)
    return source.data


def _from_root(root: Path, path: Path) -> str:
    return path.relative_to(root).as_posix() if path.is_relative_to(root) else str(path)


def own_scripts(programs: Sequence[CommandLine]) -> list[str]:
    """The scripts that lie in the project. They are its source, whatever their names and whatever git ignores."""
    return [one.target for one in programs if not one.is_module and not os.path.isabs(one.target)]


def run_separately(
    programs: Sequence[CommandLine], tests: Selection | None, run_one: Callable[[Selection], Run]
) -> Run:
    """The runs of the selected commands, each in a process of its own, as one run."""
    tests, known = tests or Selection([""]), [program.id for program in programs]
    parts: list[Run] = []
    records: dict[str, TestRecord] = {}
    for name in (name for entry in tests.ids for name in known if entry in (name, "")):
        parts.append(run_one(replace(tests, ids=[name])))
        records |= parts[-1].by_id
        failed = sum(test.outcome != "passed" for test in records.values())
        if (failed and tests.stop_at_failure) or failed == len(records) == tests.patience:
            break
    parts = parts or [run_one(replace(tests, ids=[]))]
    return replace(
        parts[0],
        tests=tuple(records.values()),
        import_time=tuple(block for part in parts for block in part.import_time),
        warnings=tuple(dict.fromkeys(warning for part in parts for warning in part.warnings)),
        execution=replace(parts[-1].execution, sequences=tuple((name,) for name in records)),
        ran_program=True,
    )


def examine_programs(programs: Sequence[CommandLine], run: Run) -> Run:
    """The run with warnings about its commands. Each has run alone already, so none needs a second run."""
    warnings = list(run.warnings)
    for program in programs:
        if test := run.by_id.get(program.id):
            warnings += _warnings_about(program, test, is_meant_to_pass=program is not programs[0])
    tests = tuple(replace(test, alone=test.blocks) if test.failure else test for test in run.tests)
    return replace(run, tests=tests, warnings=tuple(dict.fromkeys(warnings)))


def _warnings_about(program: CommandLine, test: TestRecord, *, is_meant_to_pass: bool) -> list[str]:
    name = f"`{mask_test_id(program.id)}`"
    if test.failure is None:
        is_unchecked = not is_meant_to_pass and program.expect is None
        return (
            [f"{name} exits with 0. If its output is wrong, give the right text with --expect."] if is_unchecked else []
        )
    error, message = test.raised[0].error, test.raised[0].message
    if error == NOT_FOUND:
        raise FaultlensError(f"{name} cannot start: {message}.", "Check the module's name, and --python.")
    said = []
    if is_meant_to_pass:
        said.append(f"{name} was given as --passing, but it fails too. It counts as failing.")
    if error == "EOFError" and program.stdin is None and "reading a line" in message:
        said.append(
            f"{name} asks for input, and gets none. Put the answers in a file, and add `< FILE` to the command."
        )
    if error == "SystemExit" and message.startswith("status 2,") and re.search(r"(?im)^usage: |: error: ", message):
        said.append(f"{name} has refused its arguments. The fault may lie in the command, and not in the code.")
    if os.path.isabs(program.target):
        said.append(f"{program.target} is outside the project, so its own lines are not ranked.")
    return said
