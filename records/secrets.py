"""Finds the values in a text that look like keys or passwords, by their name or by their shape."""

import re
from collections.abc import Iterator
from functools import lru_cache

Span = tuple[int, int]

_PREFIX = (
    r"sk-(?:ant-|proj-|or-)?|[sr]k_(?:live|test)_|whsec_|gh[pousr]_|github_pat_|glpat-|xox[a-z]-|xapp-|AIza"
    r"|ya29\.|GOCSPX-|hf_|gsk_|xai-|pplx-|r8_|nvapi-|npm_|pypi-|dop_v1_|shp(?:at|ss)_|SG\.|hvs\."
)
_AWS = "AKIA|ASIA"
PREFIX = re.compile(f"{_PREFIX}|{_AWS}|eyJ")
"""The start of a provider's key, which says whose it is."""

_LAST_WORDS = "password|passwd|pwd|passphrase|passcode|secret|token|authorization|cookie|credentials?"
_KINDS_OF_KEY = "api|access|secret|private|signing|encryption|license|master|account|subscription|auth"

SUSPECT = (
    rf"(?:(?i:{_LAST_WORDS}|passwords|secrets|(?:{_KINDS_OF_KEY})[_ .-]?keys?|_pass|auth)|_KEY)"
    r"""(?:[\\"' \t]{0,16}(?:[:=]|!=)|\\{0,7}",|>| is)|[?&](?:key|sig|signature|X-Amz-Signature)="""
    r"|(?i:-(?:password|token|secret|api-key) |bearer )"
    rf"|(?:{_PREFIX})[\w.-]{{16}}|(?:{_AWS})[A-Z0-9]{{16}}|eyJ|PRIVATE KEY"
    r"|://[^/\s@]{1,512}@|hooks\.slack\.com|(?:-u|--user) \S{1,64}:"
)
"""Matches wherever a secret can be found, also in a line of JSON. RE2 can run it over a whole log."""

_START = r"(?:(?<![A-Za-z0-9_-])|(?<=\\[nrt])|(?<=%[0-9A-F]{2}))"
_SHAPES = re.compile(
    rf"{_START}((?:{_PREFIX})(?=[\w.-]{{0,64}}[0-9A-Z])[\w-]{{16,}}+(?:\.[\w-]{{16,}}+)*"
    rf"|(?:{_AWS})[A-Z0-9]{{16}}\b|eyJ[\w-]{{8,}}+\.[\w-]{{2,}}+\.[\w-]*+)"
    r"|-----BEGIN [A-Z ]{0,24}PRIVATE KEY[A-Z ]{0,8}-----(?:\s|\\[nr])*+([\w+/](?:[^\"'-]|-(?!----))*[\w=])"
    r"|\b(?i:bearer) (?=[\w.~+/-]{0,64}[0-9_]|[\w.~+/-]{20})([\w~+/=-]{6,}+(?:\.[\w~+/=-]++)*)"
    r"|://[^/\s:@\"]{0,128}+:([^/\s\"]{1,256})@|://([\w-]{16,256}+)@"
    r"|[?&](?:key|sig|signature|auth|X-Amz-Signature)=([\w%.~+/-]{12,}+)"
    r"|hooks\.slack\.com/services/([\w/]++)"
    r"|\bcurl [^\n]{0,200}?(?:-u|--user) [\"']?[^\s:]{1,64}+:([^\s\"']++)",
    re.ASCII,
)
_SECRET_NAME = re.compile(
    rf"(?:{_LAST_WORDS}|passwords|secrets|(?:{_KINDS_OF_KEY})_?keys?|(?:^|_)auth|(?:db|user|admin|smtp)_pass)$"
)
_VARIABLE = re.compile(r"[A-Z0-9_]+_(?:KEY|PASS)")
_OTHER_NAME = re.compile(
    r"(?:page|next|continuation|sync|cursor|[eb]os|pad|stop|per|first|last)_?token$"
    r"|(?:public|primary|foreign|sort|partition|cache|run|pair|idempotency)_key$"
    r"|^(?:get|read|fetch|create|update|change|reset|rotate|revoke|delete|list|check|verify|is|has)_"
)
_WORD_BREAK = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|[ .-]")
_NAMED = re.compile(
    r"(?<![\w-])(?P<name>(?i:api key)|[\w-]{1,64}+)"
    r"(?P<sign>\\{0,7}[\"']?[ \t]{0,8}(?:[=!]=|=>|[:=])[ \t]{0,8}| is:? |>| (?=[^\s-]))"
)
_QUOTED = re.compile(
    r'"((?:[^"\\\n]|\\.){0,4096}+)"' r"|'((?:[^'\n]|''){0,4096}+)'" r'|\\++"([^"\\\n]{0,4096}+)\\++"'
)
_SCHEME = re.compile(r"(?i:bearer|basic|token) +")
_BARE = re.compile(r"[^\s\"'`{\[(<|>\\&](?:(?![&;,][\w-]{1,64}=)[^\s\"'`<\\])*+")
_REST_OF_LINE = re.compile(r"[^\n]*+")
_LINE_START = re.compile(r"(?:^|\n)[ \t-]*\Z")
_PLAIN_WORD = re.compile(r"[^\W\d_]{1,19}(?:[-_'][^\W\d_]{1,19})*|\d{1,3}")
_NO_SECRET = re.compile(
    r"(?i:|true|false|null|none|yes|no|n/a|required|string|str|bearer|basic)"
    r"|[*x•.]+|\$\{?[A-Z_]+\}?|<[\w -]+>|\{\{.*\}\}|\[(?:secret\b|(?i:redacted)\]).*"
)
_SUSPECT = re.compile(SUSPECT)


