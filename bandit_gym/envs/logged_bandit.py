"""A simulator fitted to the user's logged data."""

import hashlib
import pickle
import warnings
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import numpy as np

from ..core import OfflineDataset, validate_positive
from ..data.described_log import DescribedLog
from ..data.design import SamplingDesign
from ..data.log import Log
from ..data.reading import read_log
from ..evaluation.estimators.simulation import RewardSimulator
from .base import BanditEnv, Rounds
from .clicks import Clicks


class LoggedBandit(BanditEnv):
    """A semi-synthetic bandit: real contexts, with rewards from a model fitted to logged data.

    Regret is relative to that model, so it favors agents with a similar model. If the log has a
    mask, `info["action_mask"]` gives the arms that were available for the observation.

    Args:
        log: The result of `read_log`, an `OfflineDataset` with discrete actions, or a mapping of
            keyword arguments for `read_log`. By default, a small dataset from `Clicks-v0`.
        instance_seed: The seed of the split into offline and online rows.
        horizon: The number of online rounds.
        n_offline: The number of samples in `offline_dataset`; by default the whole offline pool.
        log_pool_share: The fraction of rows in the offline pool, which never appear online. With
            `cluster`, neither does the rest of their clusters.
        render_mode: None or "rgb_array".

    Attributes:
        arms: The label of each action.
        feature_names: The name of each element of an observation.
        logged_rows: The index in `log` of each sample of `offline_dataset`.
        online_rows: The indices in `log` of the online contexts.
        simulation: The reward model. Its `means` have shape (n_rows, n_arms).
    """

    def __init__(
        self,
        *,
        log: Log | OfflineDataset | dict[str, Any] | None = None,
        instance_seed: int = 0,
        horizon: int = 1000,
        n_offline: int | None = None,
        log_pool_share: float = 0.5,
        render_mode: str | None = None,
    ) -> None:
        if log is None:
            log = Clicks(n_arms=3, dim=6, click_rate=0.2, n_offline=2000).offline_dataset
        source = DescribedLog.from_log(read_log(**log) if isinstance(log, dict) else log)
        row_count = len(source.dataset)
        offline_fraction = validate_positive("log_pool_share", log_pool_share, 1)
        pool_size = min(max(1, round(offline_fraction * row_count)), row_count - 1)
        super().__init__(
            source.observation_space,
            source.action_space,
            instance_seed=instance_seed,
            horizon=horizon,
            n_offline=pool_size if n_offline is None else n_offline,
            render_mode=render_mode,
        )
        if self.n_offline > pool_size:
            raise ValueError(
                f"n_offline is {self.n_offline:,}, but only {pool_size:,} of the log's "
                f"{row_count:,} rows are held out for it; decrease it, or increase log_pool_share"
            )
        self.arms = source.arms
        self.feature_names = source.feature_names
        for message in source.list_messages("blocking"):
            warnings.warn(message, stacklevel=2)
        design = _select_design(source)
        digest = hashlib.sha256(pickle.dumps((source.dataset, source.arms, design), 5)).digest()
        self.simulation = _fit_simulator(_CacheKey(digest, source, design))
        self._contexts = source.dataset.contexts
        self._masks = source.dataset.masks
        rng = self.instance_stream("split")
        shuffled_rows = rng.permutation(row_count)
        if (clusters := design.clusters) is not None:
            ranks = rng.permutation(clusters.max() + 1)[clusters]
            shuffled_rows = shuffled_rows[np.argsort(ranks[shuffled_rows], kind="stable")]
            # The rest of the cluster that the split would divide is in neither part.
            last_rank = min(ranks[shuffled_rows[pool_size - 1]], ranks.max() - 1)
            pool_size = max(pool_size, int(np.sum(ranks <= last_rank)))
        self.logged_rows = shuffled_rows[: self.n_offline]
        self.online_rows = shuffled_rows[pool_size:]
        self.offline_dataset = source.dataset[self.logged_rows]

    def draw_rounds(self, rng: np.random.Generator, size: int) -> Rounds:
        rows = rng.choice(self.online_rows, size)
        masks = None if self._masks is None else self._masks[rows]
        return Rounds(self._contexts[rows], self.simulation.means[rows], masks=masks)

    def draw_noise(self, rng: np.random.Generator, rounds: Rounds) -> np.ndarray:
        return self.simulation.sample_rewards(rng, rounds.payoffs) - rounds.payoffs


@dataclass(frozen=True)
class _CacheKey:
    """A log that compares by content, because each trial of a study has a separate copy."""

    digest: bytes
    log: DescribedLog = field(compare=False)
    design: SamplingDesign = field(compare=False)


def _select_design(log: DescribedLog) -> SamplingDesign:
    """Return the design that the log's arguments specify; inference would change the stream."""
    design = log.design
    if design.times is None and log.dataset.masks is None:
        design = design._replace(times=np.zeros(len(log.dataset), np.int64))
    return design._replace(clusters=None) if design.has_inferred_clusters else design


@lru_cache(2)
def _fit_simulator(key: _CacheKey) -> RewardSimulator:
    return RewardSimulator(key.log.dataset, key.log.quoted_arms, key.design)
