"""The base class of agents: validation, masks, tie-breaking, batches, new arms and saving."""

import copy
import math
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from os import PathLike
from pathlib import Path
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from gymnasium import Space

from bandit_gym.core import (
    MAX_MAGNITUDE,
    Candidates,
    Estimates,
    NotApplicableError,
    OfflineDataset,
    Problem,
    Shape,
    create_rng,
    validate_array_size,
    validate_integer,
    validate_number,
)

from ..serialization.archive import write_archive
from ..serialization.config import bind_arguments
from ..serialization.header import build_header, encode_catalog
from ..state import Stateful, StorageKeys, Stored, Upgrades, add_prefix
from ..state.type_ids import is_builtin
from .action_selection import Decisions, estimate_probabilities, find_unique_argmax, sample_actions
from .arm_registry import ArmRegistry
from .availability import count_available_arms, resolve_batch_masks, resolve_mask
from .ranking import Stage, compute_slot_probabilities, compute_stages, sample_ranking
from .validation import (
    flatten_rankings,
    reject_ball_context,
    resolve_arms,
    validate_observation,
    validate_observations,
)

if TYPE_CHECKING:
    from bandit_gym import LogSchema

_EMPTY_DATASET = OfflineDataset(np.zeros(0), np.zeros(0), np.zeros(0))
# Monte Carlo draws for each observation in the default `_batch_chances`.
_DRAWS_PER_OBSERVATION = 256
# A batch is processed in chunks of at most this many rows, and of about this many array elements.
_CHUNK_ROWS = 4096
_CHUNK_ELEMENTS = 2**18


def _add_arm_registry(agent: "Agent", stored: Stored) -> Stored:
    """Upgrade to version 2, which can add and retire arms."""
    registry_arrays = add_prefix("roster", agent.arm_registry.state())
    return Stored(stored.arrays | registry_arrays, stored.attributes)


