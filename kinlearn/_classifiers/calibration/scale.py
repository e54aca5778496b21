"""From held-out scores to log-odds, and to how often a score is reached."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from ..._solvers.logistic import fit_logistic
from ..._utils.stored import Stored
from ..._utils.typing import Array

_SHARES = np.linspace(0, 1, 201)
_UNKNOWN = np.empty(0)
# The pull towards even odds is this, over the square of the number of families.
_CAUTION = 2.0
# The spread of the log-odds of a model that could not be tested.
_UNTESTED_SPREAD = 0.1


class Scale(NamedTuple):
    """``strangers`` and ``relatives`` are quantiles of the held-out scores.

    Above ``same_person``, two faces are more likely one person than two. It is infinite where
    that was not measured.
    """

    slope: float
    threshold: float
    strangers: Array = _UNKNOWN
    relatives: Array = _UNKNOWN
    same_person: float = np.inf

    @classmethod
    def fit(cls, folds: Sequence[tuple[Array, Array]], n_families: int) -> Self:
        """Fit to each fold's scores of relatives and of strangers."""
        relatives, strangers = map(np.concatenate, zip(*folds, strict=True))
        scores = np.append(relatives, strangers)
        kin = np.arange(len(scores)) < len(relatives)
        (slope,), intercept = fit_logistic(scores[:, None], kin, ridge=_CAUTION / n_families**2)
        return cls.at(-intercept / slope, relatives, strangers)._replace(slope=float(slope))

    @classmethod
    def at(cls, threshold: float, relatives: Array, strangers: Array) -> Self:
        return cls(
            1.0, float(threshold), np.quantile(strangers, _SHARES), np.quantile(relatives, _SHARES)
        )

    @classmethod
    def untested(cls, relatives: Array, strangers: Array) -> Self:
        """Keep the order of the training scores, and claim next to nothing."""
        spread = max(float(np.append(relatives, strangers).std()), 1e-6)
        return cls(_UNTESTED_SPREAD / spread, float(relatives.mean() + strangers.mean()) / 2)

    def rescaled(self, factor: float) -> "Scale":
        """Return the same scale for scores that are ``factor`` times as large."""
        places: Any = (factor * place for place in self[1:])
        return Scale(self.slope / factor, *places)

    def towards(self, other: "Scale", share: float) -> "Scale":
        """Move a share of the way to another scale. Where ``same_person`` lies is kept."""
        ends: Any = zip(self[:-1], other[:-1], strict=True)
        moved: Any = (a + share * (b - a) if np.size(a) else b for a, b in ends)
        return Scale(*moved)._replace(same_person=self.same_person)

    def rates(self, scores: Array) -> tuple[Array, Array]:
        def above(quantiles: Array) -> Array:
            if not len(quantiles):
                return np.full(np.shape(scores), np.nan)
            return np.asarray(1 - np.interp(scores, quantiles, _SHARES))

        return above(self.strangers), above(self.relatives)


class Rated(Stored):
    """A model whose log-odds come from a ``Scale``.

    With ``look_alikes`` it also has ``describe`` and ``sides``, the two halves of its score.
    """

    look_alikes: bool
    scale_: Scale

    @property
    def slope_(self) -> float:
        """The log-odds that one unit of ``pair_similarity`` adds."""
        return self.scale_.slope

    @property
    def threshold_(self) -> float:
        """The ``pair_similarity`` above which a pair is kin."""
        return self.scale_.threshold

    def rates(self, log_odds: Any) -> tuple[Array, Array]:
        """Return the shares of held-out strangers and of relatives that score at least this high.

        With ``look_alikes``, the strangers are those who look broadly alike. Both shares are NaN
        where they were not measured, as when the families were too few to hold some out.
        """
        return self.scale_.rates(self._similarity_at(log_odds))

    def same_person(self, log_odds: Any) -> Array:
        """Tell whether log-odds are so high that the two faces are probably one person.

        Only the pretrained model, and corrections of it, know where that is.
        """
        return self._similarity_at(log_odds) > self.scale_.same_person

    def _similarity_at(self, log_odds: Any) -> Array:
        return np.asarray(log_odds) / self.slope_ + self.threshold_

    def _stored_attributes(self) -> dict[str, Any]:
        scale = {"scale_": self.scale_._asdict()} if hasattr(self, "scale_") else {}
        return super()._stored_attributes() | scale

    @classmethod
    def _from_stored(cls, state: dict[str, Any]) -> Self:
        scale = {"scale_": Scale(**state["scale_"])} if "scale_" in state else {}
        return super()._from_stored(state | scale)
