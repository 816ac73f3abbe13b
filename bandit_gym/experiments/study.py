"""Study files: experiments as TOML data. Field names are the keys of the file."""

import itertools
import math
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field, model_validator

from ..core import validate_choice, validate_format_version, validate_integer
from .toml import KeywordArguments, TomlTable, decode_none
from .trial_spec import TrialSpec, TrialSpecCache

FORMAT_VERSION = 1
MAX_SWEEP_POINTS = 10_000
STUDIES_DIRECTORY = Path(__file__).parent.parent / "studies"

# A name that is safe as part of a file name.
SafeName = Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_-]*$", max_length=80)]


class AgentTable(TomlTable):
    """An agent's import path and its own `env_kwargs`. All other keys are hyperparameters."""

    model_config = ConfigDict(extra="allow")
    agent: str
    env_kwargs: KeywordArguments = Field(default_factory=dict)


AgentSpec = Annotated[
    AgentTable, BeforeValidator(lambda value: {"agent": value} if isinstance(value, str) else value)
]


class Sweep(TomlTable):
    """Values of `feedback_every`, of an environment keyword, or of a hyperparameter of `agents`."""

    keyword: str
    values: Annotated[list[Any], Field(min_length=1), AfterValidator(decode_none)]
    agents: list[str] = Field(default_factory=list)


def _validate_sweeps(sweeps: list[Sweep]) -> list[Sweep]:
    if (size := math.prod(len(sweep.values) for sweep in sweeps)) > MAX_SWEEP_POINTS:
        raise ValueError(f"the sweep has {size:,} combinations; the limit is {MAX_SWEEP_POINTS:,}")
    keywords = [sweep.keyword for sweep in sweeps]
    for names in [keywords, *(list(map(str, sweep.values)) for sweep in sweeps)]:
        if len(set(names)) < len(names):
            raise ValueError(f"a sweep's keywords, and the values of each, must differ: {names}")
    return sweeps


def _expand_grid(sweeps: list[Sweep]) -> list[dict[str, Any]]:
    """Return every combination of the swept values, each as a mapping from keyword to value."""
    axes = [[(sweep.keyword, value) for value in sweep.values] for sweep in sweeps]
    return list(map(dict, itertools.product(*axes)))


Sweeps = Annotated[
    list[Sweep],
    BeforeValidator(lambda value: [value] if isinstance(value, dict) else value),
    AfterValidator(_validate_sweeps),
]


class SharedConfig(TomlTable):
    """The keys that an experiment inherits from its study, unless it overrides them."""

    title: str = ""
    env: str | None = None
    env_kwargs: KeywordArguments = Field(default_factory=dict)
    agents: dict[str, AgentSpec] = Field(default_factory=dict)
    feedback_every: Annotated[int, Field(ge=1, strict=True)] | None = None
    baseline: str | None = None
    sweep: Sweeps = Field(default_factory=list)


class Experiment(SharedConfig):
    """A comparison of agents on one environment, repeated at each point of its sweep."""

    name: SafeName
    figure: SafeName | None = None
    published: dict[str, tuple[float, float]] = Field(default_factory=dict)

    def get_sweep_points(self) -> dict[str, dict[str, Any]]:
        """Return the swept values of each point, by its name. Without a sweep there is one."""
        return {self._format_point_name(values): values for values in _expand_grid(self.sweep)}

    def get_sweep_slices(self) -> list[tuple[dict[str, Any], list[str]]]:
        """Return each combination of the later keywords, with its point names along the first."""
        first, *later = self.sweep
        axis = _expand_grid([first])
        return [
            (fixed_values, [self._format_point_name(values | fixed_values) for values in axis])
            for fixed_values in _expand_grid(later)
        ]

    def build_trial_specs(
        self, swept_values: dict[str, Any], trials: int, cache: TrialSpecCache
    ) -> dict[str, TrialSpec]:
        """Return each agent's trial spec, by label, at the sweep point of `swept_values`."""
        trial_specs = {}
        for label, table in self.agents.items():
            feedback_every = self.feedback_every or 1
            env_kwargs = dict(self.env_kwargs)
            hyperparameters = decode_none(table.model_extra)
            for sweep in self.sweep:
                value = swept_values[sweep.keyword]
                if label in sweep.agents:
                    hyperparameters[sweep.keyword] = value
                elif not sweep.agents and sweep.keyword == "feedback_every":
                    feedback_every = validate_integer("feedback_every", value, 1)
                elif not sweep.agents:
                    env_kwargs[sweep.keyword] = value
            env_kwargs |= table.env_kwargs
            trial_specs[label] = cache.get_spec(
                str(self.env), env_kwargs, table.agent, hyperparameters, trials, feedback_every
            )
        return trial_specs

    def _format_point_name(self, swept_values: dict[str, Any]) -> str:
        suffix = ",".join(f"{keyword}={value}" for keyword, value in swept_values.items())
        return f"{self.name}:{suffix}" if suffix else self.name


