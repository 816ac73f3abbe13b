"""Every module has a layer, and imports run one way. Local and type-only imports count too."""

import ast
from graphlib import CycleError, TopologicalSorter
from importlib.util import resolve_name
from typing import NamedTuple

import pytest

import bandit_gym
from tests.support.paths import ROOT

# A module may import from its own layer and from those listed before it. Its layer is the longest
# prefix of its name that is listed. A package's `__init__.py` is the layer "__init__".
LAYERS = {
    "agents": [
        "state",
        "numerics",
        "serialization",
        "core",
        "models",
        "policies",
        "online",
        "transfer",
        "loading",
        "__init__",
    ],
    "bandit_gym": [
        "core",
        "reporting",
        "data",
        "evaluation.estimators",
        "envs",
        "experiments",
        "evaluation",
        "serving",
        "__init__",
        "cli",
        "__main__",
    ],
    "bandit_gym.data": [
        "parsing",
        "io",
        "labels",
        "arm_values",
        "type_inference",
        "encoding",
        "items",
        "positions",
        "catalog_schema",
        "catalogs",
        "schema",
        "masks",
        "groups",
        "design",
        "checks",
        "log",
        "log_columns",
        "reading",
        "described_log",
        "diagnostics",
        "__init__",
    ],
    "bandit_gym.experiments": [
        "toml",
        "trial_spec",
        "study",
        "storage",
        "analysis",
        "execution",
        "agent_check",
        "reports",
        "leaderboard",
        "__init__",
    ],
}
MODULE_PATHS = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): path
    for package in ("agents", "bandit_gym")
    for path in (ROOT / package).rglob("*.py")
}


class Import(NamedTuple):
    """`importer` imports `source`, or `name` from `source`."""

    importer: str
    source: str
    name: str | None = None


def find_imports(module):
    """Yield each import of a project module in `module`."""
    path = MODULE_PATHS[module]
    package = module if path.stem == "__init__" else module.rpartition(".")[0]
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            for alias in node.names:
                if alias.name in MODULE_PATHS:
                    yield Import(module, alias.name)
        elif isinstance(node, ast.ImportFrom):
            source = resolve_name("." * node.level + (node.module or ""), package)
            for alias in node.names:
                if f"{source}.{alias.name}" in MODULE_PATHS:
                    yield Import(module, f"{source}.{alias.name}")
                elif source in MODULE_PATHS:
                    yield Import(module, source, alias.name)


IMPORTS = [statement for module in MODULE_PATHS for statement in find_imports(module)]


def is_in_package(module, package):
    return f"{module}.".startswith(f"{package}.")


def find_layer_index(module, package):
    """Return the index in `LAYERS[package]` of the layer of `module`, or None if it has none."""
    relative_name = "__init__" if module == package else module.removeprefix(f"{package}.")
    matches = [layer for layer in LAYERS[package] if is_in_package(relative_name, layer)]
    return LAYERS[package].index(max(matches, key=len)) if matches else None


def test_find_imports_detects_names_and_modules():
    assert Import("agents", "agents.online.linucb", "LinUCB") in IMPORTS
    assert Import("agents.models.refitted", "agents.models.outliers") in IMPORTS


def test_find_layer_index_uses_longest_prefix():
    estimator_index = find_layer_index("bandit_gym.evaluation.estimators.intervals", "bandit_gym")
    assert LAYERS["bandit_gym"][estimator_index] == "evaluation.estimators"
    assert find_layer_index("bandit_gym.core_extras", "bandit_gym") is None


def test_import_graph_has_no_cycles():
    graph = TopologicalSorter()
    for importer, source, _ in IMPORTS:
        graph.add(importer, source)
    try:
        graph.prepare()
    except CycleError as error:
        pytest.fail(" imports ".join(reversed(error.args[1])))


@pytest.mark.parametrize("package", LAYERS)
def test_every_module_has_a_layer(package):
    unassigned_modules = [
        module
        for module in MODULE_PATHS
        if is_in_package(module, package) and find_layer_index(module, package) is None
    ]
    assert not unassigned_modules, f"add these modules to LAYERS[{package!r}]"


@pytest.mark.parametrize("package", LAYERS)
def test_no_module_imports_a_higher_layer(package):
    layer_indices = {
        module: index
        for module in MODULE_PATHS
        if is_in_package(module, package)
        if (index := find_layer_index(module, package)) is not None
    }
    violations = [
        (importer, source)
        for importer, source, _ in IMPORTS
        if {importer, source} <= layer_indices.keys()
        if layer_indices[source] > layer_indices[importer]
    ]
    assert not violations


def test_only_cli_imports_agents():
    violations = [
        (importer, source)
        for importer, source, _ in IMPORTS
        if is_in_package(importer, "bandit_gym") and is_in_package(source, "agents")
        if not is_in_package(importer, "bandit_gym.cli")
    ]
    assert not violations


def test_agents_import_only_public_names():
    public_names = {
        f"{package.__name__}.{name}"
        for package in (bandit_gym, bandit_gym.core)
        for name in package.__all__
    } | {"bandit_gym", "bandit_gym.core"}
    violations = [
        (importer, source, name)
        for importer, source, name in IMPORTS
        if is_in_package(importer, "agents") and is_in_package(source, "bandit_gym")
        if (f"{source}.{name}" if name else source) not in public_names
    ]
    assert not violations
