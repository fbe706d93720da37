"""What users pass in: frames, targets, weights, distributions and parameters."""

from ._cells import level_label, typed
from ._columns import (
    Column,
    decode,
    encode,
    encode_for_fit,
    encode_in_blocks,
    encode_some,
    feature_names,
    fit_columns,
    marked_columns,
    read_columns,
)
from ._distributions import (
    MAX_DESIGN_LEVELS,
    Design,
    Input,
    declared_by_position,
    describe_input,
    fixes_level,
    level_odds,
    numeric_distribution,
    redeclared,
)
from ._foreign import (
    as_marginals,
    salib_groups,
    salib_marginals,
    salib_names,
)
from ._form import FrameForm, form_of, in_form, plain_form, take_columns, take_rows
from ._gradients import with_gradients
from ._measure import Measure, as_distribution, declared_measure, empirical_measure, is_bounds
from ._parameters import (
    check_confidence_level,
    check_flag,
    check_number,
    check_result_size,
    check_std_or_cov,
    checked_count,
    checked_noise,
    column_position,
    input_subset,
    number_or_auto,
    random_generator,
    target_position,
)
from ._portable import from_portable, to_portable
from ._replicates import N_FOLDS, held_out_units, observations
from ._sampling import (
    Marginal,
    checked_correlation,
    input_scores,
    level_rows,
    mid_levels,
    normal_scores,
    quantile_rows,
    two_sided_score,
)
from ._targets import (
    MAX_TABLE_ROWS,
    Regressor,
    Rows,
    by_target,
    given_positions,
    merged_rows,
    new_weights,
    series_name,
    target_names,
    training_rows,
    warn_of_far_rows,
    weighted_target,
)