class Agent(Stateful):
    """The base class of agents.

    A subclass supplies `_scores` (on the unit ball, `_maximiser`), `_learn` and `state_names`; the
    other hooks are optional. Hooks receive validated input, with observations in float64, and
    must not modify it. An agent whose `shapes` lack `Shape.CATALOG` treats a `Catalog` as any
    `Discrete` space. In the others, the hooks that predict receive `problem.attach_arms` of the
    observations, and return one value for each candidate.

    Args:
        observation_space: A Box of context vectors, or of matrices with a row for each arm.
        action_space: `Discrete(K)`, a `Catalog` or a `UnitBall`.
        offline_dataset: The logged data to start from, if any.
        seed: The seed of all the agent's randomness.

    Attributes:
        settings: The constructor arguments after the spaces and the offline dataset.
        schema: The feature encoder and the arm labels, once assigned or passed to `save`.
        attachments: Named arrays that are saved and loaded with the agent, which never reads them.
            `bandit-gym learn` records the processed decisions there.
    """

    type_id = "Agent"
    storage_keys = StorageKeys(arm_registry="roster", rng="rng")
    upgrades: ClassVar[Upgrades] = (_add_arm_registry,)
    # Whether actions on the unit ball can depend on the observation, unlike `_maximiser`.
    _supports_ball_context: ClassVar[bool] = False
    shapes: ClassVar[tuple[Shape, ...]] = (Shape.CONTEXT, Shape.ARM_FEATURES, Shape.BALL)
    settings: dict[str, Any]
    schema: "LogSchema | None" = None
    attachments: Mapping[str, np.ndarray] = MappingProxyType({})

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        agent = super().__new__(cls)
        agent.settings = bind_arguments(cls, args, kwargs)
        return agent

    def __init__(
        self,
        observation_space: Space,
        action_space: Space,
        offline_dataset: OfflineDataset | None = None,
        *,
        seed: int | None = None,
    ) -> None:
        problem = Problem(observation_space, action_space)
        if problem.shape not in self.shapes:
            problem = problem.without_catalog()
        if problem.shape not in self.shapes:
            raise NotApplicableError(
                f"{type(self).__name__} does not support {problem.shape.value}; LinUCB and LinTS do"
            )
        self._set_problem(problem)
        self.rng = create_rng(None if seed is None else validate_integer("seed", seed), "agent")
        self._validate_dataset(offline_dataset)
        if not (problem.has_arms or self._supports_ball_context):
            reject_ball_context(type(self).__name__, problem, offline_dataset)
        self.arm_registry = ArmRegistry(problem.n_arms, not problem.has_candidates)

    def act(self, obs: Any, *, mask: Any = None) -> Any:
        """Select an action: an arm's index, or a point of the unit ball.

        Args:
            obs: One observation.
            mask: Booleans of shape (n_arms,), true for the available arms. With a `Catalog`, it
                may be a list of their indices.
        """
        obs = validate_observation(obs, self.problem.observation_shape)
        if self.problem.has_candidates:
            arms = np.flatnonzero(self._resolve_mask(mask))
            obs = self.problem.attach_arms(obs, arms)
            return int(arms[self._select_action(obs, np.ones(len(arms), bool))])
        if mask is None and not self.arm_registry.has_changed:
            return self._select_action(obs, None)
        if len(self.arm_registry.get_forced_arms(1)):
            return self.decide(obs[None], mask=self._resolve_mask(mask)).actions.item()
        return self._select_action(obs, self._resolve_mask(mask))

    def decide(self, observations: Any, *, mask: Any = None, holdout: float = 0.0) -> Decisions:
        """Select an arm for each observation, by sampling from `batch_probabilities`.

        Args:
            observations: A batch of n_samples observations.
            mask: Booleans of shape (n_arms,) or (n_samples, n_arms), true for the available arms.
                With a `Catalog`, it may be a list of their indices, or one list for each row.
            holdout: The probability that a row's arm is drawn uniformly from its available arms.

        Returns:
            The pair `actions, propensities`, each of shape (n_samples,). Its attribute `held_out`
            marks the rows of the holdout.
        """
        observations, masks = self._validate_batch(observations, mask)
        holdout = validate_number("holdout", holdout, 0, 1)
        sample_count = len(observations)
        self._prepare_batch(observations, masks)
        rng = copy.deepcopy(self.rng)  # `self.rng` advances only once all probabilities are known.
        decisions = Decisions(np.empty(sample_count, np.int64), np.empty(sample_count))
        decisions.held_out = rng.random(sample_count) < holdout
        uniform_draws = rng.random(sample_count)
        for rows, candidates, (stage,) in self._iterate_stages(observations, masks, 1):
            columns, decisions.propensities[rows] = sample_actions(
                stage.probabilities,
                stage.masks,
                holdout,
                decisions.held_out[rows],
                uniform_draws[rows],
            )
            decisions.actions[rows] = candidates.select_arms(columns)
        self.rng.bit_generator.state = rng.bit_generator.state
        return decisions

    def rank_arms(
        self, observations: Any, top_k: int, *, mask: Any = None, holdout: float = 0.0
    ) -> Decisions:
        """Select `top_k` distinct arms for each observation, by sampling a ranking.

        Args:
            observations: A batch of n_samples observations.
            top_k: The number of slots. Each row must have at least this many available arms.
            mask: As for `decide`.
            holdout: The probability that a row's whole ranking is drawn uniformly.

        Returns:
            The pair `actions, propensities`, each of shape (n_samples, top_k). A propensity is the
            probability that this arm is in this slot, whatever the other slots hold. The attribute
            `held_out` marks the rows of the holdout.
        """
        observations, masks = self._validate_batch(observations, mask)
        top_k = self._validate_top_k(top_k, masks)
        holdout = validate_number("holdout", holdout, 0, 1)
        shape = len(observations), top_k
        self._prepare_batch(observations, masks)
        rng = copy.deepcopy(self.rng)
        decisions = Decisions(np.empty(shape, np.int64), np.empty(shape))
        decisions.held_out = rng.random(len(observations)) < holdout
        uniform_draws = rng.random(shape)
        for rows, candidates, stages in self._iterate_stages(observations, masks, top_k):
            columns = sample_ranking(stages, decisions.held_out[rows], uniform_draws[rows])
            marginals = np.take_along_axis(
                compute_slot_probabilities(stages), columns[..., None], 2
            )
            uniform = holdout / candidates.masks.sum(axis=1)
            decisions.propensities[rows] = (
                ((1 - holdout) * marginals[..., 0] + uniform).clip(0, 1).T
            )
            decisions.actions[rows] = candidates.select_arms(columns).T
        self.rng.bit_generator.state = rng.bit_generator.state
        return decisions

    def update(self, obs: Any, action: Any, reward: Any) -> None:
        """Update the agent with any past decision. Rewards may be delayed and in any order.

        Args:
            obs: The observation that the decision was made for.
            action: The selected action.
            reward: The observed reward.
        """
        if not (isinstance(reward, float) and -MAX_MAGNITUDE <= reward <= MAX_MAGNITUDE):
            reward = validate_number("reward", reward)
        action = self.problem.checked_action(action)
        if self.arm_registry.labels:
            obs = self.arm_registry.pad_arm_features(obs, action, self.problem)
        self._learn(validate_observation(obs, self.problem.observation_shape), action, reward)
        if self.arm_registry.labels:
            self.arm_registry.count_rewards([action])

    def update_batch(
        self,
        observations: Any,
        actions: Any,
        rewards: Any,
        *,
        labels: bool = False,
        positions: Any = None,
    ) -> None:
        """Apply `update` to each sample in order. If any sample is invalid, none is applied.

        Args:
            observations: A batch of n_samples observations.
            actions: The n_samples selected actions. With a `schema`, arms may be given by label.
            rewards: The observed rewards, of shape (n_samples,).
            labels: Whether numbers in `actions` are labels. It matters only where a label equals
                another arm's index, as with the labels 1, 2 and 3: numbers are then indices unless
                this is true.
            positions: With a `Catalog`, the slot in which each arm was shown, from 0. Without it,
                `actions` and `rewards` may have shape (n_samples, top_k), as from `rank_arms`.
        """
        observations, actions, rewards, positions = flatten_rankings(
            self.problem, observations, actions, rewards, positions
        )
        actions = self._resolve_arms(actions, labels) if self.problem.has_arms else actions
        if self.arm_registry.labels:
            observations = self.arm_registry.pad_arm_features(observations, actions, self.problem)
        batch = OfflineDataset(observations, actions, rewards, positions=positions)
        batch = self._validate_dataset(batch)
        if len(batch):
            self._resolve_hook("_learn_batch", depends_on="_learn")(batch)
            if self.arm_registry.labels:
                self.arm_registry.count_rewards(batch.actions)

    def scores(self, obs: Any, *, rng: np.random.Generator | None = None) -> np.ndarray:
        """Return the (n_arms,) scores that `act` would now draw for `obs`, without side effects.

        Args:
            obs: One observation.
            rng: A generator to draw from, and to advance. An agent that contains this one passes
                its own, because the default draw repeats until this agent acts.
        """
        scores = self._scores(self._validate_query(obs), rng or copy.deepcopy(self.rng))
        return np.where(self.arm_registry.retired, -np.inf, scores)

    def estimates(self, obs: Any) -> Estimates:
        """Return each arm's expected reward for `obs` and its uncertainty, without side effects."""
        return Estimates(*self._estimates(self._validate_query(obs)))

    def batch_estimates(self, observations: Any) -> Estimates:
        """Return `estimates` for all `observations`, as arrays of shape (n_samples, n_arms)."""
        self.problem.require_arms("give values for")
        batch = validate_observations(observations, self.problem.observation_shape)
        validate_array_size("rows × arms", 2 * len(batch), self.problem.n_arms)
        hook = self._resolve_hook("_batch_estimates", depends_on="_estimates")
        estimates = np.empty((2, len(batch), self.problem.n_arms))
        chunk_size = min(
            _CHUNK_ROWS, 1 + _CHUNK_ELEMENTS // self.problem.n_arms // self.problem.dim
        )
        for start in range(0, len(batch), chunk_size):
            rows = slice(start, start + chunk_size)
            estimates[:, rows] = hook(self.problem.attach_arms(batch[rows].astype(np.float64)))
        return Estimates(*estimates)

    def prepare_batch(self, observations: Any, *, mask: Any = None) -> None:
        """Do the learning that `decide` would do first, for a caller that draws the arms itself.

        Args:
            observations: A batch of n_samples observations.
            mask: As for `decide`.
        """
        self._prepare_batch(*self._validate_batch(observations, mask))

    def probabilities(self, obs: Any, *, mask: Any = None, draws: int = 1000) -> np.ndarray:
        """Return the (n_arms,) action probabilities of `act`, without side effects.

        Args:
            obs: One observation.
            mask: As for `act`.
            draws: The number of Monte Carlo draws of random scores. The first is the draw that
                `act` makes next, so the arm that it selects never has probability 0.
        """
        self.problem.require_arms("give values for")
        obs = validate_observation(obs, self.problem.observation_shape)
        draws = validate_integer("draws", draws, 1)
        validate_array_size("draws × arms", draws, self.problem.n_arms)
        if self.problem.has_candidates:
            arms = np.flatnonzero(self._resolve_mask(mask))
            obs = self.problem.attach_arms(obs, arms)
            probabilities = self._compute_act_probabilities(obs, np.ones(len(arms), bool), draws)
            return np.bincount(arms, probabilities, self.problem.n_arms)
        if len(self.arm_registry.get_forced_arms(1)):
            return self.batch_probabilities(obs[None], mask=self._resolve_mask(mask))[0]
        return self._compute_act_probabilities(obs, self._resolve_mask(mask), draws)

    def batch_probabilities(self, observations: Any, *, mask: Any = None) -> np.ndarray:
        """Return the (n_samples, n_arms) action probabilities of `decide`, without side effects.

        Args:
            observations: A batch of n_samples observations.
            mask: As for `decide`.
        """
        return self.slot_probabilities(observations, 1, mask=mask)[:, 0]

    def slot_probabilities(self, observations: Any, top_k: int, *, mask: Any = None) -> np.ndarray:
        """Return the (n_samples, top_k, n_arms) probabilities of `rank_arms`, without side effects.

        Args:
            observations: A batch of n_samples observations.
            top_k: The number of slots.
            mask: As for `decide`.
        """
        observations, masks = self._validate_batch(observations, mask)
        top_k = self._validate_top_k(top_k, masks)
        validate_array_size("rows × arms", len(masks) * top_k, self.problem.n_arms)
        probabilities = np.zeros((len(masks), top_k, self.problem.n_arms))
        for rows, candidates, stages in self._iterate_stages(observations, masks, top_k):
            for slot, marginals in enumerate(compute_slot_probabilities(stages)):
                candidates.scatter_values(marginals, probabilities[rows, slot])
        return probabilities

    def add_arm(self, label: Any = None, *, features: Any = None) -> int:
        """Add an arm, and return its index.

        An agent that uses a `Catalog` predicts the arm's rewards from its features. Otherwise the
        arm gets forced exploration, but never a whole batch.

        Args:
            label: Its label in the `schema`; by default "arm" and its index.
            features: With a `Catalog`, the arm's row of `arm_features`.
        """
        old_problem = self.problem
        new_problem = old_problem.with_another_arm(features)
        label = self.arm_registry.validate_label(label, self.schema)
        schema = self.arm_registry.extend_schema(self.schema, old_problem)
        self._set_problem(new_problem)
        try:
            self._resolve_hook("_grow", depends_on="state_names")(new_problem)
        except BaseException:
            self._set_problem(old_problem)
            raise
        self.arm_registry.add_arm(label)
        self.schema = self.arm_registry.extend_schema(schema, new_problem)
        return new_problem.n_arms - 1

    def retire_arm(self, arm: Any) -> None:
        """Stop selecting an arm. It keeps its index, and its delayed rewards are still used.

        Args:
            arm: Its index or, with a `schema`, its label.
        """
        self.problem.require_arms("retire")
        (index,) = self._resolve_arms([arm], False)
        self.arm_registry.retire_arm(validate_integer("arm", index, 0, self.problem.n_arms - 1))

    def save(self, path: str | PathLike, schema: "LogSchema | None" = None) -> None:
        """Write the agent to one file for `agents.load`.

        Args:
            path: The file, which is replaced atomically.
            schema: A log's schema, so that serving needs no other file. The agent keeps it.
        """
        schema = self.schema if schema is None else schema
        schema = self.arm_registry.extend_schema(schema, self.problem)
        space = self.problem.observation_space
        arrays = add_prefix("state", self.state()) | {"low": space.low, "high": space.high}
        arrays |= add_prefix("attachments", self.attachments)
        arrays |= encode_catalog(self.action_space)
        header = build_header(self, self.settings, self.problem)
        header["schema"] = None if schema is None else schema.to_dict()
        write_archive(Path(path), header, arrays)
        self.schema = schema

    # Hooks for subclasses.

    def _scores(self, obs: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Return scores of shape (n_arms,); the highest is selected. Modify only `rng`."""
        raise NotApplicableError(f"{type(self).__name__} has no scores, and so no probabilities")

    def _maximiser(self, rng: np.random.Generator) -> np.ndarray:
        """Return the action on the unit ball, of shape (dim,)."""
        raise NotImplementedError(f"{type(self).__name__} does not implement _maximiser")

    def _learn(self, obs: np.ndarray, action: Any, reward: float) -> None:
        """Update the state with one sample."""
        raise NotImplementedError(f"{type(self).__name__} does not implement _learn")

    def _estimates(self, obs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the mean and standard deviation of each arm's estimate, each (n_arms,)."""
        raise NotApplicableError(f"{type(self).__name__} keeps no estimates of rewards")

    def _batch_estimates(self, observations: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Call `_estimates` on each observation. Override it with a vectorized equivalent."""
        means, stds = zip(*map(self._estimates, observations), strict=True)
        return np.array(means), np.array(stds)

    def _grow(self, problem: Problem) -> None:
        """Resize the state for the last arm of `problem`, which is already `self.problem`."""
        raise NotApplicableError(
            f"{type(self).__name__} cannot add arms, as it has no _grow; LinUCB and LinTS can"
        )

    def _learn_batch(self, batch: OfflineDataset) -> None:
        """Call `_learn` on each sample. Override it with a vectorized equivalent."""
        samples = zip(batch.contexts, batch.actions, batch.rewards.tolist(), strict=True)
        for obs, action, reward in samples:
            self._learn(obs.astype(np.float64), self.problem.checked_action(action), reward)

    def _batch_chances(self, observations: np.ndarray, masks: np.ndarray) -> np.ndarray:
        """Return the (n_samples, n_arms) action probabilities that `_scores` implies.

        Override this Monte Carlo estimate with a vectorized or exact equivalent.
        """
        rng = self._create_independent_rng()
        probabilities = [
            estimate_probabilities(partial(self._scores, obs), mask, rng, _DRAWS_PER_OBSERVATION)
            for obs, mask in zip(observations, masks, strict=True)
        ]
        return np.array(probabilities)

    def _get_batch_policy(self, batch_size: int) -> Callable[..., np.ndarray]:
        """Return the `_batch_chances` to apply to each chunk of `batch_size` observations."""
        return self._resolve_hook("_batch_chances", depends_on="_scores")

    def _prepare_batch(self, observations: np.ndarray, masks: np.ndarray) -> None:
        """Apply any updates that must precede the decisions for a batch."""

    def _compute_act_probabilities(
        self, obs: np.ndarray, mask: np.ndarray, draws: int
    ) -> np.ndarray:
        """Return the (n_arms,) action probabilities of `_select_action`."""
        rng = copy.deepcopy(self.rng)
        probabilities = estimate_probabilities(partial(self._scores, obs), mask, rng, draws)
        return self._validate_scores(probabilities)

    def _select_action(self, obs: np.ndarray, mask: np.ndarray | None) -> Any:
        """Return the available action with the highest score, breaking ties at random."""
        if not self.problem.has_arms:
            return self.problem.checked_action(self._maximiser(self.rng))
        scores = self._scores(obs, self.rng)
        if mask is not None:
            scores = scores[mask]
        best_index = find_unique_argmax(scores)
        if best_index < 0:
            tied_indices = np.flatnonzero(self._validate_scores(scores) == scores.max())
            best_index = int(tied_indices[self.rng.integers(len(tied_indices))])
        return best_index if mask is None else int(np.flatnonzero(mask)[best_index])

    # Helpers.

    def _create_independent_rng(self) -> np.random.Generator:
        """Return a generator that is independent of `self.rng`, without advancing `self.rng`."""
        return np.random.Generator(self.rng.bit_generator.jumped())  # type: ignore[attr-defined]

    def _resolve_hook(self, name: str, depends_on: str) -> Callable[..., Any]:
        """Return the bound hook `name`.

        An inherited hook is invalid once a user-defined subclass overrides `depends_on`, so the
        default implementation is returned in that case.
        """
        for cls in type(self).__mro__:
            if name in vars(cls):
                break
            if vars(cls).get(depends_on) and not is_builtin(cls):
                return partial(getattr(Agent, name), self)
        return getattr(self, name)

    def _set_problem(self, problem: Problem) -> None:
        self.problem = problem
        self.observation_space: Any = problem.observation_space
        self.action_space: Any = problem.action_space

    def _iterate_stages(
        self, observations: np.ndarray, masks: Any, top_k: int
    ) -> Iterator[tuple[slice, Candidates, list[Stage]]]:
        """Yield each chunk's slice of the batch, its candidates, and each slot's distribution."""
        problem = self.problem
        elements_per_row = max(math.prod(problem.observation_shape), problem.n_arms * top_k)
        if problem.has_candidates:
            elements_per_row = int(masks.arm_counts.max(initial=1)) * max(problem.dim, top_k)
        chunk_size = min(_CHUNK_ROWS, 1 + _CHUNK_ELEMENTS // elements_per_row)
        hook = self._get_batch_policy(len(observations))

        def apply_policy(chunk: np.ndarray, chunk_masks: np.ndarray) -> np.ndarray:
            constrain = self.arm_registry.constrain_probabilities
            return self._validate_scores(constrain(partial(hook, chunk), chunk_masks, len(masks)))

        for start in range(0, len(observations), chunk_size):
            rows = slice(start, start + chunk_size)
            candidates = problem.gather_candidates(observations, masks, rows)
            policy = partial(apply_policy, candidates.observations)
            yield rows, candidates, compute_stages(policy, candidates.masks, top_k)

    def _resolve_arms(self, arms: Any, are_labels: bool) -> Any:
        """Return the indices of `arms`, which are given by index or by label."""
        schema = self.arm_registry.extend_schema(self.schema, self.problem)
        return resolve_arms(arms, None if schema is None else schema.arms, are_labels)

    def _resolve_mask(self, mask: Any) -> np.ndarray:
        """Validate `mask`, and return the available arms: those in it that are not retired."""
        return resolve_mask(mask, self.problem, self.arm_registry)

    def _validate_top_k(self, top_k: Any, masks: Any) -> int:
        """Return `top_k` as an int, if each row of `masks` has that many available arms."""
        top_k = validate_integer("top_k", top_k, 1, self.problem.n_arms)
        if top_k > 1 and ((counts := count_available_arms(masks)) < top_k).any():
            raise ValueError(
                f"top_k is {top_k}, but row {counts.argmin()} has {counts.min()} available arms"
            )
        return top_k

    def _validate_batch(self, observations: Any, mask: Any) -> tuple[np.ndarray, Any]:
        """Return the observations as an array, and their (n_samples, n_arms) masks."""
        self.problem.require_arms("give probabilities for")
        batch = validate_observations(observations, self.problem.observation_shape)
        return batch, resolve_batch_masks(mask, self.problem, self.arm_registry, len(batch))

    def _validate_query(self, obs: Any) -> np.ndarray:
        """Return `obs` in float64, for a per-arm query. The unit ball supports none."""
        self.problem.require_arms("give values for")
        return self.problem.attach_arms(validate_observation(obs, self.problem.observation_shape))

    def _validate_dataset(self, dataset: OfflineDataset | None) -> OfflineDataset:
        """Return `dataset` if it matches the spaces, or an empty dataset for None."""
        if dataset is None:
            return _EMPTY_DATASET
        self.problem.check_log(dataset)
        return dataset

    def _validate_scores(self, scores: np.ndarray) -> np.ndarray:
        """Return `scores`, or raise FloatingPointError if any is NaN."""
        if np.isnan(scores).any():
            raise FloatingPointError(f"{type(self).__name__} gave an arm a score of NaN: {scores}")
        return scores
