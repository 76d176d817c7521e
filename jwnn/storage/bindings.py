"""Which class each node of the schema stands for, and which attribute each of its fields.

This is all that must change when a class or an attribute is renamed.
"""

from typing import Any, NamedTuple

from jwnn import losses, models, priors, scales, trainers, wavelets
from jwnn.classification.calibration import Calibration
from jwnn.classification.labels import Labels
from jwnn.classification.summary import ClassifierSummary
from jwnn.data.columns import Categories, Columns, Numbers
from jwnn.data.scaling import Scaling
from jwnn.densities.polygons import Polygon
from jwnn.densities.result import Density, DensitySummary
from jwnn.identification.clock import Clock
from jwnn.identification.ensemble import Ensemble, Group
from jwnn.identification.forecast_errors import ForecastErrors
from jwnn.identification.kalman import Belief
from jwnn.identification.summary import PlantSummary
from jwnn.models.feedback.narx import Narx
from jwnn.models.feedback.state_space import StateSpace
from jwnn.models.feedback.structural import Structural
from jwnn.models.fine import Fine
from jwnn.models.frozen import Frozen
from jwnn.models.links import Gated, Sinh
from jwnn.models.polynomial import Polynomial
from jwnn.models.saturating import Saturating
from jwnn.models.tree import Tree
from jwnn.models.views import Bounded, Ranked, Selected, Warped
from jwnn.noise.bounds import Bounds
from jwnn.noise.changes import ChangeDetector
from jwnn.noise.distribution import Noise
from jwnn.noise.mixture import Mixture
from jwnn.noise.uncertainty import Posterior, StreamUncertainty, Uncertainty
from jwnn.online.adaptation import Adaptation, Recent
from jwnn.online.classifier import Classifier
from jwnn.online.errors import Innovations
from jwnn.online.fitted import Fitted
from jwnn.online.plants.creep import Memory
from jwnn.online.plants.filters import Filters
from jwnn.online.plants.following import Learning
from jwnn.online.plants.plant import Plant
from jwnn.online.plants.predictor import Predictor
from jwnn.online.plants.reviews import Evidence
from jwnn.online.plants.unidentified import UnidentifiedPlant, UnidentifiedSummary
from jwnn.online.plants.warm_up import WarmUp
from jwnn.online.tables.places import Places
from jwnn.online.tables.state import Origin, StreamState
from jwnn.online.tables.weighing import Weighing
from jwnn.online.tracking import Tracking
from jwnn.regression.summary import FitSummary
from jwnn.storage.schema import core, learning, predictors
from jwnn.trainers.growth import GrowthState, Probes
from jwnn.trainers.k_means import KMeansState
from jwnn.trainers.least_squares import LeastSquaresState
from jwnn.trainers.levenberg_marquardt import BatchState
from jwnn.trainers.minibatch import OptaxState
from jwnn.trainers.normalised import GradientState
from jwnn.trainers.recursive import RecursiveState
from jwnn.trainers.sliding_window import WindowState


class Binding(NamedTuple):
    node: type[core.Node]
    classes: tuple[Any, ...]  # several if the node's field "name" tells them apart
    renamed: dict[str, str]  # the attribute for each field that is called otherwise

    @property
    def attributes(self) -> dict[str, str]:
        return {field: self.renamed.get(field, field) for field in self.node.__struct_fields__}


def _bind(node: type[core.Node], /, *classes: Any, **renamed: str) -> Binding:
    return Binding(node, classes, renamed)


_FUNCTION = {"terms": "model", "parameters": "params"}
_NOISES = {"targets": "noises", "covariances": "posteriors"}

