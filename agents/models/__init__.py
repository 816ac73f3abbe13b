"""Reward models: they fit samples, and predict each arm's mean and standard deviation."""

from .base import RewardModel
from .blend import Blend
from .gaussian_process import GaussianProcess
from .hierarchical import HierarchicalLinear
from .linear import LinearModel
from .regressor import RegressorModel
from .transfer import TransferModel
from .trees import TreeEnsemble

__all__ = [
    "Blend",
    "GaussianProcess",
    "HierarchicalLinear",
    "LinearModel",
    "RegressorModel",
    "RewardModel",
    "TransferModel",
    "TreeEnsemble",
]
