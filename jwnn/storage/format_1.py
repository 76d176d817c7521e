"""Turning a file of format 1 into one of format 2. Nothing else knows format 1.

Its header is {"jwnn": 1, "content": NODE}, and mirrors the classes of version 0.2.0. A node is a
plain value, {"array": ENTRY}, {"tuple": [...]}, {"list": [...]}, {"dict": {...}}, {"code": PLACE}
or {"kind": KIND, "name": NAME, "fields": {...}}.
"""

from collections.abc import Callable, Mapping
from functools import cache
from typing import Any, NamedTuple, get_args, get_type_hints

from numpy.typing import NDArray

from jwnn._support.component import KINDS
from jwnn.storage.packing import Packed, pack
from jwnn.storage.schema import core, learning, predictors

Fields = dict[str, Any]


class _Rule(NamedTuple):
    node: type[core.Node]
    renamed: dict[str, str]  # the old name of each field that had another
    reshape: Callable[[Fields], Fields]  # gives the fields that no old one matches

    def apply(self, old: Fields) -> core.Node:
        """A field that 0.1.0 did not write takes the schema's default."""
        old = old | self.reshape(old)
        names = {field: self.renamed.get(field, field) for field in self.node.__struct_fields__}
        return self.node(**{field: old[name] for field, name in names.items() if name in old})


def _to(node: type[core.Node], reshape: Any = lambda _: {}, /, **renamed: str) -> _Rule:
    return _Rule(node, renamed, reshape)


def _by_name(*nodes: type[core.Node]) -> dict[str, _Rule]:
    return {
        name: _to(node, lambda _, name=name: {"name": name})
        for node in nodes
        for name in get_args(get_type_hints(node)["name"])
    }


def _split_recent(old: Fields) -> Fields:
    return {"recent_residuals": old["recent"][..., 0, :], "recent_ratios": old["recent"][..., 1, :]}


def _split_counts(old: Fields) -> Fields:
    return dict(zip(("rows_used", "rows_skipped"), old["rows"], strict=True))


def _split_memory(old: Fields) -> Fields:
    return {"last_errors": learning.LastErrors(old["memory"][..., 0, :], old["memory"][..., 1, :])}


def _kept_rows(rows: NDArray, targets: int) -> learning.KeptRows:
    parts: Any = rows[:, : -targets - 1], rows[:, -targets - 1 : -1], rows[:, -1]
    return learning.KeptRows(*parts)


def _split_latest(old: Fields) -> Fields:
    return {"latest_rows": _kept_rows(old["latest"], len(old["errors"].outliers))}


def _split_first(old: Fields) -> Fields:
    rows, (targets,) = old["first_rows"], old["output_shape"] or (1,)
    return {"first_rows": None if rows is None else _kept_rows(rows, targets)}


_FUNCTION = {"terms": "model", "parameters": "params"}
_NOISES = {"targets": "noises", "covariances": "posteriors"}

_PRODUCTS = {
    "fitted": (
        _to(predictors.Regression, **_FUNCTION, noise="uncertainty"),
        _to(learning.RegressionLearning, progress="state"),
    ),
    "classifier": (
        _to(predictors.Classifier, **_FUNCTION, classes="labels", noise="calibration"),
        _to(learning.ClassifierLearning, progress="state"),
    ),
    "plant": (
        _to(
            predictors.Plant,
            time="time_label",
            terms="committee",
            noise="outlook",
            largest_jump="gate",
        ),
        _to(
            learning.PlantLearning,
            rehearsal="sample",
            progress="learning",
            first_record="youth",
            stamp="clock",
        ),
    ),
    "young-plant": (
        _to(predictors.Persistence),
        _to(learning.PersistenceLearning, first_record="youth", stamp="clock"),
    ),
    "density": (_to(predictors.Density, terms="polygon"), None),
}

