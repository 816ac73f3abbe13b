"""Telling a change in the arms' ranking from a change in the level that they share."""

import numpy as np

from bandit_gym.core import Estimates

from ..core.samples import SampleBuffer, Samples
from ..models import outliers
from ..models.selection_bias import SIGNIFICANT_Z_SCORE
from ..state import Stateful, StorageKeys

# Consecutive batches are merged into blocks of at least this many rewards.
BLOCK_SIZE = 100
# The log-likelihood ratio at which a change point is declared.
ALARM_THRESHOLD = 8.0
# The evidence with which a test starts after a drop as deep as a reversal's.
HEAD_START = 6.0
# A limit on cost: the number of blocks over which a shift of the level is looked for.
_HISTORY_LENGTH = 64


class ChangeDetector(Stateful):
    """Tracks the shared reward level, and after a drop tests whether the ranking still holds.

    The test is Wald's sequential probability ratio test.

    Args:
        has_level: Whether to separate a level. Arms that share one model leave it to that model.

    Attributes:
        level: How far all arms' rewards now lie above their predictions.
        evidence: The log-likelihood ratio against the ranking; 0 while no test runs.
        samples_per_test: About how many uniform decisions it takes to end a test.
        history: The sum and number of each recent block's errors, newest first.
    """

    type_id = "ChangeDetector"
    storage_keys = StorageKeys(
        level="level",
        evidence="evidence",
        samples_per_test="samples_per_test",
        history="history",
        block="block",
        block_count="block_count",
        extremes="extremes",
    )

    def __init__(self, has_level: bool) -> None:
        self._has_level = has_level
        self.level = self.evidence = self.samples_per_test = 0.0
        self.history = np.zeros((0, 2))
        self.block = SampleBuffer(4, np.float64)
        self.block_count = 0
        self.extremes = outliers.create_extremes()

    def get_test_fraction(self, batch_size: int) -> float:
        """Return the fraction of `batch_size` decisions that the test needs drawn uniformly."""
        return min((self.evidence / ALARM_THRESHOLD) ** 2, self.samples_per_test / batch_size)

    def detect_change(self, samples: Samples, estimates: Estimates, spread: float) -> bool:
        """Record a batch, and return whether the ranking has changed.

        Args:
            samples: The batch.
            estimates: The predictions made before it. Shapes (n_samples, n_models).
            spread: The typical standard deviation of expected rewards across arms.
        """
        selected = np.arange(len(samples.models)), samples.models
        columns = np.empty((len(samples.models), 4))
        columns[:, 0] = estimates.mean[selected]
        columns[:, 1] = estimates.std[selected]
        columns[:, 2] = estimates.mean.sum(axis=1) / estimates.mean.shape[1]
        columns[:, 3] = estimates.mean.max(axis=1)
        self.block.add(samples.models, columns, samples.rewards)
        if self.block.size >= BLOCK_SIZE:
            _, columns, rewards = self.block.get_samples()
            self.block = SampleBuffer(4, np.float64)
            self.block_count += 1
            outliers.update_and_clip(self.extremes, rewards, -np.inf, np.inf)
            if self.block_count > 2:  # The first predictions are only priors.
                self._test_block(columns, outliers.clip_outliers(self.extremes, rewards), spread)
        return self.evidence > ALARM_THRESHOLD

    def _test_block(self, columns: np.ndarray, rewards: np.ndarray, spread: float) -> None:
        """Continue any running test on one block, and then look for a shift of the level."""
        means, stds, context_means, best_means = columns.T
        lowest_reward = self.extremes[0]
        if not self._has_level:  # The other arms' predictions are unknown.
            context_means = best_means = np.full(len(means), means.mean() - spread)
        errors = rewards - means - self.level
        variance = float(errors.var() + np.square(stds).mean())
        self.samples_per_test = ALARM_THRESHOLD * variance / spread**2 if spread else 0.0
        if self.evidence:
            squares = compare_with_flat_ranking(means, best_means, rewards, lowest_reward)
            self.evidence = max(self.evidence + squares / (2 * variance), 0.0)

        self.history = np.vstack([[errors.sum(), len(errors)], self.history])[:_HISTORY_LENGTH]
        sums, counts = self.history.cumsum(axis=0).T
        # The model's own error does not average out, as the policy selects on it.
        z_scores = abs(sums / counts) / np.sqrt(variance / counts + (stds.mean() / 2) ** 2)
        if z_scores.max() > SIGNIFICANT_Z_SCORE:
            shift = float((sums / counts)[z_scores.argmax()])
            self.history = self.history[:0]
            self.level += shift * self._has_level
            # Only the other arms' rewards can show whether they fell too.
            if (reversal_drop := 2 * float((means - context_means).mean())) > 0:
                self.evidence = max(self.evidence, HEAD_START * min(-shift / reversal_drop, 1))


def compare_with_flat_ranking(
    means: np.ndarray, best_means: np.ndarray, rewards: np.ndarray, lowest_reward: float
) -> float:
    """Return the squared error if the predicted ranking holds, less that if all arms are equal.

    Args:
        means: The predictions for the selected arms. All arrays have shape (n_samples,).
        best_means: The highest prediction over all arms, in each sample's context.
        rewards: The observed rewards.
        lowest_reward: The reward toward which a lower level may shrink all predictions.
    """
    ratio = 1.0
    if means.mean() > lowest_reward:
        ratio = np.clip((rewards.mean() - lowest_reward) / (means.mean() - lowest_reward), 0, 1)
    # Both hypotheses may fit any level, and any effect of the context that all arms share.
    centered = (best_means - best_means.mean()) / (np.ptp(means) or 1)
    nuisance = np.column_stack([np.ones(len(means)), centered])
    targets = np.column_stack([rewards - ratio * means, rewards])
    residuals = targets - nuisance @ np.linalg.lstsq(nuisance, targets, rcond=1e-8)[0]
    return float(np.square(residuals).sum(axis=0) @ [1, -1])
