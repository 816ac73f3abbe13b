"""Converting tables in memory to pandas: polars and Arrow frames, and lists of mappings."""

from collections.abc import Iterator, Mapping
from typing import Any

import pandas as pd

from .table import Table


def convert_to_table(source: Any) -> Table | None:
    """Return `source` as a table, or None if it is not a table in memory."""
    if isinstance(source, Table):
        return source
    if isinstance(source, pd.DataFrame):
        return Table("the DataFrame", source)
    if isinstance(source, list | tuple | Iterator):
        rows = list(source)
        for index, row in enumerate(rows):
            if not isinstance(row, Mapping):
                raise TypeError(f"a table's rows must be mappings, but row {index} is {type(row)}")
        # The object dtype keeps integers exact in a column with missing values.
        return Table("the list", pd.DataFrame(list(map(dict, rows)), dtype=object))
    if hasattr(source, "collect_schema") and hasattr(source, "collect"):  # A polars LazyFrame.
        source = source.collect()
    if hasattr(source, "to_arrow"):
        source = source.to_arrow()
    if hasattr(source, "column_names") and hasattr(source, "to_pandas"):
        return Table("the DataFrame", source.to_pandas(integer_object_nulls=True))
    return None