@lru_cache(maxsize=4096)
def is_secret_name(name: str) -> bool:
    """`password`, `apiKey` and `STRIPE_KEY` are. `input_tokens`, `page_token` and a tool `get_token` are not."""
    words = _WORD_BREAK.sub("_", name).lower().strip("_")
    return bool(_SECRET_NAME.search(words) or _VARIABLE.fullmatch(name)) and not _OTHER_NAME.search(words)


def named_value(value: str) -> str | None:
    """The secret in a value that has a secret's name. None if it only stands for one, as `$TOKEN` does."""
    scheme = _SCHEME.match(value)
    secret = value[scheme.end() if scheme else 0 :].strip()
    return None if _NO_SECRET.fullmatch(secret) else secret


def shaped(text: str) -> Iterator[Span]:
    for found in _SHAPES.finditer(text):
        start, end = found.span(found.lastindex or 0)
        if named_value(text[start:end]):
            yield start, end


def find_secrets(text: str, is_prose: bool = False) -> list[Span]:
    """In prose, such as our own messages, a plain word after `token:` is only the rest of the sentence."""
    if not _SUSPECT.search(text):
        return []
    return [*shaped(text), *_named(text, is_prose)]


def _named(text: str, is_prose: bool) -> Iterator[Span]:
    at = 0
    while found := _NAMED.search(text, at):
        at = found.end()
        is_option = found["name"].startswith("--")
        if not is_secret_name(found["name"]) or (found["sign"] == " " and not is_option):
            continue
        start, at = _value(text, found, is_prose)
        if secret := named_value(text[start:at]):
            start = text.rindex(secret, start, at)
            yield start, start + len(secret)


def _value(text: str, name: re.Match[str], is_prose: bool) -> Span:
    """The value that follows a name. Where there is none, the span is empty, and is where to search on."""
    start, sign = name.end(), name["sign"].strip("\\\"' \t")
    if quoted := _QUOTED.match(text, start):
        return quoted.span(quoted.lastindex or 0)
    scheme = _SCHEME.match(text, start)
    is_folder = name["name"].lower() == "pwd" and text.startswith("/", start)
    if is_folder or sign in ("==", "!="):
        return start, start
    if not (bare := _BARE.match(text, scheme.end() if scheme else start)):
        return start, start
    starts_a_line = _LINE_START.search(text, max(0, name.start() - 40), name.start())
    is_field = bool(starts_a_line) and sign == ":" and not is_prose
    if is_field and (line := _REST_OF_LINE.match(text, start)):
        return line.span()
    end = bare.start() + len(bare[0].rstrip(".,;:)]}"))
    is_setting = name["sign"] in ("=", ">") or (name["sign"] == " " and not is_prose)
    is_header = scheme and name["name"].lower().endswith("authorization")
    if is_setting or is_header or not _PLAIN_WORD.fullmatch(text, bare.start(), end):
        return start, end
    return end, end
