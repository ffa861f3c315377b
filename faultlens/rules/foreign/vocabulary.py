"""Where input comes from in other languages, where it does harm, and what carries or cleans it on the way."""

import re

from faultlens.rules.taint.vocabulary import ENVIRONMENT, PATH, REMOTE, USER


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


SOURCE_PLACES = [
    (re.compile(r"req(?:uest)?\.(?:query|body|params|headers|cookies|url)"), REMOTE),
    (re.compile(r"(?:window\.|document\.)?location\.(?:hash|search)|document\.(?:URL|referrer)"), REMOTE),
    (re.compile(r"process\.argv|optarg"), USER),
    (re.compile(r"process\.env"), ENVIRONMENT),
]
SOURCE_CALLS = [
    (re.compile(r"\w*[rR]eq(?:uest)?\.get(?:Parameter(?:Values)?|Header|QueryString|PathInfo)"), REMOTE),
    (re.compile(r"(?:System\.)?getenv"), ENVIRONMENT),
    (re.compile(r"System\.console\.readLine"), USER),
]
# Of Spring and JAX-RS. A part of the path cannot hold a slash.
FROM_A_REQUEST = re.compile(
    r"(?s)(?!.*@(?:Pattern|Valid)).*@(?:Request(?:Param|Header|Body)|CookieValue|(?:Query|Form|Header)Param"
    r"|(?P<segment>Path(?:Variable|Param)))\b.*\bString\s+\w+"
)
SET_BY_A_WEB_SERVER = re.compile(r"QUERY_STRING|PATH_INFO|REQUEST_URI|HTTP_(?!PROXY)\w+")
STANDARD_INPUT = _names("stdin STDIN_FILENO cin std.cin System.in")
# Calls that fill an argument with input: its position, and who controls it. None is for a stream that is named too.
FILLED_WITH_INPUT = {"fgets": (0, None), "getline": (1, None), "recv": (1, REMOTE), "recvfrom": (1, REMOTE)}
SCANNED_FIELD = re.compile(r"%%|%(?P<skipped>\*?)(?P<width>\d*m?)[hlL]*(?:(?P<text>s|\[\^?.[^\]]*\])|[a-zA-Z])")

# Their result holds their receiver and arguments, cleaned for these harms. Other library calls give a clean result.
CARRIERS = {
    **dict.fromkeys(_names("c_str data str string String toString strdup substr substring slice trim"), 0),
    **dict.fromkeys(_names("toLowerCase toUpperCase split decode decodeURIComponent decodeURI unescape get"), 0),
    **dict.fromkeys(_names("normalize getBytes StringBuilder URLSearchParams Scanner BufferedReader"), 0),
    **dict.fromkeys(_names("InputStreamReader readLine nextLine next toPath asList"), 0),
    **dict.fromkeys(_names("basename getName getFileName filename"), PATH),
}
PARSERS = _names("url.parse querystring.parse JSON.parse") | {"new URL"}
PATH_JOINERS = _names("path.join path.resolve Paths.get Path.of") | {"new File"}
APPENDERS = _names("append concat push add")
COPIERS = _names("strcpy strcat strncpy strncat strlcpy strlcat stpcpy")
UNBOUNDED = _names("strcpy strcat stpcpy sprintf")
MEASURES = _names("strlen strnlen size length")
VALIDATOR = re.compile(
    r"(?i)valid|safe|allowed|permitted|sanit|^(?:is_?|check|ensure|verify)(?!empty|file|dir|blank)"
    r"|^(?:match(?:es|er)?|test|includes|has\w*|contains(?:Key)?|indexOf|startsWith|equals\w*|regex_match|find\w*)$"
    r"|^str(?:chr|str|spn|cspn|pbrk|n?(?:case)?cmp)$"
)
PREDICATE = re.compile(r"is[A-Z_]\w*|matches|test|includes|has\w*|contains\w*|equals\w*|regex_match")
COMPARISONS = _names("== != === !==")

SHELL_CALLS = re.compile(r"system|popen|(?:(?:child_?[pP]rocess|cp|shell|require)\.)?exec(?:Sync)?")
RUNTIME = re.compile(r"(?:[rR]untime|\brt?)\.exec$")
SHELL = re.compile(r"(?:.*/)?(?:(?:ba|z|da)?sh|cmd(?:\.exe)?)")
FILE_COMMANDS = _names("cat rm cp mv source . < >")
QUERY_METHODS = _names("executeQuery executeUpdate execute prepareStatement query createQuery")
PATH_CALLS = re.compile(
    r"fopen|open|unlink|remove|new RandomAccessFile|res(?:ponse)?\.(?:sendFile|download)|Files\.(?:write|delete|lines)"
    r"|fs\.(?:unlink|rm|readdir)(?:Sync)?"
)
MARKUP_PROPERTIES = _names("innerHTML outerHTML")
MARKUP_CALLS = re.compile(
    r"document\.write(?:ln)?|.*\.insertAdjacentHTML|.*\.getWriter\.(?:print(?:ln|f)?|write)|(?:\$|jQuery)\.html"
)
TEXT_OF_A_REQUEST = re.compile(r"req(?:uest)?\.(?:query|params)\.\w+")
OUTPUT_CALLS = _names("print println printf fprintf puts fputs write send end echo")
HTML = re.compile(r"<(?:/?(?:html|body|title|h[1-6]|p|div|span|a|b|i|li|td|th|pre|input|img|script|option)\b)")
