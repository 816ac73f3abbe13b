"""One trial: building the environment and the agent, and running an episode."""

import inspect
import sys
import time
import traceback
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np

from ...core import NotApplicableError, UnitBall
from ...core.feedback import create_update_function
from ..storage.store import TrialResult
from ..trial_spec import TrialSpec, create_agent_for_env
from .floor_audit import FloorAudit

# The number of times per episode that an agent's `trust` attribute is recorded.
_TRUST_SAMPLE_COUNT = 100


class TrialTask(NamedTuple):
    """One trial to run: its spec's index in the run, its number, and the agent's label."""

    spec_index: int
    trial: int
    label: str


class SetupError(ValueError):
    """The first trial of a spec cannot be built, so its configuration is invalid."""


def normalize_action(env: gym.Env, action: Any) -> Any:
    """Return `action` as executed, in the agent's space; a wrapped `info["action"]` may not be."""
    space = env.action_space
    if isinstance(space, UnitBall):
        return space.project(action)
    if isinstance(space, gym.spaces.Discrete):
        return int(np.asarray(action).item())
    return np.array(action, space.dtype)


def create_act_function(agent: Any) -> Callable[[Any, dict[str, Any]], Any]:
    """Return a function of (observation, info) that calls `agent.act`.

    It passes any `info["action_mask"]` as `mask`, provided that `act` accepts that keyword.
    """
    try:
        inspect.signature(agent.act).bind_partial(mask=None)
    except (TypeError, ValueError):
        return lambda observation, info: agent.act(observation)

    def act(observation: Any, info: dict[str, Any]) -> Any:
        if "action_mask" in info:
            return agent.act(observation, mask=info["action_mask"])
        return agent.act(observation)

    return act


@dataclass
class Episode:
    """The per-step history of one episode.

    Attributes:
        regrets: The instantaneous regret of each step.
        rewards: The reward of each step.
        groups: Each step's subgroup, if the environment reports one.
        reference_regrets: Each step's regret of a full-information model, if reported.
        trust: Rows of a step number followed by the values of `agent.trust`.
        floor_audit: The losses against the agent's baseline, if it has a floor.
    """

    regrets: list[float] = field(default_factory=list)
    rewards: list[float] = field(default_factory=list)
    groups: list[str] = field(default_factory=list)
    reference_regrets: list[float] = field(default_factory=list)
    trust: list[list[float]] = field(default_factory=list)
    floor_audit: FloorAudit | None = None

    def run(self, env: gym.Env, agent: Any, seed: int, feedback_every: int = 1) -> None:
        """Run `agent` from `env.reset(seed=seed)` to the end, and record each step."""
        update_agent = create_update_function(agent, feedback_every)
        act = create_act_function(agent)
        observation, info = env.reset(seed=seed)
        has_trust = np.asarray(getattr(agent, "trust", None)).dtype.kind == "f"
        trust_interval = max(1, env.get_wrapper_attr("horizon") // _TRUST_SAMPLE_COUNT)
        is_unwrapped = env is env.unwrapped
        audit = self.floor_audit = FloorAudit.create(env, agent)
        is_done = False
        while not is_done:
            if has_trust and len(self.regrets) % trust_interval == 0:
                self.trust.append([len(self.regrets), *np.ravel(agent.trust).tolist()])
            action = act(observation, info)
            if audit:
                audit.add_decision(observation, action)
            next_observation, reward, terminated, truncated, info = env.step(action)
            executed_action = info["action"] if is_unwrapped else normalize_action(env, action)
            update_agent(observation, executed_action, reward)
            observation = next_observation
            is_done = terminated or truncated
            self.regrets.append(info["regret"])
            self.rewards.append(float(reward))
            if "group" in info:
                self.groups.append(info["group"])
            if "reference_regret" in info:
                self.reference_regrets.append(info["reference_regret"])

    def compute_group_regrets(self) -> dict[str, float]:
        """Return the mean regret per step of each group, sorted by group."""
        by_group = defaultdict(list)
        for group, regret in zip(self.groups, self.regrets, strict=False):
            by_group[str(group)].append(regret)
        return {group: float(np.mean(regrets)) for group, regrets in sorted(by_group.items())}


def run_trial(trial_spec: TrialSpec, task: TrialTask) -> TrialResult:
    """Run one trial and return its result, which records any exception as a failure.

    Raises:
        SetupError: If the environment or the agent of trial 0 rejects its configuration.
    """
    seeds = trial_spec.derive_seeds(task.trial)
    record: dict[str, Any] = {"trial": task.trial, **seeds._asdict()}
    episode = Episode()
    env = start_time = None
    try:
        with trial_spec.create_env(seeds) as env:
            agent = create_agent_for_env(trial_spec.agent, env, seeds.agent_seed)
            start_time = time.perf_counter()
            episode.run(env, agent, seeds.episode_seed, trial_spec.feedback_every)
            seconds = time.perf_counter() - start_time
    except KeyboardInterrupt:
        raise
    except BaseException as error:  # Even `sys.exit` ends only the trial.
        step = 0 if start_time is None else len(episode.regrets) + 1
        if step == 0 and isinstance(error, NotApplicableError):
            return TrialResult(task.spec_index, record | {"not_applicable": str(error)})
        if step == task.trial == 0 and isinstance(error, ValueError | TypeError | OSError):
            if env is None:
                raise SetupError(f"cannot build the environment: {error}") from error
            raise SetupError(
                f"cannot build agent {task.label!r}: {error}\n"
                f"The environment was {trial_spec.format_env()}. "
                f"To skip a problem, an agent raises bandit_gym.NotApplicableError."
            ) from error
        return create_failed_result(trial_spec, task, step, repr(error), traceback.format_exc())

    regret, reward = np.cumsum([episode.regrets, episode.rewards], axis=1, dtype=np.float64)
    record |= {"regret": float(regret[-1]), "reward": float(reward[-1])}
    record |= {"steps": len(regret), "seconds": seconds}
    if isinstance(replay_count := getattr(agent, "n_replayed", None), int | np.integer):
        record["replayed"] = int(replay_count)
    if episode.floor_audit:
        record |= episode.floor_audit.to_record()
    if episode.reference_regrets:
        record["reference_regret"] = float(np.sum(episode.reference_regrets))
    record |= {f"group:{name}": mean for name, mean in episode.compute_group_regrets().items()}
    modules = [name for name in list(sys.modules) if "." not in name]
    is_rectangular = len(set(map(len, episode.trust))) == 1
    trust = episode.trust if is_rectangular else []
    return TrialResult(task.spec_index, record, regret, reward, trust, modules)


def create_failed_result(
    trial_spec: TrialSpec, task: TrialTask, step: int | None, cause: str, stack_trace: str = ""
) -> TrialResult:
    """Return the result of a trial that failed at `step`: 0 in setup, None if its process died."""
    seeds = trial_spec.derive_seeds(task.trial)
    location = "in" if step is None else f"at step {step} of" if step else "in the set-up of"
    message = (
        f"{task.label} failed {location} trial {task.trial} on {trial_spec.format_env()} "
        f"with {seeds}: {cause}"
    )
    details = {"step": -1 if step is None else step, "error": message, "traceback": stack_trace}
    return TrialResult(task.spec_index, {"trial": task.trial, **seeds._asdict(), **details})
