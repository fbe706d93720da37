"""Turn arrays and data frames, as users have them, into matrices of floats."""

from ._cells import level_codes, level_label
from ._columns import (
    MAX_TABLE_ROWS,
    Column,
    decode,
    encode,
    encode_cells,
    encode_in_blocks,
    feature_names,
    fit_columns,
    marked_columns,
    read_columns,
)

__all__ = [
    "MAX_TABLE_ROWS",
    "Column",
    "decode",
    "encode",
    "encode_cells",
    "encode_in_blocks",
    "feature_names",
    "fit_columns",
    "level_codes",
    "level_label",
    "marked_columns",
    "read_columns",
]
