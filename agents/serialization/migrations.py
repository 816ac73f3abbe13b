"""Migration of format 1 headers, which stored only the arguments passed by keyword."""

from typing import Any

from .config import encode_value

_OFUL_DEFAULTS = {
    "noise_std": 1.0,
    "regularization": 0.01,
    "delta": 0.05,
    "parameter_bound": 1.0,
    "feature_bound": None,
}
# The defaults of release 0.1.0, by the type id of the class that now has each parameter.
_FORMAT_1_DEFAULTS: dict[str, dict[str, Any]] = {
    "AdaptiveTransfer": {"prior_trust": 0.5},
    "ArtificialReplay": {"closeness": "epsilon", "epsilon": 0.5, "metric": "euclidean"},
    "BallIntersection": {"bias_bound": None} | _OFUL_DEFAULTS,
    "HybridLinUCB": {"bias_bound": None, "tight": False} | _OFUL_DEFAULTS,
    "LinearLearner": {"alpha": 1.0, "regularization": 1.0},
    "MinUCB": {"bias_bound": None, "noise_std": 1.0},
    "NeuralLinear": {
        "hidden_sizes": None,
        "learning_rate": 0.01,
        "retrain_interval": 50,
        "train_steps": 100,
        "batch_size": 64,
        "regularization": 0.25,
        "a0": 6.0,
        "b0": 6.0,
        "device": "cpu",
    },
    "OFUL": _OFUL_DEFAULTS,
    "UCB1": {"reward_range": 1.0},
    "WarmStart": {"drift_precision": 10.0, "noise_std": 1.0},
}
_FORMAT_1_BASES = {"OverLearner": "NeuralLinear", "WarmStart": "LinTS"}


def migrate_format_1(header: dict[str, Any]) -> dict[str, Any]:
    """Return a format 1 `header` in format 2. A class absent from "versions" has version 1."""
    defaults = {
        type_id: {name: encode_value(value) for name, value in values.items()}
        for type_id, values in _FORMAT_1_DEFAULTS.items()
    }
    for type_id, base_type_id in _FORMAT_1_BASES.items():
        defaults.setdefault(type_id, {})["base"] = {"zoo": base_type_id}
    return header | {"format": 2, "defaults": defaults, "attributes": {}, "versions": {}}
