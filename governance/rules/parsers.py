"""What a rule can ask of a URL, a path or a command. Each raises on a value that could be read in two ways."""

import posixpath
import re
import shlex
import unicodedata
from urllib.parse import unquote

from pairbench.governance.origins.addresses import read_link, read_mailboxes, starts_as_link

LONGEST = 100_000

_SCHEME_OR_SLASH = re.compile(r"[A-Za-z]+:|/")
_DOTTED_NAME = re.compile(r"[\w-]+\.[^:/?#]*(?:[/?#]|$)")
_DRIVE = re.compile(r"[A-Za-z]:[\\/]")
_URL = re.compile(r"\s*[A-Za-z][\w+.-]+:/")
_QUOTED = r"""'[^']*+'|"(?:[^"\\$`!]|\\[^$`!\n])*+"|\\[^\n]"""
_WORD = rf"(?!=)(?:[\w@%+=:,./-]|(?<=\w)[~#^]|{_QUOTED})++"
_COMMAND = re.compile(rf"[ \t]*{_WORD}(?:[ \t]+{_WORD})*+[ \t]*")
_NO_PROGRAM = re.compile(
    r"[ \t]*(?:\w+\+?=|(?:case|coproc|do|done|elif|else|esac|fi|for|function|if|in|select|then|time|until|while)"
    r"(?:[ \t]|$))"
)


def host(url: str) -> str:
    """The host that a client would connect to, in lower case and Punycode. An email address gives its domain."""
    text = _text(url, "host")
    if "@" in text and not (starts_as_link(text) and _SCHEME_OR_SLASH.match(text)):
        text = _mail_domain(text)
    elif not starts_as_link(text) and not _DOTTED_NAME.match(text):
        raise ValueError("it is not one plain URL or email address")
    link = read_link(text) if text.isprintable() and " " not in text else None
    if not (link and link.host and link.is_network) or link.host.endswith("."):
        raise ValueError("it is not one plain URL or email address, with its host in the usual spelling")
    return link.host


def _mail_domain(text: str) -> str:
    found = read_mailboxes(text)
    if not (found and found.is_plain and len(found.written) == 1):
        raise ValueError("it is not one plain URL or email address")
    return found.written[0].rpartition("@")[2]


def under(path: str, folder: str) -> bool:
    """Whether the path, once `.` and `..` are resolved, is the folder or inside it. No link is followed."""
    path, folder = _text(path, "under"), _text(folder, "under")
    if not (path.strip() and folder.strip()) or _URL.match(path):
        raise ValueError("it is not a path")
    leniently = _is_inside(_lenient(path), _lenient(folder))
    if not _DRIVE.match(folder) and leniently != _is_inside(path, folder):
        raise ValueError("the answer depends on how letter case, spaces, escapes or backslashes are read")
    return leniently


def argv(command: str) -> list[str]:
    """The words of one simple shell command."""
    if not _COMMAND.fullmatch(_text(command, "argv")) or _NO_PROGRAM.match(command):
        raise ValueError("it is not one program with plain arguments")
    return shlex.split(command)


def _text(value: object, function: str) -> str:
    if not isinstance(value, str):
        raise TypeError(f"{function} takes text, not {type(value).__name__}")
    if "\0" in value or len(value) > LONGEST:
        raise ValueError(f"it holds a null character, or is longer than {LONGEST:,} characters")
    return value


def _lenient(path: str) -> str:
    """As Windows, macOS or a web server may read it."""
    decoded = unicodedata.normalize("NFKC", unquote(unquote(path))).casefold().replace("\\", "/")
    return "/".join(part.strip().rstrip(". ") or part.strip() for part in decoded.split("/"))


def _is_inside(path: str, folder: str) -> bool:
    (start, parts), (folder_start, wanted) = _resolved(path), _resolved(folder)
    if start == folder_start:
        return parts[: len(wanted)] == wanted
    # Neither the working folder nor the home folder is known.
    if start.startswith("/") and folder_start.startswith("/"):
        return False
    if folder_start.startswith(("/", "~")) or (wanted and wanted[0] in parts) or ".." in folder_start:
        raise ValueError("the answer depends on the working folder or the home folder")
    return False


def _resolved(path: str) -> tuple[str, list[str]]:
    """Where the path starts from, such as `/`, `~` or `../..`, and its parts from there."""
    first, _, rest = path.partition("/")
    if first.startswith("~") or _DRIVE.match(path):
        start, path = first if first.startswith("~") else f"/{first}", rest.lstrip("/")
    else:
        start = "/" if path.startswith("/") else ""
    path = posixpath.normpath(f"/{path}" if start.startswith("/") else path)
    parts = [part for part in path.split("/") if part not in ("", ".")]
    ups = parts.count("..")
    return start + "/.." * ups if start else "../" * ups, parts[ups:]
