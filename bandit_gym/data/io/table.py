"""A table of raw values, with column lookup by name and the source location of each row."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from ..parsing.columns import Column, extract_text
from ..parsing.embeddings import holds_embeddings, parse_embeddings, split_element_name
from ..parsing.notation import Notation, infer_notation
from ..parsing.values import casefold_text, format_names, normalize_text

# Maps a column name to the key by which names are compared.
NameKey = Callable[[str], str]

# The key in `DataFrame.attrs` that marks an index as data from the file, and not row numbers.
STORED_INDEX_KEY = "has_stored_index"


@dataclass(eq=False, repr=False)
class Table:
    """The result of `read_table`. Column lookup ignores letter case and spacing.

    Attributes:
        source_name: The name of the source in error messages.
        frame: The raw values under the original header. A file's rows are indexed by line
            number, or by row number in the sheet.
        row_term: The term for a row in error messages: "row" or "line".
        header_row: The line or row number of the header, if one was read.
        skipped: Descriptions of the skipped preamble rows and sheets.
        sep: The field separator of a text file.
        notation: The format of numbers that are stored as text.
        name_key: The last fallback for matching column names.
        log_defaults: The arguments of `read_log` that the file's format implies, if any.
        column_names: The normalized names of the columns that have a name.
    """

    source_name: str
    frame: pd.DataFrame
    row_term: str = "row"
    header_row: int | None = None
    skipped: tuple[str, ...] = ()
    sep: str | None = None
    notation: Notation | None = None
    name_key: NameKey = casefold_text
    log_defaults: dict[str, Any] | None = None

    def __post_init__(self) -> None:
        header = [normalize_text(name) for name in self.frame.columns]
        self.column_names = [name for name in header if name]
        self._indices_by_name: dict[str, list[int]] = {}
        for index, name in enumerate(header):
            self._indices_by_name.setdefault(name, []).append(index)

    def __getstate__(self) -> dict[str, Any]:
        # pandas pickles an Arrow dtype's property cache, which would change the checksum on use.
        for dtype in self.frame.dtypes:
            if isinstance(dtype, pd.ArrowDtype):
                vars(dtype).pop("_cache", None)
        omitted = ["_embeddings", *["log_defaults"] * (self.log_defaults is None)]
        return {name: value for name, value in vars(self).items() if name not in omitted}

    def __len__(self) -> int:
        return len(self.frame)

    def __repr__(self) -> str:
        names = format_names(self.column_names, 10)
        return f"<Table of {self.source_name}: {len(self):,} rows of {names}>"

    @property
    def index_names(self) -> list[str]:
        """The named levels of the frame's index, which `get_column` also accepts."""
        names = (normalize_text(name) for name in self.frame.index.names if name is not None)
        return [name for name in names if name not in self._indices_by_name]

    def list_unnamed_columns(self) -> list[str]:
        """Return a description, with a 1-based position, of each non-empty unnamed column."""
        return [
            f"unnamed column {index + 1}"
            for index in self._indices_by_name.get("", [])
            if not Column("", self.frame.iloc[:, index]).find_missing().all()
        ]

    def match_columns(self, name: object) -> list[str]:
        """Return the names that match `name` under the strictest comparison that has a match.

        A name such as `embedding[3]` also matches an element of the column `embedding`.
        """
        if (text := normalize_text(name)) and text in self._indices_by_name:
            return [text] * len(self._indices_by_name[text])
        candidates = self.column_names + self.index_names
        for key in (normalize_text, casefold_text, self.name_key):
            expected = key(str(name))
            if matches := [candidate for candidate in candidates if key(candidate) == expected]:
                return matches
        element = split_element_name(text)
        return (
            [f"{match}[{element[1]}]" for match in self.match_columns(element[0])]
            if element
            else []
        )

    def resolve_name(self, name: object) -> str:
        """Return the table's name for the column `name`; raise ValueError unless one matches."""
        matches = self.match_columns(name)
        if len(matches) > 1:
            raise ValueError(f"{self.source_name} has more than one column {name!r}: {matches}")
        if not matches:
            names = format_names(self.column_names)
            raise ValueError(f"{self.source_name} has no column {name!r}; it has {names}")
        return matches[0]

    def get_column(self, name: object, default_notation: Notation | None = None) -> Column:
        """Return the column or index level `name`, in the table's notation if it has one."""
        resolved_name = self.resolve_name(name)
        if resolved_name in self._indices_by_name:
            series = self.frame.iloc[:, self._indices_by_name[resolved_name][0]]
        elif resolved_name not in self.index_names and (
            element := split_element_name(resolved_name)
        ):
            matrix = self.get_embeddings(element[0])
            values = matrix[:, element[1]] if element[1] < matrix.shape[1] else np.nan
            series = pd.Series(
                values, self.frame.index, name=self.get_column(element[0]).series.name
            )
        else:
            level = list(map(normalize_text, self.frame.index.names)).index(resolved_name)
            series = pd.Series(self.frame.index.get_level_values(level), self.frame.index)
        return Column(resolved_name, series, self.notation or default_notation, self.row_term)

    def get_embeddings(self, name: str) -> np.ndarray:
        """Return the vectors in the column `name`, of shape (n_rows, size). It is parsed once."""
        if name not in self._embeddings:
            self._embeddings[name] = parse_embeddings(self.get_column(name))
        return self._embeddings[name]

    def expand_columns(self, names: Iterable[str], categorical: Collection[str]) -> list[Column]:
        """Return the columns `names`, with embeddings replaced by their elements."""
        columns = []
        for column in map(self.get_column, names):
            if column.name not in categorical and holds_embeddings(column):
                size = self.get_embeddings(column.name).shape[1]
                columns += [self.get_column(f"{column.name}[{index}]") for index in range(size)]
            else:
                columns.append(column)
        return columns

    @cached_property
    def _embeddings(self) -> dict[str, np.ndarray]:
        return {}

    def select_rows(self, selection: Any) -> Self:
        """Return a table of the rows in `selection`, a boolean mask or a slice."""
        return self.replace_frame(self.frame[selection])

    def replace_frame(self, frame: pd.DataFrame) -> Self:
        """Return a table with the values in `frame` and this table's metadata."""
        return replace(self, frame=frame)

    def infer_notation(self) -> Notation:
        """Infer the number format from the table's text values and field separator."""
        return infer_notation([extract_text(series) for _, series in self.frame.items()], self.sep)
