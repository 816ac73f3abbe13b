"""`evaluate`: off-policy evaluation of fixed policies, and of agents trained on the log."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd
from tqdm.auto import tqdm

from ..core import OfflineDataset, create_rng, validate_integer
from ..core.agent_factory import build_agent, resolve_agent
from ..data.arm_values import resolve_arm_costs
from ..data.described_log import DescribedLog
from ..data.labels import find_arm_indices
from ..data.log import Log
from ..data.parsing.values import Label, casefold_text, format_names
from .estimators.features import iterate_batches
from .estimators.modeled_dataset import ModeledDataset, ProbabilityBatch, TargetPolicy
from .group_estimates import add_group_estimates
from .policy_adapter import (
    add_error_context,
    query_slot_probabilities,
    validate_labels,
    validate_policy,
)
from .policy_estimates import estimate_logging_policy, estimate_target_policy
from .results import Evaluation

DEFAULT_AGENTS = ("AdaptiveTransfer", "LinUCB", "SquareCB")
# With more folds, each agent trains on more of the log. For a large log, two folds are enough.
_FOLD_COUNT = 5
_LARGE_LOG_SIZE = 200_000
_MAX_SINGLE_ARM_POLICIES = 100
_POLICY_TREE_SAMPLE_SIZE = 5000
_MAX_POLICY_TREE_VALUES = 2_000_000


def evaluate(
    log: Log | OfflineDataset,
    policies: Mapping[str, Any] | None = None,
    *,
    baseline: Label | None = None,
    arm_cost: Mapping[Any, float] | None = None,
    seed: int = 0,
    progress: bool = True,
) -> Evaluation:
    """Estimate each policy's mean reward from logged data, with confidence intervals.

    The logging policy, the uniform policy and each single-arm policy are always included. Agents
    are cross-fitted: each fold is scored by an agent that was trained on the other folds. If the
    log has a mask, a policy selects among the available arms; where it has none of those, the
    logged decision stands. If it has positions, values are per slot, and agents rank. Rankings,
    and catalogs of more than 100 arms, have no single-arm policies.

    Args:
        log: The result of `read_log`, or an `OfflineDataset` with discrete actions.
        policies: By label, either agents (classes, factories or import paths) or action
            probabilities of shape (n_samples, n_arms) or (n_arms,). Probabilities must not have
            been fitted to this log's rewards. By default `AdaptiveTransfer`, `LinUCB` and
            `SquareCB`.
        baseline: The arm, or the label of the policy, that lift is measured against. By default,
            the `baseline` column of `read_log`, or else the logging policy.
        arm_cost: The cost of each arm that has one, in the reward's unit. Estimates are then of
            the net reward, and agents are trained on it.
        seed: The seed for the folds, the reward model and the agents.
        progress: Whether to show a progress bar in a terminal.

    Returns:
        The estimates, with a verdict, a plot and a report.
    """
    seed = validate_integer("seed", seed)
    policies = {name: name for name in DEFAULT_AGENTS} if policies is None else policies
    validate_labels("policies", policies)
    tables = {label: policy for label, policy in policies.items() if not _is_agent(policy)}
    factories = {label: resolve_agent(policies[label]) for label in policies if label not in tables}
    arm_counts = (np.shape(table)[-1] for table in tables.values() if np.ndim(table) == 2)
    data = DescribedLog.from_log(log, max(arm_counts, default=0))
    sample_count = len(data.dataset)
    n_arms = len(data.arms)
    for label, table in tables.items():
        with add_error_context(label):
            tables[label] = validate_policy(_align_columns(table, data), sample_count, n_arms)

    # A column that repeats the logged actions is the logging policy, and not a fixed one.
    column = data.baseline
    if column is not None and np.array_equal(column.actions, data.dataset.actions):
        baseline = None if baseline == column.name else baseline
        column = None
    labels = list(policies)
    single_arms = data.arms if _includes_single_arms(data, baseline, labels) else []
    builtin_labels = ["old policy", "uniform", *(f"always {arm}" for arm in single_arms)]
    for label in [*([] if column is None else [column.name]), *builtin_labels]:
        while label in labels:
            label += " (baseline)"
        labels.append(label)
    logging_label, uniform_label, *arm_labels = labels[-len(builtin_labels) :]
    column_label = None if column is None else labels[len(policies)]
    baseline_label = column_label or logging_label
    if baseline is not None:
        baseline_label = _resolve_baseline(baseline, labels, single_arms)

    modeled, data = _fit_nuisance_models(data, arm_cost, seed)
    sample_size = min(_POLICY_TREE_SAMPLE_SIZE, max(_MAX_POLICY_TREE_VALUES // n_arms, 1))
    sample_indices = create_rng(seed, "described rows").permutation(sample_count)[:sample_size]
    sample_probabilities = {label: np.empty((len(sample_indices), n_arms)) for label in policies}
    disable = None if progress and factories else True
    bar = tqdm(total=len(factories) * sample_count, unit="row", leave=False, disable=disable)

    def create_policy(label: str) -> TargetPolicy:
        if label in arm_labels:
            return next(islice(modeled.iterate_arm_policies(), arm_labels.index(label), None))
        if label == uniform_label:
            uniform = np.broadcast_to(1 / n_arms, (sample_count, n_arms))
            return modeled.create_policy(modeled.split_table(uniform))
        if label == column_label and column is not None:
            return modeled.create_policy(_iterate_one_hot_batches(column.actions, n_arms))
        if label in tables:
            batches = modeled.split_table(tables[label])
        else:
            bar.set_description(label)
            batches = _cross_fit_agent(factories[label], data, seed, bar.update)
        with add_error_context(label):
            policy = modeled.create_policy(
                _record_samples(batches, sample_indices, sample_probabilities[label])
            )
        # Each fold trains the agents that the others score, so the folds' errors are correlated.
        # That can double the variance.
        return policy._replace(variance_factor=1 if label in tables else 2)

    estimates = {}
    # The groups need each policy again, and an agent's is too slow to recompute.
    retained = {}
    with bar:
        reference = None if baseline_label == logging_label else create_policy(baseline_label)
        for label in labels[: -len(builtin_labels)]:
            policy = reference if reference and label == baseline_label else create_policy(label)
            estimates[label] = estimate_target_policy(modeled, policy, reference, "policy")
            if data.groups is not None:
                retained[label] = policy
    estimates[logging_label] = estimate_logging_policy(modeled, reference)
    policy = create_policy(uniform_label)
    estimates[uniform_label] = estimate_target_policy(modeled, policy, reference, "uniform")
    for label, policy in zip(arm_labels, modeled.iterate_arm_policies(), strict=False):
        estimates[label] = estimate_target_policy(modeled, policy, reference, "arm")
    estimates[baseline_label] = estimates[baseline_label]._replace(lift=None)
    notes = modeled.logging_policy.notes + _describe_outliers(data) + data.list_messages("note")
    if modeled.design.times is not None and data.design.times is None:
        notes.append("The arms' frequencies drift along the rows, so their order is taken as time.")
    r_squared = modeled.compute_r_squared()
    evaluation = Evaluation(data, estimates, notes, r_squared, sample_indices, sample_probabilities)
    if data.groups is None:
        return evaluation
    retained[uniform_label] = create_policy(uniform_label)
    return add_group_estimates(evaluation, modeled, retained, arm_labels, reference)


def find_baseline_column(baseline: str | None, log: Log) -> str | None:
    """Return the column of the log's table that `baseline` names, unless it names an arm."""
    if baseline is None or find_arm_indices(log.arms, [baseline])[0] >= 0:
        return None
    names = [*log.unused_columns, *log.schema.encoder.columns, log.schema.action]
    names += [] if log.groups is None else [log.groups.name]
    return baseline if casefold_text(baseline) in map(casefold_text, names) else None