class RenderedFrame(TomlTable):
    """A rendered frame of an environment, after an episode of `agent` if one is named."""

    name: SafeName
    title: str
    env: str
    env_kwargs: KeywordArguments = Field(default_factory=dict)
    agent: str | None = None


class Check(TomlTable):
    """A comparison of two terms: each is "experiment/label", or two such for their difference."""

    left: str | tuple[str, str]
    relation: Literal["below", "not above", "near"]
    right: str | tuple[str, str]


class Claim(TomlTable):
    """A statement about regret, with the checks that test it."""

    text: str
    checks: Annotated[list[Check], Field(min_length=1)]


class Study(SharedConfig):
    """The contents of a study file."""

    format: int = FORMAT_VERSION
    description: str = ""
    trials: Annotated[int, Field(ge=1, strict=True)] = 20
    seed: Annotated[int, Field(ge=0, strict=True)] = 0
    experiments: list[Experiment] = Field(default_factory=list)
    portraits: list[RenderedFrame] = Field(default_factory=list)
    claims: list[Claim] = Field(default_factory=list)

    def build_plan(self) -> dict[str, dict[str, TrialSpec]]:
        """Import the agents, and return the trial specs by sweep point name and agent label."""
        cache = TrialSpecCache(self.seed)
        return {
            name: experiment.build_trial_specs(swept_values, self.trials, cache)
            for experiment in self.experiments
            for name, swept_values in experiment.get_sweep_points().items()
        }

    @model_validator(mode="after")
    def _validate_study(self) -> Self:
        validate_format_version("the study", self.format, FORMAT_VERSION)
        self.experiments = self.experiments or [Experiment(name="regret")]
        names = [experiment.name for experiment in self.experiments]
        if len(set(names)) < len(names):
            raise ValueError(f"experiments must have different names, got {names}")
        for experiment in self.experiments:
            self._apply_defaults(experiment)
        self._validate_figure_names()
        self._validate_claim_terms()
        return self

    def _apply_defaults(self, experiment: Experiment) -> None:
        """Fill the unset keys of `experiment` from the study, and validate its labels."""
        for key in ("env", "agents", "sweep", "feedback_every"):
            setattr(experiment, key, getattr(experiment, key) or getattr(self, key))
        experiment.env_kwargs = self.env_kwargs | experiment.env_kwargs
        if not experiment.env or not experiment.agents:
            raise ValueError(f"experiment {experiment.name!r} needs an env and agents")
        if experiment.agents is self.agents or self.baseline in experiment.agents:
            experiment.baseline = experiment.baseline or self.baseline
        experiment.baseline = experiment.baseline or next(iter(experiment.agents))
        swept_labels = [label for sweep in experiment.sweep for label in sweep.agents]
        for label in [experiment.baseline, *experiment.published, *swept_labels]:
            validate_choice(f"a label in experiment {experiment.name!r}", label, experiment.agents)

    def _validate_figure_names(self) -> None:
        frame_names = [frame.name for frame in self.portraits]
        sweep_names = [item.figure or item.name for item in self.experiments if item.sweep]
        all_names = [item.figure or item.name for item in self.experiments] + frame_names
        for name in sweep_names + frame_names:
            if all_names.count(name) > 1:
                raise ValueError(f"a sweep or a portrait cannot share its figure, {name!r}")

    def _validate_claim_terms(self) -> None:
        valid_terms = [
            f"{name}/{label}"
            for experiment in self.experiments
            for name, label in itertools.product(experiment.get_sweep_points(), experiment.agents)
        ]
        for check in (check for claim in self.claims for check in claim.checks):
            for side in (check.left, check.right):
                for term in [side] if isinstance(side, str) else side:
                    validate_choice("a claim's term", term, valid_terms)
