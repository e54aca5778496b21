"""Testing a model on families that it has not seen."""

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.frozen import FrozenEstimator

from .._classifiers import adaptation
from .._pairs.pairs import Pairs
from .._pairs.validation import holds_images
from .._scoring.calibration import Calibration
from .._scoring.parts import ModelParts, log_odds
from .._scoring.scorer import PairClassifier
from .._utils.typing import Array, Split
from .._utils.workers import run_jobs, showing_progress, tracked, using_workers
from ..datasets._data import DataLike, KinshipData
from ._guards import check_apart, checked_splits, given_sets
from ._metrics import judged
from ._result import Evaluation, assemble
from ._setting import describe, lists_used, training_setting

# The tested rows, the number of each one's split, and the scores, probabilities and decisions.
_Outcome = tuple[Array, Array, Array]


def _outputs(model: BaseEstimator, X: Pairs) -> Array:
    """Return the rows of scores, probabilities and decisions."""
    scores = log_odds(model, X)
    if isinstance(ModelParts(model).final_step, PairClassifier):
        return judged(scores)
    has_proba = hasattr(model, "predict_proba")
    probabilities = model.predict_proba(X)[:, 1] if has_proba else np.full(len(X), np.nan)
    return np.array([scores, probabilities, model.predict(X)])


def _fit(estimator: BaseEstimator, X: Pairs, kin: Array, rows: Array) -> BaseEstimator:
    return clone(estimator).fit(X[rows], 1 * kin[rows])


def _fit_and_score(estimator: BaseEstimator, X: Pairs, kin: Array, split: Split) -> Array:
    train, test = split
    return _outputs(_fit(estimator, X, kin, train), X[test])


def _rows_of(relation: Any, data: KinshipData, rows: Array, purpose: str) -> Array:
    """Return those of the rows that have this relation, where None stands for any."""
    if relation is None:
        return rows
    rows = rows[data.relation[rows] == relation]
    if purpose != "test" and len(np.unique(data.kin[rows])) < 2:
        raise ValueError(
            f"The relation {relation!r} lacks kin or non-kin {purpose} pairs; pool them."
        )
    return rows


def _relations(data: KinshipData, rows: Array, per_relation: bool) -> list[Any]:
    return np.unique(data.relation[rows]).tolist() if per_relation else [None]


def _cross_validate(
    estimator: BaseEstimator,
    data: KinshipData,
    splits: list[Split],
    per_relation: bool,
    n_jobs: int | None,
) -> _Outcome:
    jobs = [
        (number, (_rows_of(name, data, train, "training"), _rows_of(name, data, test, "test")))
        for number, (train, test) in enumerate(splits, 1)
        for name in _relations(data, test, per_relation)
    ]
    _, rest, X = ModelParts(estimator).hoist(data.X, n_jobs)
    results = run_jobs(_fit_and_score, ((rest, X, data.kin, split) for _, split in jobs), n_jobs)
    outputs = np.hstack(list(tracked(results, "Fits", len(jobs))))
    fold = np.concatenate([np.full(len(test), number) for number, (_, test) in jobs])
    return np.concatenate([test for _, (_, test) in jobs]), fold, outputs


def _test_apart(
    estimator: BaseEstimator,
    sets: dict[str, KinshipData],
    per_relation: bool,
    adapt: bool,
    n_jobs: int | None,
) -> _Outcome:
    """Fit, calibrate and test on separate sets, with one set's features in memory at a time."""
    data = sets["data"]
    tested = np.arange(len(data.kin)) if "train" in sets else np.flatnonzero(data.fold >= 0)
    relations = _relations(data, tested, per_relation)

    def parts(role: str, purpose: str) -> list[Array]:
        rows = tested if role == "data" else np.arange(len(sets[role].kin))
        return [_rows_of(name, sets[role], rows, purpose) for name in relations]

    def fitted() -> list[BaseEstimator]:
        if isinstance(estimator, FrozenEstimator):
            return [estimator.estimator] * len(relations)
        _, rest, X = ModelParts(estimator).hoist(sets["train"].X, n_jobs)
        jobs = [(rest, X, sets["train"].kin, rows) for rows in parts("train", "training")]
        results = run_jobs(_fit, jobs, n_jobs if len(jobs) > 1 else 1)
        return list(tracked(results, "Fits", len(jobs)))

    def scored(role: str, rows: list[Array]) -> list[Array]:
        X = ModelParts(estimator).hoist(sets[role].X, n_jobs)[2]
        used = [adaptation.adapt(model, X) for model in models] if adapt else models
        return [_outputs(model, X[part]) for model, part in zip(used, rows, strict=True)]

    held_out = parts("validation", "validation") if "validation" in sets else []
    models, test_rows = fitted(), parts("data", "test")
    outputs = scored("data", test_rows)
    if held_out:
        references = zip(outputs, scored("validation", held_out), held_out, strict=True)
        kin = sets["validation"].kin
        outputs = [
            judged(Calibration.fit(theirs[0], kin[rows]).log_odds(ours[0]))
            for ours, theirs, rows in references
        ]
    rows = np.concatenate(test_rows)
    fold = np.ones(len(rows), dtype=int) if "train" in sets else data.fold[rows]
    return rows, fold, np.hstack(outputs)


