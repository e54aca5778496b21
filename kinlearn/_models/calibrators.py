"""Keeping the scores of a ``CalibratedClassifierCV`` that was fitted before scikit-learn 1.10."""

from sklearn.base import BaseEstimator, ClassifierMixin

from .._pairs.pairs import PairsLike
from .._utils.stored import Stored
from .._utils.typing import Array


class CalibratorInput(Stored, ClassifierMixin, BaseEstimator):
    """A classifier that offers only the scores on which its calibrator was fitted.

    Those were its decision function, or else its probabilities as they are. Since 1.10 a calibrator
    is given other scores wherever it finds ``predict_proba``.
    """

    def __init__(self, estimator: BaseEstimator, method: str) -> None:
        self.estimator = estimator
        self.method = method

    @property
    def classes_(self) -> Array:
        return self.estimator.classes_

    def decision_function(self, X: PairsLike) -> Array:
        if hasattr(self.estimator, "decision_function"):
            return self.estimator.decision_function(X)
        probabilities = self.estimator.predict_proba(X)
        return probabilities if self.method == "temperature" else probabilities[:, 1]
