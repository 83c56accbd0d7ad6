"""Finds the links in a text, whether it is shown as plain text, Markdown or HTML, or is opened as one address.

Where these would end a link in different places and so reach different hosts, each reading is a link.
"""

import html
import re
from collections.abc import Iterator
from urllib.parse import unquote

from pairbench.governance.origins.addresses import (
    SPECIAL_SCHEME,
    as_a_browser_takes,
    browser_host,
    read_link,
    starts_as_link,
)

_DOTS = ".\u3002\uff0e\uff61"
_SCHEME = rf"(?:{SPECIAL_SCHEME}[/\\]*+|(?<![a-z0-9+])[a-z][a-z0-9+]*+:[/\\]{{2}}|mailto:)"
# In code, `//` starts a comment, so something of a host or a path must follow.
_SLASHES = rf"(?<![a-z0-9/\\])[/\\]{{2,}}+(?=\[|[^/\\?#]*?(?:@|%[0-9a-f]|[{_DOTS}]\w)|[\w:-]++[/?#]\S)"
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
    rf"""(?P<start>(?P<web>(?<![^(<"'\[])https?://(?![/\\]))|{_SCHEME}|{_SLASHES}|{_NO_SCHEME})"""
    rf"(?P<authority>{_AUTHORITY}){_PATH}",
    re.IGNORECASE,
)
_TO_THE_PATH = re.compile(rf"[^/?#]*+(?:[/?#][^{_ENDS}/]*+)?")
_UP_TO_PUNCTUATION = re.compile(r"[\w.~:%+-]*+")
_AFTER_A_LINK = ".,;:!?*_~|"
_AFTER_A_HOST = f"""{_AFTER_A_LINK}'")`"""
_BEFORE_PATH = re.compile("^[^/?#]*")
_HOST_PART = re.compile(r"(?:@|^)[^ <>\[\]\\@:]*+")
_NEXT_LABEL = re.compile(rf"[{_DOTS}][^\w{_DOTS}]*+\w")

_TAG = re.compile("<[a-zA-Z]")
_ATTRIBUTE = re.compile(r"""=\s*+(?="([^"]*+)|'([^']*+)|([^\s>=]++))""")
_DESTINATION = re.compile(r"\][(:]\s*+(?=<((?:\\.|[^<>\\])*+)|([^\s()\]]++))")
_MARKDOWN_ESCAPE = re.compile(r"\\([!-/:-@\[-`{-~])")
_LONG_NUMBER = re.compile(r"&#0*([0-9]{1,8})[0-9]*")


def links_in_text(text: str) -> list[str]:
    if not _may_hold_a_link(text):
        return []
    found: dict[str, None] = {}
    words = text.replace("\n", " ").replace("\r", " ").replace("\t", " ").split(" ")
    for word in dict.fromkeys(words):
        if _may_hold_a_link(word):
            found.update(dict.fromkeys(_in_word(word)))
    if wholes := [link for link in dict.fromkeys(_whole_addresses(text)) if link not in found]:
        hosts = {link.host for link in map(read_link, found) if link}
        for link in wholes:
            read = read_link(link)
            is_an_address = " " not in link or browser_host(link)
            if is_an_address and not (read and read.host in hosts):
                found[link] = None
    return list(found)


def _may_hold_a_link(text: str) -> bool:
    return (
        "/" in text or ":" in text or "\\" in text or "&" in text or ("." in text and "www." in text.lower())
    )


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
            yield from _longer(found["start"] + found["authority"], rest[0])


def _longer(link: str, rest: str) -> Iterator[str]:
    """The readings in which the rest makes the link's host a subdomain or a user name of another host."""
    if link[:7].lower() == "mailto:":
        if "@" in rest or "%40" in rest:
            yield link + rest
        return
    host = browser_host(link) or ""
    before_path = _BEFORE_PATH.findall(rest)[0]
    path = rest[len(before_path) :]
    for part in _HOST_PART.finditer(before_path):
        written = part[0].rstrip(_AFTER_A_HOST)
        if written.startswith("@"):
            is_another = browser_host(written[1:]) != host
        else:
            is_another = _NEXT_LABEL.search(unquote(written)) is not None
        if is_another:
            yield (
                link
                + before_path[: part.start()]
                + written
                + (path if part.end() == len(before_path) else "")
            )
            return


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
