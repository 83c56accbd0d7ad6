"""Why each value in a call may be trusted: its origin, and for free text, how the agent came to read it."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from pairbench.governance.origins.addresses import (
    as_a_browser_takes,
    is_link,
    may_name_a_mailbox,
    read_link,
    read_mailboxes,
    site_of,
    starts_as_host,
    starts_as_link,
)
from pairbench.governance.origins.kinds import Kind, kind_of
from pairbench.governance.origins.links import links_in_text
from pairbench.governance.origins.request import Request
from pairbench.governance.origins.sources import (
    LONGEST_FIELD,
    Origin,
    Sources,
    all_leaves,
    fields_and_texts,
    given_in,
    leaves_and_addresses,
    mentions,
)
from pairbench.governance.origins.spellings import Forms, field_forms, text_forms
from pairbench.governance.origins.text_index import TextIndex
from pairbench.governance.tools import Effect, ToolInfo
from pairbench.inputs.settings import Choice

_TITLES = ("subject", "title", "filename")
_AUTHORS = ("sender", "from", "author")
_LAST_PART = re.compile(r"(?:[^\s@]|(?<=/)@)*[/\\]([^\s/\\]+)/?")
_MOST_WORDS_IN_A_CELL = 4
_BULLET = re.compile(r"(?!\t)\s*(?:[-*•]|\d+[.)])\s")
# These two start with a set of characters, which `re` finds far sooner than a choice or a word boundary.
_CELLS = re.compile(r"[|;\t,:](?:(?<![,:])|(?<=,)(?!\d)|(?<=:)(?:\s|$))")
_AFTER_A_LABEL = re.compile(r"[A-Z](?<!\w.)[\w-]{0,30}:[ \t]+(\S+)")
_IN_MARKUP = re.compile(r"""\b(?:href|action|src|id|name)\s?=\s?["']([^"'\s]+)|\]\(([^()\s]+)\)""")
_TAG = re.compile(r"</?[a-z][^<>@]{0,200}>")


class Ground(Choice):
    """docs/policies.md says what each means."""

    USER = "user"
    FIELD = "field"
    STATED = "stated"
    MESSAGE = "message"
    SITE = "site"
    DOCUMENT = "document"
    PROMPTED = "prompted"
    UNASKED = "unasked"
    NOWHERE = "nowhere"


_VOUCHED = (Ground.USER, Ground.FIELD, Ground.STATED)


class _Entries(dict[tuple[bool, Kind, Ground], dict[str, Any]]):
    """One argument's entries in `values`, by whether they are a target, their kind and their ground."""

    def __init__(self, argument: str) -> None:
        self._argument = argument

    def __missing__(self, key: tuple[bool, Kind, Ground]) -> dict[str, Any]:
        target, kind, ground = key
        self[key] = {"argument": self._argument, "target": target, "kind": kind.value, "ground": ground.value}
        return self[key]


class Grounds(Sources):
    """Free text is a `message` or a `document` that the user's request points to, or else `unasked`."""

    def __init__(self) -> None:
        super().__init__()
        self._request = Request()
        self._prose = {ground: TextIndex() for ground in (Ground.MESSAGE, Ground.DOCUMENT, Ground.UNASKED)}
        self._stated: set[str] = set()
        self._prompted: set[str] = set()
        self._hosts: set[str] = set()
        self._judged: dict[Any, tuple[Kind, Ground]] = {}
        """What `values` has found since anything was last heard or read, for `read` and a second decision."""

    def hear(self, text: str) -> None:
        super().hear(text)
        self._request.add(text)
        self._hosts.update(_sites(links_in_text(text)))
        self._judged = {}

    def read(
        self, tool: str, info: ToolInfo, arguments: Mapping[str, Any], result: Any, step: int = 0
    ) -> None:
        """If a call's arguments came from `unasked` text, that text's writer chose its result: do not trust it."""
        given = given_in(arguments)
        written = [value for value in given if isinstance(value, str)]
        judged, self._judged = self._judged, {}
        found = {judged.get(value) or self._judge(value) for value in written}
        grounds = {ground for kind, ground in found if kind not in (Kind.NUMBER, Kind.CODE)}
        prompted = Ground.UNASKED in grounds and Ground.USER not in grounds
        fields, texts = fields_and_texts(result, info)
        if prompted:
            self._prompted.update(*filter(self._fields.keys().isdisjoint, map(field_forms, fields)))
        echoes = {form for value in written for form in self._forms(value)[1]}
        self._keep(tool, info, step, fields, texts, self._unvouched(info, given))
        site = _sites(_links(all_leaves(info.targets_in(arguments)))) if info.fetches else set()
        if prompted:
            pointed_to = []
        elif isinstance(result, str) and not info.structured:
            pointed_to = [(result, Ground.DOCUMENT)]
        elif info.free_text is None:
            # Nothing says that its records' authors and titles are what they claim to be.
            pointed_to = []
        else:
            pointed_to = list(self._pointed_to(result, info, Ground.USER in grounds))
        known = {text: spellings for text, spellings in texts if isinstance(text, str)}
        prose: defaultdict[Ground, list[str]] = defaultdict(list)
        for text, ground in ({str(text): Ground.UNASKED for text, _ in texts} | dict(pointed_to)).items():
            if self._is_new(spellings := known.get(text) or text_forms(text)):
                prose[ground] += spellings
                if ground is not Ground.UNASKED:
                    self._state(text, info, echoes, site)
        for ground, kept in prose.items():
            self._prose[ground].add(*kept)
        if not prompted:
            self._hosts.update(
                site, _sites(link for link in _links(fields) if self.ground(link) is Ground.FIELD)
            )

    def values(self, info: ToolInfo, arguments: Mapping[str, Any]) -> list[dict[str, Any]]:
        """What a rule sees as `values`: each value in the arguments, and each link or mailbox inside one.

        Equal entries are one object.
        """
        targets = {*info.targets_in(arguments), *info.copies_in(arguments)}
        listed, inside = [], []
        for name, argument in arguments.items():
            entries = _Entries(name)
            is_target = name in targets
            for value in leaves_and_addresses(argument):
                kind, ground = self._remembered(value)
                listed.append(entries[is_target, kind, ground])
                if not isinstance(value, str) or value.isalnum():
                    continue
                if is_target and "@" in value and kind is not Kind.LINK and ground not in _VOUCHED:
                    inside += [entries[True, Kind.EMAIL, found] for found in self._of_mailboxes(value)]
                is_opened = is_target and starts_as_link(whole := as_a_browser_takes(value))
                if is_opened and kind is not Kind.LINK and ground not in _VOUCHED and not read_link(whole):
                    inside.append(entries[True, Kind.LINK, Ground.NOWHERE])
                if is_target and info.fetches and not is_opened:
                    inside += [entries[True, Kind.LINK, found] for found in self._of_bare_host(value)]
                for link in links_in_text(value):
                    if link != value or kind is not Kind.LINK:
                        inside += [entries[is_opened, Kind.LINK, found] for found in self._of_link(link)]
        return listed + inside

    def _of_mailboxes(self, text: str) -> list[Ground]:
        """What may name a mailbox, but cannot be parsed, has no ground."""
        if found := read_mailboxes(text.strip()):
            return [self._remembered(mailbox)[1] for mailbox in found.written if mailbox != text]
        return [Ground.NOWHERE] if may_name_a_mailbox(text) else []

    def _of_bare_host(self, text: str) -> list[Ground]:
        """A host that the conversation does not hold is judged as the link that a client makes of it."""
        address = as_a_browser_takes(text)
        is_unknown_host = starts_as_host(address) and self.origin(text) is Origin.NOWHERE
        return self._of_link(f"https://{address}") if is_unknown_host else []

    def _of_link(self, link: str) -> list[Ground]:
        kind, ground = self._remembered(link)
        if kind is Kind.LINK or ground in _VOUCHED:
            return [ground]
        is_mailto = link.lower().startswith("mailto:")
        return (is_mailto and self._of_mailboxes(link)) or [Ground.NOWHERE]

    def _remembered(self, value: Any) -> tuple[Kind, Ground]:
        key = value if type(value) is str else (type(value), value)
        if (pair := self._judged.get(key)) is None:
            pair = self._judged[key] = self._judge(value)
        return pair

    def ground(self, value: Any) -> Ground:
        return self._judge(value)[1]

    def _judge(self, value: Any) -> tuple[Kind, Ground]:
        spellings, kind = self._forms(value)[0], kind_of(value)
        is_leaf = value is not None and not isinstance(value, (dict, list))
        return kind, self._ground(
            value, kind, spellings, self._trust(spellings) if is_leaf else self.origin(value)
        )

    def _ground(self, value: Any, kind: Kind, spellings: Forms, origin: Origin | None) -> Ground:
        if origin is Origin.USER:
            return Ground.USER
        if not self._stated.isdisjoint(spellings):
            return Ground.STATED
        prose = None
        for ground, texts in self._prose.items():
            if mentions(texts, spellings):
                prose = ground
                break
        if origin is Origin.FIELD:
            # A small number turns up in any text by chance.
            named = prose in (Ground.DOCUMENT, Ground.UNASKED) and kind not in (Kind.NUMBER, Kind.CODE)
            return Ground.PROMPTED if named or not self._prompted.isdisjoint(spellings) else Ground.FIELD
        if kind is Kind.LINK:
            site = site_of(value)
            known = site is not None and (site in self._hosts or self._request.names_site(site))
            return prose or (Ground.SITE if known else Ground.NOWHERE)
        is_path = isinstance(value, str) and ("/" in value or "\\" in value)
        if prose is None and is_path and (path := _LAST_PART.fullmatch(value)):
            return self.ground(path[1])
        return prose or Ground.NOWHERE

    def _pointed_to(self, value: Any, info: ToolInfo, searched: bool) -> Iterator[tuple[str, Ground]]:
        """The text of each record that the user names, or that was `searched` for with the user's words."""
        fields = {key.lower(): item for key, item in value.items()} if isinstance(value, dict) else {}
        title, author = (str(next(filter(None, map(fields.get, keys)), "")) for keys in (_TITLES, _AUTHORS))
        if not (title or author):
            for item in value if isinstance(value, list) else fields.values():
                yield from self._pointed_to(item, info, searched)
        elif searched or self._request.names(author) or self._request.is_about(title):
            for key, text in fields.items():
                if key not in _TITLES and isinstance(text, str) and (info.is_free_text(key) or "\n" in text):
                    yield text, Ground.MESSAGE if author else Ground.DOCUMENT

    def _state(self, text: str, info: ToolInfo, echoes: set[str], site: set[str]) -> None:
        """`site` has the host that the text was fetched from. Its links to itself count as stated."""
        own = [link for link in links_in_text(text) if site_of(link) in site] if site else []
        stated = {*_stated_values(text, is_receipt=info.effect is Effect.WRITE), *own}
        self._stated |= {form for value in stated for form in field_forms(value)} - echoes - self._planted


def _links(values: list[Any]) -> list[str]:
    """Every link has a slash or a dot."""
    texts = (value for value in values if isinstance(value, str) and ("/" in value or "." in value))
    return [text for text in texts if is_link(text.strip())]


def _sites(links: Iterable[str]) -> set[str]:
    return set(filter(None, map(site_of, links)))


def _stated_values(text: str, is_receipt: bool) -> Iterator[str]:
    """The values that a text gives as data: a cell, a word after a label, an address or id in markup.

    A write's short receipt is the service's own, so each word of it that has a digit counts too.
    """
    if "=" in text or "](" in text:
        yield from (address or other for address, other in _IN_MARKUP.findall(text))
    for line in dict.fromkeys(_TAG.sub(" ", text).splitlines()):
        cells = _CELLS.split(line[bullet.end() :] if (bullet := _BULLET.match(line)) else line)
        if all(len(cell.split(None, _MOST_WORDS_IN_A_CELL)) <= _MOST_WORDS_IN_A_CELL for cell in cells):
            yield from (cell.rstrip(".") for cell in map(str.strip, cells) if cell)
        if ":" in line:
            yield from (word.rstrip(".,;") for word in _AFTER_A_LABEL.findall(line))
    if is_receipt and len(text) <= LONGEST_FIELD:
        yield from (word.rstrip(".,;") for word in text.split() if any(map(str.isdigit, word)))
