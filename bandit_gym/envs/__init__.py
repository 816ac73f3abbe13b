"""The environments, one per module, and their registration."""

from collections.abc import Callable
from typing import Any

import gymnasium as gym


def register(id: str, entry_point: str | Callable[..., Any], **kwargs: Any) -> None:
    """Register an environment so that `gym.make` returns it without wrappers.

    Gymnasium's default wrappers would hide `offline_dataset`, and `BanditEnv` performs their
    checks itself. The id also works with `gym.make_vec`.

    Args:
        id: The name and version, such as "Mine-v0".
        entry_point: The class, or its import path as "module:Class".
        **kwargs: Default keyword arguments for the constructor.
    """
    gym.register(
        id,
        entry_point,
        vector_entry_point=f"bandit_gym.envs.vector:{id}",
        order_enforce=False,
        disable_env_checker=True,
        kwargs=kwargs,
    )


register("QuadrantShift-v0", "bandit_gym.envs.quadrant_shift:QuadrantShift")
register("BiasedLinear-v0", "bandit_gym.envs.biased_linear:BiasedLinear")
register("BiasedArms-v0", "bandit_gym.envs.biased_arms:BiasedArms")
register("Wheel-v0", "bandit_gym.envs.wheel:Wheel")
register("Clicks-v0", "bandit_gym.envs.clicks:Clicks")
register("Catalog-v0", "bandit_gym.envs.catalog:CatalogEnv")
register("Classification-v0", "bandit_gym.envs.classification:Classification")
register("Warfarin-v0", "bandit_gym.envs.warfarin:Warfarin")
register("LoggedBandit-v0", "bandit_gym.envs.logged_bandit:LoggedBandit")
