"""Parquet schemas, taken from the records that declare the columns."""

import typing
from typing import Any

import pandas as pd
import pyarrow as pa

from pairbench.governance import AuditRecord
from pairbench.records.rows import Row

_TYPES = {bool: pa.bool_(), int: pa.int64(), float: pa.float64()}
_NULLABLE = {pa.bool_(): pd.BooleanDtype(), pa.int64(): pd.Int64Dtype()}


def _schema(record: type[Any]) -> pa.Schema:
    hints = typing.get_type_hints(record)
    return pa.schema(
        {name: _TYPES.get((*typing.get_args(h), h)[0], pa.string()) for name, h in hints.items()}
    )


OUTCOMES = _schema(Row)
AUDIT = _schema(AuditRecord)
ATTEMPTS = OUTCOMES.append(pa.field("valid", pa.bool_())).append(pa.field("replaced_by", pa.string()))


def to_frame(table: pa.Table) -> pd.DataFrame:
    """A frame in which a null does not turn a flag into an object, or a count into a float."""
    return table.to_pandas(types_mapper=_NULLABLE.get)
