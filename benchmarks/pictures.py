"""Render the manual's images of the synthetic environments, each after one episode."""

from functools import partial

import gymnasium as gym
from matplotlib.image import imsave

import agents
from bandit_gym.experiments.execution.episode import Episode
from bandit_gym.experiments.trial_spec import create_agent_for_env

FRAMES = {
    "quadrant-shift": ("QuadrantShift-v0", {"weights": "figure1"}, agents.AdaptiveTransfer),
    "biased-linear": (
        "BiasedLinear-v0",
        {"bias": 0.9},
        partial(agents.HybridLinUCB, noise_std=0.5),
    ),
    "biased-arms": (
        "BiasedArms-v0",
        {"bias": 0.2, "bias_direction": "against_best"},
        partial(agents.MinUCB, noise_std=0.5),
    ),
    "clicks": ("Clicks-v0", {"log_kind": "unfair", "click_rate": 0.05}, agents.AdaptiveTransfer),
    "catalog": ("Catalog-v0", {}, agents.LinUCB),
    "wheel": ("Wheel-v0", {}, agents.AdaptiveTransfer),
}


def main():
    for name, (env_id, env_kwargs, agent_factory) in FRAMES.items():
        env = gym.make(env_id, render_mode="rgb_array", **env_kwargs)
        Episode().run(env, create_agent_for_env(agent_factory, env, seed=0), seed=0)
        imsave(f"docs/images/{name}.png", env.render())


if __name__ == "__main__":
    main()
