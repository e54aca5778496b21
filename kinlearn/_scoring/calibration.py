"""From similarities to log-odds, and to how often a score is reached."""

from typing import NamedTuple, Self

import numpy as np

from .._solvers.logistic import fit_logistic
from .._utils.typing import Array

_SHARES = np.linspace(0, 1, 201)
_UNKNOWN = np.empty(0)
# The pull towards even odds is this, over the square of the number of families.
_CAUTION = 2.0
# The spread of the log-odds of a model that could not be tested.
_UNTESTED_SPREAD = 0.1


class Calibration(NamedTuple):
    """The log-odds are ``slope * (similarity - threshold)``.

    ``strangers`` and ``relatives`` are quantiles of held-out similarities, if any were measured.
    Above ``same_person``, two faces are more likely one person than two.
    """

    slope: float = 1.0
    threshold: float = 0.0
    strangers: Array = _UNKNOWN
    relatives: Array = _UNKNOWN
    same_person: float = np.inf

    @classmethod
    def fit(
        cls, similarity: Array, kin: Array, ridge: float = 0.0, counts: Array | None = None
    ) -> Self:
        (slope,), intercept = fit_logistic(similarity[:, None], kin, ridge, counts)
        return cls(float(slope), float(-intercept / slope))

    @classmethod
    def held_out(cls, similarity: Array, kin: Array, n_families: int) -> "Calibration":
        """Fit to families that the model has not seen, with more caution the fewer they are."""
        return cls.fit(similarity, kin, _CAUTION / n_families**2).with_rates(similarity, kin)

    @classmethod
    def untested(cls, similarity: Array, kin: Array) -> Self:
        """Keep the order of the training scores, and claim next to nothing."""
        middle = float(similarity[kin].mean() + similarity[~kin].mean()) / 2
        return cls(_UNTESTED_SPREAD / max(float(similarity.std()), 1e-6), middle)

    def with_rates(self, similarity: Array, kin: Array) -> "Calibration":
        strangers, relatives = (np.quantile(similarity[rows], _SHARES) for rows in (~kin, kin))
        return self._replace(strangers=strangers, relatives=relatives)

    def towards(self, other: "Calibration", share: float) -> "Calibration":
        """Move the threshold and the rates a share of the way to another's."""

        def moved(ours: Array, theirs: Array) -> Array:
            return ours + share * (theirs - ours) if len(ours) else theirs

        return self._replace(
            threshold=self.threshold + share * (other.threshold - self.threshold),
            strangers=moved(self.strangers, other.strangers),
            relatives=moved(self.relatives, other.relatives),
        )

    def for_log_odds(self) -> "Calibration":
        """Return the same calibration, for similarities that are this one's log-odds."""
        strangers, relatives = self.log_odds(self.strangers), self.log_odds(self.relatives)
        same_person = self.slope * (self.same_person - self.threshold)
        return Calibration(1.0, 0.0, strangers, relatives, same_person)

    def log_odds(self, similarity: Array) -> Array:
        return self.slope * (similarity - self.threshold)

    def similarity(self, log_odds: Array | float) -> Array:
        return np.asarray(log_odds) / self.slope + self.threshold

    def rates(self, log_odds: Array | float) -> tuple[Array, Array]:
        """Return the shares of strangers and of relatives that score at least this high."""

        def above(quantiles: Array) -> Array:
            if not len(quantiles):
                return np.full(np.shape(log_odds), np.nan)
            return np.asarray(1 - np.interp(self.similarity(log_odds), quantiles, _SHARES))

        return above(self.strangers), above(self.relatives)
