"""The report of an evaluation: the verdict, the estimates, a policy's groups and diagnostics."""

import textwrap
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import pandas as pd
from tabulate import tabulate

from ..reporting.markdown import escape_markdown
from ..reporting.style import format_label
from .report_data import EscapeFunction, ReportData
from .verdict import format_verdict

_ESTIMATOR_COLUMNS = {"DR": "doubly_robust", "IPS": "ips", "SNIPS": "snips", "DM": "direct"}


@dataclass(frozen=True, eq=False)
class Report:
    """The content of a report, which can be formatted as text or as Markdown.

    Attributes:
        data: The ranked estimates.
        notes: The assumptions of the estimates, and anomalies in the log.
        r_squared: The reward model's out-of-fold R².
        policy_groups: The result of `summarize_policy` for each policy to describe, by label.
    """

    data: ReportData
    notes: list[str]
    r_squared: float
    policy_groups: dict[str, pd.DataFrame]

    def format_text(self) -> str:
        """Return the report as plain text, wrapped for a terminal."""
        return "\n\n".join(
            textwrap.fill(block.removeprefix("## "), 100)
            if isinstance(block, str)
            else _format_table(block.map(textwrap.fill, width=55), "simple")
            for block in self._generate_blocks(partial(format_label, width=1000))
        )

    def format_markdown(self) -> str:
        """Return the report as Markdown that links to `values.png`."""
        verdict, *blocks = (
            block if isinstance(block, str) else _format_table(block, "pipe")
            for block in self._generate_blocks(escape_markdown)
        )
        image = "![Each policy's value and change, with 95% confidence intervals](values.png)"
        return "\n\n".join(["# Verdict", verdict, image, *blocks]) + "\n"

    def _generate_blocks(self, escape: EscapeFunction) -> Iterator[str | pd.DataFrame]:
        """Yield the headings and paragraphs as strings, and the tables as frames of strings."""
        data = self.data
        rows = [row for _, row in data.displayed_rows.iterrows()]
        yield format_verdict(data, escape)
        yield pd.DataFrame({"policy": escape(r.name)} | _format_estimates(data, r) for r in rows)
        displayed = f", of which {sum(row.kind == 'arm' for row in rows)} are shown"
        positions = data.log.dataset.positions
        yield (
            f"{len(data.log.dataset):,} rows and {len(data.log.arms):,} arms"
            f"{displayed * (len(rows) < len(data.table))}. Changes are from "
            f"{data.format_name(data.baseline, escape)}"
            f"{', in percentage points' * data.is_rate}. Their intervals are wider, so as to hold "
            f"for all candidates at once."
        )
        if positions is not None and positions.any():
            yield (
                "Each row is one slot of a ranking, so values are per slot. This assumes that an "
                "item's reward depends on its position, but not on the other items shown."
            )
        masks = data.log.dataset.masks
        if masks is not None and masks.arm_counts.min() < masks.n_arms:
            yield "Where none of a policy's arms was available, the logged decision stands."
        if (group_rows := data.get_group_rows(data.candidate)) is not None:
            name = data.format_name(data.candidate, escape)
            yield f"## Each group of {escape(group_rows.index.name)} under {name}"
            yield pd.DataFrame(_format_subgroup(data, r, escape) for _, r in group_rows.iterrows())
            yield "These intervals hold for all groups at once."
        for label, groups in self.policy_groups.items():
            yield f"## Who gets what from {escape(label)}"
            yield pd.DataFrame(_format_group(row, escape) for _, row in groups.iterrows())

        yield "## Diagnostics"
        yield from map(escape, self.notes)
        rows = [row for row in rows if row.kind != "logging"]
        yield pd.DataFrame({"policy": escape(r.name)} | _format_diagnostics(data, r) for r in rows)
        yield (
            "Importance weights should average 1. Unsupported is the fraction of a policy's "
            "actions that the logging (old) policy never selects. The doubly robust (DR), inverse "
            "propensity (IPS), self-normalized (SNIPS) and direct (DM) estimates should roughly "
            "agree. The value above differs slightly from each: it is the self-normalized DR "
            "estimate, which without a baseline is shrunk toward DM as far as it is noisy. "
            f"The reward model explains {self.r_squared:.1%} of the variance out of fold."
        )
        yield (
            "No estimate can detect a distribution shift in contexts or rewards since the log was "
            "written. Agents are evaluated before any online learning, on held-out rows."
        )


def _format_estimates(data: ReportData, row: pd.Series) -> dict[str, str]:
    has_value = row.can_tell or row.kind == "logging"
    has_lift = row.can_tell and not row.is_baseline
    return {
        "value": data.format_value(row.value) if has_value else "cannot tell",
        "95% interval": f"{data.format_value(row.low)} to {data.format_value(row.high)}",
        "change": data.format_lift(row.lift) if has_lift else "",
        "its interval": data.format_lift(row.lift_low, row.lift_high) if has_lift else "",
    }


def _format_subgroup(data: ReportData, row: pd.Series, escape: EscapeFunction) -> dict[str, str]:
    cells = {"group": escape(row.name), "rows": f"{row.rows:,}"}
    cells["baseline"] = data.format_value(row.value - row.lift) if row.can_tell else ""
    cells |= _format_estimates(data, pd.Series({**row, "kind": "policy", "is_baseline": False}))
    return cells if row.can_tell else cells | {"95% interval": ""}


def _format_diagnostics(data: ReportData, row: pd.Series) -> dict[str, str]:
    return {
        "effective sample size": f"{row.effective_rows:,.0f}",
        "mean weight": f"{row.mean_weight:.2f}",
        "unsupported": f"{row.unsupported:.0%}",
    } | {
        heading: data.format_value(row[column]) if row.can_tell else "-"
        for heading, column in _ESTIMATOR_COLUMNS.items()
    }


def _format_group(row: pd.Series, escape: EscapeFunction) -> dict[str, str]:
    """Format a row of `summarize_policy`, with its three most probable arms of at least 2%."""
    top_arms = row.iloc[1:].nlargest(3)
    top_arms = top_arms[top_arms >= min(0.02, top_arms.iloc[0])]
    arms = ", ".join(f"{escape(arm)} ({probability:.0%})" for arm, probability in top_arms.items())
    return {"group": escape(row.name), "rows": f"{row.iloc[0]:.0%}", "get": arms}


def _format_table(cells: pd.DataFrame, table_format: str) -> str:
    alignments = ["left" if name in ("policy", "group", "get") else "right" for name in cells]
    rows = cells.to_numpy().tolist()
    return tabulate(rows, list(cells), table_format, disable_numparse=True, colalign=alignments)