_PARTS: dict[str, dict[str, _Rule]] = {
    "wavelet": _by_name(core.Wavelet, core.DyadicWavelet),
    "loss": _by_name(core.Loss, core.PowerLoss) | {"mixture": _to(core.Mixture)},
    "scale": {"fixed": _to(core.FixedScale), "learnt": _to(core.LearntScale)},
    "prior": {"gaussian": _to(core.GaussianPrior), "evidence": _to(core.EvidencePrior)},
    "growth": {"published-growth": _to(core.PublishedGrowth), "growth": _to(core.Growth)},
    "model": {
        "linear": _to(core.Linear),
        "elliptical": _to(core.Elliptical),
        "ridge": _to(core.Ridge),
        "tensor": _to(core.Tensor),
        "saturating": _to(core.SwitchedRidge),
        "radial": _to(core.Radial),
        "neuron": _to(core.Neuron),
        "double-neuron": _to(core.DoubleNeuron),
        "multiresolution": _to(core.Multiresolution),
        "fine": _to(core.KernelRidge),
        "polynomial": _to(core.Polynomial),
        "function": _to(core.Function),
        "sum": _to(core.Sum),
        "warped": _to(core.Asinh),
        "frozen": _to(core.Gain),
        "probabilities": _to(core.Probabilities),
        "narx": _to(predictors.Narx),
        "state-space": _to(predictors.StateSpace),
    },
    "trainer": {
        "recursive": _to(core.Recursive),
        "levenberg-marquardt": _to(core.LevenbergMarquardt),
        "optax": _to(core.Optax),
        "constant-step": _to(core.ConstantStep),
        "normalised": _to(core.Normalised),
        "least-squares": _to(core.LeastSquares),
        "k-means": _to(core.KMeans),
        "sliding-window": _to(core.SlidingWindow),
    },
    "scaling": {"scaling": _to(core.Scaling)},
    "column": {
        "numbers": _to(predictors.NumericColumn, name="label", missing="codes"),
        "categories": _to(predictors.CategoricalColumn, name="label", categories="levels"),
    },
    "columns": {"columns": _to(predictors.Columns)},
    "labels": {"labels": _to(predictors.Classes, name="label")},
    "noise": {"noise": _to(predictors.HeteroscedasticNoise, distribution="mixture")},
    "posterior": {"posterior": _to(predictors.ParameterCovariance, **_FUNCTION)},
    "uncertainty": {
        "uncertainty": _to(predictors.HeldOutNoise, **_NOISES),
        "stream-uncertainty": _to(predictors.FilterNoise, **_NOISES),
    },
    "calibration": {
        "calibration": _to(predictors.LabelNoise, class_shares="shares", share="doubt")
    },
    "outlook": {"outlook": _to(predictors.ForecastNoise, **_NOISES)},
    "group": {"group": _to(predictors.Members, **_FUNCTION)},
    "committee": {"committee": _to(predictors.InterquartileMean, members="groups")},
    "polygon": {"polygon": _to(predictors.PiecewiseLinear)},
    "summary": {
        "fit-summary": _to(predictors.RegressionReport),
        "classifier-summary": _to(predictors.ClassifierReport),
        "plant-summary": _to(predictors.PlantReport),
        "young-summary": _to(predictors.PersistenceReport),
        "density-summary": _to(predictors.DensityReport),
    },
    "state": {
        "probes": _to(core.GrowthVotes),
        "growth-state": _to(core.GrowthProgress),
        "recursive-state": _to(core.RecursiveProgress, covariance="matrix"),
        "batch-state": _to(
            core.LevenbergMarquardtProgress, damping_scale="sensitivity", last_gain="progress"
        ),
        "optax-state": _to(core.OptaxProgress),
        "gradient-state": _to(core.GradientProgress),
        "least-squares-state": _to(core.LeastSquaresProgress, last_gain="progress"),
        "kmeans-state": _to(core.KMeansProgress, last_gain="progress"),
        "window-state": _to(core.SlidingWindowProgress, x="X"),
        "watch": _to(
            learning.Cusums,
            _split_recent,
            usual_noise="usual",
            seen_since_change="since",
            level_step="level",
            total_shift="shifted",
            momentum_power="power",
            prior_output_variance="scope",
            last_influence="pull",
            autocorrelation="echo",
            drift_cusum="lag",
            change_cusum="jolt",
            outlier_cusum="strays",
            change_age="age",
            unusual_for="unrest",
            last_opening="opened",
        ),
        "tracking": _to(learning.KalmanFilter, prior_variances="prior", detector="watch"),
        "stream-errors": _to(learning.InnovationNoise, _split_counts, distribution="law"),
        "stream-places": _to(learning.Coverage, spare_units="room", last_extreme="extreme"),
        "stream-weighing": _to(learning.WeightLevel, mean_logarithm="logarithm"),
        "stream-origin": _to(
            learning.Restart, _split_first, terms="model", may_add_units="may_widen"
        ),
        "stream-state": _to(
            learning.TableStream,
            _split_latest,
            filter="tracking",
            coverage="places",
            innovations="errors",
            weight_level="weighing",
            restart="origin",
        ),
        "plant-filters": _to(learning.MemberFilters, _split_memory, filter="tracking"),
        "plant-predictor": _to(
            learning.ErrorFilter,
            _split_memory,
            coefficients="carry",
            lags="recent",
            filter="tracking",
            innovations="errors",
        ),
        "plant-learning": _to(
            learning.PlantStream,
            error_filter="predictor",
            latest_rows="rows",
            free_run_error="error",
            log_noise_rise="louder",
            rows_since_alarm="calm",
            rows_since_review="since_review",
        ),
        "plant-youth": _to(learning.FirstRecord),
        "plant-clock": _to(learning.LastStamp, seconds="last", rows_since="since"),
    },
}


def upgrade(header: dict[str, Any], arrays: Mapping[str, NDArray]) -> Packed:
    array, places = cache(arrays.__getitem__), dict[str, int]()

    def members(nodes: Fields) -> Fields:
        return {name: convert(node) for name, node in nodes.items()}

    def convert(node: Any) -> Any:
        match node:
            case {"kind": kind, "name": name, "fields": fields} if _is_users(kind, name):
                settings: Any = members(fields)
                return core.Custom(kind, name, settings)
            case {"kind": kind, "name": name, "fields": fields}:
                return _PARTS[kind][name].apply(members(fields))
            case {"array": entry}:
                return array(entry)
            case {"dict": entries}:
                return members(entries)
            case {"tuple": items}:
                return tuple(map(convert, items))
            case {"list": items}:
                return list(map(convert, items))
            case {"code": place}:
                return core.Code(places.setdefault(place, len(places)))
            case dict() | list():
                raise ValueError("its header has a node of no known form")
        return node

    predictor, state = _PRODUCTS[header["content"]["name"]]
    fields = members(header["content"]["fields"])
    return pack(predictor.apply(fields), state and state.apply(fields))


def _is_users(kind: str, name: str) -> bool:
    """Format 1 has the name alone, and a user's class that was called like ours took its place."""
    registered = KINDS[kind].registry.get(name) if kind in KINDS else None
    return name not in _PARTS[kind] or bool(registered and not registered.is_built_in())
