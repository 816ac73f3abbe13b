"""Barcelona & Xu's Experiment 1: logged data from one quadrant, online contexts from another."""

from functools import partial

import bandit_gym
from agents import FullStart, NeuralLinearAR, NoHistory

results = bandit_gym.compare(
    "QuadrantShift-v0",
    {
        "AR ε=0.5": NeuralLinearAR,
        "No History": NoHistory,
        "Full Start": FullStart,
        "AR": partial(NeuralLinearAR, closeness="nearest"),
    },
    trials=12,
)
print(results)
print("ε-matching minus No History:", results.paired("AR ε=0.5", "No History"))
