"""Writing a newly fitted agent to its file."""

from collections.abc import Mapping
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import numpy as np

from ..data.log import Log
from .agent_file import AgentFile
from .files import Notify, create_output_file, set_aside_store
from .rules import merge_rules

# These keep only sums over the log. Any other agent, a user's included, may keep its rows.
_AGENTS_WITHOUT_SAMPLES = {
    "BallIntersection",
    "HybridLinUCB",
    "LinTS",
    "LinUCB",
    "MinUCB",
    "Uniform",
}


def create_agent_file(
    path: Path, agent: Any, log: Log, notify: Notify, arm_cost: Mapping[Any, float] | None = None
) -> None:
    """Save `agent`, which was fitted to `log`, as the new file `path`."""
    cls = type(agent)
    is_builtin = getattr(resolve_name("agents"), cls.__name__, None) is cls
    has_samples = not (is_builtin and cls.__name__ in _AGENTS_WITHOUT_SAMPLES)
    has_samples |= agent.problem.has_candidates
    agent.schema = log.schema
    stored = AgentFile(agent, path)
    stored.rules = merge_rules(stored.rules, log.schema, {"arm_cost": arm_cost})
    rewards = np.asarray(log.dataset.rewards, float)
    is_outlier = stored.profile.find_outliers(rewards)
    stored.profile.add_rewards(rewards[~is_outlier])
    with create_output_file(path, private=has_samples) as temporary_path:
        stored.save(temporary_path)
        del agent, stored  # A large agent need not be in memory twice.
        # Fail now, not at the first `decide`, if the agent cannot be loaded or serve a batch.
        try:
            loaded = AgentFile.load(temporary_path, {} if is_builtin else {"cls": cls})
            loaded.agent.decide(log.dataset.contexts[:1])
        except ValueError as error:
            raise ValueError(str(error).replace(str(temporary_path), str(path))) from error
        set_aside_store(path, notify)
    if is_outlier.any():
        example = rewards[is_outlier][0] * (-1 if log.schema.is_cost else 1)
        notify(
            f"Check column {log.schema.outcome!r}: {is_outlier.sum():,} values, such as "
            f"{example:g}, are far from the others. If they are codes, clear them and fit again."
        )
    if has_samples:
        notify(f"{path} holds raw rows of the log, so it is private: only its owner can read it")
