"""`Evaluation`, the result of `evaluate`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from ..core.output_directory import validate_output_directory
from ..data.described_log import DescribedLog
from ..data.io.csv_export import write_csv
from .estimators.intervals import CONFIDENCE_LEVEL
from .group_table import build_group_table
from .plots import plot_policy_values
from .policy_estimates import SUMMARY_COLUMNS, PolicyEstimate, summarize_estimate
from .policy_tree import summarize_policy
from .report import Report
from .report_data import ReportData
from .verdict import format_verdict

# Against a named baseline, the logging and the uniform policy mostly repeat the arms' comparisons,
# so each takes at most this share of the error rate.
_MAX_MIXTURE_SHARE = 0.02


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation:
    """Each policy's estimated value. `print` shows the report, and `summary()` the estimates.

    If the log has costs, every estimate that the methods return is a cost.

    Attributes:
        log: The evaluated log, with its arm and feature names.
        judged: Each policy's estimates, by label.
        notes: The assumptions of the estimates, and anomalies in the log.
        explained: The reward model's out-of-fold R².
        sample: A random subsample of the log, shape (n_samples,).
        allocations: The action probabilities on that subsample, shape (n_samples, n_arms),
            for each policy that was passed to `evaluate`.
        group_estimates: By label, the estimates in each group, or None where it has under two rows.
    """

    log: DescribedLog
    judged: Mapping[str, PolicyEstimate]
    notes: list[str]
    explained: float
    sample: np.ndarray
    allocations: Mapping[str, np.ndarray]
    group_estimates: Mapping[str, Sequence[PolicyEstimate | None]] = field(default_factory=dict)

    def summary(self) -> pd.DataFrame:
        """Return a table with one row per policy, indexed by label.

        `low` and `high` are the 95% confidence interval of `value`. `lift` is the value minus the
        baseline's. Its intervals are simultaneous (Bonferroni), so they hold for the best policy
        too. `can_tell` is false if `effective_rows` is small, if `unsupported` is large, if the
        interval is too wide to be informative, or if the context has a likely outcome.
        """
        levels = self._allocate_confidence()
        rows = [
            summarize_estimate(self.log, estimate, CONFIDENCE_LEVEL, (levels.get(label, 0),) * 2)
            for label, estimate in self.judged.items()
        ]
        return pd.DataFrame(rows, list(self.judged), SUMMARY_COLUMNS).rename_axis("policy")

    def group_summary(self) -> pd.DataFrame:
        """Return the columns of `summary()`, and `rows`, indexed by policy and group.

        A policy's intervals hold for all groups at once. Where the report omits the worst of many
        single-arm policies, so does this table.

        Raises:
            ValueError: If the log was read without `group`.
        """
        if self.log.groups is None:
            raise ValueError("the log has no groups: pass group= to read_log")
        return build_group_table(self.log, self.group_estimates, self._allocate_confidence())

    def cross_checks(self) -> pd.DataFrame:
        """Return the `doubly_robust`, `ips`, `snips` and `direct` estimates, and `mean_weight`."""
        rows = [estimate.cross_checks for estimate in self.judged.values()]
        table = pd.DataFrame(rows, list(self.judged))
        table = 0 - table if self.log.is_cost else table
        table["mean_weight"] = [estimate.mean_weight for estimate in self.judged.values()]
        return table.rename_axis("policy")

    def who_gets_what(self, label: str) -> pd.DataFrame:
        """Return up to four groups of contexts, with their `share` and each arm's probability.

        Args:
            label: The label of a policy that was passed to `evaluate`.
        """
        if label not in (labels := list(self.allocations)):
            raise ValueError(f"label must be one of {labels}, got {label!r}")
        return summarize_policy(self.log, self.sample, self.allocations[label])

    def verdict(self) -> str:
        """Return in plain words what to deploy and its lift, or that the log cannot tell."""
        return format_verdict(self.rank_policies())

    def plot(self) -> Figure:
        """Return a plot of each policy's value and lift, with their confidence intervals."""
        return plot_policy_values(self.rank_policies())

    def report(self, folder: str | PathLike) -> Path:
        """Write `report.md`, `values.png` and `summary.csv`, and return the report's path.

        A log with groups also gives `groups.csv`.

        Args:
            folder: A new or empty output directory.
        """
        directory = validate_output_directory(folder)
        markdown = self._build_report().format_markdown()
        figure = self.plot()
        directory.mkdir(parents=True, exist_ok=True)
        figure.savefig(directory / "values.png")
        write_csv(directory / "summary.csv", self.summary().join(self.cross_checks()).reset_index())
        if self.log.groups is not None:
            write_csv(directory / "groups.csv", self.group_summary().reset_index())
        (directory / "report.md").write_text(markdown, "utf-8")
        return directory / "report.md"

    def __str__(self) -> str:
        return self._build_report().format_text()

    def __repr__(self) -> str:
        return f"Evaluation({self.verdict()})"

    def _allocate_confidence(self) -> dict[str, float]:
        """Return the confidence level of each lift, by a weighted Bonferroni correction."""
        kinds = {label: estimate.kind for label, estimate in self.judged.items() if estimate.lift}
        shares = dict.fromkeys(kinds, 1 / len(kinds))
        if "logging" in kinds.values():
            for label, kind in kinds.items():
                if kind in ("logging", "uniform"):
                    shares[label] = min(shares[label], _MAX_MIXTURE_SHARE)
        error_rate = (1 - CONFIDENCE_LEVEL) / sum(shares.values())
        return {label: 1 - error_rate * share for label, share in shares.items()}

    def rank_policies(self) -> ReportData:
        """Return the estimates from best to worst, as the verdict and the report use them."""
        estimates = self.judged.values()
        table = self.summary().join(self.cross_checks())
        table["kind"] = [estimate.kind for estimate in estimates]
        table["is_baseline"] = [estimate.lift is None for estimate in estimates]
        table["active_fraction"] = [estimate.active_fraction for estimate in estimates]
        return ReportData(self.log, table, self.group_summary() if self.group_estimates else None)

    def _build_report(self) -> Report:
        """Return the report. It describes the winner if the caller passed it, else their best."""
        data = self.rank_policies()
        labels = [*([] if data.winner is None else [data.winner.name]), *data.table.index]
        labels = [label for label in labels if label in self.allocations]
        groups = {label: self.who_gets_what(label) for label in labels[:1]}
        return Report(data, self.notes, self.explained, groups)
