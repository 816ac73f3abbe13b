"""The part of a schema that describes a catalog: its items' features, and the log's positions."""

import base64
from typing import Literal

import numpy as np
from pydantic import Field

from .encoding.column_encoders import FrozenModel
from .encoding.encoder import Encoder


class CatalogSchema(FrozenModel):
    """The field names are a stored format.

    Attributes:
        key: The item table's column of labels, or None if there was no item table.
        encoder: The encoder of the item table. Its constant is not among an arm's features.
        packed_features: The result of `pack_features`.
        position: The name of the log's column of positions, if it had one.
        first_position: The number of the first slot in files.
    """

    key: str | None = None
    encoder: Encoder = Encoder(parts=())
    packed_features: str = Field(default="", repr=False)
    position: str | None = None
    first_position: Literal[0, 1] = 1

    @property
    def feature_names(self) -> list[str]:
        return self.encoder.feature_names[:-1]

    def unpack_features(self, arm_count: int) -> np.ndarray:
        """Return the arms' features, of shape (arm_count, n_features)."""
        values = np.frombuffer(base64.b64decode(self.packed_features), "<f8")
        return values.reshape(arm_count, len(self.feature_names))


def pack_features(features: np.ndarray) -> str:
    """Return `features` as the Base64 text of little-endian doubles, row by row."""
    return base64.b64encode(features.astype("<f8").tobytes()).decode()
