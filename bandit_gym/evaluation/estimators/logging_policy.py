"""The logging policy's propensities and support, as recorded or estimated from the logged data."""

import math
import warnings
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
from sklearn.tree import DecisionTreeClassifier

from ...core import OfflineDataset, create_rng
from ...data.checks.propensities import MAX_WEIGHT_RATIO, SIGNIFICANCE_LEVEL
from ...data.design import SamplingDesign
from .bounds import bound_mean_weight
from .features import build_features, iterate_batches
from .propensity_model import MAX_TRAIN_SIZE, PropensityModel
from .time_effects import ActivePeriod, has_active_period

# An arm is unsupported where its estimated probability implies fewer samples than this in the whole
# dataset. Relative to the arm's frequency, the threshold stays in a range that classifiers resolve.
_MIN_EXPECTED_COUNT = 20
_RELATIVE_THRESHOLD_RANGE = (0.005, 0.04)
# A tree's cost grows with its classes, so the rarest arms beyond this many share one.
_MAX_CLASS_COUNT = 1000

_UNCONFOUNDEDNESS_NOTE = (
    "The log has no propensities, so they were estimated from its context. That assumes no "
    "unobserved confounding: if the logging policy, or a person, used more than these columns, "
    "the estimates may be biased by more than their intervals, and the log cannot show it."
)
_DETERMINISTIC_NOTE = (
    "The logging policy was deterministic on {:.0%} of the rows, so the log cannot show the "
    "reward of any other arm there. Log some randomized decisions first."
)


class LoggingPolicy(NamedTuple):
    """The properties of the logging policy that off-policy evaluation needs.

    Attributes:
        propensities: The probability of each logged action, shape (n_samples,).
        find_unsupported: Maps sample indices and arm indices, which are broadcast together, to
            True where the policy never selects the arm.
        periods: The active period of each arm that was added or retired without a mask.
        notes: Assumptions and anomalies to report with every estimate.
    """

    propensities: np.ndarray
    find_unsupported: Callable[[np.ndarray, np.ndarray | int], np.ndarray]
    periods: dict[int, ActivePeriod]
    notes: list[str]


def infer_logging_policy(
    dataset: OfflineDataset, arm_names: list[str], seed: int, design: SamplingDesign
) -> LoggingPolicy:
    """Find where the logging policy has support, and estimate any missing propensities.

    Args:
        dataset: The logged data, with discrete actions.
        arm_names: The name of each arm, for messages.
        seed: The seed for subsampling and for the cross-validation folds.
        design: The clusters and times of the samples.
    """
    rng = create_rng(seed, "old policy")  # The key determines the random stream.
    actions = dataset.actions
    propensities = dataset.propensities
    n_arms = len(arm_names)
    if propensities is None:
        return _estimate_logging_policy(dataset, n_arms, design, rng)

    rows = design.select_independent_rows(actions)
    leaves, is_absent = _find_unsupported_regions(dataset, rows, n_arms, rng)
    is_deterministic = propensities > 1 - 1e-6

    def find_unsupported(rows: np.ndarray, arms: np.ndarray | int) -> np.ndarray:
        return np.where(
            is_deterministic[rows], actions[rows] != arms, is_absent[leaves[rows], arms]
        )

    notes = []
    periods = {}
    low_mean_weights = []
    times = np.arange(len(dataset)) if design.times is None else design.times
    is_ordered = design.resolve_times(dataset) is not None
    for arm, available in _iterate_available_rows(dataset, rows):
        weights = (actions[available] == arm) / propensities[available]
        if weights.mean() >= 1:
            continue
        unsupported_fraction = find_unsupported(available, arm).mean()
        high = bound_mean_weight(weights, 1 - SIGNIFICANCE_LEVEL)
        if not unsupported_fraction and has_active_period(weights, times[available], is_ordered):
            periods[arm] = ActivePeriod.from_samples(times, actions == arm)
            notes.append(
                f"Arm {arm_names[arm]} was available for {periods[arm].get_mask().mean():.0%} of "
                f"the log. A policy that uses it is valued, and compared, on those rows only."
            )
        elif high * MAX_WEIGHT_RATIO < 1 - unsupported_fraction:
            low_mean_weights.append(weights.mean())
    if low_mean_weights:
        mask_hint = " If availability varied, name a column of the available arms as mask."
        notes.append(
            f"The importance weights of {len(low_mean_weights)} of the {n_arms} arms average "
            f"{np.mean(low_mean_weights):.2g} and not 1. Either the logging policy almost never "
            f"selects those arms in some contexts, as under a capacity or a floor, or the "
            f"propensities are wrong.{mask_hint * (dataset.masks is None)} The intervals allow for "
            f"the missing fraction."
        )
        warnings.warn(notes[-1], stacklevel=4)
    has_choice = True if dataset.masks is None else dataset.masks.arm_counts > 1
    if (deterministic_fraction := np.mean(is_deterministic & has_choice)) > 0.5:
        notes.append(_DETERMINISTIC_NOTE.format(deterministic_fraction))
    return LoggingPolicy(propensities, find_unsupported, periods, notes)


