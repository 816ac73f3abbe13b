"""Opening the `AdaptiveTransfer` files of earlier releases, by refitting on their samples."""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np

from ..core.samples import Samples
from ..models import Blend
from ..state import Stored, strip_prefix


def upgrade_version_1(agent: Any, stored: Stored) -> Any:
    """Version 1 stored the logged and the online samples."""
    agent.model.learn_offline(_read_samples(stored.arrays, "log"))
    return _replay_samples(agent, stored, _read_samples(stored.arrays, "online"))


def upgrade_version_2(agent: Any, stored: Stored) -> Any:
    """Version 2 stored a blend of the online samples and, with a log, a blend of all samples."""
    arrays = stored.arrays
    prefixes = [f"beliefs.{index}" for index in range(arrays["beliefs.length"].item())]
    online = _read_samples(arrays, f"{prefixes[0]}.kept")
    pooled = _read_samples(arrays, f"{prefixes[-1]}.kept")
    if len(pooled.rewards) == arrays[f"{prefixes[-1]}.seen"]:
        agent.model.learn_offline(pooled.take(slice(len(pooled.rewards) - len(online.rewards))))
    else:  # Evicted samples survive only as sums, so the whole past becomes the offline model.
        is_trusted = arrays["model_trust"].mean() >= 0.5 - 1e-6 or len(online.rewards) < 100
        prefix = prefixes[-1 if is_trusted else 0]
        past = Blend(agent.problem, seed=0)
        past.refit_from_state(strip_prefix(arrays, prefix))
        agent.model.set_offline_model(past, _read_samples(arrays, f"{prefix}.kept"))
        online = online.take(slice(0))
    _replay_samples(agent, stored, online)
    agent.change_steps = arrays["change_steps"]
    agent.reward_count = arrays["steps"].item()
    agent.feedback_size = arrays["batch_size"].item()
    return agent


def _read_samples(arrays: Mapping[str, np.ndarray], prefix: str) -> Samples:
    samples = Samples(*(arrays[f"{prefix}.{key}"] for key in ("models", "features", "rewards")))
    return samples.take(slice(arrays[f"{prefix}.size"].item()))


def _replay_samples(agent: Any, stored: Stored, samples: Samples) -> Any:
    agent.rng.bit_generator.state = json.loads(stored.arrays["rng"].item())
    agent.arm_registry.restore(strip_prefix(stored.arrays, "roster"))
    agent._reset_exploration()
    if len(samples.rewards):
        agent._learn_samples(samples)
    return agent