def _includes_single_arms(log: DescribedLog, baseline: Label | None, labels: list[str]) -> bool:
    """Return whether to evaluate each single-arm policy. `labels` are the other policies."""
    positions = log.dataset.positions
    if positions is not None and positions.any():  # No arm can fill every slot.
        return False
    is_arm = np.isscalar(baseline) and baseline not in [*labels, "old policy", "uniform"]
    return is_arm or log.dataset.arm_features is None or len(log.arms) <= _MAX_SINGLE_ARM_POLICIES


def _fit_nuisance_models(
    log: DescribedLog, arm_cost: Mapping[Any, float] | None, seed: int
) -> tuple[ModeledDataset, DescribedLog]:
    """Return the nuisance models of `log`, and `log` with rewards net of `arm_cost`."""
    costs = resolve_arm_costs(log.arms, arm_cost)
    is_feature = log.groups is None or (log.encoder and log.groups.name in log.encoder.columns)
    groups = None if is_feature or log.groups is None else log.groups.indices
    modeled = ModeledDataset(log.dataset, log.quoted_arms, seed, log.design, costs, groups)
    if costs.any():
        outcome = f"{log.outcome} {'including' if log.is_cost else 'net of'} arm costs"
        log = replace(log, dataset=modeled.dataset, outcome=outcome)
    return modeled, log


