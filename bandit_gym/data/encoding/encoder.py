"""The encoder from a table, or a single row, to context vectors."""

from collections.abc import Iterable, Mapping
from functools import cached_property
from itertools import accumulate
from typing import Any

import numpy as np
from gymnasium import spaces
from pydantic import Field

from ...core import validate_array_size
from ..io.table import Table
from ..parsing.embeddings import count_elements, expand_row, validate_size
from ..parsing.values import casefold_text
from ..type_inference import TypedColumn
from .column_encoders import MAX_Z_SCORE, CategoricalEncoder, FrozenModel, NumericEncoder
from .unseen import UnseenCategories

ColumnEncoder = NumericEncoder | CategoricalEncoder

MAX_FEATURES = 5000
_CHUNK_ROWS = 4096


class Encoder(FrozenModel):
    """The concatenated features of each column, followed by a constant 1, as float32."""

    column_encoders: tuple[ColumnEncoder, ...] = Field(alias="parts")

    @cached_property
    def feature_names(self) -> list[str]:
        names = [name for encoder in self.column_encoders for name in encoder.feature_names]
        return [*names, "constant"]

    @property
    def columns(self) -> list[str]:
        return [encoder.column for encoder in self.column_encoders]

    @cached_property
    def embedding_sizes(self) -> dict[str, int]:
        """The size of each embedding, by the name of its column."""
        return count_elements(self.columns)

    @property
    def source_columns(self) -> list[str]:
        """`columns`, with an embedding's name in place of its elements."""
        sizes = self.embedding_sizes.items()
        sources = {f"{name}[{index}]": name for name, size in sizes for index in range(size)}
        return list(dict.fromkeys(sources.get(name, name) for name in self.columns))

    @property
    def feature_columns(self) -> list[str]:
        """The source column of each feature."""
        names = [encoder.column for encoder in self.column_encoders for _ in encoder.feature_names]
        return [*names, "constant"]

    @cached_property
    def layout(self) -> list[tuple[int, ColumnEncoder]]:
        """Pairs of the index of a column's first feature and the column's encoder."""
        sizes = (len(encoder.feature_names) for encoder in self.column_encoders)
        return list(zip(accumulate(sizes, initial=0), self.column_encoders, strict=False))

    def describe_rare_categories(self, contexts: np.ndarray) -> list[str]:
        """Return a message for each column with categories that set no indicator in `contexts`."""
        return [
            f"Context column {encoder.column!r} has more than {count} categories. The {count} most "
            f"frequent get an indicator; {len(encoder.rare_categories):,} rare ones, in "
            f"{1 - contexts[:, offset : offset + count].any(axis=1).mean():.0%} of the rows, are "
            f"encoded alike. Group them into coarser categories to use them."
            for offset, encoder in self.layout
            if isinstance(encoder, CategoricalEncoder) and encoder.rare_categories
            for count in [len(encoder.categories)]
        ]

    def create_observation_space(self) -> spaces.Box:
        """Return the space of encoded rows: ±`MAX_Z_SCORE` for z-scores, otherwise [0, 1]."""
        is_z_score = np.zeros(len(self.feature_names), bool)
        for offset, encoder in self.layout:
            is_z_score[offset] |= isinstance(encoder, NumericEncoder)
        low = np.where(is_z_score, -MAX_Z_SCORE, 0).astype(np.float32)
        return spaces.Box(low, np.where(is_z_score, MAX_Z_SCORE, 1).astype(np.float32))

    def compute_null_directions(self) -> np.ndarray:
        """Return the directions, of shape (n_columns, n_features), that one-hot encoding fixes.

        A categorical column's indicators sum to the constant. A numeric column's row is zero.
        """
        directions = np.zeros((len(self.column_encoders), len(self.feature_names)))
        for direction, (offset, encoder) in zip(directions, self.layout, strict=True):
            if isinstance(encoder, CategoricalEncoder):
                direction[offset : offset + len(encoder.feature_names)] = 1
                direction[-1] = -1
        return directions

    def encode_table(self, table: Table, unseen: UnseenCategories) -> np.ndarray:
        """Return contexts of shape (n_rows, n_features), and count new categories in `unseen`."""
        validate_array_size("the encoded table", len(table), len(self.feature_names))
        for name, size in self.embedding_sizes.items():
            if table.match_columns(name) and f"{name}[0]" not in table.column_names:
                validate_size(name, table.get_embeddings(name).shape[1], size)
        blocks = []
        for encoder in self.column_encoders:
            if isinstance(encoder, NumericEncoder):
                column = table.get_column(encoder.column, encoder.notation)
                numbers = column.parse_numbers(allow_yes_no=encoder.is_binary)
                blocks.append(encoder.encode_numbers(numbers))
            else:
                column = table.get_column(encoder.column)
                blocks.append(encoder.encode_column(column))
                counts = np.bincount(column.codes[~blocks[-1].any(axis=1) & ~column.find_missing()])
                for code in np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]:
                    value = column.unique_values[code]
                    if not encoder.is_rare(value, column.parsed_values[code]):
                        unseen.add_value(encoder.column, value, int(counts[code]))
        return _concatenate_blocks(blocks, len(table))

    def encode_row(self, row: Mapping[Any, Any], unseen: UnseenCategories) -> np.ndarray:
        """Return a context of shape (n_features,), and count new categories in `unseen`."""
        row = expand_row(row, self.embedding_sizes)
        vector = np.zeros(len(self.feature_names), np.float32)
        for offset, encoder in self.layout:
            name = encoder.column
            value = row[name] if name in row else _get_value_ignoring_case(row, name)
            if not encoder.encode_value(value, vector, offset):
                unseen.add_value(name, value)
        vector[-1] = 1
        return vector


