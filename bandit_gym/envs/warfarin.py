"""Warfarin dose selection with offline data from other patient groups. Not dosing advice."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from ..core import validate_boolean, validate_positive
from ..data.io.loading import Snapshot, Source
from ..data.parsing.values import to_list
from .iwpc import DOSES, normalize_group_name, read_patients
from .log_bias import LogBias
from .reward_table import RewardTable
from .table_env import RowPool, TableEnv

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MISSING_DATA_MESSAGE = (
    "Warfarin-v0 ships no patient data. Get the table of the International Warfarin "
    "Pharmacogenetics Consortium (IWPC) from the downloads of PharmGKB, now ClinPGx "
    "(https://www.pharmgkb.org/downloads), accept its terms there, and pass its path as data="
)


class Warfarin(TableEnv):
    """Select a low, medium or high dose for each patient; the reward is 1 if correct, else 0.

    Args:
        data: The IWPC table (required): a path, a DataFrame or the result of `read_table`.
        instance_seed: The seed of the offline/online split and of the offline dataset.
        horizon: The number of online rounds.
        n_offline: The number of samples in the offline dataset.
        offline_groups: The groups in the offline dataset: a list for their proportions in `data`,
            or weights such as `{"White": 9, "Asian": 1}`.
        online_groups: The groups in the online rounds, in the same format.
        log_pool_share: The fraction that is offline, for a group that is both offline and online.
        include_race: Whether the group is a feature.
        logged_arm: The dose that the logging policy favors.
        logged_arm_share: The probability of that dose; the other doses are equally likely.
        corrupted_share: The probability that a logged reward is computed from a corrupted label.
        corruption: "random" samples that label uniformly. "swap" maps each dose to a fixed other.
        render_mode: None or "rgb_array".
        **log_bias: The keywords of `LogBias`, such as `confounding` or `offline_scale`.
    """

    def __init__(
        self,
        *,
        data: Source | None = None,
        instance_seed: int = 0,
        horizon: int = 2000,
        n_offline: int = 2000,
        offline_groups: Any = ("White",),
        online_groups: Any = ("Asian", "Black"),
        log_pool_share: float = 0.5,
        include_race: bool = False,
        logged_arm: int = 1,
        logged_arm_share: float = 0.8,
        corrupted_share: float = 0.0,
        corruption: str = "random",
        render_mode: str | None = None,
        **log_bias: Any,
    ) -> None:
        if data is None:
            raise ValueError(_MISSING_DATA_MESSAGE)
        include_race = validate_boolean("include_race", include_race)
        examples, self.groups = read_patients(Snapshot.from_source(data), include_race)
        super().__init__(
            examples,
            RewardTable.from_payoffs(None, DOSES),
            instance_seed=instance_seed,
            horizon=horizon,
            n_offline=n_offline,
            render_mode=render_mode,
        )
        offline_fraction = validate_positive("log_pool_share", log_pool_share, 1)
        offline = self._select_patients("offline_groups", offline_groups)
        online = self._select_patients("online_groups", online_groups)
        for name in offline.keys() & online.keys():
            offline[name], online[name] = self.split_rows(offline[name], offline_fraction, name)
        self.online_pool = _create_pool("online_groups", online, online_groups)
        pool = _create_pool("offline_groups", offline, offline_groups)
        self.initialize_dataset(
            pool, logged_arm, logged_arm_share, corrupted_share, corruption, LogBias(**log_bias)
        )

    def build_row_info(self, rows: np.ndarray) -> dict[str, np.ndarray]:
        return super().build_row_info(rows) | {"group": self.groups[rows]}

    def plot(self, axes: "Axes") -> None:
        from .rendering.table_plots import plot_doses

        plot_doses(axes, self, self.groups)

    def _select_patients(self, keyword: str, groups: Any) -> dict[str, np.ndarray]:
        """Map each of `groups` to its row indices, sorted by name so that order has no effect."""
        names = sorted(map(normalize_group_name, to_list(keyword, groups)))
        patients = {name: np.flatnonzero(self.groups == name) for name in names}
        if not names or len(patients) < len(names) or not all(map(len, patients.values())):
            raise ValueError(
                f"{keyword} must name some of {np.unique(self.groups).tolist()}, each once; "
                f"got {groups!r}"
            )
        return patients


def _create_pool(keyword: str, patients: dict[str, np.ndarray], groups: Any) -> RowPool:
    """Return a pool of all `patients` or, if `groups` has weights, with those proportions."""
    counts = np.array([len(rows) for rows in patients.values()])
    if isinstance(groups, Mapping):
        by_name = {normalize_group_name(name): weight for name, weight in groups.items()}
        weights = [validate_positive(f"{keyword}[{name!r}]", by_name[name]) for name in patients]
        counts = np.rint(np.array(weights) * (counts / weights).min()).astype(int)
    return RowPool(list(patients.values()), counts.tolist())
