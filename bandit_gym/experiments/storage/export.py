"""Exporting results as CSV and JSON files."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Protocol

import pandas as pd

from ...data.io.csv_export import write_csv
from .report_spec import get_swept_values
from .store import FORMAT_VERSION, ResultStore


class TrialTables(Protocol):
    """The attributes of `Results` that are exported."""

    store: ResultStore
    settings: dict[str, Any]
    trials: pd.DataFrame
    failures: pd.DataFrame


def build_trials_table(experiments: Mapping[str, TrialTables]) -> pd.DataFrame:
    """Return all trials as one table that starts with the experiment and each swept keyword."""
    table = _concatenate_tables({name: results.trials for name, results in experiments.items()})
    swept_values = get_swept_values(next(iter(experiments.values())).store.settings)
    keywords = dict.fromkeys(keyword for name in experiments for keyword in swept_values[name])
    for index, keyword in enumerate(keywords, 1):
        values = [swept_values[name].get(keyword) for name in table["experiment"]]
        table.insert(index, f"swept:{keyword}" if keyword in table else keyword, values)
    return table


def export_results(directory: Path, experiments: Mapping[str, TrialTables]) -> None:
    """Write `trials.csv`, `settings.json` and, if any trial failed, `failures.csv`."""
    write_csv(directory / "trials.csv", build_trials_table(experiments))
    failures = _concatenate_tables({name: item.failures for name, item in experiments.items()})
    if len(failures):
        write_csv(directory / "failures.csv", failures)
    else:  # A resumed run may have repeated its failed trials successfully.
        (directory / "failures.csv").unlink(missing_ok=True)
    settings = {
        "format": FORMAT_VERSION,
        "versions": next(iter(experiments.values())).settings["versions"],
        "experiments": {name: results.settings["agents"] for name, results in experiments.items()},
    }
    settings_json = json.dumps(settings, indent=1, ensure_ascii=False)
    (directory / "settings.json").write_text(settings_json, "utf-8")


def _concatenate_tables(tables: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    return pd.concat(tables, names=["experiment"]).reset_index(0).reset_index(drop=True)
