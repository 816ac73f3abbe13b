"""Delivering rewards to an agent, immediately or in delayed batches."""

from collections.abc import Callable
from typing import Any, SupportsFloat

import numpy as np


def create_update_function(agent: Any, batch_size: int) -> Callable[[Any, Any, SupportsFloat], Any]:
    """Return a function of (observation, action, reward) that updates `agent` in batches.

    Each full batch goes to `agent.update_batch` if it exists, or else to `agent.update` in order.
    """
    if batch_size == 1:
        return agent.update
    pending_samples = []

    def buffer_sample(observation: Any, action: Any, reward: SupportsFloat) -> None:
        pending_samples.append((observation, action, reward))
        if len(pending_samples) < batch_size:
            return
        if hasattr(agent, "update_batch"):
            agent.update_batch(*map(np.array, zip(*pending_samples, strict=True)))
        else:
            for sample in pending_samples:
                agent.update(*sample)
        pending_samples.clear()

    return buffer_sample
