"""Contextual bandit agents that can start from logged data."""

from .core.agent import Agent
from .loading import load
from .online.epsilon_greedy import EpsilonGreedy
from .online.lints import LinTS
from .online.linucb import LinUCB
from .online.neural_linear import NeuralLinear
from .online.oful import OFUL
from .online.sb3 import SB3Agent
from .online.square_cb import SquareCB
from .online.thompson_sampling import ThompsonSampling
from .online.ucb import UCB
from .online.ucb1 import UCB1
from .online.uniform import Uniform
from .transfer.adaptive import AdaptiveTransfer
from .transfer.arrow_cb import ArrowCB
from .transfer.artificial_replay import ArtificialReplay, NeuralLinearAR
from .transfer.ball_intersection import BallIntersection
from .transfer.conservative import Conservative
from .transfer.full_start import FullStart
from .transfer.hucb1 import HUCB1
from .transfer.hybrid_linucb import HybridLinUCB
from .transfer.min_ucb import MinUCB
from .transfer.no_history import NoHistory
from .transfer.oope import OOPE
from .transfer.warm_start import WarmStart

__all__ = [
    "HUCB1",
    "OFUL",
    "OOPE",
    "UCB",
    "UCB1",
    "AdaptiveTransfer",
    "Agent",
    "ArrowCB",
    "ArtificialReplay",
    "BallIntersection",
    "Conservative",
    "EpsilonGreedy",
    "FullStart",
    "HybridLinUCB",
    "LinTS",
    "LinUCB",
    "MinUCB",
    "NeuralLinear",
    "NeuralLinearAR",
    "NoHistory",
    "SB3Agent",
    "SquareCB",
    "ThompsonSampling",
    "Uniform",
    "WarmStart",
    "load",
]
