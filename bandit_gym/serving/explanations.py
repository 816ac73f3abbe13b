"""Why each row got its arm, and the columns that `decide --explain` adds."""

from typing import Any

import numpy as np
from scipy.special import ndtri

from ..core import Estimates
from ..data.schema import LogSchema
from ..evaluation.estimators.intervals import CONFIDENCE_LEVEL
from .agent_file import AgentFile
from .floor import find_net_range


def assign_reasons(
    arms: np.ndarray,
    best_arms: np.ndarray,
    is_holdout: np.ndarray,
    is_floor: Any = False,
    is_limit: Any = False,
) -> np.ndarray:
    """Return the first reason that applies to each row. All shapes are (n_rows,)."""
    conditions = [is_holdout, arms == best_arms, is_floor, is_limit]
    reasons = np.array(["holdout", "best", "floor", "limit", "exploration"], object)
    return reasons[np.select(conditions, range(len(conditions)), len(conditions))]


def find_best_arms(scores: np.ndarray, masks: np.ndarray, arms: np.ndarray) -> np.ndarray:
    """Return each row's available arm of highest score. A tie goes to its arm in `arms`."""
    scores = np.where(masks, scores, -np.inf)
    is_best = scores[np.arange(len(arms)), arms] == scores.max(axis=1)
    return np.where(is_best, arms, scores.argmax(axis=1))


def list_explanation_names(schema: LogSchema) -> list[str]:
    """Return the names of the columns of `build_explanations`."""
    expected = "expected_cost" if schema.is_cost else "expected_reward"
    return [expected, f"{expected}_low", f"{expected}_high", "runner_up", "reason"]


def build_explanations(
    stored: AgentFile, estimates: Estimates, masks: np.ndarray, decisions: dict[str, Any]
) -> dict[str, np.ndarray]:
    """Return the columns that explain `decisions`, given the net `estimates` (n_rows, n_arms)."""
    schema = stored.schema
    chosen = np.arange(len(masks)), decisions["arm"]
    sign = -1 if schema.is_cost else 1
    means = sign * estimates.mean[chosen]
    margins = ndtri((1 + CONFIDENCE_LEVEL) / 2) * estimates.std[chosen]
    interval = np.array([means, means - margins, means + margins])
    *bounds, is_certain = find_net_range(stored) or (0, 0, False)
    if is_certain:
        low, high = sorted(sign * bound for bound in bounds)
        interval = interval.clip(low, high)
    scores = np.where(masks, estimates.mean, -np.inf)
    scores[chosen] = -np.inf
    runners_up = np.where(masks.sum(axis=1) > 1, scores.argmax(axis=1), -1)
    labels = np.array([*schema.arms, None], object)
    values = [*interval, labels[runners_up], decisions["reason"]]
    return dict(zip(list_explanation_names(schema), values, strict=True))
