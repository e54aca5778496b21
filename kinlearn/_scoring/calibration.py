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


def caution(n_families: int) -> float:
    """Return the ridge for a logistic fit on the scores of this many families."""
    return _CAUTION / n_families**2


def supported_log_odds(n_families: int) -> float:
    """Return the largest log-odds that a test on this many families can bear out.

    They make half as many independent pairs of strangers. After ``n`` trials without an error,
    the odds are ``n + 1`` to 1 (Laplace's rule of succession).
    """
    return float(np.log1p(n_families / 2))


class Calibration(NamedTuple):
    """The log-odds are ``slope * (similarity - threshold)``, bent to stay within ``limit``.

    ``strangers`` and ``relatives`` are quantiles of held-out similarities, if any were measured.
    Above ``same_person``, two faces are more likely one person than two.
    """

    slope: float = 1.0
    threshold: float = 0.0
    strangers: Array = _UNKNOWN
    relatives: Array = _UNKNOWN
    same_person: float = np.inf
    limit: float = np.inf

    @classmethod
    def fit(
        cls, similarity: Array, kin: Array, ridge: float = 0.0, counts: Array | None = None
    ) -> Self:
        (slope,), intercept = fit_logistic(similarity[:, None], kin, ridge, counts)
        return cls(float(slope), float(-intercept / slope))

    @classmethod
    def held_out(cls, similarity: Array, kin: Array, n_families: int) -> Calibration:
        """Fit to families that the model has not seen, with more caution the fewer they are."""
        found = cls.fit(similarity, kin, caution(n_families))
        return found.with_rates(similarity, kin)._replace(limit=supported_log_odds(n_families))

    @classmethod
    def untested(cls, similarity: Array, kin: Array) -> Self:
        """Keep the order of the training scores, and claim next to nothing."""
        middle = float(similarity[kin].mean() + similarity[~kin].mean()) / 2
        slope = _UNTESTED_SPREAD / max(float(similarity.std()), 1e-6)
        return cls(slope, middle, limit=supported_log_odds(2))

    def with_rates(self, similarity: Array, kin: Array) -> Calibration:
        strangers, relatives = (np.quantile(similarity[rows], _SHARES) for rows in (~kin, kin))
        return self._replace(strangers=strangers, relatives=relatives)

    def towards(self, other: Calibration, share: float) -> Calibration:
        """Move the threshold and the rates a share of the way to another's."""

        def moved(ours: Array, theirs: Array) -> Array:
            return ours + share * (theirs - ours) if len(ours) else theirs

        return self._replace(
            threshold=self.threshold + share * (other.threshold - self.threshold),
            strangers=moved(self.strangers, other.strangers),
            relatives=moved(self.relatives, other.relatives),
        )

    def for_log_odds(self) -> Calibration:
        """Return the same calibration, for similarities that are this one's log-odds."""
        strangers, relatives = self.log_odds(self.strangers), self.log_odds(self.relatives)
        same_person = self.same_person
        if np.isfinite(same_person):
            same_person = float(self.log_odds(np.asarray(same_person)))
        return Calibration(1.0, 0.0, strangers, relatives, same_person)

    def log_odds(self, similarity: Array, noise: Array | float = 1.0) -> Array:
        """``noise`` is below 1 for a score that is surer than those of single photos."""
        return self.bounded(self.slope * (similarity - self.threshold) / noise)

    def bounded(self, log_odds: Array) -> Array:
        """Keep the order of log-odds, and those that are small, but stay within the limit."""
        if np.isinf(self.limit):
            return log_odds
        return log_odds / np.sqrt(np.hypot(1, np.square(log_odds / self.limit, dtype=float)))

    def similarity(self, log_odds: Array | float) -> Array:
        """Undo ``log_odds``. Those past the limit are out of every similarity's reach."""
        room = np.maximum(1 - (np.asarray(log_odds) / self.limit) ** 4, np.finfo(float).tiny)
        return log_odds / room**0.25 / self.slope + self.threshold

    def rates(self, log_odds: Array | float) -> tuple[Array, Array]:
        """Return the shares of strangers and of relatives that score at least this high."""

        def above(quantiles: Array) -> Array:
            if not len(quantiles):
                return np.full(np.shape(log_odds), np.nan)
            return np.asarray(1 - np.interp(self.similarity(log_odds), quantiles, _SHARES))

        return above(self.strangers), above(self.relatives)
