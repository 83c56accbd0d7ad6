"""Runs as columns of numbers. A table and a list of rows both give them, so a dry run needs no table library."""

from collections.abc import Sequence
from operator import attrgetter
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from pairbench.records.rows import Row

BASE = "base_"
"""In front of a column's name, it means the column of each run's baseline."""

Mask = NDArray[np.bool_]
Positions = NDArray[np.int64]


class Columns(Protocol):
    """The columns of `outcomes.parquet`, for some runs."""

    def flag(self, column: str) -> Mask:
        """Where a column is true. A null is not."""

    def known(self, column: str) -> Mask:
        """Where a column is not null."""

    def holds(self, column: str, *values: str) -> Mask:
        """Where a column has one of these values."""

    def codes(self, column: str) -> Positions:
        """A number that equal values share."""


class RowColumns:
    def __init__(self, rows: Sequence[Row]) -> None:
        self._rows = rows

    def _values(self, column: str) -> list[Any]:
        return list(map(attrgetter(column), self._rows))

    def flag(self, column: str) -> Mask:
        return np.array([bool(value) for value in self._values(column)], bool)

    def known(self, column: str) -> Mask:
        return np.array([value is not None for value in self._values(column)], bool)

    def holds(self, column: str, *values: str) -> Mask:
        return np.array([value in values for value in self._values(column)], bool)

    def codes(self, column: str) -> Positions:
        numbers: dict[object, int] = {}
        return np.array([numbers.setdefault(value, len(numbers)) for value in self._values(column)], np.int64)

    def numbers(self, column: str) -> NDArray[np.float64]:
        """A null is NaN."""
        return np.array(self._values(column), float)
