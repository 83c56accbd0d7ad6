"""Keeps values in a temporary file, so that memory does not grow with the input."""

import os
import pickle
import tempfile
import weakref
from functools import cached_property
from typing import IO, Generic, TypeVar

Value = TypeVar("Value")

_SIZE_BYTES = 8


class Spool(Generic[Value]):
    """One thread puts, and any may get. The file has no name, and is deleted with the spool."""

    @cached_property
    def _file(self) -> IO[bytes]:
        file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
        weakref.finalize(self, file.close)
        return file

    def put(self, value: Value) -> int:
        """Returns the offset that `get` takes. A later value has a greater one."""
        offset = self._file.tell()
        data = pickle.dumps(value)
        unwritten = memoryview(len(data).to_bytes(_SIZE_BYTES) + data)
        while unwritten:
            written = self._file.write(unwritten)
            unwritten = unwritten[written:]
        return offset

    def get(self, offset: int) -> Value:
        descriptor = self._file.fileno()
        size = int.from_bytes(os.pread(descriptor, _SIZE_BYTES, offset))
        value: Value = pickle.loads(os.pread(descriptor, size, offset + _SIZE_BYTES))
        return value
