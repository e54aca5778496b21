"""What every pair classifier shares: labels, threshold, probabilities."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from scipy.special import expit
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags

from .._pairs.pairs import Pairs, join_faces
from .._solvers.logistic import fit_logistic
from .._utils.arrays import blocks, paired_dot, unit_length
from .._utils.stored import Stored
from .._utils.typing import Array

_PAIRS_AT_ONCE = 2**16
# Labels look swapped if, with enough pairs of each class, the non-kin pairs are more alike by this
# many standard errors, and by this many standard deviations.
_FEWEST_PAIRS, _ENOUGH_PAIRS, _SURE_ERRORS, _CLEAR_GAP = 10, 20_000, 4, 0.25

# Maps unpaired faces to their log-odds against some other faces, which are the rows.
Scorer = Callable[[Pairs], Array]


def check_direction(vectors: Array, index: Array, kin: Array) -> None:
    """Object to swapped labels, which is what a meta-estimator makes of "kin" and "non-kin"."""
    if min(kin.sum(), (~kin).sum()) < _FEWEST_PAIRS:
        return
    every = max(1, len(kin) // _ENOUGH_PAIRS) | 1
    centred = unit_length(vectors - vectors.mean(axis=0))
    ours, others = (paired_dot(centred, centred, index[rows][::every]) for rows in (kin, ~kin))
    gap = others.mean() - ours.mean()
    error = np.sqrt(ours.var() / len(ours) + others.var() / len(others))
    spread = np.sqrt((ours.var() + others.var()) / 2)
    if gap > max(_SURE_ERRORS * error, _CLEAR_GAP * spread, 1e-9):
        raise ValueError(
            f"The pairs labelled kin are clearly less alike than the others (mean cosine "
            f"{ours.mean():.2f} against {others.mean():.2f}), so the labels look swapped. "
            "The larger label must mean kin: use 1 for kin and 0 for non-kin."
        )


class PairScorer:
    """Turns a subclass's ``pair_similarity`` into decisions and probabilities."""

    classes_: Array
    slope_: Any
    threshold_: Any

    def pair_similarity(self, X: Any) -> Array:
        """Return each pair's score before calibration. Larger means more alike."""
        raise NotImplementedError

    def decision_function(self, X: Any) -> Array:
        """Return the log-odds that each pair is kin, if kin and non-kin are equally common."""
        return self._log_odds(self.pair_similarity(X))

    def predict_proba(self, X: Any) -> Array:
        """Return the probabilities of non-kin and kin, if the two are equally common."""
        log_odds = self.decision_function(X)
        return expit(np.column_stack([-log_odds, log_odds]))

    def predict(self, X: Any) -> Array:
        """Return each pair's label, spelled as it was in ``fit``."""
        kin = self.decision_function(X) > 0
        return self.classes_[kin.astype(np.intp)]

    def scorer(self, first: Pairs) -> Scorer:
        """Return a function that scores all of ``first``'s faces with all that it is given."""
        return partial(score_combinations, self, first)

    def embed(self, pairs: Pairs) -> Array:
        """Return a vector for each face.

        Relatives' vectors point the same way, and a face unlike the training faces has a long one.
        """
        raise NotImplementedError

    def _log_odds(self, similarity: Array) -> Array:
        return self.slope_ * (similarity - self.threshold_)


class PairClassifier(Stored, PairScorer, ClassifierMixin, BaseEstimator):
    """The base of kinlearn's classifiers. A subclass supplies ``fit`` and ``pair_similarity``."""

    _stored: tuple[str, ...] = ("classes_", "slope_", "threshold_")

    def _calibrate(self, similarity: Array, kin: Array) -> None:
        (slope,), intercept = fit_logistic(similarity[:, None], kin)
        self.slope_, self.threshold_ = float(slope), float(-intercept / slope)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        tags.input_tags.three_d_array = True
        return tags


def pair_scores(estimator: Any, X: Any) -> Array:
    """Return scores from any binary classifier, with kin above 0."""
    if hasattr(estimator, "decision_function"):
        return np.asarray(estimator.decision_function(X))
    probability = np.clip(estimator.predict_proba(X)[:, 1], 1e-6, 1 - 1e-6)
    return np.log(probability / (1 - probability))


def score_combinations(estimator: Any, first: Pairs, second: Pairs) -> Array:
    """Score all faces against all by listing the pairs, which works for any pair classifier."""
    scores, n, cropped = [], len(first.faces), first.cropped and second.cropped
    for columns in blocks(len(second.faces), _PAIRS_AT_ONCE // n):
        part = second.faces[columns]
        index = np.indices((n, len(part))).reshape(2, -1).T + np.array([0, n])
        pairs = Pairs(join_faces(first.faces, part), index, cropped=cropped)
        scores.append(pair_scores(estimator, pairs).reshape(n, len(part)))
    return np.hstack(scores)
