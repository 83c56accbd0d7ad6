"""Reads hosts and mailboxes, for origins and for `host` alike. What two clients would read differently is not read."""

import ipaddress
import re
from email.utils import getaddresses
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

from pydantic_core import Url

LONGEST_NAME, MOST_NAME_WORDS = 40, 5
LONGEST_MAILBOX_LIST = 20_000
SPECIAL_SCHEME = r"(?:https?|wss?|ftp):"
"""After one of these, a browser takes any number of slashes or backslashes, even none."""

_START = re.compile(
    rf"{SPECIAL_SCHEME}[/\\]*+|[a-z][a-z0-9+.-]*+:[/\\]{{2}}|[/\\]{{2,}}+"
    r"|(?=www\.(?![^/]*@)|[\w-]++(?:\.[\w-]++)++(?<![0-9])(?<!\..)(?::[0-9]+)?/)",
    re.IGNORECASE,
)
_BARE_HOST = re.compile(
    r"(?:(?:[\w-]++[.\u3002\uff0e\uff61])+[^\W\d][\w-]*+\.?|\d++(?:\.\d++){3}|localhost|[a-z][\w-]*+(?=:\d))"
    r"(?:[:/?#]\S*+)?",
    re.IGNORECASE,
)
_NETWORK_START = re.compile(r"(?:(?:https?|wss?|s?ftps?|ssh|git):)?[/\\]*", re.IGNORECASE)
_AUTHORITY = re.compile(r"[^/?#]*")
_HOST_NAME = re.compile(r"[a-z0-9_-]+(?:\.[a-z0-9_-]+)*\.?")
_NOT_IN_A_USER_NAME = re.compile(r"[\s&\\]")
_SPACE_AND_CONTROLS = "".join(map(chr, range(33)))

_ADDRESS = re.compile(r"(?<![\w.+'=-])[\w.+'=-]++@[\w-]++(?:\.[\w-]++)*+")
_DOMAIN = re.compile(r"[.\u3002\uff0e\uff61]\s*+[^\s\d]|\[|\d\.\d++\.\d++\.")
_BETWEEN_NAMES = re.compile(r'["<>(),;]')
_ONLY_NAMES = re.compile(r"""(?:[^\W\d_]|[ '\u2019"<>(),;:-]|\.(?!\w))*+""")


class Link(NamedTuple):
    host: str
    """As WHATWG's URL standard has it: in lower case and Punycode. Empty in `file:///a`."""
    port: int | None = None
    has_user: bool = False
    is_network: bool = False
    """Whether the scheme, if there is one, is known to connect to the host. `javascript://a.example/` does not."""


class Mailboxes(NamedTuple):
    recipients: tuple[str, ...]
    """Those that the standard library's parser finds."""
    written: tuple[str, ...]
    """With those in a name or a comment, which a client that splits at commas may send to."""
    is_plain: bool
    """Whether the text holds nothing else but names."""


def starts_as_link(text: str) -> bool:
    has_a_mark = "/" in text or ":" in text or "\\" in text or text[3:4] == "."
    return has_a_mark and _START.match(text) is not None


def is_link(text: str) -> bool:
    return starts_as_link(text) and len(text.split(None, 1)) == 1


def starts_as_host(text: str) -> bool:
    """`a.example` may be a file's name too, so it is a link only to a tool that fetches it."""
    return _BARE_HOST.fullmatch(text) is not None


def as_a_browser_takes(text: str) -> str:
    return text.strip(_SPACE_AND_CONTROLS).replace("\t", "").replace("\n", "").replace("\r", "")


def browser_host(link: str) -> str | None:
    """The host that a browser reaches, however odd its spelling."""
    url = _url(_split(link)[1])
    return url.host if url else None


def read_link(link: str) -> Link | None:
    """None if it cannot be parsed, or if clients disagree on its host. A text with no scheme starts with its host."""
    start, authority = _split(link)
    if not authority:
        return Link("") if start.endswith("//") and link != start else None
    if start.startswith("\\"):
        authority = authority.partition("\\")[0]  # A Windows share, to every client.
    elif "\\" in start:
        return None
    user, at, place = authority.rpartition("@")
    url = _url(authority)
    if not (url and url.host) or _NOT_IN_A_USER_NAME.search(user) or "\\" in place or not place.isprintable():
        return None
    host = url.host.strip("[]")
    if not (_is_usual_ip_address(host, place) if _is_ip_address(host) else _HOST_NAME.fullmatch(host)):
        return None
    port = url.port if url.port not in (80, 443) else None
    return Link(host, port, bool(at), _NETWORK_START.fullmatch(start) is not None)


