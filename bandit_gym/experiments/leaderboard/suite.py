"""The leaderboard's scenarios: environments with helpful, useless or misleading logged data."""

import hashlib
import json
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

from pydantic import Field

from ...core import validate_choice
from ..study import STUDIES_DIRECTORY
from ..toml import KeywordArguments, TomlTable, read_toml

DEFAULT_LABEL_COLUMN = "class"
_TABLE_SUFFIXES = {".csv", ".tsv", ".data", ".parquet", ".pq", ".xls", ".xlsx", ".xlsm", ".ods"}


class Scenario(TomlTable):
    """One variant of a family's environment.

    Attributes:
        kind: The effect of the logged data on learning.
        shift: What differs between the logged and the online distribution.
        problem: Environment arguments that determine the online rounds.
        log: Environment arguments that affect only the logged data.
    """

    kind: Literal["helpful", "useless", "misleading"]
    shift: str
    problem: KeywordArguments = Field(default_factory=dict)
    log: KeywordArguments


class Family(TomlTable):
    """The scenarios of one environment.

    Attributes:
        env: The environment id.
        needs_file: Whether the user must supply a data file.
        noise_std: The value passed to agents that are given σ.
        problem: Environment arguments shared by all scenarios.
        feedback_every: The number of steps between batches of rewards.
        is_long: Whether trials are expensive, so that tuning and the shipped results use fewer.
        scenarios: The scenarios by name.
    """

    env: str
    needs_file: bool = False
    noise_std: float | None = None
    problem: KeywordArguments = Field(default_factory=dict)
    feedback_every: int = 1
    is_long: bool = False
    scenarios: dict[str, Scenario]

    def compute_checksum(self, scenario: Scenario) -> str:
        """Hash the data file of `scenario` and its read options; return "" if it has no file."""
        env_kwargs = self.problem | scenario.problem
        if "data" not in env_kwargs:
            return ""
        data = env_kwargs["data"]
        read_options = {"path": data} if isinstance(data, str) else dict(data)
        content = Path(read_options.pop("path")).read_bytes()
        options_json = json.dumps([read_options, env_kwargs.get("label")], sort_keys=True)
        return hashlib.sha256(content + options_json.encode()).hexdigest()[:16]


class Suite(TomlTable):
    """A version of the leaderboard's families, by name."""

    version: int
    without_context_vectors: list[str] = Field(default_factory=list)
    families: dict[str, Family]

    def iterate_scenarios(self) -> Iterator[tuple[str, str, Scenario]]:
        """Yield (family name, "family/scenario", scenario) for each scenario."""
        for family_name, family in self.families.items():
            for name, scenario in family.scenarios.items():
                yield family_name, f"{family_name}/{name}", scenario

    def select_families(self, *names: str) -> "Suite":
        """Return a copy with only the families in `names`, in the suite's order."""
        selected = {name: family for name, family in self.families.items() if name in names}
        return self.model_copy(update={"families": selected})


def read_full_suite() -> Suite:
    """Return the latest version, which includes all families of version 1, without data files."""
    suite = read_toml(STUDIES_DIRECTORY / "leaderboard_v2.toml", Suite)
    version_1 = read_toml(STUDIES_DIRECTORY / "leaderboard_v1.toml", Suite)
    suite.families = version_1.families | suite.families
    return suite


def read_suite(
    data_paths: Mapping[str, Path],
    family_names: Sequence[str] = (),
    label_columns: Sequence[str] = (),
    read_options: Mapping[str, Any] | None = None,
) -> Suite:
    """Return the selected families, with their data files filled in.

    Args:
        data_paths: Each family's data file; for "tables", a directory of files.
        family_names: The families to select; by default all whose data is available.
        label_columns: For the "tables" family: `COLUMN` for all tables, or `TABLE=COLUMN` for one.
        read_options: Keyword arguments of `read_table`, for every file.
    """
    suite = read_full_suite()
    for name in family_names:
        needs_file = suite.families[validate_choice("family", name, suite.families)].needs_file
        if needs_file and name not in data_paths:
            metavar = "DIR" if name == "tables" else "FILE"
            raise ValueError(f"the family {name} requires its data: pass --{name} {metavar}")

    def build_data_kwargs(path: Path) -> dict[str, Any]:
        absolute_path = str(path.resolve())
        return {"data": {"path": absolute_path, **read_options} if read_options else absolute_path}

    for name, path in data_paths.items():
        family = suite.families[name]
        if name == "tables":
            family.scenarios = {
                f"{table_name}-{scenario_name}": scenario.model_copy(
                    update={"problem": build_data_kwargs(table_path) | {"label": label_column}}
                )
                for table_name, table_path, label_column in _find_tables(path, label_columns)
                for scenario_name, scenario in family.scenarios.items()
            }
        else:
            family.problem |= build_data_kwargs(path)
    available = [
        name for name, f in suite.families.items() if name in data_paths or not f.needs_file
    ]
    return suite.select_families(*(family_names or available))


def _find_tables(directory: Path, label_columns: Sequence[str]) -> list[tuple[str, Path, str]]:
    """Return (name, path, label column) for each table file in `directory`."""
    paths: dict[str, Path] = {}
    for path in sorted(directory.iterdir(), key=lambda path: path.name):
        suffix = next((s for s in path.suffixes if s.lower() in _TABLE_SUFFIXES), None)
        # Skip the hidden files and lock files of editors and spreadsheet programs.
        if suffix and path.is_file() and not path.name.startswith((".", "~$")):
            name = path.name.rpartition(suffix)[0]
            if paths.setdefault(name, path) != path:
                raise ValueError(f"{paths[name]} and {path} have the same table name {name!r}")
    if not paths:
        raise ValueError(f"{directory} has no table: no {', '.join(sorted(_TABLE_SUFFIXES))} file")
    columns = {name: column for name, _, column in (text.rpartition("=") for text in label_columns)}
    default_column = columns.pop("", DEFAULT_LABEL_COLUMN)
    for name in columns:
        validate_choice("the table in --label", name, paths)
    return [(name, path, columns.get(name, default_column)) for name, path in paths.items()]
