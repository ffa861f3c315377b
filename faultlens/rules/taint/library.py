"""What is known of Python's libraries: where input comes from, where it does harm, and what carries or cleans it."""

import ast
import re
from collections.abc import Iterator
from typing import Any

from faultlens.engine.syntax.nodes import last_name, text_of
from faultlens.rules.source.module import SourceModule
from faultlens.rules.taint import marks
from faultlens.rules.taint.marks import COMMAND, ENVIRONMENT, OPTION, PATH, REMOTE, USER
from faultlens.rules.taint.origins import Origins, merged, picked


def _each(prefix: str, names: str) -> list[str]:
    return [f"{prefix}.{name}" for name in names.split()]


SOURCE_VALUES = {"sys.argv": USER, "sys.orig_argv": USER, "sys.stdin": USER, "os.environ": ENVIRONMENT}
SOURCE_CALLS = {
    **dict.fromkeys(["builtins.input", "fileinput.input", "click.prompt"], USER),
    "docopt.docopt": OPTION,
    "os.getenv": ENVIRONMENT,
    "cgi.FieldStorage": REMOTE,
}
SOURCE_METHODS = {"parse_args": OPTION, "parse_known_args": OPTION, "recv": REMOTE, "recvfrom": REMOTE}
REQUEST_PARTS = frozenset(
    {"GET", "POST", "COOKIES", "FILES", "body", "data", "query_params", "path_params", "match_info", "query"}
    | {"args", "form", "forms", "values", "json", "cookies", "headers", "files", "view_args", "query_string"}
    | {"get_json", "get_data"}
)
ROUTE_DECORATORS = frozenset({"route", "get", "post", "put", "patch", "delete", "websocket", "api_route"})
COMMAND_DECORATORS = frozenset({"click.argument", "click.option"})

SHELL_CALLS = frozenset(
    {"os.system", "os.popen", "subprocess.getoutput", "subprocess.getstatusoutput", "asyncio.create_subprocess_shell"}
)
PROCESS_CALLS = frozenset(_each("subprocess", "run call check_call check_output Popen"))
SQL_METHODS = frozenset({"execute", "executemany", "executescript", "exec_driver_sql", "execute_sql"})
SQL_IF_IT_READS_SO = frozenset({"raw", "query", "fetch", "fetchrow", "fetchval", "fetch_all", "fetch_one", "sql"})
SQL_FUNCTIONS = frozenset({"RawSQL", "read_sql", "read_sql_query"})
DATABASE_NAME = re.compile(r"_?(?:c|cur|curs|con|conn|db|\w*(?:cursor|connection|connect|_conn|_db|database))", re.I)
# The count of leading arguments that are paths.
PATH_CALLS = {
    **dict.fromkeys(["builtins.open", "io.open", "codecs.open", "gzip.open", "aiofiles.open", "shutil.rmtree"], 1),
    **dict.fromkeys(_each("os", "open remove unlink rmdir mkdir makedirs listdir scandir chmod"), 1),
    **dict.fromkeys(["flask.send_file", "fastapi.responses.FileResponse", "starlette.responses.FileResponse"], 1),
    **dict.fromkeys(["aiohttp.web.FileResponse", "flask.send_from_directory"], 1),
    **dict.fromkeys([*_each("shutil", "copy copy2 copyfile copytree move"), "os.rename", "os.replace"], 2),
}
PATH_METHODS = frozenset({"read_text", "read_bytes", "write_text", "write_bytes", "unlink", "rmdir", "iterdir"})

