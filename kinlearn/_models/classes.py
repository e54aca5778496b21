"""The classes that a model file may name, and the state of those that do not state their own."""

from functools import cache
from importlib import import_module
from typing import Any

import numpy as np
import sklearn
from sklearn.base import BaseEstimator

from .._classifiers.normalization.appearance import AppearanceMixture
from .._classifiers.normalization.normalizer import LinearMap, ScoreNormalizer, Weights
from .._classifiers.normalization.quality import QualityOffset
from .._networks.files import TunedWeights
from .._scoring.calibration import Calibration
from .._utils.parameters import parameters_of
from .._utils.stored import Stored
from .calibrators import CalibratorInput

_OUR_MODULES = ("", ".features", ".preprocessing", ".model_selection")
RECORDS = (
    Calibration,
    ScoreNormalizer,
    AppearanceMixture,
    QualityOffset,
    LinearMap,
    Weights,
    TunedWeights,
)
_SEARCHES = ("GridSearchCV", "RandomizedSearchCV")
_SPLITTERS = (
    *("KFold", "StratifiedKFold", "GroupKFold", "StratifiedGroupKFold", "PredefinedSplit"),
    *("ShuffleSplit", "StratifiedShuffleSplit", "GroupShuffleSplit", "LeaveOneGroupOut"),
)
# Any other estimator of scikit-learn is found too, but only by importing all of that library.
_SCIKIT_LEARN_MODULES = {
    "pipeline": ("Pipeline", "FeatureUnion"),
    "frozen": ("FrozenEstimator",),
    "isotonic": ("IsotonicRegression",),
    "calibration": (
        "CalibratedClassifierCV",
        "_CalibratedClassifier",
        "_SigmoidCalibration",
        "_TemperatureScaling",
    ),
    "model_selection": (
        "TunedThresholdClassifierCV",
        "FixedThresholdClassifier",
        *_SEARCHES,
        *_SPLITTERS,
    ),
}
# Scorers hold functions, and are made anew on loading. The rest matters only while fitting.
_LEFT_OUT = (
    "scorer_",
    "_curve_scorer",
    "_checked_cv_orig",
    "_metadata_request",
    "_sklearn_version",
)


@cache
def known_class(name: str) -> Any:
    """Return kinlearn's or scikit-learn's estimator, splitter or record of this name, or None."""
    for cls in (*RECORDS, CalibratorInput):
        if cls.__name__ == name:
            return cls
    for place, names in _SCIKIT_LEARN_MODULES.items():
        if name in names:
            return getattr(import_module(f"sklearn.{place}"), name)
    for place in _OUR_MODULES:
        module = import_module(f"kinlearn{place}")
        if isinstance(getattr(module, name, None), type):
            return getattr(module, name)
    from sklearn.utils.discovery import all_estimators

    return dict(all_estimators()).get(name)


def state_of(value: Any) -> dict[str, Any]:
    """Return what a file holds of an instance of a known class."""
    if isinstance(value, RECORDS):
        return value._asdict()
    if isinstance(value, Stored):
        state = value._stored_state()
    else:
        state = {k: v for k, v in (value.__getstate__() or {}).items() if k not in _LEFT_OUT}
    if "memory" in state:
        state["memory"] = None  # It is a pipeline's cache folder.
    if type(value).__name__ in _SEARCHES:
        state |= _portable_candidates(value)
    return state


def from_state(cls: Any, state: dict[str, Any]) -> Any:
    """Undo ``state_of``."""
    if cls in RECORDS:
        return cls(**state)
    if issubclass(cls, Stored):
        return cls._from_stored(state)
    # Parameters that scikit-learn has added since get its defaults, which keep old behaviour.
    parameters = parameters_of(cls).values()
    state = {p.name: p.default for p in parameters if p.default is not p.empty} | state
    instance = object.__new__(cls)
    if isinstance(instance, BaseEstimator):
        instance.__setstate__(state | {"_sklearn_version": sklearn.__version__})
    else:
        vars(instance).update(state)
    if cls.__name__ in _SEARCHES and "cv_results_" in state:
        instance.scorer_ = _scorers(instance.estimator, instance.scoring)
    if cls.__name__ == "TunedThresholdClassifierCV" and "best_threshold_" in state:
        instance._curve_scorer = instance._get_curve_scorer()
    return instance


def _scorers(estimator: BaseEstimator, scoring: Any) -> Any:
    from sklearn.metrics import check_scoring

    if scoring is None or isinstance(scoring, str):
        return check_scoring(estimator, scoring)
    named = scoring if isinstance(scoring, dict) else {name: name for name in scoring}
    return {name: check_scoring(estimator, metric) for name, metric in named.items()}


def _portable_candidates(search: Any) -> dict[str, Any]:
    """Return the attributes of a search that list candidates, without paths or devices."""
    nested = {f"{name}__": part for name, part in search.estimator.get_params().items()}
    owners = {"": search.estimator} | nested

    def portable(key: str, value: Any) -> Any:
        for prefix, owner in owners.items():
            if isinstance(owner, Stored) and key.startswith(prefix):
                value = owner._portable(key.removeprefix(prefix), value)
        return value

    def candidate(params: dict[str, Any]) -> dict[str, Any]:
        return {key: portable(key, value) for key, value in params.items()}

    def choices(key: str, values: Any) -> Any:
        if hasattr(values, "rvs") or all(portable(key, value) is value for value in values):
            return values
        return [portable(key, value) for value in values]

    def grid(given: Any) -> Any:
        if isinstance(given, dict):
            return {key: choices(key, values) for key, values in given.items()}
        return [grid(part) for part in given]

    def results(columns: dict[str, Any]) -> dict[str, Any]:
        columns = columns | {"params": [candidate(params) for params in columns["params"]]}
        for name, column in columns.items():
            if name.startswith("param_") and column.dtype.kind in "OU":
                cells = (params.get(name.removeprefix("param_")) for params in columns["params"])
                columns[name] = np.ma.array(np.fromiter(cells, object), mask=column.mask)
        return columns

    cleaners = {
        "param_grid": grid,
        "param_distributions": grid,
        "best_params_": candidate,
        "cv_results_": results,
    }
    return {
        name: clean(vars(search)[name]) for name, clean in cleaners.items() if name in vars(search)
    }
