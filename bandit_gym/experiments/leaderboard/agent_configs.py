"""The configurations of the leaderboard's agents, and the plan that runs them."""

import json
from collections.abc import Mapping
from typing import Any, Literal

from pydantic import Field

from ..study import STUDIES_DIRECTORY
from ..toml import TomlTable, read_toml
from ..trial_spec import TrialSpec, TrialSpecCache
from .storage_keys import StoredModel
from .suite import Suite

TUNED_HYPERPARAMETERS_PATH = STUDIES_DIRECTORY / "leaderboard_tuned.json"
TUNED_SUFFIX = " (tuned)"
# Appended to a scenario's name for the experiment in which no agent gets the logged data.
NO_LOG_SUFFIX = ", no log"
# Every regret is divided by this agent's.
BASELINE_AGENT = "Uniform"

# The (low, high) bounds of each hyperparameter.
SearchSpace = dict[str, tuple[float, float]]


class AgentInfo(StoredModel):
    """The properties of an agent that are stored with its results.

    Attributes:
        uses_offline_data: Whether it receives the scenario's logged data.
        known_parameters: What it is given: the noise standard deviation σ, the bias bound V.
        origin: "zoo" if it is built in, "outside" if it is from another library, or "user".
    """

    uses_offline_data: bool = True
    known_parameters: list[Literal["σ", "V"]] = Field(default_factory=list)
    origin: Literal["zoo", "outside", "user"] = "zoo"


class AgentConfig(AgentInfo):
    """How the leaderboard builds and tunes one agent.

    Attributes:
        agent: Its import path.
        hyperparameters: Constructor arguments for every family.
        search_names: The hyperparameters to tune.
        ranges: Search bounds that override the shared ones.
        families: The families that it runs in; None for all.
        excluded_families: The families that it never runs in.
        tuned_hyperparameters: Additional constructor arguments, by family.
    """

    agent: str
    hyperparameters: dict[str, Any] = Field(default_factory=dict)
    search_names: list[str] = Field(default_factory=list)
    ranges: SearchSpace = Field(default_factory=dict)
    families: list[str] | None = None
    excluded_families: list[str] = Field(default_factory=list)
    tuned_hyperparameters: dict[str, dict[str, Any]] = Field(default_factory=dict)

    def includes_family(self, family: str) -> bool:
        """Return whether the agent runs in `family`."""
        is_listed = self.families is None or family in self.families
        return is_listed and family not in self.excluded_families

    def apply_tuning(self, tuned: dict[str, dict[str, Any]]) -> "AgentConfig":
        """Return a copy that runs only in the families of `tuned`, with those hyperparameters."""
        return self.model_copy(update={"tuned_hyperparameters": tuned, "families": list(tuned)})

    def get_info(self) -> AgentInfo:
        """Return the properties to store with the agent's results."""
        return AgentInfo(**self.model_dump(include=set(AgentInfo.model_fields)))


class AgentRegistry(TomlTable):
    """The contents of `leaderboard_agents.toml`: agents by label, and shared search bounds."""

    ranges: SearchSpace
    family_ranges: dict[str, SearchSpace]
    agents: dict[str, AgentConfig]

    def get_search_space(self, config: AgentConfig, family: str) -> SearchSpace:
        """Return the bounds of `config.search_names`: the agent's, the family's, or the shared."""
        ranges = self.ranges | self.family_ranges.get(family, {}) | config.ranges
        return {name: ranges[name] for name in config.search_names}


def read_agent_registry() -> AgentRegistry:
    """Read the packaged `leaderboard_agents.toml`."""
    return read_toml(STUDIES_DIRECTORY / "leaderboard_agents.toml", AgentRegistry)


def read_agent_configs(include_external: bool = False) -> dict[str, AgentConfig]:
    """Return each built-in agent by label, with its defaults and, if it was tuned, also tuned.

    With `include_external`, other libraries' agents are added, in their tuned form only.
    """
    tuned = json.loads(TUNED_HYPERPARAMETERS_PATH.read_text("utf-8"))
    configs = {}
    for label, config in read_agent_registry().agents.items():
        if config.origin == "zoo":
            configs[label] = config
        if label in tuned and (include_external or config.origin == "zoo"):
            configs[label + TUNED_SUFFIX] = config.apply_tuning(tuned[label])
    return configs


def build_plan(
    suite: Suite, configs: Mapping[str, AgentConfig], trial_count: int, seed: int
) -> dict[str, dict[str, TrialSpec]]:
    """Return a plan for `run_plan`: each scenario with its logged data, and without."""
    cache = TrialSpecCache(seed)
    plan: dict[str, dict[str, TrialSpec]] = {}
    baseline = AgentConfig(agent=BASELINE_AGENT, uses_offline_data=False)
    for family_name, name, scenario in suite.iterate_scenarios():
        family = suite.families[family_name]
        env_kwargs = family.problem | scenario.problem
        plan |= {name: {}, name + NO_LOG_SUFFIX: {}}
        for label, config in {BASELINE_AGENT: baseline, **configs}.items():
            if not config.includes_family(family_name):
                continue
            known = {"noise_std": family.noise_std} if "σ" in config.known_parameters else {}
            tuned = config.tuned_hyperparameters.get(family_name, {})
            hyperparameters = config.hyperparameters | known | tuned
            arguments = (config.agent, hyperparameters, trial_count, family.feedback_every)
            without_log = cache.get_spec(family.env, env_kwargs | {"n_offline": 0}, *arguments)
            with_log = cache.get_spec(family.env, env_kwargs | scenario.log, *arguments)
            plan[name][label] = with_log if config.uses_offline_data else without_log
            # External agents are too slow for a second run that only measures their gain.
            if config.origin != "outside":
                plan[name + NO_LOG_SUFFIX][label] = without_log
    return plan
