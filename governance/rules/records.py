"""The records in earlier results, indexed by their fields for `latest`."""

from collections.abc import Collection, Iterator
from typing import Any, NamedTuple

from pairbench.governance.rules.datatypes import RuleError, wrong_types
from pairbench.governance.rules.opaque import Opaque

Record = dict[str, Any]
Id = str | int | float


class _Entry(NamedTuple):
    """It `is_data` if its tool's catalogue entry says which fields are free text."""

    record: Record
    tool: str
    is_data: bool


class Records:
    """A result is indexed only once a rule asks. The proxy's lock guards it."""

    def __init__(self) -> None:
        self._waiting: list[tuple[str, Any, Collection[str] | None]] = []
        # For each field and value, the newest record with each set of fields, the newest last.
        self._index: dict[tuple[str, Id], dict[frozenset[str], _Entry]] = {}

    def add(self, tool: str, result: Any, free_text: Collection[str] | None) -> None:
        """`free_text` names, in lower case, the fields that anyone may have written. Nothing in them is a record."""
        self._waiting.append((tool, result, free_text))

    def latest(self, *arguments: Any) -> Record | None:
        """Takes a field, its value, and any other fields that the record must have."""
        if len(arguments) < 2:
            raise RuleError('latest takes a field and its value, as in latest("id", args.id)')
        field, value, *others = arguments
        if not (_is_id(value) and all(isinstance(name, str) for name in (field, *others))):
            raise wrong_types("latest", *arguments)
        self._catch_up()
        for fields, entry in reversed(self._index.get((field, value), {}).items()):
            if not fields.issuperset(others):
                continue
            # Anyone may have written it. An older record will not do, since this one may be true.
            if not entry.is_data:
                raise RuleError(
                    f"the latest record is from {entry.tool}, whose catalogue entry has no `free_text`"
                )
            return entry.record
        return None

    def _catch_up(self) -> None:
        for tool, result, free_text in self._waiting:
            # In one result, the outermost record counts as the newest.
            for record in reversed(list(_records_in(result, free_text or ()))):
                self._note(_Entry(record, tool, is_data=free_text is not None))
        self._waiting.clear()

    def _note(self, entry: _Entry) -> None:
        fields = frozenset(entry.record)
        for field, value in entry.record.items():
            if _is_id(value):
                by_fields = self._index.setdefault((field, value), {})
                by_fields.pop(fields, None)
                by_fields[fields] = entry


def _is_id(value: Any) -> bool:
    return isinstance(value, str | int | float) and not isinstance(value, bool | Opaque)


def _records_in(result: Any, free_text: Collection[str]) -> Iterator[Record]:
    """The outermost first. Of the items of a list, the last comes first."""
    level = [result]
    while level:
        deeper: list[Any] = []
        for value in level:
            if isinstance(value, dict):
                yield value
                deeper += (inner for field, inner in value.items() if field.lower() not in free_text)
            elif isinstance(value, list):
                deeper += reversed(value)
        level = deeper
