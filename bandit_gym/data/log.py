"""`Log`, the result of `read_log`."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from gymnasium import spaces

from ..core import OfflineDataset
from .checks.findings import Finding
from .design import SamplingDesign
from .encoding.unseen import UnseenCategories
from .groups import Groups
from .io.table import Table
from .parsing.values import Label, format_names
from .schema import LogSchema


class BaselineColumn(NamedTuple):
    """The `name` of a column with the current policy's arms, and their indices, (n_rows,)."""

    name: str
    actions: np.ndarray


@dataclass(frozen=True, eq=False)
class Log:
    """Logged data and its schema, as returned by `read_log`.

    Attributes:
        dataset: The encoded rows.
        schema: The arm labels and the encoder, for storing with an agent.
        unused_columns: The names of the columns that no argument of `read_log` selected.
        dropped_rows: The number of rows that `drop_incomplete` removed.
        passed_over: Descriptions of the skipped preamble rows and sheets of the file.
        design: Each row's cluster and time rank, if the log has them.
        findings: The anomalies behind `warnings`, each with its severity.
        groups: The subgroups that `evaluate` reports on, if `read_log` was given a `group`.
        baseline: The name of the `baseline` column of `read_log`, and its arm indices.
    """

    dataset: OfflineDataset
    schema: LogSchema
    unused_columns: list[str]
    dropped_rows: int
    passed_over: tuple[str, ...] = ()
    design: SamplingDesign = SamplingDesign()  # noqa: RUF009 (It is immutable.)
    findings: tuple[Finding, ...] = ()
    groups: Groups | None = None
    baseline: BaselineColumn | None = None

    @property
    def warnings(self) -> list[str]:
        """Messages about anomalies, such as a context column that is likely to be an outcome."""
        return [finding.message for finding in self.findings]

    @property
    def arms(self) -> list[Label]:
        """The user's label for each action."""
        return self.schema.arms

    @property
    def outcome(self) -> str | None:
        """The name of the reward or cost column."""
        return self.schema.outcome

    @property
    def is_cost(self) -> bool:
        """Whether the `outcome` column holds costs, which are negated in `dataset.rewards`."""
        return self.schema.is_cost

    @property
    def observation_space(self) -> spaces.Box:
        """The observation space to construct an agent with, of shape (n_features,)."""
        return self.schema.observation_space

    @property
    def action_space(self) -> spaces.Discrete:
        """The action space to construct an agent with, with one action for each arm."""
        return self.schema.action_space

    @property
    def feature_names(self) -> list[str]:
        """The name of each feature of an observation."""
        return self.schema.feature_names

    @property
    def unseen(self) -> UnseenCategories:
        """Counts, by column, of the categories outside the log that `encode` received.

        The first one in each column also issues a warning.
        """
        return self.schema.unseen

    def encode(self, row: Mapping[Any, Any] | pd.Series | pd.DataFrame | Table) -> np.ndarray:
        """Encode new rows with the encoder that was fitted to the logged rows.

        Args:
            row: A dict, a Series or a table with every context column. None is a missing value.

        Returns:
            A float32 array of shape (n_features,), or (n_rows, n_features) for a table.
        """
        return self.schema.encode(row)

    def account(self) -> str:
        """Return a summary of the context columns, and of the unused columns, rows and sheets."""
        lines = [
            f"Context: {format_names(self.schema.encoder.source_columns)}",
            f"Not used: {format_names(self.unused_columns, len(self.unused_columns))}",
        ]
        if (catalog := self.schema.catalog) is not None:
            lines.append(f"Arm features: {format_names(catalog.encoder.source_columns)}")
            if catalog.position is not None:
                lines.append(f"Positions: {catalog.position!r}, from {catalog.first_position}")
        if self.dropped_rows:
            outcome = "cost" if self.is_cost else "reward"
            lines.append(f"Rows dropped for a missing action or {outcome}: {self.dropped_rows:,}")
        if self.passed_over:
            lines.append(f"Skipped: {'; '.join(self.passed_over)}")
        return "\n".join(lines)
