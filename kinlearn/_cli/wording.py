"""Saying what a score means."""

from typing import NamedTuple

import numpy as np
from scipy.special import expit
from sklearn.base import BaseEstimator

from .._reports.wording import CAVEAT, in_100
from .._scoring.parts import ModelParts


class Meaning(NamedTuple):
    """The two shares are NaN for a model that does not know them."""

    probability: float
    strangers_as_high: float
    relatives_as_high: float
    same_person: bool

    @classmethod
    def of(
        cls, model: BaseEstimator, log_odds: float, *, of_photos: float | None = None
    ) -> Meaning:
        """``of_photos`` is the mean log-odds of two single photos, if there are several."""
        scorer, probability = ModelParts(model).scorer, float(expit(log_odds))
        strangers, relatives = map(float, scorer.rates(log_odds))
        is_one = scorer.same_person(log_odds if of_photos is None else of_photos)
        return cls(probability, strangers, relatives, bool(is_one))

    def sentences(self, model: BaseEstimator, *, of_persons: bool) -> list[str]:
        lines = [f"Probability of kinship: {self.probability:.3f}"]
        if self.same_person:
            lines.append(
                "These are probably one person, or identical twins, and not two relatives."
            )
        if not np.isnan(self.strangers_as_high):
            alike = " who look broadly alike" if ModelParts(model).scorer.look_alikes else ""
            lines.append(
                f"{'With one photo each, a' if of_persons else 'A'} score this high is reached by "
                f"{in_100(self.strangers_as_high)} pairs of strangers{alike}, "
                f"and by {in_100(self.relatives_as_high)} pairs of relatives."
            )
        return [*lines, CAVEAT]
