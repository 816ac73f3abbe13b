"""Logged data with its spaces and names, from either a table or an `OfflineDataset`."""

import copy
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from gymnasium import spaces

from ..core import Catalog, NotApplicableError, OfflineDataset, unbroadcast_rows, validate_integer
from .checks.findings import Finding, check_dataset
from .design import SamplingDesign
from .encoding.encoder import Encoder
from .groups import Groups
from .log import BaselineColumn, Log
from .parsing.values import Label
from .positions import find_rankings

_MAX_ARMS = 1_000_000


@dataclass(frozen=True, eq=False)
class DescribedLog:
    """A dataset with the metadata that off-policy evaluation and simulation need.

    Attributes:
        dataset: The logged samples.
        observation_space: The space of the contexts.
        arms: The label of each action.
        outcome: The name of the reward or cost.
        is_cost: Whether reports show costs, which are the negated rewards.
        encoder: The encoder of the contexts, if they came from a table.
        design: The clusters and times of the samples.
        findings: The anomalies that the checks found.
        groups: The subgroups to report on.
        baseline: The column of the current policy's arms.
    """

    dataset: OfflineDataset
    observation_space: spaces.Box
    arms: list[Label]
    outcome: str = "reward"
    is_cost: bool = False
    encoder: Encoder | None = None
    design: SamplingDesign = SamplingDesign()  # noqa: RUF009 (It is immutable.)
    findings: tuple[Finding, ...] = ()
    groups: Groups | None = None
    baseline: BaselineColumn | None = None

    @classmethod
    def from_log(cls, log: Log | OfflineDataset, n_arms: int = 0) -> Self:
        """Wrap `log`. An `OfflineDataset` gets arms up to its highest action, at least `n_arms`."""
        dataset = log.dataset if isinstance(log, Log) else log
        if not isinstance(dataset, OfflineDataset):
            raise TypeError(f"log must be read_log's result or an OfflineDataset, got {type(log)}")
        if dataset.actions.ndim > 1:
            raise NotApplicableError("the log's actions are vectors, and this needs arms")
        if len(dataset) < 2:
            raise ValueError(f"the log must have at least 2 rows, got {len(dataset)}")
        if isinstance(log, Log):
            space = copy.deepcopy(log.observation_space)
            outcome = log.outcome or "reward"
            metadata = log.is_cost, log.schema.encoder, log.design, log.findings
            return cls(dataset, space, log.arms, outcome, *metadata, log.groups, log.baseline)
        n_arms = max(n_arms, int(dataset.actions.max()) + 1, *dataset.contexts.shape[1:-1])
        if dataset.arm_features is not None:
            n_arms = max(n_arms, len(dataset.arm_features))
        if dataset.masks is not None:
            n_arms = max(n_arms, dataset.masks.n_arms)
            dataset = replace(dataset, masks=replace(dataset.masks, n_arms=n_arms))
        validate_integer("the log's number of arms", n_arms, 1, _MAX_ARMS)
        bound = abs(unbroadcast_rows(dataset.contexts)).max(axis=0, initial=1).astype(np.float32)
        design = SamplingDesign(find_rankings(dataset))
        data = cls(dataset, spaces.Box(-bound, bound), list(range(n_arms)), design=design)
        findings = check_dataset(dataset, data.design, data.quoted_arms, data.feature_names)
        return replace(data, findings=tuple(findings))

    @property
    def action_space(self) -> spaces.Discrete:
        features = self.dataset.arm_features
        if features is not None and len(features) == len(self.arms):
            return Catalog(features)
        if self.dataset.positions is not None and self.dataset.contexts.ndim == 2:
            return Catalog(np.zeros((len(self.arms), 0)))
        return spaces.Discrete(len(self.arms))

    @property
    def quoted_arms(self) -> list[str]:
        return [repr(arm) for arm in self.arms]

    @property
    def feature_names(self) -> list[str]:
        if self.encoder is not None:
            return list(self.encoder.feature_names)
        return [f"x{index + 1}" for index in range(self.dataset.contexts[0].size)]

    @cached_property
    def mean_absolute_deviation(self) -> float:
        """The mean distance of the rewards from their mean."""
        return float(abs(self.dataset.rewards - self.dataset.rewards.mean()).mean())

    def list_messages(self, *severities: str) -> list[str]:
        """Return the messages of the findings that have one of `severities`."""
        return [finding.message for finding in self.findings if finding.severity in severities]
