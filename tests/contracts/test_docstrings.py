"""The reference is built from the docstrings, so each must match its signature."""

import inspect
from pkgutil import iter_modules

import griffe
import gymnasium as gym
import pytest
from gymnasium.envs.registration import load_env_creator
from pydantic import BaseModel

import agents
import bandit_gym
from agents import models, policies

PACKAGES = bandit_gym, agents, models, policies
EXPORTS = [inspect.unwrap(getattr(module, name)) for module in PACKAGES for name in module.__all__]
ENVIRONMENTS = [
    load_env_creator(spec.entry_point)
    for spec in gym.registry.values()
    if str(spec.entry_point).startswith("bandit_gym.")
]
PUBLIC_OBJECTS = EXPORTS + ENVIRONMENTS
NOT_CONSTRUCTED_BY_USERS = {"Evaluation", "NotApplicableError", "Results", "Shape"}

parametrize_public_objects = pytest.mark.parametrize(
    "public", PUBLIC_OBJECTS, ids=lambda value: value.__name__
)


def get_parameter_names(function):
    return set(inspect.signature(function).parameters) - {"self"}


def get_documented_names(docstring, *section_kinds):
    sections = griffe.Docstring(docstring or "").parse("google", warnings=False)
    return {
        item.name.lstrip("*")
        for section in sections
        if section.kind.value in section_kinds
        for item in section.value
    }


def is_project_class(cls):
    return cls.__module__.partition(".")[0] in ("agents", "bandit_gym")


@parametrize_public_objects
def test_docstring_lists_exactly_the_signature_parameters(public):
    assert public.__doc__
    if public.__name__ in NOT_CONSTRUCTED_BY_USERS:
        return
    if not inspect.isclass(public):
        assert get_documented_names(public.__doc__, "parameters") == get_parameter_names(public)
        return
    accepted_names = get_parameter_names(
        public if issubclass(public, tuple | BaseModel) else public.__init__
    )
    # Parameters that a public base class documents, such as an agent's spaces, are not repeated.
    docstrings = [cls.__doc__ for cls in public.__mro__ if cls in PUBLIC_OBJECTS]
    documented_names = (
        get_documented_names(text, "parameters", "attributes") for text in docstrings
    )
    assert accepted_names <= set().union(*documented_names)
    assert get_documented_names(public.__doc__, "parameters") <= accepted_names


@parametrize_public_objects
def test_method_docstrings_name_every_parameter(public):
    """A parameter is listed under `Args`, or named in backticks in the text."""
    violations = []
    for name, method in inspect.getmembers(public, callable):
        defining_classes = [cls for cls in getattr(public, "__mro__", []) if name in vars(cls)]
        # The reference omits a method that has no docstring in this project.
        docstrings = [vars(cls)[name].__doc__ for cls in filter(is_project_class, defining_classes)]
        if name.startswith("_") or not any(docstrings):
            continue
        documented_names = {
            parameter
            for text in filter(None, docstrings)
            for parameter in get_parameter_names(method)
            if parameter in get_documented_names(text, "parameters") or f"`{parameter}`" in text
        }
        stale_names = get_documented_names(method.__doc__, "parameters") - get_parameter_names(
            method
        )
        violations += [
            f"{name}({parameter})"
            for parameter in get_parameter_names(method) - documented_names | stale_names
        ]
    assert violations == []


@pytest.mark.parametrize("package", PACKAGES, ids=lambda package: package.__name__)
def test_no_module_shadows_an_export(package):
    """The reference would resolve the name to the module, and omit the export."""
    assert not {module.name for module in iter_modules(package.__path__)} & set(package.__all__)
