"""The keys of the leaderboard's TOML and JSON files, where they differ from attribute names."""

from pydantic import ConfigDict

from ..toml import TomlTable

# Attribute name to file key. The file keys are a stored format: never change one.
_STORAGE_KEYS = {
    "agent_infos": "entrants",
    "early_regrets": "early",
    "excluded_families": "skips",
    "final_regrets": "final",
    "format_version": "format",
    "hyperparameters": "settings",
    "known_parameters": "told",
    "search_names": "search",
    "step_microseconds": "microseconds",
    "suite_version": "version",
    "tuned_hyperparameters": "tuned",
    "uses_offline_data": "gets_log",
}


class StoredModel(TomlTable):
    """A model that reads file keys or attribute names. Dump it with `by_alias=True`."""

    model_config = ConfigDict(
        alias_generator=lambda name: _STORAGE_KEYS.get(name, name), populate_by_name=True
    )
