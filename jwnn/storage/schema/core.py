"""The nodes for values and for the parts of the core, any of which a user's own class may hold.

The settings of a public class have the names of its arguments, which its docstring explains.
"""

import re
from typing import Literal

import msgspec


def _type_name(class_name: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])", "-", class_name).lower()


class Node(msgspec.Struct, tag=_type_name, forbid_unknown_fields=True):
    """A JSON object whose "type" is the name of its class, in lower case with hyphens."""


# Values


class Array(Node):
    entry: str  # of the archive


class Tuple(Node):
    items: list[Value]


class List(Node):
    items: list[Value]


ParameterName = Literal[
    # Of any term. What stands under "fixed" is not trained.
    "bias", "linear", "units", "weights", "fixed",
    # Of units.
    "centres", "shapes", "slopes", "directions", "shifts", "stretches", "inverse_widths",
    "inputs", "sharpness", "amplitudes", "constants", "dilations", "low", "span", "kinds", "levels",
    # Of a term round another.
    "inner", "outer", "gain", "origin", "knee", "shift", "scores", "offset",
    "high", "margins", "limits", "gate",
    # Of a term with feedback.
    "network", "entry", "exit", "switches", "driven", "whitened", "variances",
    # Of a plant's filter.
    "member", "state", "ends", "u_gain", "u_offset", "y_gain", "y_offset",
]  # fmt: skip


class Parameters(Node):
    """A dict of the numbers of a built-in term, in standard units."""

    entries: dict[ParameterName, Value]


class Mapping(Node):
    """A dict with the user's own keys."""

    entries: dict[str, Value]


class Code(Node):
    """The place of a user's function or optimiser. Equal numbers mean the same one."""

    number: int


class Custom(Node):
    """An instance of a user's own class, which must have been imported."""

    kind: Literal["model", "wavelet", "loss", "scale", "prior", "growth", "trainer", "state"]
    name: str
    settings: Value


Number = bool | int | float | Array


class Scaling(Node):
    """Standard units are (value − centre) / spread."""

    x_centre: Array
    x_spread: Array
    y_centre: Array
    y_spread: Array
    noise_floor: Array  # the least noise that each target can resolve, in standard units


# Wavelets


class Wavelet(Node):
    name: Literal[
        "mexican-hat", "morlet", "gaussian-derivative", "rasp1", "rasp2",
        "polywog1", "polywog2", "polywog3", "polywog4",
        "gaussian", "quartic", "epanechnikov", "triangular",
    ]  # fmt: skip


class DyadicWavelet(Node):
    name: Literal["b-spline", "haar", "daubechies"]
    order: int


AnyWavelet = Wavelet | DyadicWavelet | Custom

# Terms: the structure of a function. docs/export.md has their formulas.


class Linear(Node):
    pass


class Elliptical(Node):
    units: int
    linear: bool
    order: int
    shape: Literal["triangular", "diagonal"]
    rank: int | None
    width: Number


class Ridge(Node):
    units: int
    linear: bool
    wavelet: AnyWavelet
    width: Number


class Tensor(Ridge):
    pass


class SwitchedRidge(Ridge):
    """A fixed switch makes each unit tanh, or the derivative of a Gaussian."""


class Radial(Node):
    units: int
    linear: bool
    kernel: AnyWavelet
    width: Number
    isotropic: bool


class Neuron(Node):
    units: int
    levels: int
    linear: bool
    wavelet: AnyWavelet
    reach: Number
    width: Number


class DoubleNeuron(Neuron):
    output_units: int
    output_reach: Number
    output_width: Number


class Multiresolution(Node):
    units: int | None
    wavelet: AnyWavelet
    fine_scaling: bool
    levels: int
    interactions: int
    target_error: Number | None


class KernelRidge(Node):
    """Gaussians of one shape at fixed centres."""

    units: int
    dilation: int | None = None


class SoftTrees(Node):
    units: int


class Polynomial(Node):
    degree: int


class Function(Node):
    function: Code
    start: Value
    scaling: Scaling | None


class Sum(Node):
    parts: tuple[Term, ...]


class Asinh(Node):
    """`inner`, on the inputs followed by the asinh of some of them."""

    inner: Term
    columns: tuple[int, ...]


class Ranks(Asinh):
    """`inner`, on the inputs followed by the smooth ranks of some of them."""


class Selection(Asinh):
    """`inner`, on some of the inputs."""


class Saturation(Node):
    """`inner`, with its inputs and its outputs bounded."""

    inner: Term


class Sinh(Node):
    """`inner` has learnt the asinh of the target."""

    inner: Term