def fit_encoder(columns: Iterable[TypedColumn], row_count: int) -> tuple[Encoder, np.ndarray]:
    """Fit an encoder in one pass over `columns`.

    Returns:
        The encoder, and the float32 contexts of shape (row_count, n_features).
    """
    encoders: list[ColumnEncoder] = []
    blocks = []
    feature_count = 1
    for column, numbers in columns:
        encoder: Any = (
            CategoricalEncoder.fit(column)
            if numbers is None
            else NumericEncoder.fit(column, numbers)
        )
        feature_count += len(encoder.feature_names)
        if feature_count > MAX_FEATURES:
            raise ValueError(f"the encoded columns exceed the limit of {MAX_FEATURES:,} features")
        validate_array_size("the encoded table", row_count, feature_count)
        encoders.append(encoder)
        blocks.append(
            encoder.encode_column(column) if numbers is None else encoder.encode_numbers(numbers)
        )
    return Encoder(parts=tuple(encoders)), _concatenate_blocks(blocks, row_count)


def _concatenate_blocks(blocks: list[np.ndarray], row_count: int) -> np.ndarray:
    """Return `blocks` and a constant 1 side by side, of shape (row_count, n_features)."""
    contexts = np.ones((row_count, 1 + sum(block.shape[1] for block in blocks)), np.float32)
    # A chunk of rows stays in the CPU cache while every block is copied into it.
    for start in range(0, row_count if blocks else 0, _CHUNK_ROWS):
        rows = slice(start, start + _CHUNK_ROWS)
        np.concatenate([block[rows] for block in blocks], axis=1, out=contexts[rows, :-1])
    return contexts


def _get_value_ignoring_case(row: Mapping[Any, Any], column_name: str) -> Any:
    """Return the value of the one key in `row` that matches `column_name` when case-folded."""
    matches = [name for name in row if casefold_text(name) == casefold_text(column_name)]
    if len(matches) != 1:
        raise ValueError(
            f"row must have one value for {column_name!r} (None if it is unknown), "
            f"got keys {list(row)}"
        )
    return row[matches[0]]
