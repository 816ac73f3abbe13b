"""Conservative exploration around any agent (after Wu et al. 2016 and Kazerouni et al. 2017)."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from gymnasium import Space

from bandit_gym.core import (
    Floor,
    NotApplicableError,
    OfflineDataset,
    Problem,
    Shape,
    create_rng,
    validate_boolean,
    validate_finite_array,
    validate_integer,
    validate_number,
)

from ..core.action_selection import Decisions, sample_actions
from ..state import StorageKeys
from .adaptive import AdaptiveTransfer
from .floor_ledger import FloorLedger
from .wrapper import AgentWrapper


class Conservative(AgentWrapper):
    """Follows `base` only while each group's mean reward stays within `max_loss` of a baseline's.

    It is the floor of `decide --max-loss`. The offline dataset trains `base`, but only the rewards
    of this agent's own decisions loosen the floor. A study reports whether the floor was violated.

    Args:
        baseline: An arm's index, or a function from an observation to one.
        max_loss: The allowed mean loss per decision, in units of reward.
        group: The index or indices of the features that define a group, or a function from an
            observation to its group's name.
        reward_range: The lowest and the highest reward. By default those seen so far, in the
            offline dataset or online.
        enforce: If false, it always follows `base`, so that a study counts the violations of that.
        base: The class of the agent that proposes arms.
        **settings: Keyword arguments for `base`.
    """

    type_id = "Conservative"
    pretrains_learner = True
    shapes = (Shape.CONTEXT, Shape.ARM_FEATURES)
    storage_keys = StorageKeys(ledger="ledger", extremes="extremes", center="center")
    hyperparameter_keys = StorageKeys(max_loss="max_loss")

    def __init__(
        self,
        observation_space: Space,
        action_space: Space,
        offline_dataset: OfflineDataset | None = None,
        *,
        baseline: int | Callable[[np.ndarray], int] = 0,
        max_loss: float = 0.05,
        group: int | Sequence[int] | Callable[[np.ndarray], Any] = (),
        reward_range: tuple[float, float] | None = None,
        enforce: bool = True,
        base: Callable[..., Any] = AdaptiveTransfer,
        **settings: Any,
    ) -> None:
        super().__init__(observation_space, action_space, offline_dataset, base=base, **settings)
        # The learner has the same seed, and the floor's draws must be independent of its draws.
        self.rng = create_rng(int(self.rng.integers(2**63)), "floor")
        self.arm_registry.forces_exploration = False
        self.baseline = baseline if callable(baseline) else self._validate_baseline(baseline)
        self.max_loss = validate_number("max_loss", max_loss, 0)
        self.enforce = validate_boolean("enforce", enforce)
        self.group: Any = group
        if not callable(group):
            max_index = int(np.prod(self.problem.observation_shape)) - 1
            self.group = [validate_integer("group", i, 0, max_index) for i in np.ravel(group)]
        self.ledger = FloorLedger()
        self.extremes = np.array([np.inf, -np.inf])
        self.center: float | None = None
        self._is_range_declared = reward_range is not None
        if reward_range is not None:
            bounds = validate_finite_array("reward_range", reward_range).astype(float)
            if bounds.shape != (2,) or bounds[0] >= bounds[1]:
                raise ValueError(f"reward_range must be (low, high), got {reward_range!r}")
            self.extremes = bounds
        self._extend_range(offline_dataset.rewards if offline_dataset else np.zeros(0))

    def select_baseline(self, obs: np.ndarray) -> int:
        """Return the baseline's arm for `obs`."""
        return self._validate_baseline(
            self.baseline(obs) if callable(self.baseline) else self.baseline
        )

    def find_group(self, obs: np.ndarray) -> str:
        """Return the name of the group of `obs`."""
        return str(self.group(obs) if callable(self.group) else obs.ravel()[self.group].tolist())

    def batch_probabilities(self, observations: Any, *, mask: Any = None) -> np.ndarray:
        observations, masks = self._validate_batch(observations, mask)
        return self._mix_policies(observations, masks, 0)[0]

    def decide(self, observations: Any, *, mask: Any = None, holdout: float = 0.0) -> Decisions:
        """Select an arm for each observation, and keep the floor at every row of the batch.

        Args:
            observations: A batch of n_samples observations.
            mask: Booleans of shape (n_arms,) or (n_samples, n_arms), true for the available arms.
            holdout: The probability that a row gets the baseline's arm, whatever `base` selects.
        """
        observations, masks = self._validate_batch(observations, mask)
        holdout = validate_number("holdout", holdout, 0, 1)
        self._get_learner_method("prepare_batch")(observations, mask=masks)
        probabilities, is_baseline = self._mix_policies(observations, masks, holdout)
        held_out = self.rng.random(len(masks)) < holdout
        draws = self.rng.random(len(masks))
        decisions = Decisions(*sample_actions(probabilities, is_baseline, 0.0, held_out, draws))
        decisions.held_out = held_out
        is_departure = decisions.actions != is_baseline.argmax(axis=1)
        decisions.propensities[:] = (1 - holdout) * decisions.propensities + holdout * ~is_departure
        departures = (1 - holdout) * (1 - probabilities[is_baseline])
        for row in zip(observations, decisions.actions, departures, is_departure, strict=True):
            self._record_decision(*row)
        return decisions

    def _select_action(self, obs: np.ndarray, mask: np.ndarray | None) -> int:
        baseline = self._select_available_baseline(obs, mask)
        proposal = int(super()._select_action(obs, mask))
        probability = self._compute_shares(obs[None], np.ones(1))[0] * (proposal != baseline)
        is_departure = self.rng.random() < probability
        action = proposal if is_departure else baseline
        self._record_decision(obs, action, probability, is_departure)
        return action

    def _compute_act_probabilities(
        self, obs: np.ndarray, mask: np.ndarray, draws: int
    ) -> np.ndarray:
        share = self._compute_shares(obs[None], np.ones(1))[0]
        probabilities = share * super()._compute_act_probabilities(obs, mask, draws)
        probabilities[self._select_available_baseline(obs, mask)] += 1 - share
        return probabilities

    def _batch_chances(self, observations: np.ndarray, masks: np.ndarray) -> np.ndarray:
        raise NotApplicableError("Conservative selects one arm for each row, and cannot rank arms")

    def _mix_policies(
        self, observations: np.ndarray, masks: np.ndarray, holdout: float
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the probabilities outside the holdout, and a mask of the baseline's arms."""
        baselines = np.fromiter(map(self._select_available_baseline, observations, masks), int)
        is_baseline = baselines[:, None] == np.arange(self.problem.n_arms)
        policy = super()._batch_chances(observations, masks)
        departures = (1 - holdout) * (policy * ~is_baseline).sum(axis=1)
        shares = self._compute_shares(observations, departures)[:, None]
        return shares * policy + (1 - shares) * is_baseline, is_baseline

    def _compute_shares(self, observations: np.ndarray, departures: np.ndarray) -> np.ndarray:
        """Return each row's probability of following `base`, of shape (n_samples,)."""
        groups = np.array(list(map(self.find_group, observations)))
        shares = np.full(len(groups), float(not self.enforce))
        names = set(groups.tolist())
        if self.enforce and (floor := self._create_floor(names)):
            for name in names:
                rows = groups == name
                state = self.ledger.get_state(name)
                surplus = floor.compute_surplus(state)
                shares[rows] = floor.compute_agent_shares(state, departures[rows], surplus)
        return shares

    def _record_decision(
        self, obs: np.ndarray, action: int, probability: float, is_departure: bool
    ) -> None:
        group = self.find_group(obs)
        floor = self._create_floor({group}) if is_departure else None
        loss = floor.get_loss_bound(self.ledger.get_state(group)) if floor else None
        self.ledger.add_decision(obs, action, group, probability, loss)

    def _learn(self, obs: np.ndarray, action: Any, reward: float) -> None:
        super()._learn(obs, action, reward)
        self._record_rewards(obs[None], [action], np.array([reward]))

    def _learn_batch(self, batch: OfflineDataset) -> None:
        if not hasattr(self.learner, "update_batch"):
            return super()._learn_batch(batch)
        self.learner.update_batch(batch.contexts, batch.actions, batch.rewards)
        self._record_rewards(batch.contexts, batch.actions, batch.rewards)

    def _record_rewards(self, observations: np.ndarray, actions: Any, rewards: np.ndarray) -> None:
        self._extend_range(rewards)
        for row in zip(observations, actions, rewards, strict=True):
            self.ledger.add_reward(*row)
        if floor := self._create_floor(set()):
            self.ledger.update_states(floor)

    def _grow(self, problem: Problem) -> None:
        self._get_learner_method("add_arm")()  # Its forced exploration is then under the floor.

    def _extend_range(self, rewards: np.ndarray) -> None:
        if len(rewards) and not self._is_range_declared:
            low, high = self.extremes
            self.extremes = np.array([min(low, rewards.min()), max(high, rewards.max())])
        if self.center is None and self.extremes[0] < self.extremes[1]:
            self.center = float(np.mean(rewards if len(rewards) > 1 else self.extremes))

    def _create_floor(self, groups: set[str]) -> Floor | None:
        """Return the floor over the known groups and `groups`, or None without a reward range."""
        if self.center is None:
            return None
        low, high = self.extremes.tolist()
        group_count = len(groups.union(self.ledger.groups)) or 1
        is_certain = self._is_range_declared or Floor.is_binary(low, high)
        return Floor(self.max_loss, low, high, self.center, group_count, is_certain)

    def _select_available_baseline(self, obs: np.ndarray, mask: np.ndarray | None) -> int:
        baseline = self.select_baseline(obs)
        if mask is not None and not mask[baseline]:
            raise ValueError(f"the baseline's arm {baseline} is masked or retired")
        return baseline

    def _validate_baseline(self, arm: Any) -> int:
        return validate_integer("baseline", arm, 0, self.problem.n_arms - 1)
