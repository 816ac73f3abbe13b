"""Assembling a log's catalog from its item table and its column of positions."""

from typing import Any, NamedTuple

import numpy as np

from .catalog_schema import CatalogSchema, pack_features
from .io.table import Table
from .items import ItemTable
from .positions import parse_positions


class LogCatalog(NamedTuple):
    """What a catalog adds to a log. A field is None if the log lacks its source.

    Attributes:
        schema: The catalog's part of the schema.
        features: Shape (n_arms, n_features).
        positions: Each row's slot from 0, shape (n_rows,).
        unused_columns: Descriptions of the item table's columns that are not features.
    """

    schema: CatalogSchema | None
    features: np.ndarray | None
    positions: np.ndarray | None
    unused_columns: list[str]


def build_catalog(
    table: Table, position: str | None, items: ItemTable | None, categorical: list[str]
) -> LogCatalog:
    """Parse the column `position` of the log `table`, and encode `items`."""
    fields: dict[str, Any] = {}
    features = positions = None
    unused_columns = []
    if position is not None:
        column = table.get_column(position)
        positions, first_position = parse_positions(column)
        fields |= {"position": column.name, "first_position": first_position}
    if items is not None:
        encoder, features, names = items.fit_encoder(categorical)
        fields |= {"key": items.key, "encoder": encoder, "packed_features": pack_features(features)}
        unused_columns = [f"{name} (item table)" for name in names]
    return LogCatalog(
        CatalogSchema(**fields) if fields else None, features, positions, unused_columns
    )
