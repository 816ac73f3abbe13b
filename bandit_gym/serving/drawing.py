"""The steps between an agent's probabilities and the draw: costs, holdout, floor and limits."""

from collections import Counter
from typing import Any, NamedTuple

import numpy as np

from ..core import Estimates, NotApplicableError
from .agent_file import AgentFile
from .candidates import pack_action_masks
from .explanations import assign_reasons, build_explanations, find_best_arms
from .floor import compute_agent_shares
from .limits import Limits
from .pricing import Softmax, find_uniform_part, match_exploration
from .rankings import draw_rankings
from .rounding import sample_rows
from .row_rules import RowRules

# A limit shrinks the total gain, so the temperature is divided by this to keep exploration a small
# part of it. The regret falls with its square.
_LIMIT_TEMPERATURE_DIVISOR = 3


class DrawRequest(NamedTuple):
    """The rows to decide for.

    Attributes:
        contexts: Shape (n_rows, n_features).
        masks: The result of `build_action_masks`, shape (n_rows, n_arms).
        row_rules: Each row's baseline arm and group.
        holdout: The probability of the baseline's arm or, without one, of a uniformly random arm.
        explain: Whether to explain each decision.
        top_k: The number of slots, if each row gets a ranking.
        request_counts: As for `compute_agent_shares`.
    """

    contexts: np.ndarray
    masks: Any
    row_rules: RowRules
    holdout: float
    explain: bool
    top_k: int | None = None
    request_counts: Counter[str] | None = None


class Draw(NamedTuple):
    """Columns of the decision store and of `--explain` by name, each of shape (n_rows,)."""

    decisions: dict[str, Any]
    explanations: dict[str, np.ndarray]


def draw_decisions(stored: AgentFile, request: DrawRequest) -> Draw:
    """Draw an arm for each row under the agent's rules. Tables and single requests decide here."""
    contexts, masks, (baselines, groups), holdout = request[:4]
    if request.top_k is not None:
        return Draw(draw_rankings(stored, contexts, masks, request.top_k, holdout), {})
    if stored.rules.changes_draw:
        stored.agent.prepare_batch(contexts, mask=masks)
        estimates = _estimate_net_rewards(stored, request)
        decisions = _draw_under_rules(stored, request, estimates)
    else:
        drawn = stored.agent.decide(contexts, mask=masks, holdout=holdout)
        estimates = _estimate_net_rewards(stored, request)
        decisions = {"arm": drawn.actions, "propensity": drawn.propensities}
        decisions["held_out"] = drawn.held_out.astype(np.int8)
        if estimates is not None:
            best_arms = find_best_arms(estimates.mean, masks, drawn.actions)
            decisions["reason"] = assign_reasons(drawn.actions, best_arms, drawn.held_out)
    decisions["mask"] = pack_action_masks(stored, masks)
    decisions["holdout"] = np.full(len(contexts), holdout)
    for name, values in (("baseline_arm", baselines), ("group_name", groups)):
        if values is not None:
            decisions[name] = values
    if estimates is None or not request.explain:
        return Draw(decisions, {})
    return Draw(decisions, build_explanations(stored, estimates, masks, decisions))


def _estimate_net_rewards(stored: AgentFile, request: DrawRequest) -> Estimates | None:
    """Return the agent's estimates less the costs, or None if no step needs or has them."""
    rules = stored.rules
    if not (request.explain or rules.costs or rules.has_limits):
        return None
    try:
        means, stds = stored.agent.batch_estimates(request.contexts)
    except NotApplicableError as error:
        if rules.has_limits and not request.explain:
            return None
        option = "--explain" if request.explain else "--arm-cost"
        raise ValueError(f"{option} needs expected rewards, but {error}") from None
    return Estimates(means - rules.get_costs(means.shape[1]), stds)


