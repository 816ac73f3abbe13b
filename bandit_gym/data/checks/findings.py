"""The non-fatal results of the checks, and the function that runs the checks of a dataset."""

from typing import Literal, NamedTuple

import numpy as np

from ...core import OfflineDataset, create_rng
from ..design import SamplingDesign, has_long_runs
from ..parsing.values import format_names
from .leakage import find_arm_dependent_features, find_collinear_features, find_reward_indicators
from .propensities import RegionalWeightTest, validate_mean_weights

# The checks of the features use a subsample of at most this many rows, and this many values.
_MAX_ROWS = 30_000
_MAX_VALUES = 5_000_000
_OUTCOME_ADVICE = "If it is recorded after the decision, remove it from context."
_GROUPED_ROWS_MESSAGE = (
    "The rows are grouped by arm. If that is their order in time, a change over time looks like an "
    "effect of the arms: name a column as time."
)


class Finding(NamedTuple):
    """An anomaly in a log that does not prevent reading it.

    Attributes:
        message: The description, in whole sentences.
        severity: A "note" is only reported. A "caveat" is part of an evaluation's verdict. With a
            "blocking" finding, no off-policy estimate is reliable.
    """

    message: str
    severity: Literal["note", "caveat", "blocking"]


def check_dataset(
    dataset: OfflineDataset, design: SamplingDesign, arm_names: list[str], column_names: list[str]
) -> list[Finding]:
    """Check the propensities against the actions, and the contexts for leaked outcomes.

    Args:
        dataset: The logged data, with discrete actions.
        design: Its clusters and times.
        arm_names: The name of each arm, for messages.
        column_names: The source column of each feature of the flattened contexts.

    Raises:
        ValueError: If the actions contradict the propensities.
    """
    rows = design.select_independent_rows(dataset.actions)
    if dataset.propensities is not None:
        validate_mean_weights(dataset, rows, arm_names)
    row_count = min(_MAX_ROWS, _MAX_VALUES // max(len(column_names), 1) + 1)
    rows = create_rng(0, "checks").permutation(rows)[:row_count]
    sample = dataset[rows]
    features = sample.contexts.reshape(len(rows), -1)
    test = None if dataset.propensities is None else RegionalWeightTest(sample)
    findings = _find_outcome_columns(sample, features, test, arm_names, column_names)
    if test is None and design.clusters is design.times is None and has_long_runs(dataset.actions):
        findings.append(Finding(_GROUPED_ROWS_MESSAGE, "caveat"))
    if test is None or any(finding.severity == "blocking" for finding in findings):
        return findings

    if contradiction := test.search_features(features):
        feature, description = contradiction.describe(arm_names)
        raise ValueError(
            f"the log contradicts its propensities: in a range of {column_names[feature]!r}, "
            f"{description} Omit them to have them estimated, or remove that column from context "
            f"if it is recorded after the decision."
        )
    times = design.resolve_times(dataset)
    if times is not None and (contradiction := test.search_features(times[rows, None])):
        _, description = contradiction.describe(arm_names)
        message = f"contradicts its propensities: in one period, {description}"
        advice = "Omit them to have them estimated."
        if design.times is not None:
            raise ValueError(f"the log {message} {advice}")
        # The rows could instead be sorted by an outcome that the log does not name.
        findings.append(Finding(f"If it is in time order, the log {message} {advice}", "blocking"))
    return findings


def _find_outcome_columns(
    sample: OfflineDataset,
    features: np.ndarray,
    test: RegionalWeightTest | None,
    arm_names: list[str],
    column_names: list[str],
) -> list[Finding]:
    """Return one finding for each context column that is likely to be an outcome."""
    findings: dict[str, Finding] = {}

    def add_finding(feature: int, reason: str, is_blocking: bool, alternative: str = "") -> None:
        name = column_names[feature]
        message = f"Context column {name!r} is a likely outcome: {reason}. {_OUTCOME_ADVICE}"
        finding = Finding(message + alternative, "blocking" if is_blocking else "caveat")
        if name not in findings or (is_blocking and findings[name].severity == "caveat"):
            findings[name] = finding

    for feature in find_reward_indicators(features, sample):
        add_finding(feature, "it reveals the reward", True)
    for feature in find_collinear_features(features, sample.rewards):
        add_finding(feature, "it is nearly collinear with the reward", False)
    for feature, is_set in find_arm_dependent_features(features, sample):
        arms = np.unique(sample.actions[is_set])
        names = format_names([arm_names[arm] for arm in arms], 5, str)
        reason = f"some of its values occur only with {names}"
        if test is None:
            alternative = " If it restricts the arms, name a column of the available arms as mask."
            add_finding(feature, reason, len(arms) == 1, alternative)
        elif test.is_contradicted(is_set):
            add_finding(feature, reason, True, " Otherwise the propensities are wrong.")
    return list(findings.values())