# A result is stored as two nodes: its predictor, and its state for further learning.
RESULTS: list[tuple[Binding, Binding | None]] = [
    (
        _bind(predictors.Regression, Fitted, **_FUNCTION, noise="uncertainty"),
        _bind(learning.RegressionLearning, progress="state"),
    ),
    (
        _bind(
            predictors.Classifier, Classifier, **_FUNCTION, classes="labels", noise="calibration"
        ),
        _bind(learning.ClassifierLearning, progress="state"),
    ),
    (
        _bind(
            predictors.Plant,
            Plant,
            time="time_label",
            terms="ensemble",
            noise="forecast_errors",
            largest_jump="gate",
        ),
        _bind(
            learning.PlantLearning,
            rehearsal="sample",
            progress="learning",
            first_record="warm_up",
            stamp="clock",
            filter="belief",
        ),
    ),
    (
        _bind(predictors.Persistence, UnidentifiedPlant),
        _bind(learning.PersistenceLearning, first_record="warm_up", stamp="clock"),
    ),
    (_bind(predictors.Density, Density, terms="polygon"), None),
]

PARTS = [
    _bind(core.Scaling, Scaling),
    _bind(
        core.Wavelet,
        *(wavelets.MexicanHat, wavelets.Morlet, wavelets.GaussianDerivative),
        *(wavelets.Rasp1, wavelets.Rasp2),
        *(wavelets.Polywog1, wavelets.Polywog2, wavelets.Polywog3, wavelets.Polywog4),
        *(wavelets.Gaussian, wavelets.Quartic, wavelets.Epanechnikov, wavelets.Triangular),
    ),
    _bind(core.DyadicWavelet, wavelets.BSpline, wavelets.Haar, wavelets.Daubechies),
    _bind(core.Linear, models.Linear),
    _bind(core.Elliptical, models.Elliptical),
    _bind(core.Ridge, models.Ridge),
    _bind(core.Tensor, models.Tensor),
    _bind(core.SwitchedRidge, Saturating),
    _bind(core.Radial, models.Radial),
    _bind(core.Neuron, models.Neuron),
    _bind(core.DoubleNeuron, models.DoubleNeuron),
    _bind(core.Multiresolution, models.Multiresolution),
    _bind(core.KernelRidge, Fine),
    _bind(core.Polynomial, Polynomial),
    _bind(core.Function, models.Function),
    _bind(core.Sum, models.Sum),
    _bind(core.Asinh, Warped),
    _bind(core.SoftTrees, Tree),
    _bind(core.Ranks, Ranked),
    _bind(core.Selection, Selected),
    _bind(core.Saturation, Bounded),
    _bind(core.Sinh, Sinh),
    _bind(core.Region, Gated),
    _bind(core.Gain, Frozen),
    _bind(core.Probabilities, models.Probabilities),
    _bind(
        core.Loss,
        *(losses.Squared, losses.Huber, losses.LogCosh, losses.Fair, losses.Cauchy),
        *(losses.GemanMcClure, losses.Welsch, losses.Andrews, losses.Tukey),
    ),
    _bind(core.PowerLoss, losses.Power, losses.Absolute, losses.Arctan),
    _bind(core.Mixture, Mixture),
    _bind(core.FixedScale, scales.Fixed),
    _bind(core.LearntScale, scales.Learnt),
    _bind(core.GaussianPrior, priors.Gaussian),
    _bind(core.EvidencePrior, priors.Evidence),
    _bind(core.PublishedGrowth, trainers.PublishedGrowth),
    _bind(core.Growth, trainers.Growth),
    _bind(core.Recursive, trainers.Recursive),
    _bind(core.LevenbergMarquardt, trainers.LevenbergMarquardt),
    _bind(core.Optax, trainers.Optax),
    _bind(core.ConstantStep, trainers.ConstantStep),
    _bind(core.Normalised, trainers.Normalised),
    _bind(core.LeastSquares, trainers.LeastSquares),
    _bind(core.KMeans, trainers.KMeans),
    _bind(core.SlidingWindow, trainers.SlidingWindow),
    _bind(core.GrowthVotes, Probes),
    _bind(core.GrowthProgress, GrowthState),
    _bind(core.RecursiveProgress, RecursiveState, covariance="matrix"),
    _bind(
        core.LevenbergMarquardtProgress,
        BatchState,
        damping_scale="sensitivity",
        last_gain="progress",
    ),
    _bind(core.OptaxProgress, OptaxState),
    _bind(core.GradientProgress, GradientState),
    _bind(core.LeastSquaresProgress, LeastSquaresState, last_gain="progress"),
    _bind(core.KMeansProgress, KMeansState, last_gain="progress"),
    _bind(core.SlidingWindowProgress, WindowState, x="X"),
    _bind(predictors.NumericColumn, Numbers, name="label", missing="codes"),
    _bind(predictors.CategoricalColumn, Categories, name="label", categories="levels"),
    _bind(predictors.Columns, Columns),
    _bind(predictors.Classes, Labels, name="label"),
    _bind(predictors.HeteroscedasticNoise, Noise, distribution="mixture", outlier_sizes="sizes"),
    _bind(predictors.TargetBounds, Bounds),
    _bind(predictors.ParameterCovariance, Posterior, **_FUNCTION),
    _bind(predictors.HeldOutNoise, Uncertainty, **_NOISES),
    _bind(predictors.FilterNoise, StreamUncertainty, **_NOISES),
    _bind(predictors.LabelNoise, Calibration, class_shares="shares", share="label_noise"),
    _bind(predictors.ForecastNoise, ForecastErrors, **_NOISES),
    _bind(predictors.Narx, Narx),
    _bind(predictors.StateSpace, StateSpace),
    _bind(predictors.Structural, Structural),
    _bind(predictors.Members, Group, **_FUNCTION),
    _bind(predictors.InterquartileMean, Ensemble, members="groups"),
    _bind(predictors.PiecewiseLinear, Polygon),
    _bind(predictors.RegressionReport, FitSummary),
    _bind(predictors.ClassifierReport, ClassifierSummary),
    _bind(predictors.PlantReport, PlantSummary),
    _bind(predictors.PersistenceReport, UnidentifiedSummary),
    _bind(predictors.DensityReport, DensitySummary),
    _bind(learning.ChangeEvidence, ChangeDetector),
    _bind(learning.RecentResiduals, Recent, rows_aside="aside", mean_square="square"),
    _bind(
        learning.Adaptation,
        Adaptation,
        seen_by_noise="since",
        level_step="level",
        momentum_power="power",
        prior_output_variance="scope",
        last_influence="influence",
        lag_evidence="lag",
        outlier_share="outliers",
        last_reading="reading",
        tie_share="ties",
        total_shift="shifted",
        rows_since_change="calm",
    ),
    _bind(learning.KalmanFilter, Tracking, prior_variances="prior", detector="adaptation"),
    _bind(learning.InnovationNoise, Innovations, distribution="mixture"),
    _bind(learning.Regions, Places, remote_moments="moments", last_extreme="extreme"),
    _bind(learning.WeightLevel, Weighing, mean_logarithm="logarithm"),
    _bind(learning.Beginning, Origin, terms="model", may_add_units="may_widen"),
    _bind(
        learning.TableFilter,
        StreamState,
        filter="tracking",
        regions="places",
        innovations="errors",
        weight_level="weighing",
        beginning="origin",
    ),
    _bind(learning.LastErrors, Memory),
    _bind(learning.MemberFilters, Filters, filter="tracking", last_errors="memory"),
    _bind(
        learning.ErrorFilter,
        Predictor,
        coefficients="carry",
        lags="recent",
        filter="tracking",
        innovations="errors",
        last_errors="memory",
    ),
    _bind(learning.FreeRunEvidence, Evidence),
    _bind(
        learning.PlantFilter,
        Learning,
        error_filter="predictor",
        state_rows="rows",
        free_run_error="error",
        reviewed_noise="noise",
        rows_since_review="since_review",
    ),
    _bind(learning.StructuralFilter, Belief, rejected_errors="rejected", error_ratio="excess"),
    _bind(learning.FirstRecord, WarmUp),
    _bind(learning.LastStamp, Clock, seconds="last", rows_since="since"),
]
