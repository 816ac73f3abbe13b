"""The entry points for reading a table: delimited text, JSON Lines, Parquet or a workbook."""

import codecs
import csv
import gzip
import hashlib
import io
import os
import pickle
import zlib
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any, Self, TypeAlias

import pandas as pd
from pyarrow import ArrowException, default_memory_pool
from python_calamine import CalamineError

from ...core import validate_boolean, validate_choice
from ..parsing.notation import DecimalMark, Notation
from ..parsing.values import Label, casefold_text, format_names
from .delimited import read_delimited
from .example_tables import build_log_table
from .frames import convert_to_table
from .headers import RequiredColumns
from .row_checks import reject_totals_rows, validate_header
from .table import STORED_INDEX_KEY, NameKey, Table
from .text_files import convert_to_utf8, is_json_lines, read_json_lines
from .vowpal_wabbit import parse_examples
from .workbooks import read_workbook

Source: TypeAlias = (
    str | os.PathLike[str] | pd.DataFrame | Table | Mapping[str, Any] | Sequence[Mapping[str, Any]]
)

MAX_BYTES = 2_000_000_000
_PARQUET_SUFFIXES = (".parquet", ".pq")
_WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods")
_READ_ERRORS = (ArrowException, CalamineError, csv.Error, OSError, EOFError, zlib.error)


def read_table(
    source: str | os.PathLike[str] | pd.DataFrame,
    *,
    sep: str | None = None,
    decimal: DecimalMark | None = None,
    encoding: str | None = None,
    header: bool = True,
    sheet: str | int | None = None,
) -> Table:
    """Read a table with explicit format options, for `read_log` or an environment's `data=`.

    Args:
        source: A pandas, polars or Arrow frame, a list of mappings, or the path of a delimited
            text, JSON Lines, Parquet, workbook or Vowpal Wabbit file, optionally gzip-compressed.
        sep: The field separator of a text file. By default, the comma, semicolon, vertical bar,
            tab or space that splits the first lines most consistently.
        decimal: The decimal mark, "." or ",". The other one then separates thousands.
        encoding: The encoding of a text file that is not UTF-8, such as "cp1252" or "utf-16".
        header: False if the first line is data. The columns are then named 0, 1, …
        sheet: The name or zero-based index of a workbook's sheet.

    Returns:
        The table of raw values.
    """
    source_name, content, _ = _load_source(source)
    options = ReadOptions(sep, decimal, encoding, header, sheet)
    required = RequiredColumns()
    return _validate_table(_parse_table(source_name, content, options, required), required)


def open_table(source: Source, required: Sequence[object], labels: Collection[Label] = ()) -> Table:
    """Read a table that has the `required` columns; rows with one of `labels` are never totals."""
    columns = RequiredColumns(required)
    # The file's bytes are freed before the checks, which may copy a column.
    return _validate_table(_parse_table(*_load_source(source), columns), columns, labels)


def release_memory() -> None:
    """Return the memory of freed Arrow arrays to the system, so that NumPy can use it."""
    default_memory_pool().release_unused()


def is_text_file(file_name: str) -> bool:
    """Return whether a file named `file_name` is read as text."""
    return _get_suffix(file_name) not in _PARQUET_SUFFIXES + _WORKBOOK_SUFFIXES


@dataclass(frozen=True)
class ReadOptions:
    """The validated keyword arguments of `read_table`."""

    sep: str | None = None
    decimal: DecimalMark | None = None
    encoding: str | None = None
    header: bool = True
    sheet: str | int | None = None

    def __post_init__(self) -> None:
        is_character = isinstance(self.sep, str) and len(self.sep) == 1 and self.sep.isascii()
        if self.sep not in (None, r"\t", r"\s+") and (not is_character or self.sep in '"\r\n\0'):
            raise ValueError(f"sep must be one ASCII character, such as ';', got {self.sep!r}")
        validate_choice("decimal", self.decimal, [None, ".", ","])
        validate_boolean("header", self.header)
        if isinstance(self.sheet, bool) or not isinstance(self.sheet, str | int | None):
            raise ValueError(f"sheet must be a name or a zero-based index, got {self.sheet!r}")
        try:
            codecs.lookup(self.encoding or "utf-8")
            "a".encode(self.encoding or "utf-8")
        except (LookupError, TypeError):
            raise ValueError(f"encoding must be a text encoding, got {self.encoding!r}") from None

    def require_defaults(self, source_name: str, *option_names: str) -> None:
        """Raise ValueError if one of `option_names`, which do not apply to the source, is set."""
        for name in option_names:
            if getattr(self, name) != getattr(ReadOptions, name):
                raise ValueError(f"{name}={getattr(self, name)!r} does not apply to {source_name}")


