"""A recommendation problem: many arms with features, a candidate set per round, and new arms."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
from gymnasium import spaces

from ..core import (
    ActionMasks,
    Catalog,
    OfflineDataset,
    create_rng,
    validate_array_size,
    validate_choice,
    validate_integer,
    validate_number,
)
from .base import BanditEnv, Rounds
from .catalog_rewards import FORMS, ClickSimulator, RewardMatrix
from .log_bias import LogBias, OfflinePopulation, create_noise_rng, sample_informed_arms
from .logging_policy import LoggedActions

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MAX_ARMS = 50_000
MAX_DIM = 1000
# The probability that the logging policy selects a candidate uniformly at random.
LOGGING_EPSILON = 0.1
_CHUNK_ELEMENTS = 2**20


class CatalogEnv(BanditEnv):
    """A contextual bandit whose action space is a `Catalog`, with `info["action_mask"]`.

    Args:
        instance_seed: The seed of the problem instance and its offline dataset.
        horizon: The number of online rounds.
        n_offline: The number of samples in the offline dataset.
        n_candidates: The number of available arms in a round, or all released arms if fewer.
        new_arm_share: The fraction of the arms, from 0 to 0.9, that are absent from the log and are
            released online. They are the last ones.
        release_every: The number of steps from one release to the next.
        n_arms: The number of simulated arms, from 2 to 50,000.
        dim: The length of a simulated observation, including the constant 1, from 2 to 1,000.
        arm_dim: The number of simulated arm features, from 1 to 1,000.
        form: The simulated interaction: "bilinear", "sparse", "curved" or "segments". By default it
            is sampled for each instance.
        click_rate: The mean simulated click probability, from 10⁻⁶ to 0.9.
        feature_share: The fraction of the variance between simulated arms that their features
            explain, from 0 to 1.
        rewards: A users × arms matrix that replaces the simulator: an array, a numeric DataFrame,
            or a file whose first column has user ids and whose header has arm ids.
        contexts: With `rewards`, a row of features for each user. A file starts with the ids.
        arm_features: With `rewards`, a row of features for each arm. A file starts with the ids.
        render_mode: None or "rgb_array".
        **log_bias: The keywords of `LogBias`, such as `log_kind` or `offline_similarity`.

    Attributes:
        form: The specified or sampled `form`; None with `rewards`.
        logged_arm_count: The number of arms that are available from the start.
        best_arm: The one among them with the highest main effect.
    """

    def __init__(
        self,
        *,
        instance_seed: int = 0,
        horizon: int = 20_000,
        n_offline: int = 20_000,
        n_candidates: int = 30,
        new_arm_share: float = 0.3,
        release_every: int = 100,
        n_arms: int = 700,
        dim: int = 13,
        arm_dim: int = 12,
        form: str | None = None,
        click_rate: float = 0.04,
        feature_share: float = 0.7,
        rewards: Any = None,
        contexts: Any = None,
        arm_features: Any = None,
        render_mode: str | None = None,
        **log_bias: Any,
    ) -> None:
        self.log_bias = LogBias(**log_bias)
        self.n_candidates = validate_integer("n_candidates", n_candidates, 1)
        self.release_every = validate_integer("release_every", release_every, 1, 10**15)
        new_arm_share = validate_number("new_arm_share", new_arm_share, 0, 0.9)
        # The spaces depend on the instance. The base class reports an invalid seed.
        is_seed_valid = isinstance(instance_seed, int | np.integer) and instance_seed >= 0
        rng = create_rng(int(instance_seed) if is_seed_valid else 0, "instance problem")
        self._source: ClickSimulator | RewardMatrix
        self.form = None
        if rewards is not None:
            tables = rewards, contexts, arm_features
            self._source = RewardMatrix(rng, tables, self.log_bias.mix_effects)
        elif contexts is not None or arm_features is not None:
            raise ValueError("contexts and arm_features require rewards, the users × arms matrix")
        else:
            default_form = str(rng.choice(FORMS))
            self.form = default_form if form is None else validate_choice("form", form, FORMS)
            shape = (
                validate_integer("n_arms", n_arms, 2, MAX_ARMS),
                validate_integer("arm_dim", arm_dim, 1, MAX_DIM),
                validate_integer("dim", dim, 2, MAX_DIM) - 1,
            )
            click_rate = validate_number("click_rate", click_rate, 1e-6, 0.9)
            feature_share = validate_number("feature_share", feature_share, 0, 1)
            self._source = ClickSimulator(
                rng, shape, self.form, click_rate, feature_share, self.log_bias.mix_effects
            )
        low, high = self._source.context_bounds.astype(np.float32)
        super().__init__(
            spaces.Box(low, high),
            Catalog(self._source.arm_features),
            instance_seed=instance_seed,
            horizon=horizon,
            n_offline=n_offline,
            render_mode=render_mode,
        )
        self.logged_arm_count = self.problem.n_arms - int(new_arm_share * self.problem.n_arms)
        self.best_arm = int(self._source.arm_scores[: self.logged_arm_count].argmax())
        self.offline_dataset = self._generate_dataset()

    def draw_rounds(self, rng: np.random.Generator, size: int) -> Rounds:
        n_arms = self.problem.n_arms
        users = self._source.sample_users(rng, size, is_offline=False)
        released = self.logged_arm_count + self.upcoming_steps(size) // self.release_every
        arms = _sample_candidates(rng, released.clip(max=n_arms), min(self.n_candidates, n_arms))
        masks = np.zeros((size, n_arms), bool)
        np.put_along_axis(masks, arms, True, axis=1)
        means = self._source.compute_means(users)
        return Rounds(self._source.get_contexts(users), means, masks=masks)

    def draw_noise(self, rng: np.random.Generator, rounds: Rounds) -> np.ndarray:
        return self._source.sample_noise(rng, rounds.payoffs)

    def plot(self, axes: "Axes") -> None:
        from .rendering.plots import plot_catalog

        users = self._source.sample_users(self.instance_stream("picture"), 200, is_offline=False)
        plot_catalog(axes, self, self._source.compute_means(users).mean(0), self.logged_arm_count)

    def _generate_dataset(self) -> OfflineDataset:
        """Return `n_offline` samples from the logging policy, biased as `log_bias` specifies."""
        source = self._source
        users = source.sample_users(self.instance_stream("log contexts"), self.n_offline, True)
        candidates, logged = self._sample_logged_actions()

        def sample_rewards(arms: np.ndarray, retention: np.ndarray, draw_index: int) -> np.ndarray:
            rng = create_noise_rng(self, draw_index)
            return source.sample_offline_rewards(rng, users, arms, retention)

        noise_scores = source.compute_noise_scores(create_noise_rng(self, 0), users)
        columns = sample_informed_arms(self, noise_scores) % candidates.shape[1]
        informed_arms = candidates[np.arange(self.n_offline), columns].astype(np.int64)
        contexts = source.get_contexts(users)
        population = OfflinePopulation(contexts, self.best_arm, informed_arms, sample_rewards)
        dataset = self.log_bias.create_dataset(self, population, logged)
        return replace(dataset, masks=ActionMasks.from_candidates(candidates, self.problem.n_arms))

    def _sample_logged_actions(self) -> tuple[np.ndarray, LoggedActions]:
        """Return the candidates, (n_offline, n_columns), and a draw that favors popular arms."""
        column_count = min(self.n_candidates, self.logged_arm_count)
        validate_array_size("the candidates of n_offline samples", self.n_offline, column_count)
        scores = self._source.arm_scores - self._source.arm_scores.mean()
        noise = self.instance_stream("old policy").standard_normal(len(scores))
        popularity = np.exp(0.5 * scores / (scores.std() or 1.0) + 0.8 * noise)
        candidates = np.empty((self.n_offline, column_count), np.min_scalar_type(len(scores)))
        totals = np.empty(self.n_offline)
        actions = np.empty(self.n_offline, np.int64)
        draws = self.instance_stream("log actions").random(self.n_offline)

        def get_propensities(arms: np.ndarray, row_totals: np.ndarray = totals) -> np.ndarray:
            greedy = popularity[arms] / row_totals
            return (1 - LOGGING_EPSILON) * greedy + LOGGING_EPSILON / column_count

        rng = self.instance_stream("log candidates")
        chunk_size = _CHUNK_ELEMENTS // column_count + 1
        for start in range(0, self.n_offline, chunk_size):
            rows = slice(start, start + chunk_size)
            released = np.full(len(draws[rows]), self.logged_arm_count)
            candidates[rows] = arms = _sample_candidates(rng, released, column_count)
            totals[rows] = popularity[arms].sum(axis=1)
            cumulative = get_propensities(arms, totals[rows, None]).cumsum(axis=1)
            columns = (cumulative[:, :-1] <= draws[rows, None]).sum(axis=1)
            actions[rows] = arms[np.arange(len(arms)), columns]
        return candidates, LoggedActions(actions, lambda arms: get_propensities(arms).clip(max=1))


def _sample_candidates(rng: np.random.Generator, released: np.ndarray, count: int) -> np.ndarray:
    """Return one arm from each of `count` equal ranges of the first `released` arms.

    The shape is (len(released), count). A row repeats arms only if fewer than `count` are released.
    """
    edges = np.arange(count + 1) * released[:, None] // count
    return edges[:, :-1] + (rng.random((len(released), count)) * np.diff(edges)).astype(np.int64)
