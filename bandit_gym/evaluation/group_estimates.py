"""Repeating an evaluation's estimates within each group, with the same nuisance models."""

from dataclasses import replace

from .estimators.modeled_dataset import ModeledDataset, TargetPolicy
from .policy_estimates import PolicyEstimate, estimate_logging_policy, estimate_target_policy
from .results import Evaluation


def add_group_estimates(
    evaluation: Evaluation,
    modeled: ModeledDataset,
    policies: dict[str, TargetPolicy],
    arm_labels: list[str],
    baseline: TargetPolicy | None,
) -> Evaluation:
    """Return `evaluation` with group estimates for the policies that its report shows.

    Args:
        evaluation: The overall estimates, of a log that has groups.
        modeled: Its nuisance models.
        policies: By label, every policy except the logging and the single-arm policies.
        arm_labels: The label of each single-arm policy.
        baseline: The policy that lift is measured against, or None for the logging policy.
    """
    ranking = evaluation.rank_policies()
    labels = {*ranking.displayed_rows.index, getattr(ranking.candidate, "name", None)}
    arm_policies = zip(arm_labels, modeled.iterate_arm_policies(), strict=False)
    policies = policies | {label: policy for label, policy in arm_policies if label in labels}
    groups = evaluation.log.groups
    assert groups is not None

    def estimate_group(label: str, group: int) -> PolicyEstimate | None:
        policy = policies.get(label)
        overall = evaluation.judged[label]
        mask = groups.indices == group
        for other in filter(None, (policy, baseline)):
            mask &= other.is_included
        if mask.sum() < 2:
            return None
        if policy is None:
            estimate = estimate_logging_policy(modeled, baseline, mask)
        else:
            estimate = estimate_target_policy(modeled, policy, baseline, overall.kind, mask)
        return estimate._replace(lift=overall.lift and estimate.lift)

    estimates = {
        label: [estimate_group(label, group) for group in range(len(groups.labels))]
        for label in evaluation.judged
        if label in labels
    }
    return replace(evaluation, group_estimates=estimates)
