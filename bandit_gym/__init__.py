"""Gymnasium environments for offline-to-online bandits with possibly biased logged data."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from .core import (
    ActionMasks,
    Catalog,
    Estimates,
    NotApplicableError,
    OfflineDataset,
    Problem,
    Shape,
    UnitBall,
)
from .envs import register
from .envs.base import BanditEnv, Rounds
from .envs.wrappers.offline_data import offline_dataset

if TYPE_CHECKING:
    from .data.io.loading import read_table
    from .data.log import Log
    from .data.reading import read_log
    from .data.schema import LogSchema
    from .evaluation.backtesting import Backtest, backtest
    from .evaluation.off_policy import evaluate
    from .evaluation.results import Evaluation
    from .experiments.agent_check import check_agent
    from .experiments.analysis.results import Results
    from .experiments.execution.runner import compare
    from .serving.session import ServingSession

__all__ = [
    "ActionMasks",
    "Backtest",
    "BanditEnv",
    "Catalog",
    "Estimates",
    "Evaluation",
    "Log",
    "LogSchema",
    "NotApplicableError",
    "OfflineDataset",
    "Problem",
    "Results",
    "Rounds",
    "ServingSession",
    "Shape",
    "UnitBall",
    "backtest",
    "check_agent",
    "compare",
    "evaluate",
    "offline_dataset",
    "read_log",
    "read_table",
    "register",
]

# Imported on first access: their dependencies would make `import bandit_gym` ten times slower.
_LAZY_EXPORTS = {
    "check_agent": ".experiments.agent_check",
    "Results": ".experiments.analysis.results",
    "compare": ".experiments.execution.runner",
    "evaluate": ".evaluation.off_policy",
    "Evaluation": ".evaluation.results",
    "backtest": ".evaluation.backtesting",
    "Backtest": ".evaluation.backtesting",
    "ServingSession": ".serving.session",
    "read_log": ".data.reading",
    "Log": ".data.log",
    "LogSchema": ".data.schema",
    "read_table": ".data.io.loading",
}


def __getattr__(name: str) -> Any:
    if name not in _LAZY_EXPORTS:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_LAZY_EXPORTS[name], __name__), name)
