"""Testing a paper's claims with confidence intervals of paired differences."""

from collections.abc import Mapping

import numpy as np

from ..study import Check
from .results import Results
from .statistics import Estimate, estimate_mean

# The relation "near" allows a difference of this fraction of the right-hand mean.
NEAR_TOLERANCE = 0.1
HOLDS = "holds"
FAILS = "fails"
UNDECIDED = "undecided"


def evaluate_check(
    check: Check, runs: Mapping[str, Results], comparison_count: int = 1
) -> tuple[Estimate, str]:
    """Return the estimate of left minus right, and the verdict of `check`.

    The check holds if the confidence interval, corrected for `comparison_count`, lies inside the
    claimed range. It fails if the interval lies outside, and is otherwise undecided.
    """
    right = _get_final_regrets(check.right, runs)
    difference = estimate_mean(_get_final_regrets(check.left, runs) - right, comparison_count)
    margin = NEAR_TOLERANCE * abs(right.mean())
    lower_bound = -margin if check.relation == "near" else -np.inf
    upper_bound = margin if check.relation == "near" else 0.0
    if check.relation == "not above" and difference.low <= 0 and difference.high <= margin:
        return difference, HOLDS
    if lower_bound <= difference.low and difference.high < upper_bound:
        return difference, HOLDS
    if difference.high < lower_bound or difference.low > upper_bound:
        return difference, FAILS
    return difference, UNDECIDED


def combine_verdicts(verdicts: list[str]) -> str:
    """Return the verdict of a claim, given the `verdicts` of its checks."""
    if len(set(verdicts)) == 1:
        return verdicts[0]
    return "holds in part" if HOLDS in verdicts else FAILS


def _get_final_regrets(term: str | tuple[str, str], runs: Mapping[str, Results]) -> np.ndarray:
    """Return the value of `term` in each trial, shape (n_trials,); one NaN if not applicable."""
    if not isinstance(term, str):
        return _get_final_regrets(term[0], runs) - _get_final_regrets(term[1], runs)
    name = max((name for name in runs if term.startswith(f"{name}/")), key=len)
    label = term.removeprefix(f"{name}/")
    return np.array([np.nan]) if label in runs[name].not_applicable else runs[name].final(label)
