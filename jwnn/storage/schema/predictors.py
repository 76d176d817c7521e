"""What a predictor is: columns, scaling, terms, noise and a summary.

All but the columns, the scaling and the summary is in standard units.
"""

from jwnn.storage.schema.core import Array, Mixture, Node, Number, Scaling, Term, Value

Label = bool | int | float | str
PerTarget = tuple[float, ...]

# Columns


class NumericColumn(Node):
    name: str
    missing: tuple[float, ...]  # the codes that stand for a gap


class CategoricalColumn(Node):
    name: str
    categories: tuple[str, ...]  # each is a feature of 0 or 1


class Columns(Node):
    used: tuple[NumericColumn | CategoricalColumn, ...]
    given: tuple[str, ...]  # all that the job was shown
    by_name: bool  # False if they were an array's, and are matched by position
    marked: tuple[int, ...] = ()  # for each of these features, one more is 1 where it is missing


class Classes(Node):
    name: str
    values: tuple[Label, ...]


# Noise


class TargetBounds(Node):
    limits: Array  # the floor and the ceiling
    knots: Array  # predictions
    masses: Array  # the share of the rows on each limit, at each knot


class HeteroscedasticNoise(Node):
    """ln σ is `level`, plus a piecewise linear function of each feature."""

    level: Number
    knots: Array
    heights: Array
    distribution: Mixture
    mode: Number = 0.0  # of the inliers' errors, in σ
    skew: Number = 1.0  # their width above the mode; below, it is the inverse
    outlier_sizes: Array | None = None  # ln |error| of each class, and its part of the outliers
    bounds: TargetBounds | None = None
    gap_variances: Array | None = None  # what each missing feature adds to σ²
    stretch: Array | None = None  # quantiles of the t, and where intervals put them


class ParameterCovariance(Node):
    terms: Term
    parameters: Value
    covariance: Array


class HeldOutNoise(Node):
    targets: tuple[HeteroscedasticNoise, ...]  # of the inputs and the prediction
    covariances: tuple[ParameterCovariance, ...]  # whose outputs, side by side, are the targets
    landmarks: Array  # places among the data
    reach: Number  # how far from the nearest of them the data lie


class FilterNoise(HeldOutNoise):
    """The parameters' whole variance is added to σ², and the root is scaled by `calibration`."""

    calibration: Array


class LabelNoise(Node):
    """p = (1 − share)·softmax(ln class_shares + scores / temperature) + share·class_shares."""

    class_shares: Array
    temperature: Number
    share: Number


class ForecastNoise(Node):
    carry: Array  # the part of the last errors that lasts, for each horizon
    targets: tuple[HeteroscedasticNoise, ...]  # of the log horizon and the prediction
    quantiles: Array  # of |error| / σ


# The members of a plant


class Narx(Node):
    network: Term | None
    order: int
    drives: int  # delayed inputs that a step reads
    outputs: int


class StateSpace(Narx):
    warmup: int


class Structural(Narx):
    pass


class Members(Node):
    """Of one form, with their parameters stacked on a first axis."""

    terms: Narx | StateSpace | Structural
    parameters: Value
    delays: tuple[int, ...]


class InterquartileMean(Node):
    members: tuple[Members, ...]
    warmup: int
    lead: int = 0  # samples before the warm-up, whose inputs act in it


# Summaries, with the keys of `summary.as_dict()`


class _Summary(Node):
    inputs: tuple[str, ...]
    target: tuple[str, ...]
    rows_used: int
    rows_skipped: int
    notes: tuple[str, ...]


class RegressionReport(_Summary):
    model: str
    parameters: int
    validation: str
    held_out_error: PerTarget | None
    linear_error: PerTarget | None
    noise: PerTarget
    outliers: tuple[int, ...]
    importance: tuple[tuple[float, ...], ...]
    changes: tuple[int, ...] = ()
    overall_error: PerTarget | None = None
    outliers_total: PerTarget | None = None
    stuck_rows: tuple[int, ...] = ()


class ClassifierReport(_Summary):
    classes: tuple[Label, ...]
    counts: tuple[int, ...]
    model: str
    parameters: int
    validation: str
    held_out: tuple[tuple[str, float], ...]


class PlantReport(_Summary):
    model: str
    members: int
    form: str
    order: int
    input_lags: int
    delays: tuple[int, ...]
    units: int
    dt: float | None
    history: int
    warmup: int
    validation: str
    held_out_error: PerTarget
    linear_error: PerTarget | None
    outliers: tuple[int, ...]
    changes: tuple[int, ...]
    season: int | None = None
    calendar: str = ""  # "durations", "dates", "months", or the days that count: "Mon Tue Wed"
    stuck_rows: tuple[int, ...] = ()


class PersistenceReport(_Summary):
    outliers: tuple[int, ...]


class DensityReport(_Summary):
    method: str
    kernel: str
    units: int
    networks: int
    histogram_error: float | None
    quantiles: tuple[float, ...]


# Predictors. `output_shape` is that of one row of the user's y.


class Regression(Node):
    inputs: Columns
    targets: Columns
    output_shape: tuple[int, ...]
    scaling: Scaling
    terms: Term
    parameters: Value
    noise: HeldOutNoise | FilterNoise
    summary: RegressionReport


class Classifier(Node):
    inputs: Columns
    classes: Classes
    scaling: Scaling
    terms: Term  # give the scores
    parameters: Value
    noise: LabelNoise
    summary: ClassifierReport


class Plant(Node):
    inputs: Columns
    targets: Columns
    time: str | None  # the column of stamps
    output_shape: tuple[int, ...]
    scaling: Scaling
    terms: InterquartileMean
    noise: ForecastNoise
    largest_jump: Array  # of each output; a larger one in a warm-up is a spike
    input_range: Array
    output_range: Array
    summary: PlantReport
    never_negative: tuple[bool, ...] = ()  # for each output of a series


class Persistence(Node):
    """A plant that has not been identified yet, and holds its last output."""

    inputs: Columns
    targets: Columns
    output_shape: tuple[int, ...]
    summary: PersistenceReport


class PiecewiseLinear(Node):
    knots: Array
    heights: Array


class Density(Node):
    inputs: Columns
    centre: float
    spread: float
    terms: PiecewiseLinear
    summary: DensityReport


Predictor = Regression | Classifier | Plant | Persistence | Density