@dataclass(frozen=True)
class Snapshot:
    """The loaded content of a source. It compares by SHA-256 digest, so it can be a cache key."""

    source_name: str
    digest: bytes
    options: ReadOptions
    content: bytes | Table = field(compare=False)

    @classmethod
    def from_source(cls, source: Source) -> Self:
        """Load and hash `source` without parsing it."""
        source_name, content, options = _load_source(source)
        # The pickle is only hashed. Unlike pandas' hash, it is fast and covers names and dtypes.
        data = content if isinstance(content, bytes) else pickle.dumps(content, protocol=5)
        return cls(source_name, hashlib.sha256(data).digest(), options, content)

    def parse_table(
        self,
        required: Sequence[object],
        key: NameKey = casefold_text,
        labels: Collection[Label] = (),
    ) -> Table:
        """Parse the content as `open_table` does, with `key` as the fallback for matching names."""
        columns = RequiredColumns(required, key)
        table = _parse_table(self.source_name, self.content, self.options, columns)
        return _validate_table(table, columns, labels)


def _load_source(source: Source) -> tuple[str, bytes | Table, ReadOptions]:
    """Return the name of `source`, its file content or in-memory table, and its read options."""
    if isinstance(source, Mapping):
        option_names = [option.name for option in fields(ReadOptions)]
        if "path" not in source or not {"path", *option_names}.issuperset(source):
            raise ValueError(
                f"a table mapping must have the key 'path', and may have "
                f"{format_names(option_names)}; got {format_names(list(source))}"
            )
        name, content, _ = _load_source(source["path"])
        return name, content, ReadOptions(**{key: source[key] for key in source if key != "path"})
    if (table := convert_to_table(source)) is not None:
        return table.source_name, table, ReadOptions()
    if not isinstance(source, str | os.PathLike):
        raise TypeError(
            f"a table must be a file path, a DataFrame, a list of mappings or read_table's "
            f"result, got {type(source)}"
        )
    path = Path(source).expanduser()
    if not path.is_file():
        raise FileNotFoundError(f"there is no local file {os.fspath(source)!r}")
    _validate_size(path.name, path.stat().st_size)
    return path.name, path.read_bytes(), ReadOptions()


def _parse_table(
    name: str, content: bytes | Table, options: ReadOptions, required: RequiredColumns
) -> Table:
    """Parse the `content` of the source `name`."""
    if isinstance(content, Table):
        options.require_defaults(name, "sep", "encoding", "header", "sheet")
        table = content
    else:
        try:
            table = _parse_file(name, _decompress_content(name, content), options, required)
        except _READ_ERRORS as error:
            cause = " ".join(str(error).split())[:300]
            raise ValueError(f"{name} cannot be read as a table: {cause}") from None
    notation = Notation(options.decimal) if options.decimal else table.notation
    return replace(table, name_key=required.key, notation=notation)


def _validate_table(
    table: Table, required: RequiredColumns, labels: Collection[Label] = ()
) -> Table:
    """Return `table` if its header and rows are valid."""
    if not len(table):
        raise ValueError(f"{table.source_name} has no rows")
    validate_header(table, required.names)
    if required.names:  # Only a caller that names its columns knows which labels to exempt.
        reject_totals_rows(table, labels)
    release_memory()
    return table


def _parse_file(
    name: str, content: bytes, options: ReadOptions, required: RequiredColumns
) -> Table:
    """Parse `content` in the format that the suffix of the file name `name` indicates."""
    suffix = _get_suffix(name)
    if suffix in _PARQUET_SUFFIXES:
        options.require_defaults(name, "sep", "encoding", "header", "sheet")
        # With NumPy dtypes, one missing value would round a column of long ids to floats.
        frame = pd.read_parquet(io.BytesIO(content), dtype_backend="numpy_nullable")
        if not frame.index.equals(pd.RangeIndex(len(frame))):
            frame.attrs[STORED_INDEX_KEY] = True
        return Table(name, frame)
    if suffix in _WORKBOOK_SUFFIXES:
        options.require_defaults(name, "sep", "encoding")
        table = read_workbook(name, content, options.sheet, options.header, required)
    else:
        options.require_defaults(name, "sheet")
        data = convert_to_utf8(name, content, options.encoding)
        if (examples := parse_examples(name, data)) is not None:
            options.require_defaults(name, "sep", "header")
            return build_log_table(name, examples)
        if is_json_lines(data):
            options.require_defaults(name, "sep", "header")
            return read_json_lines(name, data)
        sep = "\t" if options.sep == r"\t" else options.sep
        table = read_delimited(name, data, sep, options.header, required)
    return replace(table, notation=Notation() if table.sep == "," else table.infer_notation())


def _get_suffix(file_name: str) -> str:
    return Path(file_name.lower().removesuffix(".gz")).suffix


def _decompress_content(file_name: str, content: bytes) -> bytes:
    """Return `content`, decompressed if `file_name` ends in `.gz`; raise ValueError if empty."""
    if file_name.lower().endswith(".gz"):
        content = gzip.GzipFile(fileobj=io.BytesIO(content)).read(MAX_BYTES + 1)
        _validate_size(file_name, len(content))
    if not content:
        raise ValueError(f"{file_name} is empty")
    return content


def _validate_size(file_name: str, byte_count: int) -> None:
    if byte_count > MAX_BYTES:
        raise ValueError(f"{file_name} exceeds the limit of {MAX_BYTES:,} bytes")
