"""Coverage of arms and feature directions in logged data, and covariate shift from it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import linalg
from sklearn.neighbors import NearestNeighbors

from ...core import OfflineDataset, Problem, create_rng
from ..checks.leakage import find_collinear_features
from ..parsing.values import Label

# An arm or a direction with fewer samples is under-sampled.
MIN_SAMPLE_COUNT = 30
# The quantile of the logged nearest-neighbor distances that bounds the support.
SUPPORT_QUANTILE = 0.99
# Nearest-neighbor search takes quadratic time, so both sets of contexts are subsampled.
_MAX_LOGGED_CONTEXTS = 20_000
_MAX_QUERIES = 5000
# A second moment below this fraction of the largest is float32 rounding error.
_TOLERANCE = 1e-10


@dataclass(frozen=True)
class CovariateShift:
    """A comparison of new contexts with the logged contexts.

    Attributes:
        by_feature: New mean minus logged mean, in pooled standard deviations, largest first.
        distance: The Mahalanobis distance between the means, under the pooled covariance.
        is_outside: Shape (n_new,). Whether each of `new_contexts` is outside the log's support.
        logged_contexts: A sample of the unique logged contexts, of shape (n_logged, n_features).
        new_contexts: A sample of the new contexts, of shape (n_new, n_features).
    """

    by_feature: pd.Series
    distance: float
    is_outside: np.ndarray
    logged_contexts: np.ndarray
    new_contexts: np.ndarray


@dataclass(frozen=True)
class Diagnosis:
    """The result of `diagnose_log`.

    Attributes:
        sample_count: The number of logged samples.
        arm_statistics: One row for each arm. Empty if actions are vectors in the unit ball.
        eigenvalues: The Gram matrix's eigenvalues in ascending order, of shape (n_directions,).
            Each is the equivalent number of samples in its direction.
        directions: The eigenvectors, one per row, with a column for each feature.
        leakage_features: The names of the features that are almost collinear with the reward.
        shift: The covariate shift, if there are new contexts.
        outcome: "reward", or "cost" if `arm_statistics` shows costs.
    """

    sample_count: int
    arm_statistics: pd.DataFrame
    eigenvalues: np.ndarray
    directions: pd.DataFrame
    leakage_features: list[str]
    shift: CovariateShift | None
    outcome: str


def diagnose_log(
    dataset: OfflineDataset,
    problem: Problem,
    observations: np.ndarray | None = None,
    *,
    arms: Sequence[Label] | None = None,
    feature_names: Sequence[str] | None = None,
    null_directions: np.ndarray | None = None,
    is_cost: bool = False,
) -> Diagnosis:
    """Measure how well `dataset` covers the arms, the feature space and new observations.

    Args:
        dataset: The logged data.
        problem: The problem type of `dataset`.
        observations: New observations, of shape (n_observations, *observation_shape).
        arms: The label of each arm. By default, its index.
        feature_names: The name of each feature. By default x1, x2, …
        null_directions: Shape (n_directions, n_features). Directions in which no context can
            vary, which are excluded if there are no `observations`.
        is_cost: Whether to report costs, which are the negated rewards.
    """
    problem.check_log(dataset)
    if not len(dataset):
        raise ValueError("the log has no rows")
    names = list(feature_names or (f"x{index + 1}" for index in range(problem.dim)))
    features = problem.played_rows(dataset)[1]
    new_contexts = None if observations is None else observations.astype(np.float64)
    if new_contexts is not None and problem.has_arms:
        basis = _compute_whitening_basis(problem.feature_rows(new_contexts))
    elif null_directions is not None and len(null_directions):
        basis = linalg.null_space(null_directions)
    else:
        basis = np.eye(problem.dim)
    eigenvalues, eigenvectors = np.linalg.eigh(basis.T @ (features.T @ features) @ basis)

    outcome = "cost" if is_cost else "reward"
    table = (
        _summarize_arms(dataset, problem.n_arms, outcome) if problem.has_arms else pd.DataFrame()
    )
    if problem.has_context:
        table["directions covered"] = _count_covered_directions(dataset.actions, features, basis)
    leaks = find_collinear_features(features, dataset.rewards) if problem.has_context else []
    shift = None
    if problem.has_context and new_contexts is not None:
        shift = _measure_shift(features, new_contexts, names)
    return Diagnosis(
        len(dataset),
        table if arms is None else table.set_axis(pd.Index(arms, dtype=object)),
        np.maximum(eigenvalues, 0),
        pd.DataFrame((basis @ eigenvectors).T, columns=names),
        [names[index] for index in leaks],
        shift,
        outcome,
    )


def _compute_whitening_basis(features: np.ndarray) -> np.ndarray:
    """Return a basis, of shape (n_features, rank), in which the second moment is the identity."""
    moments, eigenvectors = np.linalg.eigh(features.T @ features / len(features))
    is_nonzero = moments > _TOLERANCE * moments.max()
    return eigenvectors[:, is_nonzero] / np.sqrt(moments[is_nonzero])


def _summarize_arms(dataset: OfflineDataset, n_arms: int, outcome: str) -> pd.DataFrame:
    """Return each arm's sample count and mean outcome, also weighted by inverse propensity."""
    actions = dataset.actions
    values = pd.Series(0 - dataset.rewards if outcome == "cost" else dataset.rewards)
    by_arm = values.groupby(actions)
    table = by_arm.agg(**{"rows": "size", f"mean {outcome}": "mean", "standard error": "sem"})
    # With constant rewards, such as no clicks, the standard error is unknown rather than 0.
    has_variance = by_arm.min() < by_arm.max()
    table["standard error"] = table["standard error"].where(has_variance)
    if dataset.propensities is not None:
        weights = pd.Series(1 / dataset.propensities)
        weights = weights / weights.groupby(actions).transform("sum")
        means = (weights * values).groupby(actions).sum()
        effective_sizes = 1 / (weights**2).groupby(actions).sum()
        # The delta method, corrected so that equal weights give the unweighted standard error.
        variances = ((weights * (values - means[actions].to_numpy())) ** 2).groupby(actions).sum()
        table["weighted mean"] = means
        table["weighted error"] = np.sqrt(variances / (1 - 1 / effective_sizes)).where(has_variance)
        table["effective sample size"] = effective_sizes
    return table.reindex(range(n_arms)).fillna({"rows": 0}).astype({"rows": int})


