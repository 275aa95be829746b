"""A table as Parquet, written a row group at a time."""

from collections.abc import Callable, Iterator, Sequence
from datetime import datetime
from typing import Any, BinaryIO

import pyarrow
from pyarrow.parquet import ParquetWriter

from collector.reading.tables import ColumnKind, TypedTable, cell_text

# Rows are packed as they come, since Python's objects take several times the room. Sizes are in bytes.
_BATCH_ROWS, _BATCH_SIZE = 2000, 2**21
_GROUP_SIZE = 2**24


def _utf8(value: object) -> bytes:
    """A cell's text as bytes. A lone surrogate, which UTF-8 cannot hold, is written as its escape."""
    return cell_text(value).encode("utf-8", "backslashreplace")


# For each kind of column: its type, and what makes a cell into a value of that type.
_TYPES: dict[ColumnKind, tuple[Any, Callable[[Any], object]]] = {
    "text": (pyarrow.string(), _utf8),
    "integer": (pyarrow.int64(), int),
    "number": (pyarrow.float64(), float),
    "boolean": (pyarrow.bool_(), bool),
    "time": (pyarrow.timestamp("ms", "UTC"), datetime.fromisoformat),
}


def write_parquet(table: TypedTable, file: BinaryIO) -> None:
    # Arrow's own allocator holds on to what is freed, and reserves a gigabyte of addresses.
    pyarrow.set_memory_pool(pyarrow.system_memory_pool())
    types = [_TYPES[column.kind][0] for column in table.columns]
    schema = pyarrow.schema(zip([column.name for column in table.columns], types, strict=True))
    outlet = _Outlet(file)
    with ParquetWriter(outlet, schema, compression="zstd") as writer:
        try:
            for group in _groups(table, schema):
                writer.write_table(pyarrow.Table.from_batches(group))
        except BaseException:
            outlet.file = None
            raise


class _Outlet:
    """The file, until a row fails. The writer always adds a footer, which would make half seem whole."""

    closed = False

    def __init__(self, file: BinaryIO) -> None:
        self.file: BinaryIO | None = file

    def write(self, data: bytes) -> None:
        if self.file:
            self.file.write(data)


def _groups(table: TypedTable, schema: Any) -> Iterator[list[Any]]:
    group, size = [], 0
    for rows in _batches(table):
        group.append(pyarrow.record_batch(list(zip(*rows, strict=True)), schema=schema))
        if (size := size + group[-1].nbytes) >= _GROUP_SIZE:
            yield group
            group, size = [], 0
    if group:
        yield group


def _batches(table: TypedTable) -> Iterator[list[Sequence[object]]]:
    conversions = [_TYPES[column.kind][1] for column in table.columns]
    batch: list[Sequence[object]] = []
    size = 0
    for row in table.rows:
        cells = [None if x is None else convert(x) for convert, x in zip(conversions, row, strict=True)]
        batch.append(cells)
        size += sum([len(cell) for cell in cells if type(cell) is bytes])
        if size >= _BATCH_SIZE or len(batch) == _BATCH_ROWS:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch
