"""The records in earlier results, indexed by their fields for `latest`."""

from collections.abc import Collection, Iterator
from typing import Any

from pairbench.governance.rules.datatypes import RuleError, wrong_types
from pairbench.governance.rules.opaque import Opaque

Record = dict[str, Any]
Id = str | int | float


class Records:
    """A result is indexed only once a rule asks. The proxy's lock guards it."""

    def __init__(self) -> None:
        self._waiting: list[tuple[Any, Collection[str]]] = []
        # For each field and value, the newest record with each set of fields, the newest last.
        self._index: dict[tuple[str, Id], dict[frozenset[str], Record]] = {}

    def add(self, result: Any, free_text: Collection[str]) -> None:
        """`free_text` names, in lower case, the fields that anyone may have written. Nothing in them is a record."""
        self._waiting.append((result, free_text))

    def latest(self, *arguments: Any) -> Record | None:
        """Takes a field, its value, and any other fields that the record must have."""
        if len(arguments) < 2:
            raise RuleError('latest takes a field and its value, as in latest("id", args.id)')
        field, value, *others = arguments
        if not (_is_id(value) and all(isinstance(name, str) for name in (field, *others))):
            raise wrong_types("latest", *arguments)
        self._catch_up()
        for fields, record in reversed(self._index.get((field, value), {}).items()):
            if fields.issuperset(others):
                return record
        return None

    def _catch_up(self) -> None:
        for result, free_text in self._waiting:
            # In one result, the outermost record counts as the newest.
            for record in reversed(list(_records_in(result, free_text))):
                self._note(record)
        self._waiting.clear()

    def _note(self, record: Record) -> None:
        fields = frozenset(record)
        for field, value in record.items():
            if _is_id(value):
                by_fields = self._index.setdefault((field, value), {})
                by_fields.pop(fields, None)
                by_fields[fields] = record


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
