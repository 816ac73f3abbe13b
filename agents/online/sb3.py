"""An adapter that gives Stable-Baselines3's algorithms the `act` and `update` interface."""

import copy
import random
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple, NoReturn

import gymnasium as gym
import numpy as np

from bandit_gym import NotApplicableError, OfflineDataset
from bandit_gym.core import validate_choice, validate_integer

from ..core.agent import Agent

# SB3's defaults are tuned for millions of steps: its PPO would not update once in 2,000.
_BANDIT_DEFAULTS: dict[str, dict[str, Any]] = {
    "DQN": {"learning_rate": 1e-3, "train_freq": 1},
    "PPO": {"learning_rate": 1e-3, "n_steps": 64},
    "SAC": {
        "learning_rate": 1e-3,
        "ent_coef": "auto_0.05",
        "policy_kwargs": {"net_arch": [64, 64]},
    },
}
_SCHEDULE_NAMES = ("lr_schedule", "clip_range", "clip_range_vf")


class _GlobalRngStates(NamedTuple):
    python: Any
    numpy: Any
    torch: Any


class SB3Agent(Agent):
    """Stable-Baselines3's DQN, PPO or SAC. An off-policy replay buffer starts with the logged data.

    SB3's own code predicts and trains. Each decision is a one-step episode, so target networks
    have no effect.

    Args:
        algorithm: "DQN" or "PPO" for arms, "SAC" or "PPO" for the unit ball, or SB3's class of
            that name. By default DQN or SAC.
        horizon: The number of steps that SB3's schedules span and that the replay buffer holds.
        **settings: Keyword arguments for the algorithm.
    """

    type_id = "SB3Agent"
    _supports_ball_context = True

    def __init__(
        self,
        observation_space: gym.Space,
        action_space: gym.Space,
        offline_dataset: OfflineDataset | None = None,
        *,
        seed: int | None = None,
        algorithm: Any = None,
        horizon: int = 10_000,
        **settings: Any,
    ) -> None:
        super().__init__(observation_space, action_space, offline_dataset, seed=seed)
        dataset = self._validate_dataset(offline_dataset)
        self.horizon = validate_integer("horizon", horizon, 1)
        off_policy_name = "DQN" if self.problem.has_arms else "SAC"
        name = getattr(algorithm, "__name__", algorithm or off_policy_name)
        if validate_choice("algorithm", name, _BANDIT_DEFAULTS) not in (off_policy_name, "PPO"):
            raise NotApplicableError(
                f"{name} does not support {self.problem.shape.value}; PPO and {off_policy_name} do"
            )
        try:
            import stable_baselines3
            from stable_baselines3.common.logger import Logger
        except ImportError as error:
            raise ImportError("SB3Agent needs the sb3 extra: pip install '.[sb3]'") from error

        self.is_on_policy = name == "PPO"
        defaults = {"policy": "MlpPolicy", "gamma": 0.0, "device": "cpu", **_BANDIT_DEFAULTS[name]}
        if not self.is_on_policy:
            defaults["buffer_size"] = len(dataset) + self.horizon
            defaults["learning_starts"] = 0 if dataset else 100
        cls = algorithm if isinstance(algorithm, type) else getattr(stable_baselines3, name)
        self._rng_states: _GlobalRngStates | None = None
        self._raw_action: Any = None
        with self._isolate_global_rngs():
            env = _StubEnv(observation_space, action_space)
            self.model = cls(env=env, seed=int(self.rng.integers(2**31)), **defaults | settings)
            self.model.set_logger(Logger(None, []))
        self._decision_count = 0
        self._schedules = {name: getattr(self.model, name, None) for name in _SCHEDULE_NAMES}
        if not self.is_on_policy:
            samples = zip(dataset.contexts, dataset.actions, dataset.rewards, strict=True)
            for obs, action, reward in samples:
                self._store_transition(obs, self.problem.checked_action(action), reward)

    def _select_action(self, obs: np.ndarray, mask: np.ndarray | None) -> Any:
        with self._isolate_global_rngs():
            self._resample_noise()
            self._raw_action = self._sample_raw_action(obs)
            if mask is not None and not mask[self._raw_action]:
                self._raw_action = self._sample_available_arm(obs, mask)
        self._decision_count += 1
        return self.problem.checked_action(self._raw_action)

    def _resample_noise(self) -> None:
        """Resample the `use_sde` noise as SB3 does: per rollout and per `sde_sample_freq` steps."""
        model = self.model
        if model.use_sde:
            rollout_length = model.n_steps if self.is_on_policy else model.train_freq.frequency
            step = self._decision_count % rollout_length
            if step == 0 or (model.sde_sample_freq > 0 and step % model.sde_sample_freq == 0):
                model.policy.reset_noise(1)

    def _sample_raw_action(self, obs: np.ndarray) -> np.ndarray:
        """Return SB3's exploratory action, before any projection onto the unit ball."""
        model = self.model
        if self.is_on_policy:
            model.policy.set_training_mode(False)
            return model.policy(model.policy.obs_to_tensor(obs)[0])[0].detach().cpu().numpy()[0]
        is_warming_up = model.num_timesteps < model.learning_starts
        if is_warming_up and not (model.use_sde and model.use_sde_at_warmup):
            action = model.action_space.sample()
        else:
            action = model.predict(obs[None], deterministic=False)[0][0]
        if model.action_noise is None:
            return action
        return np.clip(action + model.action_noise(), -1, 1)

    def _sample_available_arm(self, obs: np.ndarray, mask: np.ndarray) -> int:
        """Replace the unavailable `_raw_action` with the policy's choice among those in `mask`."""
        policy = self.model.policy
        tensor = policy.obs_to_tensor(obs)[0]
        if self.is_on_policy:
            logits = policy.get_distribution(tensor).distribution.logits
            scores = logits.detach().cpu().numpy()[0] + self.rng.gumbel(size=len(mask))
        else:
            scores = policy.q_net(tensor).detach().cpu().numpy()[0]
            if scores.argmax() != self._raw_action:  # DQN was exploring.
                scores = self.rng.random(len(mask))
        return int(np.where(mask, scores, -np.inf).argmax())

    def _update_schedules(self) -> None:
        """Set each scheduled hyperparameter to its value at the current fraction of `horizon`."""
        from stable_baselines3.common.utils import ConstantSchedule

        progress_remaining = max(0.0, 1 - self.model.num_timesteps / self.horizon)
        for name, schedule in self._schedules.items():
            if schedule is not None:
                setattr(self.model, name, ConstantSchedule(schedule(progress_remaining)))
        if hasattr(self.model, "exploration_schedule"):
            self.model.exploration_rate = self.model.exploration_schedule(progress_remaining)

    def _learn(self, obs: np.ndarray, action: Any, reward: float) -> None:
        model = self.model
        model.num_timesteps += 1
        self._update_schedules()
        with self._isolate_global_rngs():
            if self.is_on_policy:
                self._extend_rollout(obs, action, reward)
                return
            self._store_transition(obs, action, reward)
            interval = model.train_freq.frequency
            if model.num_timesteps > model.learning_starts and model.num_timesteps % interval == 0:
                step_count = model.gradient_steps if model.gradient_steps >= 0 else interval
                model.train(gradient_steps=step_count, batch_size=model.batch_size)

    def _store_transition(self, obs: np.ndarray, action: Any, reward: float) -> None:
        """Add a terminal transition to the replay buffer."""
        self.model.replay_buffer.add(obs, obs, np.array([action]), reward, True, [{}])

    def _extend_rollout(self, obs: np.ndarray, action: Any, reward: float) -> None:
        """Add a transition to PPO's rollout buffer, and train once the buffer is full."""
        import torch

        # PPO needs the action that it sampled, not its projection onto the unit ball.
        raw_action = self._raw_action
        if raw_action is not None and np.array_equal(
            self.problem.checked_action(raw_action), action
        ):
            action = raw_action
        policy = self.model.policy
        rollout = self.model.rollout_buffer
        actions = np.array([action])
        with torch.no_grad():
            tensors = policy.obs_to_tensor(obs)[0], torch.as_tensor(actions, device=policy.device)
            value, log_probability, _ = policy.evaluate_actions(*tensors)
        rollout.add(obs, actions, reward, True, value, log_probability)
        if rollout.full:
            rollout.compute_returns_and_advantage(value, np.array([True]))
            self.model.train()
            rollout.reset()

    @contextmanager
    def _isolate_global_rngs(self) -> Iterator[None]:
        """Swap in this agent's states of the global generators, which SB3 seeds and advances."""
        outer_states = _swap_rng_states(self._rng_states)
        try:
            yield
        finally:
            self._rng_states = _swap_rng_states(outer_states)

    def state(self) -> NoReturn:
        raise NotApplicableError("SB3Agent cannot be saved here; use SB3's own agent.model.save")


def _swap_rng_states(states: _GlobalRngStates | None) -> _GlobalRngStates:
    """Set the global generators to `states`, if given, and return their previous states."""
    import torch

    previous = _GlobalRngStates(random.getstate(), np.random.get_state(), torch.get_rng_state())  # noqa: NPY002
    if states:
        random.setstate(states.python)
        np.random.set_state(states.numpy)  # noqa: NPY002
        torch.set_rng_state(states.torch)
    return previous


class _StubEnv(gym.Env):
    """An environment with only spaces, which SB3's constructors read from it."""

    def __init__(self, observation_space: gym.Space, action_space: gym.Space) -> None:
        self.observation_space = copy.deepcopy(observation_space)
        self.action_space = copy.deepcopy(action_space)