def _iterate_available_rows(
    dataset: OfflineDataset, rows: np.ndarray
) -> Iterator[tuple[int, np.ndarray]]:
    """Yield each arm that is logged in `rows`, and those of `rows` in which it is available."""
    arms = np.unique(dataset.actions[rows]).tolist()
    masks = dataset.masks
    if masks is None:
        yield from ((arm, rows) for arm in arms)
    elif masks.is_sparse:
        entries = np.ones(len(masks.arm_indices), bool), masks.arm_indices, masks.offsets
        matrix = csr_array(entries)[masks.pattern_indices[rows]].tocsc()
        for arm in arms:
            yield arm, rows[matrix.indices[matrix.indptr[arm] : matrix.indptr[arm + 1]]]
    else:
        yield from ((arm, rows[masks.is_available(arm)[rows]]) for arm in arms)


def _find_unsupported_regions(
    dataset: OfflineDataset, rows: np.ndarray, n_arms: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Return each sample's region of contexts, and where arms are absent, (n_regions, n_arms).

    A region is a leaf of a decision tree. An absence counts only if it is significant at the arm's
    minimum propensity, among the independent samples `rows`.
    """
    assert dataset.propensities is not None
    features = build_features(dataset)
    actions = dataset.actions
    leaves = np.zeros(len(actions), np.int64)
    if features.shape[1]:
        train = rows[rng.permutation(len(rows))[:MAX_TRAIN_SIZE]]
        # A split must gain more bits than the best of many uninformative splits would.
        min_gain = (
            min(n_arms, _MAX_CLASS_COUNT) + math.log2(len(train) * features.shape[1])
        ) / len(train)
        tree = DecisionTreeClassifier(
            criterion="entropy", max_depth=8, min_impurity_decrease=min_gain, random_state=0
        )
        classes = actions[train]
        if n_arms > _MAX_CLASS_COUNT:
            ranks = np.argsort(-np.bincount(classes), kind="stable").argsort()
            classes = np.minimum(ranks[classes], _MAX_CLASS_COUNT - 1)
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # Many classes.
            leaves = tree.fit(features[train], classes).apply(features)
    counts = np.zeros((leaves.max() + 1, n_arms))
    np.add.at(counts, (leaves, actions), 1)
    trial_counts = np.bincount(leaves[rows], minlength=len(counts))[:, None].repeat(n_arms, axis=1)
    if dataset.masks is not None:
        for leaf in np.unique(leaves[rows]):
            masks = dataset.masks.select_rows(rows[leaves[rows] == leaf])
            trial_counts[leaf] = masks.count_available_rows()
    min_propensities = np.ones(n_arms)
    if dataset.arm_features is not None:  # By chance alone, many items of a catalog have no row.
        min_propensities[~counts.any(axis=0)] = np.median(dataset.propensities)
    np.minimum.at(min_propensities, actions, dataset.propensities)
    return leaves, (counts == 0) & ((1 - min_propensities) ** trial_counts < SIGNIFICANCE_LEVEL)


def _estimate_logging_policy(
    dataset: OfflineDataset, n_arms: int, design: SamplingDesign, rng: np.random.Generator
) -> LoggingPolicy:
    model = PropensityModel(dataset, n_arms, design, rng)
    actions = dataset.actions
    count_bounds = np.outer(_RELATIVE_THRESHOLD_RANGE, np.bincount(actions, minlength=n_arms))
    thresholds = np.clip(_MIN_EXPECTED_COUNT, *count_bounds) / len(actions)
    propensities = np.empty(len(actions))
    # One bit per sample and arm, because the classifier is too slow to query for every policy.
    bits = np.empty((len(actions), (n_arms + 7) // 8), np.uint8)
    deterministic_count = 0
    for rows in iterate_batches(len(actions), n_arms):
        probabilities = model.predict(rows)
        propensities[rows] = probabilities[np.arange(len(probabilities)), actions[rows]]
        is_unsupported = probabilities <= thresholds
        bits[rows] = np.packbits(is_unsupported, axis=1, bitorder="little")
        has_choice = True if dataset.masks is None else dataset.masks[rows].sum(axis=1) > 1
        deterministic_count += np.sum((is_unsupported.sum(axis=1) == n_arms - 1) & has_choice)

    def find_unsupported(rows: np.ndarray, arms: np.ndarray | int) -> np.ndarray:
        return bits[rows, arms // 8] & np.uint8(1 << arms % 8) > 0

    notes = [_UNCONFOUNDEDNESS_NOTE]
    if deterministic_count > len(actions) / 2:
        notes.append(_DETERMINISTIC_NOTE.format(deterministic_count / len(actions)))
    return LoggingPolicy(np.maximum(propensities, thresholds[actions]), find_unsupported, {}, notes)
