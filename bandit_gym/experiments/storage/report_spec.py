"""The studies that are stored with a run, from which its report can be regenerated."""

import ast
import json
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from ..study import AgentTable, Experiment, Study, Sweep


def create_report_spec(studies: Sequence[Study]) -> dict[str, Any]:
    """Return `studies` as the JSON data that a run stores under its "recipe" key."""
    text = json.dumps([study.model_dump() for study in studies], default=str)
    return {"kind": "study", "studies": json.loads(text)}


def restore_studies(settings: Mapping[str, Any]) -> list[Study]:
    """Return the stored studies or, for `compare` and format 1, one inferred from `settings`."""
    report_spec = settings.get("recipe") or {}
    if report_spec.get("kind") == "study":
        return [Study.model_validate(study) for study in report_spec["studies"]]

    experiments: dict[str, Experiment] = {}
    for point_name, entry_ids in settings["experiments"].items():
        sweep_match = re.fullmatch(r"([\w-]+):(\w+)=(.*)", point_name, re.S)
        name, keyword, value_text = sweep_match.groups() if sweep_match else (point_name, "", "")
        entry = settings["entries"][min(entry_ids.values())]
        env_id = entry["env"].get("id", "") if isinstance(entry["env"], dict) else ""
        if name not in experiments:
            has_default_name = name in ("comparison", "regret")
            experiments[name] = Experiment.model_construct(
                name=name,
                title="" if has_default_name else name,
                figure="regret" if has_default_name else re.sub(r"[^\w-]+", "-", name),
                env=env_id or "Regret",
                agents={label: AgentTable(agent=label) for label in entry_ids},
                baseline=next(iter(entry_ids)),
                sweep=[Sweep.model_construct(keyword=keyword, values=[])] if keyword else [],
            )
        if keyword:
            experiments[name].sweep[0].values.append(_parse_literal(value_text))
    shared_keys = {key: entry[key] for key in ("trials", "seed")}
    return [Study.model_construct(experiments=list(experiments.values()), **shared_keys)]


def get_swept_values(settings: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
    """Return the swept keywords and values of each stored experiment, by its name."""
    experiments = [item for study in restore_studies(settings) for item in study.experiments]
    return dict(point for item in experiments for point in item.get_sweep_points().items())


def _parse_literal(text: str) -> Any:
    """Return the Python literal that prints as `text`, or else `text` itself."""
    with suppress(ValueError, SyntaxError):
        if str(value := ast.literal_eval(text)) == text:
            return value
    return text