# Calls whose result holds their first argument, with the harms that they clean it for. Others give a clean result.
CARRIERS = {
    **dict.fromkeys(_each("builtins", "str bytes repr list tuple set dict sorted reversed next iter"), 0),
    **dict.fromkeys(_each("os.path", "abspath realpath normpath expanduser expandvars dirname splitext"), 0),
    **dict.fromkeys(_each("urllib.parse", "unquote unquote_plus parse_qs parse_qsl urlparse urlsplit"), 0),
    **dict.fromkeys(["os.fspath", "os.fsdecode", "json.loads", "json.load", "shlex.split", "textwrap.dedent"], 0),
    **dict.fromkeys(["base64.b64decode", "base64.urlsafe_b64decode", "sqlalchemy.text", "sqlalchemy.sql.text"], 0),
    **dict.fromkeys(["builtins.vars", "copy.copy", "copy.deepcopy"], 0),
    **dict.fromkeys(["shlex.quote", "shlex.join", "pipes.quote"], COMMAND),
    "os.path.basename": PATH,
}
PATH_JOINERS = frozenset({"os.path.join", "posixpath.join", *_each("pathlib", "Path PurePath PurePosixPath")})
CARRYING_METHODS = frozenset(
    {"strip", "lstrip", "rstrip", "lower", "upper", "title", "capitalize", "casefold", "removeprefix", "removesuffix"}
    | {"split", "rsplit", "splitlines", "partition", "rpartition", "encode", "decode", "read", "readline", "readlines"}
    | {"getlist", "getvalue", "getfirst", "values", "keys", "items", "copy", "dict", "to_dict"}
    | {"resolve", "absolute", "expanduser", "with_suffix", "as_posix"}
)
COLLECTING_METHODS = frozenset({"append", "extend", "insert", "add", "update"})

PROVES_CLEAN = frozenset({"isdigit", "isdecimal", "isnumeric", "isalnum", "isalpha", "isidentifier"})
RAISE_UNLESS_A_NUMBER = frozenset({"int", "float"})
MATCHES_A_PATTERN = frozenset({"match", "fullmatch"})
CONFINES_A_PATH = frozenset({"startswith", "is_relative_to", "relative_to", "commonpath", "commonprefix", "parents"})
VALIDATOR_NAME = re.compile(r"valid|safe|allowed|permitted|sanit|^_?(?:check|ensure|verify|assert)(?!_call|_output)")
NEVER_RETURN = frozenset({"abort", "exit", "_exit", "fail"})
_FIRST_BY_KEYWORD = ("args", "command", "cmd", "sql", "query", "statement", "file", "path", "path_or_file", "src")


def sinks_of(
    module: SourceModule, call: ast.Call, receiver: Origins, positional: list[Origins], keywords: dict[Any, Origins]
) -> Iterator[tuple[int, int, Origins]]:
    """Each with its harm, the marks without which it is not sure to be a sink, and the origins that reach it."""
    first = positional[0] if positional else merged([keywords.get(key, ()) for key in _FIRST_BY_KEYWORD])
    name, last = module.named_calls.get(call, ""), last_name(call)
    if name in SHELL_CALLS or name in PROCESS_CALLS:
        yield marks.LAUNCH, 0, first
    if name in SHELL_CALLS:
        yield COMMAND, 0, first
    elif name in PROCESS_CALLS:
        yield COMMAND, 0, _run_by_a_shell(module, call, first)
    elif name in PATH_CALLS:
        yield PATH, 0, merged([first, *positional[1 : PATH_CALLS[name]]])
    elif last in SQL_FUNCTIONS:
        yield marks.SQL, 0, first
    elif isinstance(call.func, ast.Attribute):
        owner = call.func.value
        if last in SQL_METHODS or last in SQL_IF_IT_READS_SO:
            is_database = last in SQL_METHODS and DATABASE_NAME.fullmatch(last_name(owner))
            is_sure = is_database or (last, last_name(owner)) == ("raw", "objects")
            yield marks.SQL, 0 if is_sure else marks.IN_SQL_TEXT, first
        elif last in PATH_METHODS or (last == "open" and _is_made_as_a_path(owner)):
            yield PATH, 0, receiver
        elif last == "save" and isinstance(call.args[0] if call.args else None, ast.Call | ast.BinOp | ast.JoinedStr):
            yield PATH, marks.SPLICED, first  # an upload


def _run_by_a_shell(module: SourceModule, call: ast.Call, command: Origins) -> Origins:
    given = call.args[0] if call.args else None
    if isinstance(given, ast.Name) and len(bindings := module.bindings(given)) == 1 and bindings[0].kind == "variable":
        given = module.assigned_value(bindings[0].node)
    items = getattr(given, "elts", None)
    shell = next((keyword.value for keyword in call.keywords if keyword.arg == "shell"), None)
    if isinstance(shell, ast.Constant) and shell.value:
        return command if items is None else picked(command, 0)
    if items and len(items) > 2 and marks.SHELL.fullmatch(text_of(items[0]) or "") and text_of(items[1]) == "-c":
        return picked(command, 2)
    return ()


def _is_made_as_a_path(node: ast.expr) -> bool:
    return isinstance(node, ast.BinOp) or last_name(node).lower().endswith(("path", "target"))
