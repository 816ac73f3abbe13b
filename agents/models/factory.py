"""Construction of a reward model from the `model=` argument of an agent."""

import inspect
from functools import partial
from typing import Any

from bandit_gym.core import Problem, validate_choice

from ..state import create_instance
from ..state.type_ids import BUILTIN_CLASSES
from .base import RewardModel
from .catalog import CatalogModel
from .joined_features import JoinedFeatureModel, create_joined_problem
from .regressor import RegressorModel


def resolve_default_model(model: Any, problem: Problem, default: Any) -> Any:
    """Return `model` or, if it is None, `CatalogModel` on a catalog and otherwise `default`."""
    if model is not None:
        return model
    return CatalogModel if problem.has_candidates else default


def create_model(model: Any, problem: Problem, seed: int | None, **settings: Any) -> RewardModel:
    """Return a new reward model for `problem`.

    Args:
        model: A class or class name from `agents.models`, a user-defined `RewardModel` subclass,
            or a scikit-learn regressor.
        problem: The problem type and dimensions.
        seed: The model's seed.
        **settings: The model's hyperparameters.
    """
    if isinstance(model, str):
        model = BUILTIN_CLASSES[validate_choice("model", model, _list_model_names())]
    elif isinstance(model, type) and hasattr(model, "fit"):
        model = partial(RegressorModel, regressor=model())
    elif not callable(model):
        model = partial(RegressorModel, regressor=model)
    model_class = model.func if isinstance(model, partial) else model
    if not problem.has_candidates or getattr(model_class, "supports_catalog", False):
        return create_instance(model, problem, seed=seed, **settings)
    inner_model = create_instance(model, create_joined_problem(problem), seed=seed, **settings)
    return JoinedFeatureModel(problem, inner_model)


def _list_model_names() -> list[str]:
    """Return the type ids of the built-in models that can be constructed from a problem."""
    # A file stores the name that the user passed, so names are type ids, which never change.
    return sorted(
        type_id
        for type_id, cls in BUILTIN_CLASSES.items()
        if issubclass(cls, RewardModel) and not inspect.isabstract(cls)
        if "problem" in inspect.signature(cls).parameters
    )
