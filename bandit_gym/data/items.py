"""The item table: one row for each arm of a catalog, with its label and its features."""

import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .encoding.encoder import Encoder, fit_encoder
from .encoding.unseen import UnseenCategories
from .io.loading import open_table
from .io.row_checks import reject_totals_rows
from .io.table import Table
from .labels import ArmIndex, convert_labels
from .parsing.columns import Column
from .parsing.values import Label, format_names, normalize_label_text, unescape_formula
from .type_inference import get_rejection_reason, infer_column_types

MAX_ITEMS = 1_000_000
# pandas reads the row numbers that it wrote under such a name.
_ROW_NUMBER_NAME = re.compile(r"Unnamed: \d+")


class ItemTable(NamedTuple):
    """The rows of an item table, the name of its column of labels, and each row's label."""

    table: Table
    key: str
    labels: list[Label]

    def find_rows(self, column: Column) -> np.ndarray:
        """Return the row of each item in `column`, shape (n_rows,); raise if one has none."""
        indices = ArmIndex(self.labels).find_indices(column.unique_values)
        absent = [value for value, i in zip(column.unique_values, indices, strict=True) if i < 0]
        rows = column.broadcast_to_rows(indices, int)
        column.raise_for_invalid_rows(rows < 0, f"has no features: {self._describe_absent(absent)}")
        return rows

    def move_to_front(self, labels: list[Label]) -> "ItemTable":
        """Return the table with the items `labels` in its first rows."""
        rows = ArmIndex(self.labels).find_indices(labels)
        if absent := [label for label, row in zip(labels, rows, strict=True) if row < 0]:
            raise ValueError(f"arms lists items without features: {self._describe_absent(absent)}")
        order = list(dict.fromkeys([*rows, *range(len(self.labels))]))
        table = self.table.replace_frame(self.table.frame.iloc[order])
        return ItemTable(table, self.key, [self.labels[row] for row in order])

    def fit_encoder(self, categorical: Collection[str]) -> tuple[Encoder, np.ndarray, list[str]]:
        """Fit an encoder to every usable column but the key.

        Returns:
            The encoder, the features of shape (n_items, n_features), and the names of the columns
            that hold identifiers, dates, free text or nothing.
        """
        table = self.table
        categorical = [match for name in categorical for match in table.match_columns(name)]
        names = [name for name in table.column_names if name != self.key]
        with _name_source(table):
            columns = table.expand_columns(names, categorical)
            unused = [
                column.name
                for column in columns
                if column.name not in categorical
                if _ROW_NUMBER_NAME.fullmatch(column.name) or get_rejection_reason(column)
            ]
            columns = [column for column in columns if column.name not in unused]
            encoder, features = fit_encoder(infer_column_types(columns, categorical), len(table))
            self._reject_empty_rows(encoder)
        return encoder, features[:, :-1], unused

    def encode(self, encoder: Encoder, unseen: UnseenCategories) -> np.ndarray:
        """Return the features under a fitted `encoder`, of shape (n_items, n_features)."""
        with _name_source(self.table):
            features = encoder.encode_table(self.table, unseen)[:, :-1]
            self._reject_empty_rows(encoder)
        return features

    def _reject_empty_rows(self, encoder: Encoder) -> None:
        is_empty = np.full(len(self.table), bool(encoder.columns))
        for name in encoder.columns:
            is_empty &= self.table.get_column(name).find_missing()
        self.table.get_column(self.key).raise_for_invalid_rows(is_empty, "has no features")

    def _describe_absent(self, labels: list[Any]) -> str:
        return f"column {self.key!r} of {self.table.source_name} lacks {format_names(labels, 10)}"


def read_items(source: Any, key_names: list[str], listed_arms: list[Label]) -> ItemTable:
    """Read an item table.

    Args:
        source: A table, a matrix with a row for each arm, or a mapping from labels to features.
        key_names: The names that the column of labels may have. Otherwise it is the frame's index,
            or the first column.
        listed_arms: The labels of a matrix's rows, by default their indices. They are never taken
            for missing values or totals.

    Raises:
        ValueError: If an item has no label, or has several rows.
    """
    table = open_table(_convert_features(source, key_names[0], listed_arms), [])
    reject_totals_rows(table, listed_arms)
    if len(table) > MAX_ITEMS:
        raise ValueError(f"{table.source_name} exceeds the limit of {MAX_ITEMS:,} items")
    index = table.frame.index
    names = [*filter(table.match_columns, key_names), *table.index_names]
    if not names and not pd.api.types.is_integer_dtype(index) and index.nlevels == 1:
        table = table.replace_frame(table.frame.rename_axis(key_names[0]))
        names = key_names
    key = table.resolve_name([*names, *table.column_names, key_names[0]][0])
    column = table.get_column(key)
    with _name_source(table):
        column.raise_for_invalid_rows(column.find_missing(listed_arms), "is not an item's label")
        values = list(map(unescape_formula, column.unique_values))
        texts = pd.Series(list(map(normalize_label_text, values))).iloc[column.codes]
        is_repeated = texts.duplicated().to_numpy()
        repeated = format_names(texts[is_repeated].unique().tolist(), 10)
        column.raise_for_invalid_rows(
            is_repeated, f"is repeated, but each item must have one row. Repeated: {repeated}"
        )
    return ItemTable(table, key, convert_labels(values))


def _convert_features(source: Any, key: str, listed_arms: list[Label]) -> Any:
    """Return a matrix, or a mapping from labels to features, as rows; other sources unchanged."""
    if isinstance(source, np.ndarray):
        if listed_arms and len(listed_arms) != len(source):
            raise ValueError(
                f"arm_features has {len(source)} rows, but arms has {len(listed_arms)} labels"
            )
        source = dict(zip(listed_arms or range(len(source)), source, strict=True))
    if not isinstance(source, Mapping) or "path" in source:
        return source
    return [
        {key: label, **(features if isinstance(features, Mapping) else {"features": features})}
        for label, features in source.items()
    ]


@contextmanager
def _name_source(table: Table) -> Iterator[None]:
    """Name `table` in a ValueError, whose column could otherwise be taken for the log's."""
    try:
        yield
    except ValueError as error:
        raise ValueError(f"in the item table ({table.source_name}): {error}") from None
