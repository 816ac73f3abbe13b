"""`backtest`: replay evaluation of agents that keep learning (Li et al. 2011).

Rejection sampling first makes the logged actions uniform. The agent then sees the accepted samples
in sequence, and a sample counts as a step only if the agent selects the logged action. These steps
have the distribution of an online run.
"""

import copy
import math
import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import stdtrit
from tqdm.auto import tqdm

from ..core import OfflineDataset, create_rng, validate_integer
from ..core.agent_factory import AgentSource, build_agent, resolve_agent
from ..core.feedback import create_update_function
from ..data.described_log import DescribedLog
from ..data.log import Log
from .estimators.bounds import estimate_reward_bounds
from .estimators.intervals import CONFIDENCE_LEVEL
from .estimators.logging_policy import LoggingPolicy, infer_logging_policy
from .estimators.policy_value import PolicyValueEstimator, has_support
from .estimators.time_effects import infer_times
from .policy_adapter import (
    add_error_context,
    bind_mask,
    has_stateful_act,
    validate_action,
    validate_labels,
)

# Rejection sampling at the minimum propensity could reject every sample. So this fraction of an
# agent's actions may be under-sampled; importance weights correct their rewards.
_MAX_UNDERSAMPLED_FRACTION = 0.02


class Replay(NamedTuple):
    """One run's mean reward, its confidence interval and support, and each step's reward."""

    value: float
    low: float
    high: float
    effective_rows: float
    unsupported: float
    rewards: np.ndarray


@dataclass(frozen=True, eq=False, repr=False)
class Backtest:
    """The result of `backtest`. If the log has costs, every estimate is a cost.

    Attributes:
        replays: Each agent's runs, by label.
        supported_steps: The expected number of steps in one run.
        notes: The assumptions of the estimates, and anomalies in the log.
        is_valid: False if an anomaly makes every estimate unreliable.
    """

    replays: Mapping[str, list[Replay]]
    supported_steps: int
    notes: list[str]
    is_valid: bool = True

    def summary(self) -> pd.DataFrame:
        """Return a table with one row per agent.

        `value` is the mean reward over the agent's first `steps` steps, and `low` and `high` are
        its 95% confidence interval. `can_tell` and `unsupported` are as for `evaluate`.
        """
        rows = {label: _pool_replays(replays) for label, replays in self.replays.items()}
        table = pd.DataFrame.from_dict(rows, orient="index").rename_axis("agent")
        return table if self.is_valid else table.assign(can_tell=False)

    def __repr__(self) -> str:
        heading = f"The log supports about {self.supported_steps:,} steps."
        return "\n".join([heading, self.summary().to_string(), *self.notes])


def backtest(
    log: Log | OfflineDataset,
    agents: Mapping[str, AgentSource],
    *,
    seed: int = 0,
    feedback_every: int = 1,
    n_offline: int = 0,
    repeats: int = 3,
    progress: bool = True,
) -> Backtest:
    """Estimate by replay the mean reward of agents while they learn.

    The samples are replayed in the order of the log's `time`, or else in random order.

    Args:
        log: The result of `read_log`, or an `OfflineDataset` with discrete actions.
        agents: Classes, factories or import paths, by label, as for `compare`.
        seed: The seed for the order of the samples and for the agents.
        feedback_every: The number of steps between reward batches, as for `compare`.
        n_offline: The number of samples in each agent's offline dataset. They are not replayed.
        repeats: The number of runs per agent, each in a different order. The interval includes the
            variance between runs; with one run, it is conditional on that run.
        progress: Whether to show a progress bar in a terminal.

    Returns:
        Each agent's runs. `summary()` pools them.
    """
    validate_labels("agents", agents)
    factories = {label: resolve_agent(agent) for label, agent in agents.items()}
    data = DescribedLog.from_log(log)
    sample_count = len(data.dataset)
    seed = validate_integer("seed", seed)
    repeats = validate_integer("repeats", repeats, 1, 10_000)
    feedback_every = validate_integer("feedback_every", feedback_every, 1)
    n_offline = validate_integer("n_offline", n_offline, 0, sample_count - 2)
    design = infer_times(data.dataset, data.design)
    logging_policy = infer_logging_policy(data.dataset, data.quoted_arms, seed, design)
    threshold = _compute_acceptance_threshold(logging_policy.propensities)
    step_count = round(threshold * (sample_count - n_offline))
    horizon = max(step_count, 1)

    rng = create_rng(seed, "backtest")
    replays = {label: list[Replay]() for label in agents}
    spaces = data.observation_space, data.action_space
    total = repeats * len(agents) * (sample_count - n_offline)
    with tqdm(total=total, unit="row", leave=False, disable=None if progress else True) as bar:
        for _ in range(repeats):
            # Shuffle, because the file may be sorted by any column.
            order = rng.permutation(sample_count)
            if data.design.times is not None:
                order = order[np.argsort(data.design.times[order], kind="stable")]
            offline, indices = np.split(order, [n_offline])
            accepted = rng.random(len(indices)) * logging_policy.propensities[indices] < threshold
            run_seed = int(rng.integers(2**31))
            for label, factory in factories.items():
                bar.set_description(label)
                with add_error_context(label):
                    agent = build_agent(factory, *spaces, data.dataset[offline], run_seed, horizon)
                    actions = _run_replay(
                        agent, data, logging_policy, indices[accepted], feedback_every, bar.update
                    )
                bar.update(int((~accepted).sum()))
                replay = _score_replay(data, logging_policy, threshold, indices, accepted, actions)
                replays[label].append(replay)
    if feedback_every > horizon:
        warnings.warn(
            f"the log supports about {step_count:,} steps, fewer than "
            f"feedback_every={feedback_every}, so the agents receive no rewards",
            stacklevel=2,
        )
    notes = logging_policy.notes + [finding.message for finding in data.findings]
    return Backtest(replays, step_count, notes, not data.list_messages("blocking"))


