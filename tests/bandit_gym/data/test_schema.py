import json
import pickle

import numpy as np
import pytest

from bandit_gym import LogSchema, read_log, read_table
from tests.bandit_gym.data.helpers import read_offer_log
from tests.fixtures.record_schemas import (
    CATEGORICAL_COLUMNS,
    create_all_types_table,
    create_serving_rows,
    create_sources,
    read_recorded_logs,
)
from tests.support.paths import FIXTURES
from tests.support.synthetic_tables import create_offer_table

VERSION_1_RECORDS = json.loads((FIXTURES / "schemas-v1.json").read_text())
VERSION_2_RECORDS = json.loads((FIXTURES / "schemas-v2.json").read_text())
WRITERS = {
    "log.csv": lambda frame, path: frame.to_csv(path, index=False),
    "log.tsv.gz": lambda frame, path: frame.to_csv(path, index=False, sep="\t"),
    "european.csv": lambda frame, path: frame.to_csv(path, index=False, sep=";", decimal=","),
    "log.txt": lambda frame, path: frame.to_csv(path, index=False, sep=" "),
    "log.parquet": lambda frame, path: frame.to_parquet(path),
    "log.xlsx": lambda frame, path: frame.assign(wait=frame.wait.astype("string")).to_excel(path),
    "log.jsonl": lambda frame, path: frame.assign(wait=frame.wait.astype("string")).to_json(
        path, orient="records", lines=True, date_format="iso", double_precision=7
    ),
}


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("name", WRITERS)
@pytest.mark.slow
def test_restored_schema_reproduces_contexts_for_all_dtypes_and_formats(tmp_path, name, seed):
    frame = (
        create_all_types_table()
        .apply(np.random.default_rng(seed).permutation)
        .astype(create_all_types_table().dtypes)
    )
    if name.endswith("jsonl"):
        frame["raw"] = frame.raw.str.decode("ascii")
    WRITERS[name](frame, tmp_path / name)
    log = read_log(tmp_path / name, "arm", "pay", list(frame)[2:], categorical=CATEGORICAL_COLUMNS)
    schema = LogSchema.from_dict(json.loads(json.dumps(log.schema.to_dict())))
    table = read_table(tmp_path / name)
    if name == "european.csv":  # In a categorical column, "0,1" is text.
        frame["tenth"] = table.frame.tenth.to_numpy()
    numpy_rows = [{key: frame[key].to_numpy()[row] for key in frame} for row in range(len(frame))]
    for rows in (frame.to_dict("records"), numpy_rows, table.frame.to_dict("records")):
        np.testing.assert_array_equal([schema.encode(row) for row in rows], log.dataset.contexts)
    for source in (frame, table, table.frame):
        np.testing.assert_array_equal(schema.encode(source), log.dataset.contexts)


@pytest.mark.filterwarnings("ignore:Unseen categories")
@pytest.mark.parametrize("name", VERSION_1_RECORDS)
def test_version_1_schema_reproduces_recorded_encodings(name):
    recorded = VERSION_1_RECORDS[name]
    schema = LogSchema.from_dict(recorded["schema"])
    assert schema.feature_names == recorded["names"]
    assert schema.encode(create_all_types_table()).tolist() == recorded["contexts"]
    assert LogSchema.from_dict(schema.to_dict()) == schema
    # Release 0.1.0 matched a date or a float32 category only in its logged dtype.
    actual = np.array([schema.encode(row) for row in create_serving_rows()])
    expected = np.array(recorded["served"])
    is_changed = np.char.startswith(schema.feature_names, "day =") & (name == "csv")
    is_changed |= np.char.startswith(schema.feature_names, "tenth =") & (name in ("csv", "xlsx"))
    np.testing.assert_array_equal(actual[:, ~is_changed], expected[:, ~is_changed])


def test_read_log_reproduces_version_1_contexts(tmp_path):
    for name, (source, context) in create_sources(tmp_path).items():
        log = read_log(source, "arm", "pay", context, categorical=CATEGORICAL_COLUMNS)
        assert log.dataset.contexts.tolist() == VERSION_1_RECORDS[name]["contexts"]
        assert log.feature_names == [
            feature.replace("b'", "").rstrip("'") for feature in VERSION_1_RECORDS[name]["names"]
        ]


@pytest.mark.parametrize("arms", [None, [2**70, 0.5, "7", True]])
def test_schema_round_trips_through_json_and_pickle(arms):
    log = read_offer_log(arms=arms, context=["age", "city", "refunded"], categorical="refunded")
    saved = json.dumps(log.schema.to_dict(), allow_nan=False)
    for schema in (LogSchema.from_dict(json.loads(saved)), pickle.loads(pickle.dumps(log.schema))):
        assert repr(schema.arms) == repr(log.arms)
        assert schema.observation_space == log.observation_space
        assert schema.action_space == log.action_space
        np.testing.assert_array_equal(schema.encode(create_offer_table()), log.dataset.contexts)
        assert schema == log.schema


def test_from_dict_accepts_version_1_and_rejects_invalid_fields():
    age = {"kind": "numeric", "column": "age", "mean": 40.0, "scale": 10.0, "flags_missing": False}
    city = {"kind": "categorical", "column": "city", "categories": [None, "oslo"]}
    saved = {"format_version": 1, "arms": ["a", "b"], "encoder": {"parts": [age, city]}}
    schema = LogSchema.from_dict(saved)
    assert schema.encode({"age": 55, "city": "Oslo"}).tolist() == [1.5, 0, 1, 1]
    assert LogSchema.from_dict(schema.to_dict()) == schema
    assert not schema.is_cost
    with pytest.raises(ValueError, match="format version 4"):
        LogSchema.from_dict(saved | {"format_version": 4})
    with pytest.raises(ValueError, match="scale"):
        LogSchema.from_dict(saved | {"encoder": {"parts": [age | {"scale": 0}]}})


@pytest.mark.filterwarnings("ignore:Unseen categories")
@pytest.mark.parametrize("name", VERSION_2_RECORDS)
def test_version_2_schema_reproduces_recorded_keys_and_encodings(name):
    expected = VERSION_2_RECORDS[name]
    schema = LogSchema.from_dict(expected["schema"])
    assert json.dumps(schema.to_dict()) == json.dumps(expected["schema"])
    assert schema.feature_names == expected["names"]
    assert [schema.encode(row).tolist() for row in create_serving_rows()] == expected["served"]


def test_read_log_reproduces_version_2_schemas_and_contexts(tmp_path):
    logs = read_recorded_logs(tmp_path)
    assert logs.keys() == VERSION_2_RECORDS.keys()
    for name, expected in VERSION_2_RECORDS.items():
        assert logs[name].schema.to_dict() == expected["schema"]
        assert logs[name].dataset.contexts.tolist() == expected["contexts"]
