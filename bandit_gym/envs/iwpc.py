"""The table of the International Warfarin Pharmacogenetics Consortium (PMID 19228618)."""

import re
from functools import lru_cache
from itertools import chain

import numpy as np
import pandas as pd

from ..data.encoding.encoder import fit_encoder
from ..data.io.loading import Snapshot
from ..data.io.table import Table
from ..data.parsing.columns import Column
from ..data.parsing.values import casefold_text, is_number, normalize_text, parse_value
from ..data.type_inference import infer_column_types
from .table_env import TABLE_CACHE_SIZE, LabeledExamples

DOSES = ("low", "medium", "high")
# In mg a week; both limits are inclusive.
MAX_LOW_DOSE = 21
MIN_HIGH_DOSE = 49

_DOSE = "Therapeutic Dose of Warfarin"
_RACE = "Race (OMB)"
# The inputs of the consortium's dosing formula, all of which are known before treatment.
_MEASUREMENTS = {"height": "Height (cm)", "weight": "Weight (kg)"}
_GENES = {"CYP2C9": "CYP2C9 consensus", "VKORC1": "VKORC1 -1639 consensus"}
_ENZYME_INDUCERS = ["Carbamazepine (Tegretol)", "Phenytoin (Dilantin)", "Rifampin or Rifampicin"]
_DRUGS = {"amiodarone": ["Amiodarone (Cordarone)"], "enzyme inducer": _ENZYME_INDUCERS}
_FEATURE_COLUMNS = ["Age", *_MEASUREMENTS.values(), *_GENES.values(), *chain(*_DRUGS.values())]
_GROUP_NAMES = {name.casefold(): name for name in ("White", "Asian", "Black", "Unknown")}
_GROUP_NAMES["black or african american"] = "Black"
# The end of an age band: " - 69" in "60 - 69", and "+" in "90+".
_AGE_SUFFIX = re.compile(r"(?<=\d) ?([-–] ?\d\d|\+)$")


def normalize_group_name(race: object) -> str:
    """Return the canonical group name of `race`; "Unknown" for a missing value."""
    if parse_value(race) is None:
        return "Unknown"
    return _GROUP_NAMES.get(casefold_text(race), normalize_text(race))


@lru_cache(TABLE_CACHE_SIZE)
def read_patients(source: Snapshot, include_race: bool) -> tuple[LabeledExamples, np.ndarray]:
    """Return the patients that have a dose, and their group names, of shape (n_patients,)."""
    table = source.parse_table([_DOSE, _RACE], _normalize_column_name)
    table = table.select_rows(~table.get_column(_DOSE).find_missing())
    doses = table.get_column(_DOSE).parse_numbers()
    if not len(doses) or np.median(doses) < MAX_LOW_DOSE / 2:
        raise ValueError(f"{_DOSE!r} must hold doses in mg a week; they are missing or too small")
    labels = (doses > MAX_LOW_DOSE).astype(np.int64) + (doses >= MIN_HIGH_DOSE)

    race = table.get_column(_RACE)
    unique_groups = map(normalize_group_name, race.unique_values)
    groups = race.broadcast_to_rows(unique_groups, object).astype(str)
    groups.flags.writeable = False
    features = _extract_features(table) | ({"race": groups} if include_race else {})
    columns = (Column(name, pd.Series(values)) for name, values in features.items())
    encoder, contexts = fit_encoder(infer_column_types(columns, [*_GENES, "race"]), len(table))
    used_names = set(map(table.resolve_name, [_DOSE, _RACE, *_FEATURE_COLUMNS]))
    unused_names = (name for name in table.column_names if name not in used_names)
    unused_columns = dict.fromkeys(unused_names, "is not in the dosing formula")
    return LabeledExamples(encoder, contexts, DOSES, labels, unused_columns), groups


def _normalize_column_name(name: str) -> str:
    """Remove bracketed suffixes, separators and letter case, which vary between copies."""
    return re.sub(r"\(.*?\)|\[.*?\]|[\W_]", "", casefold_text(name))


def _extract_features(table: Table) -> dict[str, np.ndarray]:
    """Return the inputs of the dosing formula by name, each of shape (n_patients,)."""
    features = {"age": _parse_ages(table.get_column("Age"))}
    for name, column_name in _MEASUREMENTS.items():
        features[name] = table.get_column(column_name).parse_numbers()
    for name, drugs in _DRUGS.items():
        features[name] = np.any([table.get_column(drug).parse_numbers() == 1 for drug in drugs], 0)
    for name, column_name in _GENES.items():
        genotypes = table.get_column(column_name)
        features[name] = genotypes.broadcast_to_rows(genotypes.parsed_values, object)
    return features


def _parse_ages(column: Column) -> np.ndarray:
    """Return the lower bound of each row's age band: 60 for `60 - 69`, and NaN if missing."""
    ages = [parse_value(_AGE_SUFFIX.sub("", normalize_text(age))) for age in column.parsed_values]
    is_invalid = ~column.broadcast_to_rows(map(is_number, ages)) & ~column.find_missing()
    column.raise_for_invalid_rows(is_invalid, "is not an age band like 60 - 69")
    return column.broadcast_to_rows((age if is_number(age) else np.nan for age in ages), float)
