"""What users pass in: frames, targets, weights, distributions and parameters."""

from ._cells import level_label
from ._columns import (
    MAX_TABLE_ROWS,
    Column,
    decode,
    encode,
    encode_in_blocks,
    feature_names,
    fit_columns,
    marked_columns,
    read_columns,
)
from ._distributions import MAX_DESIGN_LEVELS, Design, Input, declared_by_position, describe_input
from ._measure import Measure, as_distribution, declared_measure, empirical_measure, is_bounds
from ._parameters import check_flag, check_number, column_position, number_or_auto
from ._replicates import held_out_units, observations
from ._targets import (
    Regressor,
    Rows,
    flatten_round_off,
    given_positions,
    merged_rows,
    training_rows,
    warn_of_far_rows,
    weighted_target,
)

__all__ = [
    "MAX_DESIGN_LEVELS",
    "MAX_TABLE_ROWS",
    "Column",
    "Design",
    "Input",
    "Measure",
    "Regressor",
    "Rows",
    "as_distribution",
    "check_flag",
    "check_number",
    "column_position",
    "declared_by_position",
    "declared_measure",
    "decode",
    "describe_input",
    "empirical_measure",
    "encode",
    "encode_in_blocks",
    "feature_names",
    "fit_columns",
    "flatten_round_off",
    "given_positions",
    "held_out_units",
    "is_bounds",
    "level_label",
    "marked_columns",
    "merged_rows",
    "number_or_auto",
    "observations",
    "read_columns",
    "training_rows",
    "warn_of_far_rows",
    "weighted_target",
]
