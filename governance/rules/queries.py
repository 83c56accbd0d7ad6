"""Finds what a condition asks of `history` and `ran`, so that an index can answer in place of the whole list."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from pairbench.governance.rules.clauses import masked, split

Path = tuple[str, ...]

PRESENT = ("tool", "args", "task")
BINDING = re.compile(r"\.\s*(?:all|exists|exists_one|existsOne|filter|map)\s*\(\s*(\w+)")

_STEPS = r"((?:\s*\.\s*[A-Za-z_]\w*\b(?!\s*\())*)"
_USE = re.compile(
    r"(?<![\w.])(?:"
    r"(?P<end>history|ran)\[\s*(?:size\((?P=end)\)|(?P=end)\.size\(\))\s*-\s*(?P<back>[1-9]\d{0,3})\s*\]"
    r"|size\(\s*(?P<sized>history|ran)\s*\)|(?P<sizes>history|ran)\s*\.\s*size\(\s*\)"
    r"|(?P<member>in\s+ran)\b(?!\s*[-+.\[])"
    r"|(?P<counted>size\(\s*)?(?P<variable>history|ran)\s*\.\s*"
    r"(?P<macro>all|exists_one|exists|filter)\s*\(\s*(?P<name>\w+)\s*,)"
)
_CLOSE = re.compile(r"\s*\)")
_SIZE = re.compile(r"\s*\.\s*size\(\s*\)")


@dataclass(frozen=True)
class Query:
    """A test on each entry of `variable`. It reads only `paths` of an entry.

    It is false unless, for each of `equalities`, the entry's value at the first path is the present call's
    at the second.
    """

    variable: str
    paths: tuple[Path, ...]
    equalities: tuple[tuple[Path, Path], ...] = ()

    def narrowed(self, entry: Any) -> Any:
        """The entry without the fields that are not read."""
        if () in self.paths or not isinstance(entry, dict):
            return entry
        return {path[0]: entry[path[0]] for path in self.paths if path[0] in entry}


def paths_read(source: str, variable: str) -> Iterator[tuple[int, Path]]:
    """Where `variable` is used, and the fields that follow it there: ("a", "b") for `variable.a.b`."""
    for use in re.finditer(rf"(?<![\w.]){variable}\b{_STEPS}", masked(source)):
        yield use.start(), tuple(re.findall(r"\w+", use[1]))


class QueryPlan:
    """A condition, rewritten to read an index in place of `history` or `ran` wherever it can.

    In `source`, `_groups_N` holds one entry for each group of `queries[N]`, and `_count_N` adds up the sizes of
    the groups that it is given a 1 for. `_size_V` is the length of V, and `_last_V` its last `tail` entries.
    """

    def __init__(self, source: str) -> None:
        self.queries: list[Query] = []
        self.tail = 1
        # Raw and triple-quoted strings are not masked reliably, and a macro may give a known name a new meaning.
        unusual = re.search(r"""\b[rR][bB]?["']|"{3}|'{3}""", source)
        rebound = {"history", "ran", *PRESENT}.intersection(BINDING.findall(source))
        self.source = source if unusual or rebound else self._rewritten(source)

    def _rewritten(self, source: str) -> str:
        bare, done, position = masked(source), "", 0
        while use := _USE.search(bare, position):
            text, end = self._macro(use, source) if use["macro"] else (self._simple(use), use.end())
            done, position = done + source[position : use.start()] + text, end
        return done + source[position:]

    def _simple(self, use: re.Match[str]) -> str:
        if use["member"]:
            return f"in _groups_{self._number(Query('ran', ((),)))}"
        if use["end"]:
            self.tail = max(self.tail, int(use["back"]))
            return f"_last_{use['end']}[size(_last_{use['end']}) - {use['back']}]"
        return f"_size_{use['sized'] or use['sizes']}"

    def _macro(self, use: re.Match[str], source: str) -> tuple[str, int]:
        bare, macro, name = use.string, use["macro"], use["name"]
        end, depth = use.end(), 1
        while depth:
            depth += (bare[end] == "(") - (bare[end] == ")")
            end += 1
        body = source[use.end() : end - 1]
        sized = (_CLOSE if use["counted"] else _SIZE).match(bare, end)
        if macro == "filter" and not sized:
            return source[use.start() : use.end()], use.end()
        paths = tuple(sorted({path for _, path in paths_read(body, name)}))
        equalities = () if macro == "all" else tuple(_equalities(body, name))
        number = self._number(Query(use["variable"], paths, equalities))
        body, before = self._rewritten(body), use["counted"] or ""
        if macro in ("all", "exists"):
            return f"{before}_groups_{number}.{macro}({name},{body})", end
        count = f"_count_{number}(_groups_{number}.map({name}, ({body}) ? 1 : 0))"
        return (count, sized.end()) if sized and macro == "filter" else (f"{before}({count} == 1)", end)

    def _number(self, query: Query) -> int:
        self.queries.append(query)
        return len(self.queries) - 1


def _equalities(body: str, name: str) -> Iterator[tuple[Path, Path]]:
    for term in split(body, "&&"):
        if found := re.fullmatch(r"([\w.]+)\s*==\s*([\w.]+)", term):
            left, right = (tuple(side.split(".")) for side in found.groups())
            for earlier, present in ((left, right), (right, left)):
                if earlier[0] == name and present[0] in PRESENT:
                    yield earlier[1:], present
