"""The results of one experiment, and their statistics."""

from collections.abc import Iterator, Mapping
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ...core import validate_choice
from ...core.output_directory import create_output_directory
from ...reporting.number_format import format_number
from ..storage.export import build_trials_table, export_results
from ..storage.store import ResultStore
from .statistics import Estimate, compute_mean_and_sem, estimate_mean

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_MEASURES = ["regret", "reward"]
_KEY_COLUMNS = ["agent", "trial", "instance_seed", "episode_seed", "agent_seed"]
_TRIAL_COLUMNS = [*_KEY_COLUMNS, *_MEASURES, "steps", "seconds"]
_FAILURE_COLUMNS = ["step", "error", "traceback"]


class Results:
    """The paired trials of one experiment.

    Attributes:
        labels: The labels of the agents that ran.
        not_applicable: The reason, by label, for each agent that does not support the problem.
        trials: One row per trial: its seeds, total `regret` and `reward`, `steps` and `seconds`.
        failures: One row per failed trial: its seeds, `error`, `traceback` and `step`, which is 0
            in the setup, and −1 after a crash or a timeout.
        regret: Cumulative regret by label, shape (n_trials, n_steps). A failed trial's row is NaN.
        reward: Cumulative reward, like `regret`. It is NaN in results of format 1.
        settings: Each agent's environment, factory, trials and seed, and the package versions.
    """

    def __init__(self, store: ResultStore, experiment: str) -> None:
        self.store = store
        self.experiment = experiment
        self._entry_ids: dict[str, int] = store.settings["experiments"][experiment]
        entries = {label: store.settings["entries"][i] for label, i in self._entry_ids.items()}
        self.settings = {"agents": entries, "versions": store.settings["versions"]}
        self.not_applicable: dict[str, str] = {}
        tables = []
        for label, entry_id in self._entry_ids.items():
            table = pd.DataFrame(store.read_records(entry_id)).assign(agent=label)
            if len(table) < entries[label]["trials"]:
                raise ValueError(f"this run has not finished all trials of {label!r}: resume it")
            if "not_applicable" in table:
                self.not_applicable[label] = table["not_applicable"].dropna().iloc[0]
            else:
                tables.append(table)
        self.labels = [label for label in self._entry_ids if label not in self.not_applicable]

        rows = pd.concat(tables, ignore_index=True) if tables else pd.DataFrame()
        extra_columns = [name for name in rows if name not in _TRIAL_COLUMNS + _FAILURE_COLUMNS]
        rows = rows.reindex(columns=_TRIAL_COLUMNS + extra_columns + _FAILURE_COLUMNS)
        self.trials = rows.drop(columns=_FAILURE_COLUMNS)
        failures = rows.loc[rows["error"].notna(), _KEY_COLUMNS + _FAILURE_COLUMNS]
        self.failures = failures.astype({"step": int})

    @classmethod
    def load(cls, folder: str | PathLike, experiment: str | None = None) -> "Results":
        """Return the results that `save` or a command wrote.

        Args:
            folder: The run's output directory.
            experiment: The name of the experiment to open, if there are several.
        """
        store = ResultStore.open(Path(folder))
        names = list(store.settings["experiments"])
        name = names[0] if experiment is None and len(names) == 1 else experiment
        return cls(store, str(validate_choice("experiment", name, names)))

    @classmethod
    def load_trials(cls, folder: str | PathLike) -> pd.DataFrame:
        """Return the `trials` of all experiments as one table, with a column per swept keyword.

        Args:
            folder: The run's output directory.
        """
        store = ResultStore.open(Path(folder))
        experiments = {name: cls(store, name) for name in store.settings["experiments"]}
        return build_trials_table(experiments)

    @cached_property
    def regret(self) -> Mapping[str, np.ndarray]:
        return {label: np.array(list(self.curves(label))) for label in self.labels}

    @cached_property
    def reward(self) -> Mapping[str, np.ndarray]:
        return {label: np.array(list(self.curves(label, "reward"))) for label in self.labels}

    def curves(self, label: str, measure: str = "regret") -> Iterator[np.ndarray]:
        """Yield the rows of `regret[label]` or `reward[label]`, each of shape (n_steps,).

        Only one row is in memory at a time.

        Args:
            label: The agent's label.
            measure: "regret" or "reward".
        """
        validate_choice("measure", measure, _MEASURES)
        step_counts = self._get_column(label, "steps")
        missing_curve = np.full(int(np.nanmax([1, *step_counts])), np.nan)
        curves = self.store.read_curves(self._entry_ids[label], measure)
        return (curve if len(curve) else missing_curve for curve in curves)

    def final(self, label: str, measure: str = "regret") -> np.ndarray:
        """Return each trial's total at the horizon, shape (n_trials,).

        Args:
            label: The agent's label.
            measure: "regret" or "reward".
        """
        return self._get_column(label, validate_choice("measure", measure, _MEASURES))

    def summary(self, measure: str = "regret") -> pd.DataFrame:
        """Return a row per agent with its mean, SEM, 95% confidence interval and median.

        All are NaN for an agent with a failed trial, and the interval for fewer than three trials.
        If an agent has `n_replayed`, the column `replayed` is its mean at the horizon.

        Args:
            measure: "regret" or "reward", as totals at the horizon.
        """
        rows: dict[str, dict[str, Any]] = {}
        for label in self._entry_ids:
            if label in self.not_applicable:
                totals = np.zeros(0)
                note = "not applicable"
            else:
                totals = self.final(label, measure)
                failure_count = (self.failures["agent"] == label).sum()
                note = f"{failure_count} failed" if failure_count else ""
            statistics = estimate_mean(totals if len(totals) else [np.nan])._asdict()
            rows[label] = statistics | {"trials": len(totals), "note": note}
        summary = pd.DataFrame.from_dict(rows, orient="index").rename_axis("agent")
        if "replayed" in self.trials:
            summary["replayed"] = self.trials.groupby("agent")["replayed"].mean()
        return summary

    def paired(self, a: str, b: str, measure: str = "regret") -> Estimate:
        """Return the estimated mean of the per-trial total of `a` minus that of `b`.

        Args:
            a: An agent's label.
            b: The label of the agent to subtract.
            measure: "regret", where a negative mean favors `a`, or "reward".
        """
        return estimate_mean(self.final(a, measure) - self.final(b, measure))

    def by_group(self) -> dict[str, dict[str, Estimate]]:
        """Return the regret per step by agent and group, over the trials that contain the group."""
        columns = [name for name in self.trials if name.startswith("group:")]
        estimates: dict[str, dict[str, Estimate]] = {}
        for label in self.labels if columns else []:
            is_failed = np.isnan(self.final(label))
            estimates[label] = {}
            for column in columns:
                regrets = self._get_column(label, column)
                group = column.removeprefix("group:")
                estimates[label][group] = estimate_mean(regrets[~np.isnan(regrets) | is_failed])
        return estimates

    def reference(self) -> Estimate | None:
        """Return the regret of a model fitted on all labels, if the environment reports one."""
        if "reference_regret" not in self.trials:
            return None
        return estimate_mean(self.trials.groupby("trial")["reference_regret"].first())

    def trust(self, label: str) -> pd.DataFrame:
        """Return the mean `agent.trust`, steps × arms; empty if the agent `label` has none."""
        has_failures = np.isnan(self.final(label)).any()
        tables = (table for table in self.store.read_trust(self._entry_ids[label]) if table.size)
        mean, _ = compute_mean_and_sem(tables)
        if has_failures or not mean.ndim:
            return pd.DataFrame()
        return pd.DataFrame(mean[:, 1:], index=pd.Index(mean[:, 0].astype(int), name="step"))

    def plot(self, ax: "Axes | None" = None) -> "Figure":
        """Plot mean cumulative regret with ±1 SEM bands, and return the figure.

        Args:
            ax: The axes to draw on; by default those of a new pyplot figure.
        """
        from matplotlib import pyplot

        from .regret_plot import plot_regret

        axes = ax or pyplot.subplots(figsize=(6.4, 4.2), layout="constrained")[1]
        plot_regret(axes, self)
        return axes.figure.figure

    def save(self, folder: str | PathLike) -> Path:
        """Write the data, the settings and a regret plot, and return their directory.

        Args:
            folder: A new or empty directory.
        """
        from .regret_plot import create_regret_figure

        directory = Path(folder)
        create_output_directory(directory)
        self.store.copy_database(directory)
        export_results(directory, {self.experiment: self})
        create_regret_figure([("", self)]).savefig(directory / "regret.png")
        return directory

    def __repr__(self) -> str:
        return self.summary().to_string(float_format=format_number, na_rep="")

    def _get_column(self, label: str, column: str) -> np.ndarray:
        if label in self.not_applicable:
            raise ValueError(f"{label!r} did not run: {self.not_applicable[label]}")
        validate_choice("label", label, self.labels)
        return self.trials.loc[self.trials["agent"] == label, column].to_numpy(np.float64)
