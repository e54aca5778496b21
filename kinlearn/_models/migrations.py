"""Bringing an older model file up to the current format, before it is decoded.

A migration takes one estimator's state, by name, and returns it as the next version has it. The
values are still nodes of the tree (see ``tree.py``), so plain JSON values stand for themselves.
A parameter that a file lacks gets the value that reproduces that file, not today's default.
"""

import re
from collections.abc import Callable
from typing import Any

State = dict[str, Any]

FORMAT_VERSION = 4


def _state(node: Any) -> State:
    return dict(node["dict"])


def _node(state: State) -> Any:
    return {"dict": [list(item) for item in state.items()]}


def _frozen_from_1(state: State) -> State:
    """Version 1 wrote a frozen DSMM's state as that of the wrapper."""
    if "estimator" in state:
        return state
    return {"estimator": _upgraded(_record("DSMMClassifier", state), _FROM_VERSION[1])}


def _dsmm_from_1(state: State) -> State:
    """The miner was the criterion, the loss was cross-entropy, and images had 64 pixels."""

    def renamed(node: Any) -> State:
        return {name.replace("criterion_", "miner_", 1): v for name, v in _state(node).items()}

    added = {"criterion": "cross-entropy", "image_size": 64, "device": "auto", "checkpoint": None}
    state = state | {"params": _node(renamed(state["params"]) | added)}
    return state | {"weights": _node(renamed(state["weights"]))} if "weights" in state else state


def _adding(**values: object) -> Callable[[State], State]:
    return lambda state: values | state


def _record(name: str, state: State) -> Any:
    return {"class": name, "state": _node(state)}


def _classifier_from_2(state: State) -> State:
    """A slope and a threshold, or a ``scale_``, became the record ``calibration_``."""
    if "slope_" in state:
        line = {"slope": state.pop("slope_"), "threshold": state.pop("threshold_")}
        state["calibration_"] = _record("Calibration", line)
    if "scale_" in state:
        state["calibration_"] = _record("Calibration", _state(state.pop("scale_")))
    if judge := state.pop("judge_", None):
        looks, allowance = _state(judge)["looks"], _state(judge)["allowance"]
        parts = {
            "appearance": _record("AppearanceMixture", _state(looks)),
            "quality": allowance and _record("QualityOffset", _state(allowance)),
        }
        state["normalizer_"] = _record("ScoreNormalizer", parts)
    return state


def _dsmm_from_2(state: State) -> State:
    if "fitted" in state:
        state["fitted"] = _node(_classifier_from_2(_state(state["fitted"])))
    return state


def _keeping_its_input(calibrated: State) -> State:
    given = {name: calibrated[name] for name in ("estimator", "method")}
    return calibrated | {"estimator": _record("CalibratorInput", given)}


def _with_own_classes(ridge: State) -> State:
    if "_label_binarizer" not in ridge:
        return ridge
    return {"classes_": _state(ridge["_label_binarizer"]["state"])["classes_"]} | ridge


def _with_default_ratios(state: State) -> State:
    return {name: value for name, value in state.items() if (name, value) != ("l1_ratios", None)}


_CLASSIFIERS_OF_2 = (
    *("CosineClassifier", "SSMLClassifier", "SSMLClassifierCV", "NRMLClassifier"),
    *("FusionClassifier", "CalibratedPipeline", "CorrectedClassifier"),
)
# For each old version, the classes whose state differs in the next one.
_FROM_VERSION: dict[int, dict[str, Callable[[State], State]]] = {
    1: {
        "DSMMClassifier": _dsmm_from_1,
        "DeepFeatures": _adding(channels=None, pixel_range=None),
        "FaceCropper": _adding(framing="kinfacew", detector="cascade", refuse_poor=False),
        "FrozenEstimator": _frozen_from_1,
    },
    2: {"DSMMClassifier": _dsmm_from_2, **dict.fromkeys(_CLASSIFIERS_OF_2, _classifier_from_2)},
    3: {
        "DeepFeatures": _adding(identity=False),
        "FusionClassifier": _adding(min_faces=None),
        "QualityOffset": _adding(caution=1.0),
        "ScoreNormalizer": _adding(pooling_penalty=0.85, photo_gain=0.0),
    },
}
# The same for scikit-learn's classes, in a file that was written with a release before this one.
_SCIKIT_LEARN = (1, 10)
_FROM_OLDER_SCIKIT_LEARN: dict[str, Callable[[State], State]] = {
    "_CalibratedClassifier": _keeping_its_input,
    "LogisticRegressionCV": _with_default_ratios,
    **dict.fromkeys(("RidgeClassifier", "RidgeClassifierCV"), _with_own_classes),
}


def _upgraded(node: Any, migrations: dict[str, Callable[[State], State]]) -> Any:
    if isinstance(node, list):
        return [_upgraded(item, migrations) for item in node]
    if not isinstance(node, dict):
        return node
    node = {key: _upgraded(value, migrations) for key, value in node.items()}
    if node.get("class") in migrations:
        node["state"] = _node(migrations[node["class"]](_state(node["state"])))
    return node


def migrate(manifest: Any) -> Any:
    """Return a file's tree as the current versions of the format and of scikit-learn need it."""
    tree = manifest["model"]
    for old in range(manifest["format"], FORMAT_VERSION):
        tree = _upgraded(tree, _FROM_VERSION[old])
    written_with = manifest.get("libraries", {}).get("sklearn", "")
    if tuple(map(int, re.findall(r"\d+", written_with))) < _SCIKIT_LEARN:
        tree = _upgraded(tree, _FROM_OLDER_SCIKIT_LEARN)
    return tree
