"""Types and validation shared by all layers. This package imports no other layer."""

from .action_masks import ActionMasks
from .atomic_write import write_atomically
from .ball import UnitBall, sample_unit_ball, sample_unit_sphere
from .candidates import Candidates, compress_masks
from .catalog import Catalog
from .dataset import OfflineDataset, broadcast_row, unbroadcast_rows
from .estimates import Estimates
from .floor import Floor, FloorState
from .labels import build_label_index
from .problem import NotApplicableError, Problem, Shape, create_constant_observation_space
from .seeding import create_rng
from .validation import (
    MAX_MAGNITUDE,
    MAX_VALUES,
    validate_array_size,
    validate_boolean,
    validate_choice,
    validate_finite_array,
    validate_format_version,
    validate_integer,
    validate_number,
    validate_numeric_array,
    validate_positive,
)

__all__ = [
    "MAX_MAGNITUDE",
    "MAX_VALUES",
    "ActionMasks",
    "Candidates",
    "Catalog",
    "Estimates",
    "Floor",
    "FloorState",
    "NotApplicableError",
    "OfflineDataset",
    "Problem",
    "Shape",
    "UnitBall",
    "broadcast_row",
    "build_label_index",
    "compress_masks",
    "create_constant_observation_space",
    "create_rng",
    "sample_unit_ball",
    "sample_unit_sphere",
    "unbroadcast_rows",
    "validate_array_size",
    "validate_boolean",
    "validate_choice",
    "validate_finite_array",
    "validate_format_version",
    "validate_integer",
    "validate_number",
    "validate_numeric_array",
    "validate_positive",
    "write_atomically",
]