class Region(Node):
    """`inner`, times the sigmoid of `gate`."""

    inner: Term
    gate: Term


class Gain(Node):
    """`inner`, held fixed, times a gain for each output."""

    inner: Term


class Probabilities(Node):
    scores: Term


Term = (
    Linear | Elliptical | Ridge | Tensor | SwitchedRidge | Radial | Neuron | DoubleNeuron
    | Multiresolution | KernelRidge | Polynomial | Function | Sum | Asinh | Gain | Probabilities
    | SoftTrees | Ranks | Selection | Saturation | Sinh | Region | Custom
)  # fmt: skip

# Losses, scales and priors


class Loss(Node):
    name: Literal[
        "squared", "huber", "log-cosh", "fair", "cauchy", "geman-mcclure", "welsch", "andrews",
        "tukey",
    ]  # fmt: skip
    c: Number


class PowerLoss(Node):
    name: Literal["power", "absolute", "arctan"]
    c: Number
    exponent: Number
    floor: Number


class Mixture(Node):
    """Student-t inliers with `degrees` of freedom, and a `share` of outliers of this `width`."""

    c: Number
    share: Number
    width: Number
    degrees: Number
    reach: Number


class FixedScale(Node):
    value: Number


class LearntScale(Node):
    value: Number
    rate: Number
    floor: Number


class GaussianPrior(Node):
    prior_variance: Number


class EvidencePrior(GaussianPrior):
    caution: Number
    most_variance: Number


class PublishedGrowth(Node):
    start: int
    error: Number
    distance: Number


class Growth(PublishedGrowth):
    probes: int


AnyLoss = Loss | PowerLoss | Mixture | Custom
AnyScale = FixedScale | LearntScale | Custom
AnyPrior = GaussianPrior | EvidencePrior | Custom
AnyGrowth = PublishedGrowth | Growth | Custom

# Trainers


class _Trainer(Node):
    epochs: int
    shuffle: bool
    loss: AnyLoss
    scale: AnyScale


class Recursive(_Trainer):
    prior_variance: Number
    form: Literal["weight", "curvature"]
    growth: AnyGrowth | None
    block: int = 1
    forgetting: Number = 1.0


class LevenbergMarquardt(_Trainer):
    prior: AnyPrior | None
    convex_epochs: Number
    convex_c: Number
    tolerance: Number


class Optax(_Trainer):
    optimiser: str | Code
    learning_rate: Number
    batch_size: int


class ConstantStep(_Trainer):
    learning_rate: Number


class Normalised(_Trainer):
    forgetting: Number
    floor: Number


class LeastSquares(_Trainer):
    ridge: Number
    tolerance: Number


class KMeans(LeastSquares, tag="k-means"):
    steps: int
    overlap: Number


class SlidingWindow(LeastSquares):
    window: int
    stride: int
    reweightings: int


Trainer = (
    Recursive | LevenbergMarquardt | Optax | ConstantStep | Normalised | LeastSquares | KMeans
    | SlidingWindow | Custom
)  # fmt: skip

# What trainers carry from call to call. `noise` is σ, and `seen` the total weight of the rows.


class GrowthVotes(Node):
    centres: Array
    votes: Array
    squares: Array
    visits: Array
    idle: Array


class GrowthProgress(Node):
    units: Array  # how many are awake
    reach: Number
    probes: GrowthVotes | None


class RecursiveProgress(Node):
    covariance: Array
    noise: Array
    seen: Array
    growth: GrowthProgress | Custom | None


class LevenbergMarquardtProgress(Node):
    loss: AnyLoss
    noise: Array
    prior_mean: Array
    prior_precision: Array
    covariance: Array
    damping_scale: Array
    damping: Array
    iterations: Array
    last_gain: Array


class OptaxProgress(Node):
    optimiser: Value
    noise: Array


class GradientProgress(Node):
    energy: Array
    noise: Array
    seen: Array


class LeastSquaresProgress(Node):
    noise: Array
    last_gain: Array
    convex: Array


class KMeansProgress(LeastSquaresProgress, tag="k-means-progress"):
    placed: Array


class SlidingWindowProgress(Node):
    x: Array
    y: Array
    weights: Array
    noise: Array


Progress = (
    GrowthVotes | GrowthProgress | RecursiveProgress | LevenbergMarquardtProgress | OptaxProgress
    | GradientProgress | LeastSquaresProgress | KMeansProgress | SlidingWindowProgress
)  # fmt: skip

Value = (
    Number | str | Tuple | List | Parameters | Mapping | Code | Scaling | Term | AnyWavelet
    | AnyLoss | AnyScale | AnyPrior | AnyGrowth | Trainer | Progress | None
)  # fmt: skip
