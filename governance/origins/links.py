"""Finds the links in a text, whether it is shown as plain text, Markdown or HTML, or is opened as one address.

Where these would end a link in different places and so reach different hosts, each reading is a link.
"""

import html
import re
from collections.abc import Iterator

from pairbench.governance.origins.addresses import (
    SPECIAL_SCHEME,
    as_a_browser_takes,
    browser_host,
    read_link,
    starts_as_link,
)

_SCHEME = rf"(?:{SPECIAL_SCHEME}[/\\]*+|(?<![a-z0-9+])[a-z][a-z0-9+]*+:[/\\]{{2}}|mailto:)"
# In code, `//` starts a comment, so something of a host or a path must follow.
_SLASHES = (
    r"(?<![a-z0-9/\\])[/\\]{2,}+(?=\[|[^/\\?#]*?(?:@|%[0-9a-f]|[.\u3002\uff0e\uff61]\w)|[\w:-]++[/?#]\S)"
)
_NO_SCHEME = (
    r"(?<![a-z0-9@.-])(?=www\.)"
    r"|(?<![\w@/\\-])(?<![\w-]\.)(?=[\w-]++(?:\.[\w-]++)++(?<![0-9])(?<!\..)(?<!\.js)(?::[0-9]+)?/)"
)
_ENDS = (
    r"""\s<>"'`()\[\]\u2014\u2026\u201c\u201d\u3001\u3002\u300c-\u3011\uff01\uff08\uff09\uff0c\uff1b\uff1f"""
)
_IN_BRACKETS = rf"\([^{_ENDS}/\\:]*+\)"
_AUTHORITY = rf"(?:\[[0-9a-f:.]++\])?(?:[^{_ENDS}/?#]++|{_IN_BRACKETS})*+"
_NEXT_LINK = rf"{SPECIAL_SCHEME}|mailto:|(?<![\w/])(?:[a-z]++:)?//|(?<![\w/=.-])www\."
# A web address may carry another, as a web archive's does. A client opens only the outer one.
_PATH = rf"(?:(?(web)[=/]https?://|(?!))|(?!{_NEXT_LINK})[^{_ENDS}]|{_IN_BRACKETS})*+"
_LINK = re.compile(
    rf"""(?P<start>(?P<web>(?<![^(<"'\[])https?://)|{_SCHEME}|{_SLASHES}|{_NO_SCHEME})"""
    rf"(?P<authority>{_AUTHORITY}){_PATH}",
    re.IGNORECASE,
)
_TO_THE_PATH = re.compile(rf"[^/?#]*+(?:[/?#][^{_ENDS}/]*+)?")
_UP_TO_PUNCTUATION = re.compile(r"[\w.~:%+-]*+")
_AFTER_A_LINK = ".,;:!?*_~|"
_HINT = re.compile(r"[:/\\&]|[wW]{3}\.")

_TAG = re.compile("<[a-zA-Z]")
_ATTRIBUTE = re.compile(r"""=\s*+(?="([^"]*+)|'([^']*+)|([^\s>=]++))""")
_DESTINATION = re.compile(r"\][(:]\s*+(?=<((?:\\.|[^<>\\])*+)|([^\s()\]]++))")
_MARKDOWN_ESCAPE = re.compile(r"\\([!-/:-@\[-`{-~])")
_LONG_NUMBER = re.compile(r"&#0*([0-9]{1,8})[0-9]*")


def links_in_text(text: str) -> list[str]:
    has_a_mark = "/" in text or ":" in text or "\\" in text or "&" in text
    if not has_a_mark and "www." not in text.lower():
        return []
    found: dict[str, None] = {}
    words = text.replace("\n", " ").replace("\r", " ").replace("\t", " ").split(" ")
    for word in dict.fromkeys(words):
        if not word.isalnum() and _HINT.search(word):
            found.update(dict.fromkeys(_in_word(word)))
    if wholes := [link for link in dict.fromkeys(_whole_addresses(text)) if link not in found]:
        hosts = {link.host for link in map(read_link, found) if link}
        for link in wholes:
            read = read_link(link)
            is_an_address = " " not in link or browser_host(link)
            if is_an_address and not (read and read.host in hosts):
                found[link] = None
    return list(found)


def _in_word(word: str) -> Iterator[str]:
    """An escape that only respells a link, as `&amp;` does in its query, makes no second link."""
    written = list(_as_written(word))
    yield from written
    for decoded in _decoded(word):
        respelled = {other for link in written for other in (link, *_decoded(link))}
        yield from (link for link in _as_written(decoded) if link not in respelled)


def _as_written(word: str) -> Iterator[str]:
    read_up_to = 0
    for found in _LINK.finditer(word):
        start, end = found.span("authority")
        link = found[0].rstrip(_AFTER_A_LINK)
        has_host = start < end and len(link) > len(found["start"])
        if has_host or (found["start"].lower() == "mailto:" and "?" in link):
            yield link
        if "@" in found["authority"] and found["start"].lower() != "mailto:":
            # Some readers end the link at punctuation, and so take the user name for the host.
            name = _UP_TO_PUNCTUATION.match(word, start)
            if name and name[0] and word[name.end()] != "@":
                yield found["start"] + name[0]
        # Others go on past a bracket or a quotation mark.
        if end >= read_up_to and (rest := _TO_THE_PATH.match(word, end)) and rest[0][:1] not in "/?#":
            read_up_to = rest.end()
            longer = word[found.start() : rest.end()].rstrip(_AFTER_A_LINK)
            if _reaches_further(longer, link if has_host else "", rest[0]):
                yield longer


def _reaches_further(longer: str, link: str, rest: str) -> bool:
    """Whether the rest makes the link's host a user name or a subdomain of another host."""
    if longer[:7].lower() == "mailto:":
        return "@" in rest or "%40" in rest
    host, other = browser_host(link) or "", browser_host(longer) or ""
    if "@" in rest and ("\\" in rest or "&" in rest):
        return True
    if "@" in rest:
        return other not in ("", host)
    return other.rstrip(".").count(".") > host.count(".")


def _whole_addresses(text: str) -> Iterator[str]:
    """What a browser may be given as one address, in which it drops line breaks and allows spaces."""
    marked = _DESTINATION.findall(text) if "]" in text else []
    if "<" in text and _TAG.search(text):
        marked += _ATTRIBUTE.findall(text)
    for value in dict.fromkeys(map("".join, marked)):
        yield from filter(starts_as_link, map(as_a_browser_takes, (value, *_decoded(value))))
    whole = as_a_browser_takes(text)
    is_a_comment = whole.startswith("//") and len(text.split(None, 1)) > 1 and not _LINK.match(whole)
    if starts_as_link(whole) and not (is_a_comment or whole.startswith("// ")):
        yield whole


def _decoded(text: str) -> list[str]:
    """As HTML and as Markdown read it, where that differs."""
    if "&" not in text and "\\" not in text:
        return []
    # Python refuses to convert a number of thousands of digits.
    short = _LONG_NUMBER.sub(r"&#\1", text)
    readings = (html.unescape(short), html.unescape(_MARKDOWN_ESCAPE.sub(r"\1", short)))
    return [as_a_browser_takes(reading) for reading in dict.fromkeys(readings) if reading != text]
