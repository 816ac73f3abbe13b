"""What a `TransferModel` has found out about its log, in plain sentences."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..models import TransferModel

# A finding is stated if it is this many standard errors from "no difference".
_MIN_Z_SCORE = 3.0
_MIN_REWARD_COUNT = 20


def describe_transfer(model: TransferModel, labels: Sequence[Any], source: str) -> list[str]:
    """Return sentences that compare `source`, such as "the log", with today's rewards."""
    if not model.has_offline_data:
        return ["The agent uses no log."]
    calibration = model.calibration
    # Each arm's sums of products of 1, the offline prediction and the reward, about the level.
    columns = np.eye(calibration.grams.shape[1])[:, [0, 1, -1]]
    columns[2, 1] = 1
    arm_sums = columns.T @ calibration.grams @ columns
    arm_sums[:, 0, 0] = arm_sums[:, 0, 0].clip(1e-12)
    sums = arm_sums.sum(axis=0, keepdims=True)
    count = round(sums[0, 0, 0])
    if count < _MIN_REWARD_COUNT:
        return [f"Too few rewards have arrived to check {source} against."]
    logged, observed = calibration.level + sums[0, 0, 1:] / count
    slope, slope_error = _fit_slope(sums, model.noise_std)
    within_slope, _ = _fit_slope(arm_sums, model.noise_std)
    sentences = []
    subject = f"Rewards in {source}"
    if abs(logged - observed) > _MIN_Z_SCORE * model.noise_std / count**0.5:
        comparison = "higher than" if logged > observed else "lower than"
        if min(logged, observed) > 0 and model.extremes[0] >= 0:
            comparison = f"{logged / observed:.2g} times"
        sentences.append(
            f"{subject} are {comparison} today's: {logged:.3g} against {observed:.3g} on average, "
            f"for the same decisions."
        )
    # Noise in the offline predictions flattens the slope, so it counts only against a refuted log.
    if model.trust.mean() >= 0.5:
        slope = 1.0
    if slope + _MIN_Z_SCORE * slope_error < 0.25:
        sentences.append(f"What paid more in {source} does not pay more today.")
    elif abs(slope - 1) > 0.25 + _MIN_Z_SCORE * slope_error:
        sentences.append(
            f"{subject} differ from one another {1 / slope:.2g} times as much as today's."
        )
    offsets = _estimate_arm_offsets(arm_sums, [1, observed / (logged or 1), within_slope])
    standard_errors = model.noise_std / np.sqrt(arm_sums[:, 0, 0])
    for arm in np.flatnonzero(
        (abs(offsets) > _MIN_Z_SCORE * standard_errors) & (model.trust < 0.5)
    ):
        direction = "low" if offsets[arm] > 0 else "high"
        sentences.append(
            f"Next to the other arms, {source} is too {direction} for arm {labels[int(arm)]}, "
            f"by about {abs(offsets[arm]):.2g}."
        )
    if not sentences and model.trust.mean() < min(model.prior_trust, 0.5) / 2:
        sentences.append(f"{subject} are right on average, but not in every context.")
    return sentences or [f"So far, {count:,} rewards show no bias in {source}."]


def _fit_slope(sums: np.ndarray, noise_std: float) -> tuple[float, float]:
    """Return the slope of rewards on offline predictions within groups, and its standard error."""
    scatter = (sums[:, 1, 1:] - sums[:, 0, 1:2] * sums[:, 0, 1:] / sums[:, 0, :1]).sum(axis=0)
    if scatter[0] <= 1e-9 * sums[:, 1, 1].sum():
        return 1.0, np.inf
    return scatter[1] / scatter[0], noise_std / scatter[0] ** 0.5


def _estimate_arm_offsets(arm_sums: np.ndarray, slopes: list[float]) -> np.ndarray:
    """Return the part of each arm's mean error that none of the shared `slopes` explains."""
    counts, logged, observed = arm_sums[:, 0].T
    errors = (observed - np.outer(slopes, logged)) / counts
    errors -= np.median(errors[:, counts >= 1], axis=1, keepdims=True)
    return np.clip(0, errors.min(axis=0), errors.max(axis=0))
