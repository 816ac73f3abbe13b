"""The floor in serving: each group's state from the store, and the shares of the next decisions."""

from collections import Counter

import numpy as np
import pandas as pd

from ..core import Floor, FloorState
from .agent_file import AgentFile
from .store import DecisionStore


def find_net_range(stored: AgentFile) -> tuple[float, float, bool] | None:
    """Return the lowest and the highest net reward, and whether they are certain, if known."""
    if (reward_range := stored.profile.get_range()) is None:
        return None
    costs = stored.rules.get_costs(len(stored.schema.arms))
    is_certain = bool(len(stored.profile.declared_range)) or Floor.is_binary(*reward_range)
    return reward_range[0] - costs.max(), reward_range[1] - costs.min(), is_certain


def create_floor(stored: AgentFile, group_count: int) -> Floor | None:
    """Return the floor on net rewards, or None if there is none or their range is unknown."""
    rules = stored.rules
    net_range = find_net_range(stored)
    if rules.max_loss is None or net_range is None or rules.reward_center is None:
        return None
    low, high, is_certain = net_range
    return Floor(rules.max_loss, low, high, rules.reward_center, max(group_count, 1), is_certain)


def update_floor(stored: AgentFile, store: DecisionStore) -> None:
    """Recompute `stored.floor` from the decisions that were made under the floor."""
    stored.floor = {}
    if stored.rules.max_loss is None:
        return
    if stored.rules.reward_center is None and (reward_range := stored.profile.get_range()):
        center = np.mean(stored.profile.recent if len(stored.profile.recent) else reward_range)
        stored.rules = stored.rules.model_copy(update={"reward_center": float(center)})
    # An override counts for the arm that was drawn, since only that one was randomized.
    decisions = store.select_frame(
        """SELECT ifnull(group_name, '') AS group_name, baseline_propensity,
        arm != baseline_arm AS is_departure, reward - ifnull(cost, 0) AS reward FROM decisions
        WHERE baseline_propensity NOT NULL AND time >= ? ORDER BY time, row_index""",
        stored.rules.start_time,
    )
    groups = decisions.groupby("group_name")
    floor = create_floor(stored, groups.ngroups)
    for name, rows in groups:
        state = FloorState(len(rows))
        if floor is not None:
            probabilities = 1 - rows.baseline_propensity.to_numpy()
            is_departure = rows.is_departure.to_numpy(bool)
            state = floor.assess_decisions(probabilities, is_departure, rows.reward.to_numpy())
        stored.floor[str(name)] = state


def compute_agent_shares(
    stored: AgentFile,
    groups: np.ndarray | None,
    departure_probabilities: np.ndarray,
    request_counts: Counter[str] | None,
) -> np.ndarray:
    """Return the highest probability with which each row may follow the agent, shape (n_rows,).

    Args:
        stored: The agent, with a current `floor`.
        groups: Each row's group, if there are groups.
        departure_probabilities: The agent's probability of another arm than the baseline's.
        request_counts: For a single request, each group's requests that this worker has served
            since `stored` was saved. None for a batch.
    """
    shares = np.zeros(len(departure_probabilities))
    codes, names = (shares, [""]) if groups is None else pd.factorize(groups)
    floor = create_floor(stored, len({*names, *stored.floor}))
    if floor is None:
        return shares
    for code, name in enumerate(names):
        rows = codes == code
        state = stored.floor.get(name, FloorState())
        surplus = floor.compute_surplus(state)
        if request_counts is not None:
            # Workers cannot see each other: none spends a surplus, and each repays a whole deficit.
            surplus = min(0, surplus + floor.max_loss * request_counts[name])
        shares[rows] = floor.compute_agent_shares(state, departure_probabilities[rows], surplus)
    return shares