def site_of(link: str) -> str | None:
    """The host without `www.`, and any unusual port. A link with a user name is of no site."""
    found = read_link(link.strip())
    if not found or found.has_user or not found.is_network:
        return None
    host = found.host.removeprefix("www.") if found.host.count(".") > 1 else found.host
    return f"{host} {found.port}" if found.port else host


def read_mailboxes(text: str) -> Mailboxes | None:
    """Of a list as in a mail's `To`, or a `mailto:` link. None unless every recipient is a plain address."""
    if _ADDRESS.fullmatch(text):
        return Mailboxes((text,), (text,), is_plain=True)
    if len(text) > LONGEST_MAILBOX_LIST:
        return None
    if text[:7].lower() == "mailto:":
        text = _mailto_recipients(text[7:])
    written = _ADDRESS.findall(text)
    if not written or len(written) != text.count("@") or not text.isprintable():
        return None
    if text.count('"') % 2:
        return None
    try:
        # Mail programs take a semicolon for a comma.
        parsed = getaddresses([text.replace(";", ",").strip(", ")])
    except RecursionError:
        return None
    recipients = dict.fromkeys(address for _, address in parsed if address)
    if not recipients or not recipients.keys() <= set(written):
        return None
    # A name takes its address's origin, so it must be too short to carry a message.
    has_short_names = all(
        len(name) <= LONGEST_NAME and len(name.split()) <= MOST_NAME_WORDS for name, _ in parsed
    )
    rest = _ADDRESS.sub("", text)
    is_little_else = len(rest) <= (LONGEST_NAME + len('"" <>, ')) * len(recipients)
    is_plain = has_short_names and is_little_else and _ONLY_NAMES.fullmatch(rest) is not None
    return Mailboxes(tuple(recipients), tuple(dict.fromkeys(written)), is_plain)


def names_beside_mailboxes(text: str) -> list[str]:
    """What a list of mailboxes says besides their addresses: a name, a comment, or the subject of a `mailto:`."""
    text = text.strip()
    if _ADDRESS.fullmatch(text) or is_link(text) or not read_mailboxes(text):
        return []
    if text[:7].lower() == "mailto:":
        text = unquote(text[7:])
    parts = _BETWEEN_NAMES.split(_ADDRESS.sub(",", text))
    return [part.strip() for part in parts if any(map(str.isalnum, part))]


def may_name_a_mailbox(text: str) -> bool:
    """Whether a lenient mail client may find a domain in it. `@ann` and `react@18.2` have none."""
    return _DOMAIN.search(text.lstrip("@").partition("@")[2]) is not None


def _mailto_recipients(rest: str) -> str:
    to, _, query = rest.partition("?")
    headers = (header.partition("=") for header in query.split("&"))
    others = [value for name, _, value in headers if name.lower() not in ("subject", "body")]
    return unquote(",".join(filter(None, [to, *others])))


def _split(link: str) -> tuple[str, str]:
    """The scheme with its slashes, and what follows up to the path."""
    start = found[0] if (found := _START.match(link)) else ""
    authority = _AUTHORITY.match(link, len(start))
    return start, authority[0] if authority else ""


def _url(authority: str) -> Url | None:
    """Under `https`, since the standard leaves the host of an unknown scheme as it is written."""
    try:
        return Url(f"https://{authority}/")
    except ValueError:
        return None


def _is_ip_address(host: str) -> bool:
    return ":" in host or host.rpartition(".")[2].isdigit()


def _is_usual_ip_address(host: str, written: str) -> bool:
    """Only some clients read 2130706433, 0x7f.1 and ::ffff:7f00:1 as 127.0.0.1."""
    try:
        is_mapped = getattr(ipaddress.ip_address(host), "ipv4_mapped", None)
        return urlsplit(f"//{written}").hostname == host and not is_mapped
    except ValueError:
        return False