def _compute_acceptance_threshold(propensities: np.ndarray) -> float:
    """Return the highest propensity that under-samples at most `_MAX_UNDERSAMPLED_FRACTION`."""
    weights = np.sort(1 / propensities)
    clipped_mass = np.cumsum(weights[::-1])[::-1] - weights * np.arange(len(weights), 0, -1)
    return float(1 / weights[(clipped_mass <= _MAX_UNDERSAMPLED_FRACTION * weights.sum()).argmax()])


def _run_replay(
    agent: Any,
    log: DescribedLog,
    logging_policy: LoggingPolicy,
    indices: np.ndarray,
    feedback_every: int,
    report_progress: Callable[[int], Any],
) -> np.ndarray:
    """Return the agent's action for each of `indices`, updating it where that matches the log."""
    dataset = log.dataset
    update_agent = create_update_function(agent, feedback_every)
    # Online, `act` is called once per step. If it changes the agent, query a copy first.
    is_stateful = len(indices) > 0 and has_stateful_act(agent, dataset.contexts[indices[:100]])
    act = bind_mask(agent.act)
    actions = []
    logged = dataset.actions[indices].tolist(), dataset.rewards[indices].tolist()
    for index, logged_action, reward in zip(indices, *logged, strict=True):
        observation = dataset.contexts[index].copy()
        mask = _get_mask(log, logging_policy, index)
        query = bind_mask(copy.deepcopy(agent).act) if is_stateful else act
        actions.append(validate_action(query(observation, mask), len(log.arms)))
        if actions[-1] == logged_action:
            if is_stateful:
                act(observation, mask)
            update_agent(observation, logged_action, reward)
        report_progress(1)
    return np.array(actions, np.int64)


def _get_mask(log: DescribedLog, logging_policy: LoggingPolicy, index: int) -> np.ndarray | None:
    """Return the arms that were available for one sample, shape (n_arms,), or None for all."""
    masks = log.dataset.masks
    if masks is None and not logging_policy.periods:
        return None
    mask = np.ones(len(log.arms), bool) if masks is None else masks[index]
    for arm, period in logging_policy.periods.items():
        mask[arm] &= period.get_mask(index)
    return mask


def _score_replay(
    log: DescribedLog,
    logging_policy: LoggingPolicy,
    threshold: float,
    indices: np.ndarray,
    accepted: np.ndarray,
    actions: np.ndarray,
) -> Replay:
    """Estimate a run's mean reward from its `actions` on the samples `indices[accepted]`."""
    steps = np.flatnonzero(accepted)[actions == log.dataset.actions[indices[accepted]]]
    outcomes = 0 - log.dataset.rewards if log.is_cost else log.dataset.rewards
    weights = np.zeros(len(indices))
    weights[steps] = 1 / np.minimum(logging_policy.propensities[indices[steps]], threshold)
    rows = indices[accepted]
    is_unsupported = logging_policy.find_unsupported(rows, actions)
    # An agent that takes no mask can select an arm that was not available.
    if log.dataset.masks is not None:
        is_unsupported |= ~log.dataset.masks.select_rows(rows).is_available(actions)
    for arm, period in logging_policy.periods.items():
        is_unsupported |= (actions == arm) & ~period.get_mask(rows)
    clusters = log.design.clusters
    estimator = PolicyValueEstimator(
        outcomes[indices],
        weights,
        known_unsupported_fraction=is_unsupported.sum() / max(len(actions), 1),
        reward_bounds=estimate_reward_bounds(outcomes),
        clusters=None if clusters is None else clusters[indices],
    )
    mean = estimator.estimate_value()
    support = estimator.effective_sample_size, estimator.unsupported_fraction
    return Replay(mean.value, *mean.compute_interval(), *support, outcomes[indices[steps]])


def _pool_replays(replays: list[Replay]) -> dict[str, Any]:
    """Return one row of `Backtest.summary`.

    The runs share their samples, so averaging does not reduce the sampling error. The error from
    the variance between runs is added to it in quadrature.
    """
    statistics = [(r.value, r.low, r.high, r.effective_rows, r.unsupported) for r in replays]
    value, low, high, effective_sample_size, unsupported = np.mean(statistics, axis=0)
    if len(replays) > 1:
        standard_error = np.std([r.value for r in replays], ddof=1) / math.sqrt(len(replays))
        margin = standard_error * stdtrit(len(replays) - 1, (1 + CONFIDENCE_LEVEL) / 2)
        low = value - math.hypot(value - low, margin)
        high = value + math.hypot(high - value, margin)
    steps = round(np.mean([len(replay.rewards) for replay in replays]))
    row = {"value": value, "low": low, "high": high, "steps": steps, "unsupported": unsupported}
    return row | {"can_tell": has_support(effective_sample_size, unsupported)}
