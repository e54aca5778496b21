"""Cross-validating a model on a data set."""

from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit
from sklearn.base import clone
from sklearn.utils.parallel import Parallel, delayed

from .._classifiers.base import PairClassifier, pair_scores
from .._pairs.families import find_families
from .._pairs.pairs import Pairs
from .._pairs.pipelines import final_step, hoist_image_steps
from .._pairs.validation import as_labels, as_pairs, digests
from .._utils.progress import showing_progress, tracked
from .._utils.typing import Array, Split
from ..model_selection import KinshipKFold
from ._result import Evaluation


class Dataset(NamedTuple):
    """A loader's ``Bunch`` or a plain ``(X, y)``, validated."""

    X: Pairs
    kin: Array
    relation: Array
    family: Array
    splits: Any

    @classmethod
    def of(cls, data: Any) -> "Dataset":
        fields = dict(zip("Xy", data, strict=True)) if isinstance(data, tuple) else data
        X = as_pairs(fields["X"])
        kin, _ = as_labels(fields["y"], len(X))
        relation = np.asarray(fields.get("relation", np.full(len(X), "all")))
        return cls(X, kin, relation, find_families(X, kin), fields.get("cv"))


def checked_splits(data: Dataset, cv: Any) -> list[Split]:
    cv = next(choice for choice in (cv, data.splits, 5) if choice is not None)
    cv = KinshipKFold(int(cv)) if isinstance(cv, Integral) else cv
    rows, splits = np.arange(len(data.X)), []
    for number, split in enumerate(cv.split(data.X, data.kin) if hasattr(cv, "split") else cv, 1):
        train, test = (rows[side] for side in split)
        shared = np.intersect1d(*(data.family[data.X.index[side]] for side in (train, test)))
        if len(shared):
            raise ValueError(
                f"Split {number} has {len(shared)} families on both sides, which inflates the "
                "score. Use the data set's own cv, or a splitter from kinlearn.model_selection."
            )
        if len(np.unique(data.kin[train])) < 2:
            raise ValueError(
                f"Split {number} leaves {len(train)} training pairs, without both kin and non-kin. "
                f"Cross-validation needs at least two folds of two families each; there are "
                f"{data.family.max() + 1} families."
            )
        splits.append((train, test))
    if not splits:
        raise ValueError("cv yields no splits.")
    return splits


def _fit_and_score(estimator: Any, source: Pairs, kin: Array, target: Pairs, split: Split) -> Array:
    """Return the rows of scores, probabilities and decisions."""
    train, test = split
    model, X = clone(estimator).fit(source[train], 1 * kin[train]), target[test]
    scores = pair_scores(model, X)
    if isinstance(final_step(model), PairClassifier):
        return np.array([scores, expit(scores), scores > 0])
    has_proba = hasattr(model, "predict_proba")
    probabilities = model.predict_proba(X)[:, 1] if has_proba else np.full(len(X), np.nan)
    return np.array([scores, probabilities, model.predict(X)])


def _by_relation(split: Split, source: Dataset, target: Dataset) -> list[Split]:
    train, test = split
    parts = []
    for name in np.unique(target.relation[test]).tolist():
        rows = train[source.relation[train] == name]
        if len(np.unique(source.kin[rows])) < 2:
            raise ValueError(
                f"The relation {name!r} lacks kin or non-kin training pairs; pool them."
            )
        parts.append((rows, test[target.relation[test] == name]))
    return parts


def evaluate(
    estimator: Any,
    data: Any,
    *,
    cv: Any = None,
    per_relation: bool = False,
    train: Any = None,
    n_jobs: int | None = None,
    progress: bool = False,
) -> Evaluation:
    """Score every pair by a model that has not seen its families.

    Parameters
    ----------
    estimator : pair classifier or pipeline
        It is cloned and fitted for each split, so nothing in it is chosen on a test fold.
    data : Bunch or (X, y)
        What a loader returned, or pairs and their labels.
    cv : int, splitter or iterable, default=None
        None means the data set's folds, or five kinship folds. A split with a family on both
        sides is refused.
    per_relation : bool, default=False
        Fit one model for each relation, rather than one for all.
    train : Bunch or (X, y), default=None
        Fit on this other data set, and test on all of ``data``.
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
    target = Dataset.of(data)
    source = target if train is None else Dataset.of(train)
    if train is None:
        splits = checked_splits(target, cv)
        setting = f"{len(splits)} family-disjoint folds"
    else:
        if cv is not None:
            raise ValueError("Pass cv or train, not both: with train, all of data is tested.")
        if shared := set(digests(source.X.faces)) & set(digests(target.X.faces)):
            raise ValueError(f"{len(shared)} faces are in both train and data.")
        splits = [(np.arange(len(source.X)), np.arange(len(target.X)))]
        setting = "trained on another data set"
    jobs = [
        (number, part)
        for number, split in enumerate(splits, 1)
        for part in (_by_relation(split, source, target) if per_relation else [split])
    ]

    with showing_progress(progress):
        rest, X_test = hoist_image_steps(estimator, target.X, n_jobs)
        X_train = X_test if train is None else hoist_image_steps(estimator, source.X, n_jobs)[1]
        results = Parallel(n_jobs, return_as="generator")(
            delayed(_fit_and_score)(rest, X_train, source.kin, X_test, part) for _, part in jobs
        )
        scores, probabilities, accepted = np.hstack(list(tracked(results, "Fits", len(jobs))))
    rows = np.concatenate([test for _, (_, test) in jobs])
    return Evaluation(
        rows=rows,
        kin=target.kin[rows],
        accepted=accepted == 1,
        scores=scores,
        probabilities=probabilities,
        relation=target.relation[rows],
        fold=np.concatenate([np.full(len(test), number) for number, (_, test) in jobs]),
        families=target.family[target.X.index[rows]],
        setting=f"{setting}, {'one model per relation' if per_relation else 'relations pooled'}",
    ).subset(np.argsort(rows, kind="stable"))
