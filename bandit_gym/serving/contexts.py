"""Contexts as the decision store keeps them: a JSON array of the unencoded values."""

import json
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ..data.encoding.column_encoders import MAX_Z_SCORE, NumericEncoder
from ..data.io.table import Table
from ..data.io.writing import unescape_formulas
from ..data.parsing.columns import Column
from ..data.parsing.embeddings import expand_row
from ..data.parsing.values import casefold_text, normalize_text, parse_value
from ..data.schema import LogSchema

# In standard deviations. A spreadsheet that rounds a number changes it by less.
TOLERANCE = 0.05
_MIN_ROW_COUNT = 20


def serialize_table(schema: LogSchema, table: Table) -> list[str]:
    """Return the stored form of each row's context."""
    columns = []
    for encoder in schema.encoder.column_encoders:
        if isinstance(encoder, NumericEncoder):
            numbers = pa.array(_parse_numbers(encoder, table), from_pandas=True)
            columns.append(numbers.cast(pa.string()).fill_null("null"))
        else:
            column = table.get_column(encoder.column)
            texts = [json.dumps(_convert_category(value)) for value in column.unique_values]
            columns.append(pa.array(texts, pa.string()).take(column.codes))
    if not columns:
        return ["[]"] * len(table)
    values = pc.binary_join_element_wise(*columns, ",")
    return pc.binary_join_element_wise("[", values, "]", "").to_numpy(False).tolist()


def serialize_row(schema: LogSchema, row: Mapping[Any, Any], features: np.ndarray) -> str:
    """Return the stored form of one context, whose encoding is `features`."""
    row = expand_row(row, schema.encoder.embedding_sizes)
    values = []
    for offset, encoder in schema.encoder.layout:
        name = encoder.column
        if name not in row:
            name = next(key for key in row if casefold_text(key) == casefold_text(name))
        if not isinstance(encoder, NumericEncoder):
            values.append(_convert_category(row[name]))
        elif (number := parse_value(row[name])) is None:
            values.append(None)
        elif isinstance(number, str) or (isinstance(row[name], str) and encoder.decimal_mark):
            # Only the encoder can read such text, as "yes" or "1,5".
            values.append(float(features[offset]) * encoder.scale + encoder.mean)
        else:
            values.append(float(number))
    return json.dumps(values, separators=(",", ":"))


def deserialize_contexts(schema: LogSchema, contexts: Iterable[str]) -> Table:
    """Return a table of the context columns, from their stored form."""
    rows = json.loads(f"[{','.join(contexts)}]")
    frame = pd.DataFrame(rows, columns=schema.encoder.columns, dtype=object)
    encoders = schema.encoder.column_encoders
    numeric_names = [item.column for item in encoders if isinstance(item, NumericEncoder)]
    return Table("the decision store", frame.astype(dict.fromkeys(numeric_names, float)))


def join_embeddings(schema: LogSchema, table: Table) -> Table:
    """Return a result of `deserialize_contexts` with a column of lists for each embedding."""
    frame = table.frame
    for name, size in schema.encoder.embedding_sizes.items():
        if set(elements := [f"{name}[{index}]" for index in range(size)]) <= set(frame):
            vectors = frame[elements].to_numpy().tolist()
            frame = frame.drop(columns=elements).assign(**{name: vectors})
    return table.replace_frame(frame)


def find_changed_values(
    schema: LogSchema, table: Table, contexts: Iterable[str]
) -> Iterator[tuple[Column, np.ndarray]]:
    """Yield each context column of `table`, and a mask of the rows that differ from `contexts`."""
    encoders = [item for item in schema.encoder.column_encoders if table.match_columns(item.column)]
    if not encoders:
        return
    stored = deserialize_contexts(schema, contexts)
    table = unescape_formulas(table, [encoder.column for encoder in encoders])
    for encoder in encoders:
        column = table.get_column(encoder.column)
        if isinstance(encoder, NumericEncoder):
            actual, expected = (_parse_numbers(encoder, source) for source in (table, stored))
            yield column, ~np.isclose(actual, expected, 0, TOLERANCE * encoder.scale, True)
        else:
            actual, expected = map(encoder.encode_column, (column, stored.get_column(column.name)))
            yield column, (actual != expected).any(axis=1)


def describe_unusual_columns(schema: LogSchema, table: Table) -> Iterator[str]:
    """Yield a message for each context column that is empty, or far from the log's range."""
    for encoder in schema.encoder.column_encoders:
        prefix = f"Check column {encoder.column!r}:"
        is_missing = table.get_column(encoder.column).find_missing()
        if isinstance(encoder, NumericEncoder):
            had_missing = encoder.has_missing_indicator
        else:
            had_missing = None in encoder.categories
        is_large = len(table) >= _MIN_ROW_COUNT
        if (is_large and is_missing.all()) or (not had_missing and is_missing.mean() > 0.5):
            yield f"{prefix} it is empty in {is_missing.sum():,} of {len(table):,} rows"
        elif isinstance(encoder, NumericEncoder) and not is_missing.all():
            numbers = _parse_numbers(encoder, table)[~is_missing]
            z_scores = abs(numbers - encoder.mean) / encoder.scale
            is_far = np.median(z_scores) > 4 or np.mean(z_scores > MAX_Z_SCORE) > 0.05
            is_narrow = not encoder.is_binary and numbers.std() < encoder.scale / 30
            if is_far or (is_large and is_narrow and len(np.unique(numbers)) > 5):
                yield (
                    f"{prefix} its values, {numbers.min():g} to {numbers.max():g}, are far from "
                    f"the log's range (mean {encoder.mean:.4g}, scale {encoder.scale:.4g})"
                )


def _parse_numbers(encoder: NumericEncoder, table: Table) -> np.ndarray:
    column = table.get_column(encoder.column, encoder.notation)
    return column.parse_numbers(allow_yes_no=encoder.is_binary)


def _convert_category(value: Any) -> Any:
    """Return a JSON value that encodes as the same category as `value`."""
    parsed = parse_value(value)
    return normalize_text(value) if isinstance(value, str) or isinstance(parsed, str) else parsed