def _iterate_one_hot_batches(actions: np.ndarray, n_arms: int) -> Iterator[ProbabilityBatch]:
    indices = np.arange(len(actions))
    for rows in iterate_batches(len(actions), n_arms):
        yield indices[rows], np.equal.outer(actions[rows], np.arange(n_arms))


def _resolve_baseline(baseline: Label, labels: list[str], arms: list[Label]) -> str:
    """Return the policy that `baseline` names. `labels` end with those of the single arms."""
    if not isinstance(baseline, str | int | float | np.generic):
        raise TypeError(f"baseline must be an arm or a policy's label, got {baseline!r:.200}")
    if baseline in labels:
        return str(baseline)
    if (arm := find_arm_indices(arms, [baseline])[0]) < 0:
        raise ValueError(
            f"baseline must be one of the arms {format_names(arms)} or of the policies "
            f"{format_names(labels[: len(labels) - len(arms)])}; got {baseline!r}. A column is "
            f"named by read_log(baseline=), or by --baseline"
        )
    return labels[arm - len(arms)]


def _record_samples(
    batches: Iterable[ProbabilityBatch], indices: np.ndarray, output: np.ndarray
) -> Iterator[ProbabilityBatch]:
    """Yield `batches`, and copy the probabilities of the samples at `indices` to `output`."""
    for rows, probabilities in batches:
        _, sources, targets = np.intersect1d(rows, indices, True, return_indices=True)
        output[targets] = probabilities[sources]
        yield rows, probabilities


def _describe_outliers(log: DescribedLog) -> list[str]:
    """Return one note if a single reward accounts for most of the variance, or else none."""
    rewards = log.dataset.rewards
    squares = np.square(rewards - rewards.mean())
    if len(rewards) < 100 or squares.max() <= squares.sum() / 2 or len(np.unique(rewards)) < 3:
        return []
    outlier = rewards[squares.argmax()] * (-1 if log.is_cost else 1)
    return [
        f"One row's {log.outcome}, {outlier:g}, accounts for most of the variance. Remove it if it "
        f"is an error or a code for a missing value."
    ]


def _is_agent(policy: Any) -> bool:
    return isinstance(policy, str) or callable(policy) or hasattr(policy, "act")


def _align_columns(table: Any, log: DescribedLog) -> Any:
    """Return `table` in the order of `log.arms`, if its columns are labeled with those arms."""
    if isinstance(table, pd.DataFrame | pd.Series) and set(table.axes[-1]) == set(log.arms):
        return table.reindex(log.arms, axis=table.ndim - 1)
    return table


def _cross_fit_agent(
    factory: Callable[..., Any], log: DescribedLog, seed: int, report_progress: Callable[[int], Any]
) -> Iterator[ProbabilityBatch]:
    """Yield an agent's out-of-fold action probabilities, in batches."""
    rng = create_rng(seed, "agents' folds")
    dataset = log.dataset
    clusters = np.arange(len(dataset)) if log.design.clusters is None else log.design.clusters
    fold_count = _FOLD_COUNT if len(dataset) <= _LARGE_LOG_SIZE else 2
    folds = (rng.permutation(clusters.max() + 1) % fold_count)[clusters]
    spaces = log.observation_space, log.action_space
    samples = replace(dataset, arm_features=None)  # Otherwise each batch would copy them.
    for fold in np.unique(folds):
        agent_seed = int(rng.integers(2**31))
        agent = build_agent(factory, *spaces, dataset[folds != fold], agent_seed, len(dataset))
        indices = np.flatnonzero(folds == fold)
        for batch in iterate_batches(len(indices), len(log.arms)):
            rows = indices[batch]
            yield rows, query_slot_probabilities(agent, samples[rows], len(log.arms))
            report_progress(len(rows))
