"""The part of a log that serving needs: the context encoder and the arm labels."""

import warnings
from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from gymnasium import spaces
from pydantic import Field

from ..core import Catalog, validate_format_version
from .catalog_schema import CatalogSchema, pack_features
from .encoding.column_encoders import FrozenModel
from .encoding.encoder import Encoder
from .encoding.unseen import UnseenCategories
from .io.frames import convert_to_table
from .io.table import Table
from .labels import ArmIndex
from .parsing.values import Label

FORMAT_VERSION = 3


class LogSchema(FrozenModel):
    """The arm labels, context encoder and column names of a log, without its rows.

    Attributes:
        arms: The user's label for each action.
        encoder: The encoder from a row to an observation.
        action: The name of the action column. None in a schema of format version 1.
        outcome: The name of the reward or cost column. None in a schema of format version 1.
        is_cost: Whether the `outcome` column holds costs, which are negated to give rewards.
        catalog: The arms' features and the positions, if the log had either.
    """

    arms: list[Label] = Field(min_length=1)
    encoder: Encoder
    action: str | None = None
    outcome: str | None = None
    is_cost: bool = False
    catalog: CatalogSchema | None = None

    @cached_property
    def observation_space(self) -> spaces.Box:
        """The observation space to construct an agent with, of shape (n_features,)."""
        return self.encoder.create_observation_space()

    @cached_property
    def action_space(self) -> spaces.Discrete:
        """The action space to construct an agent with: a `Catalog` if there is a `catalog`."""
        if self.catalog is None:
            return spaces.Discrete(len(self.arms))
        return Catalog(self.catalog.unpack_features(len(self.arms)))

    @cached_property
    def arm_index(self) -> ArmIndex:
        """The lookup of arms by name."""
        return ArmIndex(self.arms)

    @property
    def feature_names(self) -> list[str]:
        """The name of each feature of an observation."""
        return list(self.encoder.feature_names)

    @cached_property
    def unseen(self) -> UnseenCategories:
        """Counts of the categories outside the log that `encode` received in this process."""
        return UnseenCategories()

    def encode(self, row: Mapping[Any, Any] | pd.Series | pd.DataFrame | Table) -> np.ndarray:
        """Encode one row, or each row of a table, as an observation.

        An unseen category sets no indicator, and is counted in `unseen`. The first one in each
        column also issues a warning.

        Args:
            row: A dict, a Series or a table with every context column. None is a missing value.

        Returns:
            A float32 array of shape (n_features,), or (n_rows, n_features) for a table.
        """
        reported_count = len(self.unseen.counts)
        if isinstance(row, Mapping):
            encoded = self.encoder.encode_row(row, self.unseen)
        elif isinstance(row, pd.Series):
            encoded = self.encoder.encode_row(row.to_dict(), self.unseen)
        elif (table := convert_to_table(row)) is not None:
            encoded = self.encoder.encode_table(table, self.unseen)
        else:
            raise TypeError(f"row must be a dict, a Series or a DataFrame, got {type(row)}")
        if len(self.unseen.counts) > reported_count:
            unreported = UnseenCategories(dict(list(self.unseen.counts.items())[reported_count:]))
            message = f"{unreported}. They set no indicator; further ones are counted in `unseen`"
            warnings.warn(message, stacklevel=2)
        return encoded

    def encode_table(self, table: Table) -> tuple[np.ndarray, UnseenCategories]:
        """Encode a table without issuing warnings or updating `unseen`.

        Args:
            table: The result of `read_table`.

        Returns:
            The observations, of shape (n_rows, n_features), and the table's unseen categories.
        """
        unseen = UnseenCategories()
        return self.encoder.encode_table(table, unseen), unseen

    def replace_arms(self, arms: list[Label], action_space: spaces.Space) -> "LogSchema":
        """Return a copy with other arms.

        Args:
            arms: The labels.
            action_space: Their space. Unless it is a `Catalog`, the copy has no `catalog`.
        """
        catalog = None
        if self.catalog is not None and isinstance(action_space, Catalog):
            packed = pack_features(action_space.arm_features)
            catalog = self.catalog.model_copy(update={"packed_features": packed})
        fields: dict[str, Any] = {name: getattr(self, name) for name in LogSchema.model_fields}
        fields |= {"arms": arms, "catalog": catalog}
        return LogSchema(**fields)

    def to_dict(self) -> dict[str, Any]:
        """Return the schema as a JSON-serializable dict, in the oldest format that holds it."""
        fields = self.model_dump(mode="json", by_alias=True)
        parts = fields["encoder"]["parts"]
        if self.catalog is None:
            del fields["catalog"]
        if self.catalog or any(part.get("rare_categories") for part in parts):
            return {"format_version": FORMAT_VERSION, **fields}
        for part in parts:
            part.pop("rare_categories", None)
        return {"format_version": 2, **fields}

    @classmethod
    def from_dict(cls, saved: Mapping[str, Any]) -> "LogSchema":
        """Restore a schema from its serialized form.

        Args:
            saved: The result of `to_dict`, from this release or an earlier one.
        """
        fields = dict(saved)
        version = fields.pop("format_version", None)
        # Format version 1 lacks `action`, `outcome` and `is_cost`, and versions 1 and 2 lack
        # `rare_categories` and `catalog`. They take their defaults.
        validate_format_version("the schema", version, FORMAT_VERSION)
        return cls.model_validate(fields)
