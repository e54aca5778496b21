"""What every pair classifier shares: from templates to similarities, log-odds and decisions."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.special import expit
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from .._pairs.pairs import Pairs, PairsLike, join_faces, known_crops
from .._pairs.validation import as_labels, as_pairs
from .._utils.arrays import all_pairs, blocks, sides_of
from .._utils.stored import Stored
from .._utils.typing import Array
from .calibration import Calibration
from .templates import Persons, Templates

_PAIRS_AT_ONCE, _SCORES_AT_ONCE, _PERSON_PAIRS_AT_ONCE = 2**16, 2**23, 20_000
# Averaging takes out the noise of single photos, so two persons' log-odds are divided by a power of
# each one's agreement. Both powers were fitted on RFIW's validation families.
_POWER_FOR_POOLED, _POWER_FOR_AVERAGED = 0.43, 0.6


class PairScorer(Stored):
    """Derives every score from ``encode`` and ``compare``, or from ``pair_similarity`` alone."""

    classes_: Array
    calibration_: Calibration
    # Whether the strangers that a model is calibrated against are those who look broadly alike.
    look_alikes = False
    # The parameters that shape ``compare`` and not the embedding, which ``look_alikes`` leaves out.
    _compare_params: tuple[str, ...] = ()
    _stored: tuple[str, ...] = ("classes_", "calibration_")

    def encode(self, pairs: Pairs) -> Templates:
        """Do the work that depends on one face alone, and return a row for each of ``pairs.faces``.

        By default, the templates hold the faces as they are, in the field ``faces``.
        """
        return Templates(faces=pairs.faces, is_crop=np.array(known_crops(pairs)))

    def compare(self, first: Templates, second: Templates, index: Array | None = None) -> Array:
        """Return the similarity of ``first[i]`` and ``second[j]`` for each row ``(i, j)`` of index.

        Without an index, return those of all against all, with a row for each of ``first``.
        """
        if index is None:
            parts = (second[c] for c in blocks(len(second), _PAIRS_AT_ONCE // len(first)))
            scores = (self.compare(first, p, all_pairs(len(first), len(p))) for p in parts)
            return np.hstack([block.reshape(len(first), -1) for block in scores])
        if type(self).pair_similarity is PairScorer.pair_similarity:
            raise NotImplementedError(f"{type(self).__name__} needs compare or pair_similarity.")
        cropped = bool(first.is_crop.all() and second.is_crop.all())
        if first is second:
            return self.pair_similarity(Pairs(first.faces, index, cropped=cropped)[:])
        faces, index = join_faces(first.faces, second.faces), index + np.array([0, len(first)])
        return self.pair_similarity(Pairs(faces, index, cropped=cropped)[:])

    def pair_similarity(self, X: PairsLike) -> Array:
        """Return each pair's score before calibration. Larger means more alike."""
        pairs = as_pairs(X)
        templates = self.encode(pairs)
        return self.compare(templates, templates, pairs.index)

    def decision_function(self, X: PairsLike) -> Array:
        """Return the log-odds that each pair is kin, if kin and non-kin are equally common."""
        check_is_fitted(self)
        return self._calibration.log_odds(self.pair_similarity(as_pairs(X)))

    def predict_proba(self, X: PairsLike) -> Array:
        """Return the probabilities of non-kin and kin, if the two are equally common."""
        log_odds = self.decision_function(X)
        return expit(np.column_stack([-log_odds, log_odds]))

    def predict(self, X: PairsLike) -> Array:
        """Return each pair's label, spelled as it was in ``fit``."""
        kin = self.decision_function(X) > 0
        return self.classes_[kin.astype(np.intp)]

    def rates(self, log_odds: ArrayLike) -> tuple[Array, Array]:
        """Return the shares of held-out strangers and of relatives that score at least this high.

        With ``look_alikes``, the strangers are those who look broadly alike. Both shares are NaN
        for a model that has not measured them on held-out families.
        """
        return self._calibration.rates(np.asarray(log_odds))

    def same_person(self, log_odds: ArrayLike) -> Array:
        """Tell whether log-odds are so high that the two faces are probably one person.

        Only the pretrained model, and those that are derived from it, know where that is.
        """
        return self._calibration.similarity(np.asarray(log_odds)) > self._calibration.same_person

    @property
    def slope_(self) -> float:
        """The log-odds that one unit of ``pair_similarity`` adds."""
        return self.calibration_.slope

    @slope_.setter
    def slope_(self, slope: float) -> None:
        self.calibration_ = self._calibration._replace(slope=slope)

    @property
    def threshold_(self) -> float:
        """The ``pair_similarity`` above which a pair is kin."""
        return self.calibration_.threshold

    @threshold_.setter
    def threshold_(self, threshold: float) -> None:
        self.calibration_ = self._calibration._replace(threshold=threshold)

    @property
    def _calibration(self) -> Calibration:
        """Similarities that nobody has calibrated count as log-odds."""
        return getattr(self, "calibration_", Calibration())

    def _pool(self, persons: Persons) -> Templates | None:
        """Return one template for each person, or None to have their faces' scores averaged."""
        return None

    def _mean_similarity(self, persons: Persons, index: Array | None) -> Array:
        faces, averaging = persons.templates, persons.averaging
        if index is not None:
            pairs, row = persons.face_pairs(index)
            return np.bincount(row, self.compare(faces, faces, pairs)) / np.bincount(row)
        means = np.zeros((len(persons.sizes),) * 2)
        for rows in blocks(len(faces), _SCORES_AT_ONCE // len(faces)):
            np.add.at(
                means, persons.labels[rows], (averaging @ self.compare(faces[rows], faces).T).T
            )
        return means / persons.sizes[:, None]

    def _to_different_photos(self, persons: Persons, index: Array | None, *, pooled: bool) -> Array:
        """Return what takes persons' mean similarity to that of their faces in different photos.

        Two faces of one photo share its light, so such pairs count only where there are no others.
        """
        sharing, faces, n = persons.sharing(), persons.templates, len(persons.sizes)
        if index is not None:
            sharing = sharing[np.isin(sharing @ (n, 1), index @ (n, 1))]
        # A mean face is from no photo, so its score lacks the allowance for a shared one.
        unplaced, shifts = faces.without("origin"), np.zeros(len(sharing))
        for rows in blocks(len(sharing), _PERSON_PAIRS_AT_ONCE):
            pairs, row = persons.face_pairs(sharing[rows])
            is_apart = np.not_equal(*np.asarray(persons.photos)[pairs.T])
            counts = is_apart | (np.bincount(row, is_apart) == 0)[row]
            scores = self.compare(faces, faces, pairs)
            wanted = np.bincount(row, counts * scores)
            usual = np.bincount(row, self.compare(unplaced, unplaced, pairs) if pooled else scores)
            shifts[rows] = wanted / np.bincount(row, counts) - usual / np.bincount(row)
        if pooled:  # A pooled embedding is scaled up to the length of a single face's.
            shifts /= persons.agreement[sharing].prod(axis=1) ** 0.5
        table = sparse.csr_array((shifts, sharing.T), (n, n))
        return table.toarray() if index is None else table[index[:, 0], index[:, 1]]

    def _persons_log_odds(self, persons: Persons, index: Array | None = None) -> Array:
        """Return the log-odds of the pairs of persons in ``index``, or of all against all."""
        if (pooled := self._pool(persons)) is None:
            similarity, power = self._mean_similarity(persons, index), _POWER_FOR_AVERAGED
        else:
            similarity, power = self.compare(pooled, pooled, index), _POWER_FOR_POOLED
        similarity += self._to_different_photos(persons, index, pooled=pooled is not None)
        noise = persons.agreement**power
        return self._calibration.log_odds(similarity, np.multiply(*sides_of(noise, noise, index)))


class PairClassifier(PairScorer, ClassifierMixin, BaseEstimator):
    """The base of kinlearn's classifiers, and of your own.

    A subclass supplies either ``pair_similarity``, or ``encode`` and ``compare``, which do the work
    for each face once. If it learns anything, its ``fit`` does that and then calls ``calibrate``.
    :doc:`/extending` is the guide.

    Examples
    --------
    >>> import numpy as np
    >>> from kinlearn.base import PairClassifier
    >>> class Nearness(PairClassifier):
    ...     def pair_similarity(self, X):
    ...         first, second = X.faces[X.index.T]
    ...         return -np.abs(first - second).sum(axis=1)
    >>> Nearness().fit([[[0], [1]], [[0], [9]]], [1, 0]).predict([[[5], [6]]])
    array([1])
    """

    def fit(self, X: PairsLike, y: ArrayLike) -> Self:
        """Learn nothing but the calibration."""
        return self.calibrate(X, y)

    def calibrate(self, X: PairsLike, y: ArrayLike) -> Self:
        """Set the threshold and the probabilities, by a logistic fit on these pairs."""
        pairs = as_pairs(X)
        kin, classes = as_labels(y, len(pairs))
        self.classes_ = classes
        found = Calibration.fit(self.pair_similarity(pairs), kin)
        self.calibration_ = found._replace(same_person=self._calibration.same_person)
        return self

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        tags.input_tags.three_d_array = True
        return tags