def _count_covered_directions(
    actions: np.ndarray, features: np.ndarray, basis: np.ndarray
) -> pd.Series:
    """Count, for each arm, the Gram eigenvalues in `basis` of at least `MIN_SAMPLE_COUNT`."""
    counts = {
        arm: (linalg.svdvals(features[indices] @ basis) ** 2 > MIN_SAMPLE_COUNT - 1e-6).sum()
        for arm, indices in pd.Series(actions).groupby(actions).indices.items()
    }
    return pd.Series(counts)


def _measure_shift(logged: np.ndarray, new: np.ndarray, names: list[str]) -> CovariateShift:
    """Compare the `new` contexts with the `logged` ones, both of shape (n_rows, n_features)."""
    difference = new.mean(axis=0) - logged.mean(axis=0)
    covariance = (np.cov(logged.T, bias=True) + np.cov(new.T, bias=True)) / 2
    # The ridge gives a large, finite score to a feature with a different constant on each side.
    covariance += 1e-6 * np.eye(len(difference))
    by_feature = pd.Series(difference / np.sqrt(covariance.diagonal()), names)

    rng = create_rng(0, "diagnosis")
    references = np.unique(logged[rng.permutation(len(logged))[:_MAX_LOGGED_CONTEXTS]], axis=0)
    references = rng.permutation(references)
    queries = new[rng.permutation(len(new))[:_MAX_QUERIES]]
    return CovariateShift(
        by_feature.sort_values(key=abs, ascending=False, kind="stable"),
        float(np.sqrt(difference @ np.linalg.solve(covariance, difference))),
        _find_distant_queries(references, queries) | _find_queries_outside_span(logged, queries),
        references,
        queries,
    )


def _find_distant_queries(references: np.ndarray, queries: np.ndarray) -> np.ndarray:
    """Return a mask of the `queries` beyond `SUPPORT_QUANTILE` of the neighbor distances."""
    neighbors = NearestNeighbors().fit(references)
    distances = neighbors.kneighbors(references[:_MAX_QUERIES], min(2, len(references)))[0][:, -1]
    threshold = np.quantile(distances, SUPPORT_QUANTILE) + 1e-4
    return neighbors.kneighbors(queries, 1)[0][:, 0] > threshold


def _find_queries_outside_span(logged: np.ndarray, queries: np.ndarray) -> np.ndarray:
    """Return a mask of the `queries` outside the span of `logged`, as with an unseen category."""
    span = linalg.orth(_compute_whitening_basis(logged))
    return np.linalg.norm(queries - queries @ span @ span.T, axis=1) > 1e-2
