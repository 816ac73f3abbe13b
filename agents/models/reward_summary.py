"""Running summary statistics of the rewards."""

import numpy as np

from ..numerics.jit import jit_compile
from ..numerics.moments import COUNT, MEAN, SQUARED_DEVIATIONS, update_moments
from ..state import Stateful, StorageKeys

# In `statistics`, these indices follow those of the moments.
_MINIMUM, _MAXIMUM = range(3, 5)


class RewardSummary(Stateful):
    """The weighted count, mean and standard deviation, and the range, of all rewards so far."""

    type_id = "RewardSummary"
    storage_keys = StorageKeys(statistics="figures")

    def __init__(self) -> None:
        self.statistics = np.zeros(5)

    def add_rewards(self, rewards: np.ndarray, weight: float = 1.0) -> None:
        """Add `rewards`, of shape (n_samples,), each with `weight`."""
        _update_statistics(self.statistics, rewards, weight)

    @property
    def count(self) -> float:
        return self.statistics[COUNT]

    @property
    def mean(self) -> float:
        return self.statistics[MEAN]

    @property
    def maximum(self) -> float:
        return self.statistics[_MAXIMUM]

    @property
    def has_varied(self) -> bool:
        return bool(self.statistics[SQUARED_DEVIATIONS])

    @property
    def range(self) -> float:
        """The maximum minus the minimum, or 1 while all rewards are equal."""
        return self.statistics[_MAXIMUM] - self.statistics[_MINIMUM] or 1.0

    @property
    def std(self) -> float:
        """The population standard deviation, or 1 while all rewards are equal."""
        squared_deviations = self.statistics[SQUARED_DEVIATIONS]
        return (squared_deviations / self.count) ** 0.5 if squared_deviations else 1.0


@jit_compile
def _update_statistics(statistics: np.ndarray, rewards: np.ndarray, weight: float) -> None:
    """Add each of `rewards` to the moments and the range in `statistics`."""
    for reward in rewards:
        if not statistics[COUNT]:
            statistics[MEAN] = statistics[_MINIMUM] = statistics[_MAXIMUM] = reward
        update_moments(statistics, reward, weight)
        statistics[_MINIMUM] = min(statistics[_MINIMUM], reward)
        statistics[_MAXIMUM] = max(statistics[_MAXIMUM], reward)
