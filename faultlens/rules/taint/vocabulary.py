"""Where input comes from, where it does harm, and what carries or cleans it on the way."""

import re

# Marks that a value gathers as it flows. The first three name the kinds of harm, and as marks mean "cleaned for it".
COMMAND, SQL, PATH = 1, 2, 4
CLEAN = COMMAND | SQL | PATH
SPLICED = 8  # put after other text
UNDER_A_FOLDER = 16  # put after a fixed folder
IN_SQL_TEXT = 32  # put into text that reads as SQL
AS_A_SETTING = 64  # kept in an object, or used as a folder
OVERFLOW, MARKUP = 128, 256  # two more harms, which are looked for outside Python
IN_MARKUP = 512  # put into text with HTML tags
LAUNCH = 1024  # no harm, but a sink all the same: the command line of another program
FROM_AFAR = 2048  # no value has it, but a sink may need it: the input must be remote

# Who controls a source.
REMOTE, USER, OPTION, ENVIRONMENT = "remote", "user", "option", "environment"


def is_harmful(harm: int, controller: str, marks: int) -> bool:
    if harm in (OVERFLOW, MARKUP):
        return harm == OVERFLOW or controller == REMOTE
    if controller == ENVIRONMENT:  # naming a whole command or file, like $EDITOR, is what such variables are for
        return harm != PATH and marks & (SPLICED | AS_A_SETTING) == SPLICED
    if harm == PATH and controller != REMOTE:  # whoever runs a tool may point its options at any file
        return controller == USER and bool(marks & UNDER_A_FOLDER)
    return True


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
SHELLS = re.compile(r"(?:.*/)?(?:ba|z|da)?sh")
SQL_METHODS = frozenset({"execute", "executemany", "executescript", "exec_driver_sql", "execute_sql"})
SQL_IF_IT_READS_SO = frozenset({"raw", "query", "fetch", "fetchrow", "fetchval", "fetch_all", "fetch_one", "sql"})
SQL_FUNCTIONS = frozenset({"RawSQL", "read_sql", "read_sql_query"})
DATABASE_NAME = re.compile(r"_?(?:c|cur|curs|con|conn|db|\w*(?:cursor|connection|connect|_conn|_db|database))", re.I)
SQL_TEXT = re.compile(
    r"(?is)^\W*(?:select\s|insert\s+(?:or|into)\b|update\s.*\bset\b|update\s*$|delete\s+from\b|(?:drop|create|alter)\s+table)"
    r"|\b(?:where|order\s+by)\s"
)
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
