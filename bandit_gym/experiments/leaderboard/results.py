"""Per-trial leaderboard results as plain data: from a run, or shipped with the package."""

import gzip
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

import numpy as np
from pydantic import Field

from ...core import validate_format_version
from ..analysis.results import Results
from ..study import STUDIES_DIRECTORY
from .agent_configs import NO_LOG_SUFFIX, AgentConfig, AgentInfo
from .storage_keys import StoredModel
from .suite import Suite

FORMAT_VERSION = 1
SHIPPED_RESULTS_PATH = STUDIES_DIRECTORY / "leaderboard_results.json.gz"
# Early regret is the cumulative regret after this fraction of the horizon.
EARLY_FRACTION = 0.1


class TrialMetrics(StoredModel):
    """One agent's metrics in one scenario, with one value per trial; NaN for a failed trial."""

    early_regrets: list[float]
    final_regrets: list[float]
    step_microseconds: list[float]

    @classmethod
    def from_results(cls, results: Results, label: str) -> Self:
        """Extract the metrics of the agent `label` from `results`."""
        curves = results.curves(label)
        early, final = np.transpose([c[[int(EARLY_FRACTION * len(c)) - 1, -1]] for c in curves])
        trials = results.trials[results.trials["agent"] == label]
        times = 1e6 * (trials["seconds"] / trials["steps"]).to_numpy(float)
        return cls(
            early_regrets=list(early), final_regrets=list(final), step_microseconds=list(times)
        )

    def truncate_trials(self, trial_count: int) -> "TrialMetrics":
        """Return the metrics of the first `trial_count` trials."""
        return TrialMetrics(**{name: values[:trial_count] for name, values in self})


class ScenarioResults(StoredModel):
    """Each agent's metrics in one scenario, by label, with the logged data and without."""

    kind: str
    shift: str
    checksum: str = ""
    with_log: dict[str, TrialMetrics] = Field(default_factory=dict)
    without_log: dict[str, TrialMetrics] = Field(default_factory=dict)

    @property
    def trial_count(self) -> int:
        """The number of trials that every agent has."""
        return min((len(metrics.final_regrets) for metrics in self.with_log.values()), default=0)


class LeaderboardResults(StoredModel):
    """The results of all agents. `families` is keyed by family, then by full scenario name."""

    format_version: int = FORMAT_VERSION
    suite_version: int
    seed: int
    without_context_vectors: list[str]
    agent_infos: dict[str, AgentInfo]
    families: dict[str, dict[str, ScenarioResults]]

    @classmethod
    def create_empty(cls, suite: Suite, configs: Mapping[str, AgentConfig], seed: int) -> Self:
        """Return results that list the scenarios of `suite` and the agents, without any trial."""
        families: dict[str, dict[str, ScenarioResults]] = {name: {} for name in suite.families}
        for family, name, scenario in suite.iterate_scenarios():
            checksum = suite.families[family].compute_checksum(scenario)
            families[family][name] = ScenarioResults(
                kind=scenario.kind, shift=scenario.shift, checksum=checksum
            )
        return cls(
            suite_version=suite.version,
            seed=seed,
            without_context_vectors=suite.without_context_vectors,
            agent_infos={label: config.get_info() for label, config in configs.items()},
            families=families,
        )

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> Self:
        """Validate stored JSON `data`. Raise ValueError if its format version is unsupported."""
        validate_format_version("the leaderboard's results file", data["format"], FORMAT_VERSION)
        return cls.model_validate(data)

    @classmethod
    def load(cls, path: Path = SHIPPED_RESULTS_PATH) -> Self:
        """Read gzipped JSON from `path`."""
        return cls.from_dict(json.loads(gzip.decompress(path.read_bytes())))

    def save(self, path: Path = SHIPPED_RESULTS_PATH) -> None:
        """Write gzipped JSON to `path`, rounded to five significant digits to keep it small."""
        text = json.dumps(self.model_dump(by_alias=True))
        rounded = json.loads(text, parse_float=lambda value: float(f"{float(value):.5g}"))
        text = json.dumps(rounded, separators=(",", ":"))
        path.write_bytes(gzip.compress(text.encode(), mtime=0))

    @property
    def scenarios(self) -> dict[str, ScenarioResults]:
        """The scenarios of all families, by full name."""
        return {name: s for family in self.families.values() for name, s in family.items()}

    def add_runs(self, runs: Mapping[str, Results]) -> None:
        """Store the metrics of every agent in `runs`, which are named as in `build_plan`."""
        for name, scenario in self.scenarios.items():
            for metrics, suffix in (scenario.with_log, ""), (scenario.without_log, NO_LOG_SUFFIX):
                if (run := runs.get(name + suffix)) is not None:
                    metrics |= {
                        label: TrialMetrics.from_results(run, label) for label in run.labels
                    }

    def merge_cached_results(self, cached: Self, trial_count: int) -> dict[str, str]:
        """Copy the first `trial_count` trials of the agents that only `cached` has.

        Returns:
            For each family that is skipped because its trials would not be paired, the reason.
        """
        new_labels = cached.agent_infos.keys() - self.agent_infos.keys()

        def select_metrics(metrics: dict[str, TrialMetrics]) -> dict[str, TrialMetrics]:
            return {
                label: values.truncate_trials(trial_count)
                for label, values in metrics.items()
                if label in new_labels
            }

        reasons = {}
        for family, scenarios in self.families.items():
            if reason := self._describe_mismatch(cached, family, trial_count):
                reasons[family] = reason
                continue
            for name, scenario in scenarios.items():
                with_log = select_metrics(cached.families[family][name].with_log)
                scenario.with_log |= with_log
                scenario.without_log |= select_metrics(cached.families[family][name].without_log)
                self.agent_infos |= {label: cached.agent_infos[label] for label in with_log}
        return reasons

    def _describe_mismatch(self, cached: Self, family: str, trial_count: int) -> str:
        """Return why the trials of `cached` in `family` cannot be paired, or "" if they can."""
        if (cached.suite_version, cached.seed) != (self.suite_version, self.seed):
            return f"they are from seed {cached.seed} of version {cached.suite_version}"
        for name, scenario in self.families[family].items():
            cached_scenario = cached.families.get(family, {}).get(name)
            if cached_scenario is None or cached_scenario.checksum != scenario.checksum:
                return "they are from other data"
            if cached_scenario.trial_count < trial_count:
                return f"they have only {cached_scenario.trial_count} trials"
        return ""
