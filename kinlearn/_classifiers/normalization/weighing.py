"""Learning the weights of a ``ScoreNormalizer``'s terms from held-out families."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from ..._pairs.families import count_families
from ..._pairs.pairs import Pairs
from ..._pairs.photos import share_photo
from ..._scoring.calibration import caution
from ..._scoring.templates import Templates
from ..._solvers.logistic import fit_logistic
from ..._utils.arrays import single_precision
from ..._utils.typing import Array
from .copies import FACES_PER_CONDITION, DegradedCopies
from .normalizer import ScoreNormalizer, Weights, normalized_scores, term_scores
from .quality import QualityOffset
from .strangers import against_look_alikes

# Degraded pairs weigh this much in all, where the pairs as they are weigh 1.
_DEGRADED_WEIGHT = 0.5
# What a shared photo adds to the pretrained model's score, in standard deviations of strangers'
# scores. With this many pairs of strangers in one photo, the gain lies halfway to their own.
_USUAL_PHOTO_GAIN, _PRIOR_PAIRS = 0.6, 30

Embedder = Callable[[Pairs], Pairs]


@dataclass
class Trial:
    """Pairs of held-out faces, with the ``terms`` of a normaliser that has not seen them."""

    terms: Templates
    index: Array
    kin: Array
    is_degraded: bool = False

    @property
    def together(self) -> Array:
        return share_photo(self.terms.origin, self.terms.origin, self.index)

    def scores(self, normalizer: ScoreNormalizer) -> Array:
        faces = normalizer.weighted(self.terms)
        return normalized_scores(faces, faces, self.index)


def trials_of(
    normalizer: ScoreNormalizer,
    faces: Pairs,
    kin: Array,
    rows: Array,
    copies: DegradedCopies | None,
) -> list[Trial]:
    """Set the relatives in these rows against look-alikes, and their copies against strangers'.

    Listed strangers are kept if they share a photo, or if there are no others.
    """
    tested, kin = faces[rows], kin[rows]
    terms = normalizer.terms(tested)
    index, is_kin = against_look_alikes(terms, tested.index[kin], np.asarray(tested.families))
    listed = Trial(terms, tested.index, kin)
    kept = ~kin & (listed.together | is_kin.all())
    trials = [Trial(terms, np.vstack([index, tested.index[kept]]), np.append(is_kin, kin[kept]))]
    if copies is not None:
        is_tested = np.isin(np.arange(len(faces.faces)), faces.index[rows])
        trials.append(Trial(normalizer.terms(copies.pairs), *copies.trial_of(is_tested), True))
    return trials


def _balanced(kin: Array, rows: Array) -> Array:
    """Return weights that sum to 1 over each class within some rows, if both are there."""
    counts = np.bincount(kin[rows], minlength=2)
    return rows * counts.all() / np.maximum(counts, 1)[1 * kin]


def _midpoint(scores: Array, kin: Array, rows: Array) -> float:
    return float(np.average(scores, weights=_balanced(kin, rows)))


def weighed(normalizer: ScoreNormalizer, trials: list[Trial], n_families: int) -> ScoreNormalizer:
    """Fit the weights and the gain from a shared photo. Strangers' scores get the variance 1."""
    terms = np.vstack([term_scores(trial.terms, trial.index) for trial in trials])
    kin = np.concatenate([trial.kin for trial in trials])
    together = np.concatenate([trial.together for trial in trials])
    degraded = np.concatenate([np.full(len(t.kin), t.is_degraded) for t in trials])
    # Relatives who share a photo would teach that a shared photo means kin.
    apart = ~degraded & ~together
    plain = apart if 2 * kin[apart].sum() >= kin[~degraded].sum() else ~degraded
    counts = _balanced(kin, plain) + _DEGRADED_WEIGHT * _balanced(kin, degraded)
    weights = fit_logistic(terms, kin, caution(n_families), counts * kin.sum())[0]
    weights /= max(np.std(terms[plain & ~kin] @ weights), 1e-6)
    gain, n_pairs = _USUAL_PHOTO_GAIN, np.count_nonzero(together & ~kin)
    if _balanced(kin, together).any() and _balanced(kin, apart).any():
        scores = terms @ weights
        own = _midpoint(scores, kin, together) - _midpoint(scores, kin, apart)
        gain += n_pairs / (n_pairs + _PRIOR_PAIRS) * (max(own, 0) - gain)
    return normalizer._replace(weights=Weights(*weights.tolist()), photo_gain=gain)


def levelled(normalizer: ScoreNormalizer, faces: Pairs, copies: DegradedCopies) -> ScoreNormalizer:
    """Add the offset that takes out what strangers still gain from sharing a condition."""
    strangers = copies.strangers()
    originals = faces.with_index(copies.originals.reshape(-1, 2))[:]
    place = originals.index.ravel()
    degraded, clean = normalizer.terms(copies.pairs), normalizer.terms(originals)[place]
    gains = (term_scores(degraded, strangers) - term_scores(clean, strangers)) @ normalizer.weights
    condition = strangers[:, 0] // FACES_PER_CONDITION
    n_conditions = len(place) // FACES_PER_CONDITION
    sums, counts = (np.bincount(condition, w, n_conditions) for w in (gains, None))
    offset = QualityOffset.fit(degraded.signs, clean.signs, sums / np.maximum(counts, 1))
    return normalizer._replace(quality=offset)


def fit_normalizer(
    embed: Embedder,
    features: Pairs,
    kin: Array,
    copies: DegradedCopies | None,
    folds: Sequence[tuple[Embedder, Array, Array]],
    *,
    weigh: bool,
) -> tuple[ScoreNormalizer, Array, Array]:
    """Return a normaliser, its held-out scores of relatives and look-alikes, and which is which.

    Each fold has a model, the rows that it was fitted on, and those that it is tested on.
    """

    def fitted(
        embed: Embedder, rows: Array
    ) -> tuple[ScoreNormalizer, Pairs, DegradedCopies | None]:
        with single_precision():
            faces, degraded = embed(features), copies and copies.mapped(embed)
        return ScoreNormalizer.fit(faces, np.unique(faces.index[rows]), degraded), faces, degraded

    trials = []
    for inner, train, test in folds:
        normalizer, faces, degraded = fitted(inner, train)
        trials += trials_of(normalizer, faces, kin, test, degraded)
    normalizer, faces, degraded = fitted(embed, np.arange(len(kin)))
    if weigh:
        normalizer = weighed(normalizer, trials, count_families(faces.families, faces.index[kin]))
    if degraded is not None:
        normalizer = levelled(normalizer, faces, degraded)
    plain = [trial for trial in trials if not trial.is_degraded]
    scores = np.concatenate([trial.scores(normalizer) for trial in plain])
    return normalizer, scores, np.concatenate([trial.kin for trial in plain])
