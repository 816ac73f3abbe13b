"""An environment's offline dataset, transformed by the environment's wrappers."""

import inspect
import sys
from dataclasses import replace

import gymnasium as gym
import numpy as np
from gymnasium.spaces import Discrete

from ...core import OfflineDataset, unbroadcast_rows
from .replay import ReplayEnv

# These change no observation, action or reward. Some hold files or windows, so are not copied.
_PASSIVE_WRAPPER_NAMES = (
    "TimeLimit",
    "OrderEnforcing",
    "PassiveEnvChecker",
    "Autoreset",
    "RecordEpisodeStatistics",
    "RecordVideo",
    "RenderCollection",
    "HumanRendering",
)


def offline_dataset(env: gym.Env) -> OfflineDataset:
    """Return the offline dataset of `env`, transformed by the same wrappers as its steps.

    The samples are replayed through copies of the wrappers. If a wrapper has an `offline_dataset`
    attribute, that dataset replaces the one of the environment inside it.

    Args:
        env: A single environment, wrapped or not.

    Raises:
        ValueError: If a wrapper is stateful, stochastic or not invertible. The message names it.
    """
    if isinstance(env, gym.vector.VectorEnv):
        raise TypeError(
            "env is a vector environment: use envs.unwrapped.offline_datasets or, in sync mode, "
            "[bandit_gym.offline_dataset(env) for env in envs.unwrapped.envs]"
        )
    wrappers: list[gym.Wrapper] = []
    while isinstance(env, gym.Wrapper) and not _defines_dataset(env):
        if not _is_passive(env):
            wrappers.insert(0, env)
        env = env.env
    dataset = env.get_wrapper_attr("offline_dataset")
    if not wrappers or not len(dataset):
        return dataset
    try:
        return _apply_wrappers(wrappers, env, dataset)
    except Exception:  # The wrappers are user code, and may raise any exception.
        # The whole stack is tried first, because an intermediate observation need not be an array.
        for count, wrapper in enumerate(wrappers, 1):
            try:
                _apply_wrappers(wrappers[:count], env, dataset)
            except Exception as error:
                raise ValueError(
                    f"cannot transform the offline dataset by the wrapper {type(wrapper).__name__}"
                    f": {error}. Set that wrapper's offline_dataset to the transformed dataset"
                ) from error
        raise


def _defines_dataset(wrapper: gym.Wrapper) -> bool:
    # `hasattr` would find the inner dataset through a wrapper that forwards attributes.
    return inspect.getattr_static(wrapper, "offline_dataset", None) is not None


def _is_passive(wrapper: gym.Wrapper) -> bool:
    """Return whether `wrapper` uses the `step` and `reset` of a known passive wrapper."""
    classes = [gym.Wrapper, *(getattr(gym.wrappers, name) for name in _PASSIVE_WRAPPER_NAMES)]
    if monitor_module := sys.modules.get("stable_baselines3.common.monitor"):
        classes.append(monitor_module.Monitor)
    return (type(wrapper).step, type(wrapper).reset) in [(cls.step, cls.reset) for cls in classes]


def _apply_wrappers(
    wrappers: list[gym.Wrapper], env: gym.Env, dataset: OfflineDataset
) -> OfflineDataset:
    """Return `dataset` transformed by `wrappers`, which are ordered from the innermost."""
    inner_actions = dataset.actions
    if isinstance(env.action_space, Discrete) and isinstance(wrappers[-1].action_space, Discrete):
        probe_env = ReplayEnv(env, wrappers, dataset.contexts[:1], dataset.rewards[:1])
        inner_arms = probe_env.probe_arm_mapping()
        dataset = _reindex_arms(dataset, inner_arms, int(env.action_space.n))
        inner_actions = inner_arms[dataset.actions]
    if not len(dataset):
        return dataset

    def replay_samples(indices: np.ndarray, seed: int) -> tuple[np.ndarray, np.ndarray]:
        contexts = _select_contexts(dataset.contexts, indices)
        replay_env = ReplayEnv(env, wrappers, contexts, dataset.rewards[indices])
        return replay_env.replay_actions(dataset.actions[indices], inner_actions[indices], seed)

    order = np.arange(len(dataset))
    contexts, rewards = replay_samples(order, seed=0)
    wrapped = replace(dataset, contexts=contexts, rewards=rewards)
    # A different order reveals state. All samples are replayed, as only a rare reward may do so.
    reversed_order = np.append(order[::-1], 0)
    reversed_contexts, reversed_rewards = replay_samples(reversed_order, seed=1)
    if not np.array_equal(rewards[reversed_order], reversed_rewards) or not np.array_equal(
        _select_contexts(contexts, reversed_order), unbroadcast_rows(reversed_contexts)
    ):
        raise ValueError("it is stateful, is stochastic or reads info, so two replays differ")
    return replace(wrapped, bias_bound=_transform_bias_bound(dataset, wrapped))


def _reindex_arms(dataset: OfflineDataset, inner_arms: np.ndarray, n_arms: int) -> OfflineDataset:
    """Return `dataset` with arm `inner_arms[i]` renumbered to i, and the other arms removed."""
    if np.array_equal(inner_arms, np.arange(n_arms)):
        return dataset
    if len(np.unique(inner_arms)) < len(inner_arms):
        raise ValueError("it maps several actions to one arm, so it cannot be inverted")
    outer_arms = np.full(n_arms, -1)
    outer_arms[inner_arms] = np.arange(len(inner_arms))
    mask = outer_arms[dataset.actions] >= 0
    contexts = _select_contexts(dataset.contexts, mask)
    bias_bound = dataset.bias_bound
    if contexts.ndim != 2:  # The rows of arm features are not reordered with the arms.
        bias_bound = None
    elif isinstance(bias_bound, np.ndarray):
        bias_bound = bias_bound.reshape(n_arms, -1)[inner_arms].ravel()
    return OfflineDataset(
        np.broadcast_to(contexts, (mask.sum(), *contexts.shape[1:])),
        outer_arms[dataset.actions[mask]],
        dataset.rewards[mask],
        # Removing arms raises the remaining propensities by an unknown factor.
        dataset.propensities if len(inner_arms) == n_arms else None,
        bias_bound,
        dataset.masks and dataset.masks.select_rows(mask).reindex_arms(outer_arms, len(inner_arms)),
    )


def _select_contexts(contexts: np.ndarray, indices: np.ndarray) -> np.ndarray:
    """Return `contexts[indices]`, or only the first row if `contexts` is a broadcast view."""
    return contexts[:1] if len(unbroadcast_rows(contexts)) == 1 else contexts[indices]


def _transform_bias_bound(
    original: OfflineDataset, wrapped: OfflineDataset
) -> float | np.ndarray | None:
    """Return the bias bound of `wrapped`: None unless contexts are equal and rewards are affine."""
    contexts = [np.float32(unbroadcast_rows(dataset.contexts)) for dataset in (original, wrapped)]
    if original.bias_bound is None or not np.array_equal(contexts[0], contexts[1]):
        return None
    if np.array_equal(original.rewards, wrapped.rewards):
        return original.bias_bound
    if len(np.unique(original.rewards)) < 3:  # Any two points are collinear.
        return None
    line = np.polynomial.Polynomial.fit(original.rewards, wrapped.rewards, 1)
    max_error = abs(line(original.rewards) - wrapped.rewards).max()
    is_affine = max_error <= 1e-6 * abs(wrapped.rewards).max()
    return abs(line.deriv()(0.0)) * original.bias_bound if is_affine else None