def _draw_under_rules(
    stored: AgentFile, request: DrawRequest, estimates: Estimates | None
) -> dict[str, Any]:
    """Mix the agent's policy with the baseline, fit the mixture to the limits, and draw from it."""
    rules = stored.rules
    rng = stored.agent.rng
    contexts, masks, (baselines, groups), holdout = request[:4]
    rows = np.arange(len(masks))
    policy = stored.agent.batch_probabilities(contexts, mask=masks)
    if estimates is not None and (rules.costs or rules.has_limits):
        gross = estimates._replace(mean=estimates.mean + rules.get_costs(masks.shape[1]))
        estimates = estimates._replace(std=estimates.std * match_exploration(gross, policy, masks))
        policy = _apply_costs(stored, policy, estimates, masks) if rules.costs else policy
    scores = policy if estimates is None else estimates.mean

    shares = np.full(len(rows), 1 - holdout)
    if baselines is None:
        fallback = masks / masks.sum(axis=1, keepdims=True)
    else:
        fallback = baselines[:, None] == np.arange(masks.shape[1])
    if rules.max_loss is not None:
        # A limit may turn any row into a departure.
        departures = np.ones(len(rows)) if rules.has_limits else (policy * ~fallback).sum(axis=1)
        max_shares = compute_agent_shares(stored, groups, departures, request.request_counts)
        shares = np.minimum(shares, max_shares)
    fixed = (1 - shares[:, None]) * fallback

    priced_scores = scores
    if rules.has_limits:
        limits = Limits(rules, stored.schema)
        if not limits.is_satisfied(shares @ policy + fixed.sum(axis=0)):
            policy, priced_scores = _apply_prices(limits, policy, estimates, masks, shares, fixed)
        causes = ["--holdout"] * bool(holdout) + ["--max-loss"] * (rules.max_loss is not None)
        flexible = shares[:, None] * policy
        probabilities = fixed + limits.fit_probabilities(
            flexible, fixed, masks, " and ".join(causes)
        )
        arms = limits.draw_arms(probabilities, rng)
    else:
        probabilities = fixed + shares[:, None] * policy
        arms = sample_rows(probabilities, rng)

    # Which part of the mixture gave the arm is drawn from its posterior.
    propensities = probabilities[rows, arms]
    variates = rng.random(len(rows)) * propensities
    is_holdout = variates < holdout * fallback[rows, arms]
    is_limit = arms == find_best_arms(priced_scores, masks, arms)
    best_arms = find_best_arms(scores, masks, arms)
    decisions = {
        "arm": arms,
        "propensity": propensities.clip(max=1),
        "held_out": is_holdout.astype(np.int8),
        "reason": assign_reasons(
            arms, best_arms, is_holdout, variates < fixed[rows, arms], is_limit
        ),
    }
    if rules.costs:
        decisions["cost"] = rules.get_costs(masks.shape[1])[arms]
    if rules.max_loss is not None:
        decisions["baseline_propensity"] = probabilities[rows, baselines].clip(max=1)
    return decisions


def _apply_costs(
    stored: AgentFile, policy: np.ndarray, estimates: Estimates, masks: np.ndarray
) -> np.ndarray:
    """Return a policy for the net `estimates` that keeps the uniform part of `policy`."""

    def compute_probabilities(masks: np.ndarray) -> np.ndarray:
        uniform = find_uniform_part(policy, masks)
        softmax = Softmax.from_estimates(estimates, masks)
        remainders = (1 - uniform.sum(axis=1, keepdims=True)).clip(0)
        return uniform + remainders * softmax.compute_probabilities(np.zeros(masks.shape[1]))

    registry = stored.agent.arm_registry
    return registry.constrain_probabilities(compute_probabilities, masks, len(masks))


def _apply_prices(
    limits: Limits,
    policy: np.ndarray,
    estimates: Estimates | None,
    masks: np.ndarray,
    shares: np.ndarray,
    fixed: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Return a policy that about fits what `fixed` leaves of the limits, and its priced scores."""
    if estimates is None:
        softmax = Softmax.from_probabilities(policy, masks)
    else:
        softmax = Softmax.from_estimates(
            estimates._replace(std=estimates.std / _LIMIT_TEMPERATURE_DIVISOR), masks
        )
    usage, bounds = limits.constraints
    remaining = limits.constraints._replace(bounds=bounds - usage @ fixed.sum(axis=0))
    prices = softmax.find_prices(remaining, shares)
    return softmax.compute_probabilities(prices), softmax.scores.T - prices
