"""The state for further learning, in standard units unless it says otherwise.

Nodes that only version 1 has are read, by `storage/learning_1.py`, and never written.
"""

from jwnn.storage.schema.core import (
    Array,
    Custom,
    Mixture,
    Node,
    Number,
    Recursive,
    Term,
    Trainer,
    Value,
)

# What the filters of tables and of plants share. Outputs are on the first axis.


class ChangeEvidence(Node):
    evidence: Array
    duration: Array


class RecentResiduals(Node):
    centre: Array
    spread: Array
    votes: Array
    sign: Array
    echo: Array
    rows_aside: Array
    mean_square: Array
    streak: Array


class Adaptation(Node):
    noise: Array
    seen: Array
    seen_by_noise: Array
    level_step: Array  # of θ, which raises an output by one
    detector: ChangeEvidence
    recent: RecentResiduals
    momentum: Array
    momentum_power: Array
    prior_output_variance: Array
    last_influence: Array
    autocorrelation: Array
    lag_evidence: Array
    outlier_share: Array
    last_reading: Array
    tie: Array
    tie_share: Array
    stuck_at: Array
    stuck_rows: Array
    total_shift: Array
    reshaped: Array
    changes: Array
    rows_since_change: Array


class Cusums(Node):
    """Version 1 of `Adaptation`."""

    noise: Array
    usual_noise: Array
    seen: Array
    seen_since_change: Array
    level_step: Array  # of θ, which raises an output by one
    total_shift: Array
    momentum: Array
    momentum_power: Array
    prior_output_variance: Array
    last_influence: Array
    autocorrelation: Array
    drift_cusum: Array
    change_cusum: Array
    outlier_cusum: Array
    change_age: Array
    unusual_for: Array
    recent_residuals: Array
    recent_ratios: Array
    alarms: Array
    last_opening: Array


class KalmanFilter(Node):
    covariance: Array
    prior_variances: Array
    detector: Adaptation | Cusums


class InnovationNoise(Node):
    knots: Array
    heights: Array
    distribution: Mixture
    calibration: Array
    mean_square: Array
    outliers: Array
    rows_used: Number
    rows_skipped: Number


# Regressions and classifiers


class Regions(Node):
    """Where the inputs have been."""

    anchors: Array
    reach: Number
    remote_moments: Array
    votes: Number
    last_extreme: Number


class WeightLevel(Node):
    mean_logarithm: Number
    rows: Number


class Beginning(Node):
    """How the stream starts again, in the user's units."""

    terms: Term
    trainer: Recursive | Custom
    seed: int
    output_shape: tuple[int, ...]
    may_add_units: bool
    first_values: Array | None  # each column is sorted on its own


class TableFilter(Node):
    filter: KalmanFilter
    regions: Regions
    innovations: InnovationNoise
    weight_level: WeightLevel
    beginning: Beginning | None


class KeptRows(Node):
    """In the user's units."""

    x: Array
    y: Array
    weights: Array


class Coverage(Node):
    """Where the inputs have been."""

    anchors: Array
    ages: Array
    reach: Number
    width: Number
    spare_units: Number
    votes: Number
    last_extreme: Number


class Restart(Node):
    """How the stream starts again, in the user's units."""

    terms: Term
    trainer: Recursive | Custom
    first_rows: KeptRows | None
    seed: int
    output_shape: tuple[int, ...]
    may_add_units: bool


class TableStream(Node):
    """Version 1 of `TableFilter`, as the three nodes above it are of its parts."""

    filter: KalmanFilter
    coverage: Coverage
    innovations: InnovationNoise
    latest_rows: KeptRows
    weight_level: WeightLevel
    restart: Restart | None


class RegressionLearning(Node):
    trainer: Trainer
    progress: TableFilter | TableStream | Value
    curve: Array


class ClassifierLearning(Node):
    trainer: Recursive | Custom | None = None
    progress: TableFilter | TableStream | None = None


# Plants


class LastErrors(Node):
    last: Array
    believed: Array


class MemberFilters(Node):
    """Members are on the first axis."""

    estimates: Value
    filter: KalmanFilter
    last_errors: LastErrors


class ErrorFilter(Node):
    """An autoregression on the errors of the members' mean."""

    coefficients: Array
    lags: Array
    filter: KalmanFilter
    innovations: InnovationNoise
    last_errors: LastErrors


class FreeRunEvidence(Node):
    state: Array
    steps: int
    errors: Array
    ranges: Array
    wild_range: Array
    wild_moves: int


class PlantFilter(Node):
    trainer: Recursive | Custom
    filters: tuple[MemberFilters, ...]
    error_filter: ErrorFilter
    evidence: FreeRunEvidence
    state_rows: Array
    free_run_error: Array
    reviewed_noise: Array
    rows_since_review: int
    has_state: bool


class PlantStream(Node):
    """Version 1 of `PlantFilter`."""

    trainer: Recursive | Custom
    filters: tuple[MemberFilters, ...]
    error_filter: ErrorFilter
    latest_rows: Array  # the inputs, the outputs, and each output's probability of a spike
    free_run_error: Array
    first_noise: Array
    log_noise_rise: Array
    alarms: Array
    changes: Array
    rows_since_alarm: Array
    rows_since_review: int
    has_state: bool


class FirstRecord(Node):
    rows: Array | None  # the inputs and the outputs, in the user's units
    inputs: int
    units: int | None
    seed: int
    count: int
    reach: float


class LastStamp(Node):
    seconds: float
    rows_since: int
    steps: tuple[float, ...]
    written: str = ""  # the stamp, if it came as text
    formats: tuple[str, ...] = ()  # that fit all the stamps so far


class PersistenceLearning(Node):
    first_record: FirstRecord
    stamp: LastStamp


class StructuralFilter(Node):
    mean: Array
    covariance: Array
    rejected_errors: Array
    error_ratio: Array
    samples: Array


class PlantLearning(Node):
    rehearsal: Array | None  # made-up rows, until the first update has read them
    progress: PlantFilter | PlantStream | None
    first_record: FirstRecord | None
    stamp: LastStamp
    filter: StructuralFilter | None = None


LearningState = RegressionLearning | ClassifierLearning | PersistenceLearning | PlantLearning
