"""A click-through simulator with sparse rewards and a non-uniform logging policy."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from gymnasium import spaces
from scipy.special import ndtri, softmax

from ..core import (
    OfflineDataset,
    validate_choice,
    validate_finite_array,
    validate_integer,
    validate_number,
)
from .base import BanditEnv, Rounds
from .click_model import FEATURE_BOUND, FORMS, LINKS, ClickModel, ContextDistribution
from .log_bias import LogBias, OfflinePopulation, create_noise_rng, sample_informed_arms
from .logging_policy import LoggedActions

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MAX_ARMS = 2000
MAX_DIM = 2000
# The probability that the logging policy selects an action uniformly at random.
LOGGING_EPSILON = 0.1


class Clicks(BanditEnv):
    """A contextual bandit whose contexts are customers, and whose rewards are rare clicks.

    Args:
        instance_seed: The seed of the problem instance and its offline dataset.
        horizon: The number of online rounds.
        n_offline: The number of samples in the offline dataset.
        n_arms: The number of offers, from 2 to 2,000.
        dim: The length of an observation, including the constant 1, from 2 to 2,000.
        click_rate: The mean click probability under the uniform policy, from 10⁻⁶ to 0.9.
        spend: At 0, the reward of a click is 1. Otherwise it is log-normal (σ = 1) with this mean.
        form: The basis functions of the informative features: "linear", "steps", "curved",
            "interactions" or "segments". By default it is sampled for each instance.
        link: "logistic" or "additive". By default it is sampled for each instance.
        change_at: The change point: after this many steps, the arms' ranking reverses in every
            context.
        change_over: The duration of the change in steps. At 0 it is abrupt.
        level_cycle: The factors of all arms' online click probabilities in consecutive periods.
            The sequence repeats.
        level_decay: The level is also multiplied by this factor, from 0 to 1, after each period.
        level_steps: The number of steps in a period.
        render_mode: None or "rgb_array".
        **log_bias: The keywords of `LogBias`, such as `confounding` or `offline_scale`.

    Attributes:
        form: The specified or sampled `form`.
        link: The specified or sampled `link`.
        useful_columns: The indices of the features that affect the reward.
        best_arm: The arm with the highest mean click probability before the change point.
    """

    def __init__(
        self,
        *,
        instance_seed: int = 0,
        horizon: int = 20_000,
        n_offline: int = 20_000,
        n_arms: int = 10,
        dim: int = 20,
        click_rate: float = 0.02,
        spend: float = 0.0,
        form: str | None = None,
        link: str | None = None,
        change_at: int | None = None,
        change_over: int = 0,
        level_cycle: Sequence[float] = (1.0,),
        level_decay: float = 1.0,
        level_steps: int = 1000,
        render_mode: str | None = None,
        **log_bias: Any,
    ) -> None:
        n_arms = validate_integer("n_arms", n_arms, 2, MAX_ARMS)
        dim = validate_integer("dim", dim, 2, MAX_DIM)
        super().__init__(
            spaces.Box(-FEATURE_BOUND, FEATURE_BOUND, (dim,), np.float32),
            spaces.Discrete(n_arms),
            instance_seed=instance_seed,
            horizon=horizon,
            n_offline=n_offline,
            render_mode=render_mode,
        )
        self.click_rate = validate_number("click_rate", click_rate, 1e-6, 0.9)
        self.spend = validate_number("spend", spend, 0, 1e9)
        self.log_bias = LogBias(**log_bias)
        self.log_kind = self.log_bias.log_kind
        self.level_cycle = validate_finite_array("level_cycle", level_cycle, low=0).astype(float)
        if self.level_cycle.ndim != 1 or not len(self.level_cycle):
            raise ValueError(
                f"level_cycle must be a non-empty list of numbers, got {level_cycle!r}"
            )
        self.level_decay = validate_number("level_decay", level_decay, 0, 1)
        self.level_steps = validate_integer("level_steps", level_steps, 1, 10**15)
        self.change_at = None if change_at is None else validate_integer("change_at", change_at)
        self.change_over = validate_integer("change_over", change_over)
        if self.change_over and self.change_at is None:
            raise ValueError("change_over requires change_at, the step at which the change starts")
        self.form = self._resolve_option("form", form, list(FORMS))
        self.link = self._resolve_option("link", link, list(LINKS))

        self._distribution = ContextDistribution(self.instance_stream("columns"), dim)
        rng = self.instance_stream("problem")
        self._model = ClickModel(
            rng, self._distribution, n_arms, self.click_rate, self.form, self.link
        )
        self.useful_columns = np.sort(self._model.informative_columns)
        self.best_arm = int(self._model.arm_means.argmax())
        self.offline_dataset = self._generate_dataset()

    def expected_rewards(self, contexts: np.ndarray, step: int | np.ndarray = 0) -> np.ndarray:
        """Return the expected rewards, of shape (n_samples, n_arms).

        Args:
            contexts: Observations, of shape (n_samples, dim).
            step: The number of completed steps: a scalar, or shape (n_samples,).
        """
        probabilities = self._model.compute_probabilities(contexts)
        if self.change_at is not None and np.max(step, initial=0) >= self.change_at:
            elapsed_steps = np.reshape(step, (-1, 1)) - self.change_at + 1
            progress = np.clip(elapsed_steps / (self.change_over + 1), 0, 1)
            final_probabilities = self._model.compute_probabilities(contexts, reverse=True)
            probabilities = (1 - progress) * probabilities + progress * final_probabilities
        periods = np.reshape(step, (-1, 1)).astype(int) // self.level_steps
        levels = self.level_cycle[periods % len(self.level_cycle)] * self.level_decay**periods
        return np.minimum(probabilities * levels, 1) * (self.spend or 1.0)

    def draw_rounds(self, rng: np.random.Generator, size: int) -> Rounds:
        contexts = self._distribution.sample_contexts(rng, size)
        return Rounds(contexts, self.expected_rewards(contexts, self.upcoming_steps(size)))

    def draw_noise(self, rng: np.random.Generator, rounds: Rounds) -> np.ndarray:
        return self._sample_rewards(rng, rounds.payoffs / (self.spend or 1.0)) - rounds.payoffs

    def plot(self, axes: "Axes") -> None:
        from .rendering.plots import plot_click_rates

        contexts = self._distribution.sample_contexts(self.instance_stream("picture"), 2000)
        means = self.expected_rewards(contexts, max(len(self.history) - 1, 0)).mean(axis=0)
        plot_click_rates(axes, self, means)

    def _resolve_option(self, name: str, value: str | None, options: list[str]) -> str:
        """Return the validated `value` or, if it is None, this instance's random option."""
        default = str(self.instance_stream(name).choice(options))
        return default if value is None else validate_choice(name, value, options)

    def _sample_rewards(self, rng: np.random.Generator, probabilities: np.ndarray) -> np.ndarray:
        """Return rewards of shape (n_samples, n_arms), with common random numbers in each row."""
        click_draws, amount_draws = rng.random((len(probabilities), 2)).T[:, :, None]
        amounts = self.spend * np.exp(ndtri(amount_draws) - 0.5) if self.spend else 1.0
        return (click_draws < probabilities) * amounts

    def _generate_dataset(self) -> OfflineDataset:
        """Return `n_offline` samples from the logging policy, biased as `log_bias` specifies."""
        context_rng = self.instance_stream("log contexts")
        contexts = self._distribution.sample_contexts(context_rng, self.n_offline)
        model = self._model
        if self.log_bias.offline_similarity < 1:
            model = model.create_related(self.instance_stream("related"), self.log_bias.mix_effects)

        def sample_rewards(arms: np.ndarray, retention: np.ndarray, draw_index: int) -> np.ndarray:
            probabilities = model.compute_probabilities(contexts, arms) * retention
            rng = create_noise_rng(self, draw_index)
            return self._sample_rewards(rng, probabilities[:, None])[:, 0]

        click_draws = create_noise_rng(self, 0).random((self.n_offline, 2))[:, 0]
        informed_arms = sample_informed_arms(self, ndtri(click_draws))
        population = OfflinePopulation(contexts, self.best_arm, informed_arms, sample_rewards)
        return self.log_bias.create_dataset(self, population, self._sample_logged_actions(contexts))

    def _sample_logged_actions(self, contexts: np.ndarray) -> LoggedActions:
        """Sample from a softmax policy for each of two context groups."""
        n_arms = self.problem.n_arms
        logits = self.instance_stream("old policy").standard_normal((3, n_arms))
        preferences = softmax(logits[0] + 0.5 * logits[1:], axis=1)
        policy = (1 - LOGGING_EPSILON) * preferences + LOGGING_EPSILON / n_arms
        groups = (contexts[:, self.useful_columns[0]] > 0).astype(int)
        uniform_draws = self.instance_stream("log actions").random(len(contexts))
        actions = np.choose(groups, [p.cumsum()[:-1].searchsorted(uniform_draws) for p in policy])
        return LoggedActions(actions, lambda arms: policy[groups, arms])