def _protocol(estimator: BaseEstimator, sets: dict[str, KinshipData]) -> str:
    text = "fitted beforehand"
    if not isinstance(estimator, FrozenEstimator):
        text = f"trained on {sets['train'].name or 'another data set'}"
    if "validation" in sets:
        text += f", threshold from {sets['validation'].name or 'a validation set'}"
    return text


def evaluate(
    estimator: BaseEstimator,
    data: DataLike,
    *,
    cv: Any = None,
    per_relation: bool = False,
    train: DataLike | None = None,
    validation: DataLike | None = None,
    adapt: bool = False,
    n_jobs: int | None = None,
    progress: bool = False,
) -> Evaluation:
    """Score every pair by a model that has not seen its families.

    Parameters
    ----------
    estimator : pair classifier or pipeline
        It is cloned and fitted for each split, so nothing in it is chosen on a test fold. One
        that is fitted already comes in a :class:`~sklearn.frozen.FrozenEstimator`, and needs no
        ``train``. If it gets one, that is only checked for shared families.
    data : Bunch or (X, y)
        What a loader returned, or pairs and their labels.
    cv : int, splitter or iterable, default=None
        None means the data set's folds, or five kinship folds. A split with a family on both
        sides is refused.
    per_relation : bool, default=False
        Fit one model for each relation, rather than one for all.
    train : Bunch or (X, y), default=None
        Fit on this other data set, and test on all of ``data``.
    validation : Bunch or (X, y), default=None
        Take the threshold and the calibration from this set's listed pairs. A family in two of
        the three sets is refused, whether its name or one of its pictures shows it.
    adapt : bool, default=False
        With ``train`` or a frozen model, first :func:`~kinlearn.adapt` it to the faces of
        ``data``, without their labels or their pairing.
    n_jobs : int, default=None
        The number of joblib workers.
    progress : bool, default=False
        Show a bar while the work takes long.

    Returns
    -------
    Evaluation
        The held-out scores, with their metrics and tables.

    Examples
    --------
    >>> from kinlearn import make_verifier
    >>> from kinlearn.datasets import make_kin_faces
    >>> from kinlearn.evaluation import evaluate
    >>> evaluate(make_verifier("ssml-hog"), make_kin_faces(100)).accuracy > 0.6
    True
    """
    sets = given_sets(train=train, validation=validation, data=data)
    target, is_frozen = sets["data"], isinstance(estimator, FrozenEstimator)
    if cv is not None and len(sets) > 1:
        raise ValueError("Pass cv, or train and validation: with those, all of data is tested.")
    if validation is not None and train is None and not is_frozen:
        raise ValueError("validation needs train, or a fitted model in a FrozenEstimator.")
    if adapt and (validation is not None or cv is not None or not (is_frozen or "train" in sets)):
        raise ValueError("adapt needs train or a frozen model, and replaces validation and cv.")
    if per_relation and is_frozen:
        raise ValueError("per_relation fits a model for each relation, but this one is frozen.")
    if per_relation and target.benchmark == "RFIW":
        raise ValueError(
            "RFIW has one model for all relations: its non-kin test pairs ignore their relation's "
            "genders, so a model that knows the relation could read the label."
        )
    with showing_progress(progress), using_workers(n_jobs):
        if train is not None or (is_frozen and cv is None):
            check_apart(sets)
            protocol = _protocol(estimator, sets) + ", adapted to the test faces" * adapt
            outcome = _test_apart(estimator, sets, per_relation, adapt, n_jobs)
        else:
            splits = checked_splits(target, cv)
            protocol = "fitted beforehand" if is_frozen else f"{len(splits)} family-disjoint folds"
            outcome = _cross_validate(estimator, target, splits, per_relation, n_jobs)
    setting = [
        protocol,
        "one model per relation" if per_relation else "relations pooled",
        *training_setting(estimator, on_images=holds_images(target.X)),
        *lists_used(sets.values()),
    ]
    return assemble(target, *outcome, ", ".join(setting), describe(estimator))
