"""Taking out of a score what two faces share with many strangers.

The leading axes of a model's space hold broad appearance, such as ancestry and age. A mixture on
those axes sorts faces into soft groups, with no labels. Two faces are compared by what is left of
them without their groups' mean, in units of how much strangers of those groups vary. Their
distance on the leading axes then counts against kinship, but their nearness never counts for it.
"""

import warnings
from typing import NamedTuple, Self

import numpy as np
from scipy.special import softmax

from ..._solvers.pca import content_order, leading_axes
from ..._utils.arrays import lengths, thinned, unit_length
from ..._utils.typing import Array
from ..._utils.workers import on_one_thread

_APPEARANCE_AXES, _FEATURES_PER_AXIS = 6, 6
_MAX_GROUPS, _FACES_PER_GROUP = 8, 50
# The axis this many times as far down the order counts as an ordinary one.
_ORDINARY_AXIS = 3
# An axis counts against kinship if its variance is this many times an ordinary one.
_STANDS_OUT = 1.35
# A vector is unusually long from this many standard deviations above its group.
_LONG = 1.5
MAX_FACES = 6000
# The most that the mean distance between two faces costs, in spreads of strangers' scores.
_DISTANCE_COST = 3.4


class AppearanceMixture(NamedTuple):
    """Broad appearance, as learned from the training faces."""

    mean: Array
    axes: Array
    centres: Array
    roots: Array
    log_weights: Array
    group_means: Array
    ignored: Array
    spreads: Array
    distance_costs: Array
    log_lengths: Array

    @classmethod
    def fit(cls, embeddings: Array, shifts: Array | None) -> Self:
        """Learn the groups. ``shifts`` are further directions to ignore, as columns."""
        from sklearn.exceptions import ConvergenceWarning
        from sklearn.mixture import GaussianMixture

        embeddings = embeddings[thinned(content_order(embeddings), MAX_FACES)]
        mean = embeddings.mean(axis=0)
        faces = unit_length(embeddings - mean)
        n_axes = max(1, min(_APPEARANCE_AXES, faces.shape[1] // _FEATURES_PER_AXIS))
        more_axes = leading_axes(faces.T @ faces, _ORDINARY_AXIS * n_axes)[1].T
        axes = more_axes[:, :n_axes].copy()  # A view would round otherwise once it is saved.
        appearance = faces @ axes
        n_groups = int(np.clip(len(faces) // _FACES_PER_GROUP, 1, _MAX_GROUPS))
        with warnings.catch_warnings(), on_one_thread():
            warnings.simplefilter("ignore", ConvergenceWarning)  # Rough groups serve as well.
            mixture = GaussianMixture(n_groups, reg_covar=1e-4, random_state=0)
            shares = mixture.fit(appearance).predict_proba(appearance) + 1e-9
        roots = mixture.precisions_cholesky_
        result = cls(
            mean,
            axes,
            mixture.means_,
            roots,
            np.log(mixture.weights_) + np.linalg.slogdet(roots)[1],
            shares.T @ faces / shares.sum(axis=0)[:, None],
            axes if shifts is None else np.linalg.qr(np.hstack([axes, shifts])).Q,
            np.ones(n_groups),
            _distance_costs(appearance.var(axis=0), float(np.var(faces @ more_axes[:, -1]))),
            _long_in_groups(np.log(lengths(embeddings - mean))[:, 0], shares),
        )
        return result._replace(spreads=_spreads(result.split(embeddings)[0], shares))

    def split(self, embeddings: Array) -> tuple[Array, Array]:
        """Return each face's embedding without its appearance, and that appearance.

        The dot product of two strangers' embeddings then has about the variance 1.
        """
        faces = unit_length(embeddings - self.mean)
        appearance = faces @ self.axes
        shares = self._shares(appearance)
        residual = faces - shares @ self.group_means
        residual = unit_length(residual - residual @ self.ignored @ self.ignored.T)
        return residual / np.sqrt(shares @ self.spreads)[:, None], appearance * np.sqrt(
            self.distance_costs
        )

    def excess(self, embeddings: Array) -> Array:
        """Return the score of two strangers, if all of their length beyond the usual is shared."""
        centred = embeddings - self.mean
        usual = np.exp(self._shares(unit_length(centred) @ self.axes) @ self.log_lengths)
        return (1 - np.minimum(usual / lengths(centred)[:, 0], 1) ** 2) / self.spreads.mean()

    def _shares(self, appearance: Array) -> Array:
        """Return how much each face belongs to each group."""
        offsets = (appearance - self.centres[:, None]) @ self.roots
        return softmax(self.log_weights - np.square(offsets).sum(axis=2).T / 2, axis=1)


def _long_in_groups(log_lengths: Array, shares: Array) -> Array:
    """Return the log length that few faces of each group exceed."""
    means = log_lengths @ shares / shares.sum(axis=0)
    return means + _LONG * np.std(log_lengths - shares @ means)


def _distance_costs(variances: Array, ordinary: float) -> Array:
    """Share the cost among the axes, by how far each stands out from an ordinary one."""
    weights = np.sqrt(np.maximum(1 - _STANDS_OUT * ordinary / np.maximum(variances, 1e-30), 0))
    return _DISTANCE_COST * weights / max(2 * float(variances.sum()), 1e-12)


def _spreads(residual: Array, shares: Array) -> Array:
    """Return the standard deviation of the cosine between two faces of each group."""
    squares = np.square(residual).sum(axis=1)
    sums, weights = [], []
    for share in shares.T:
        sums.append(
            np.square((residual.T * share) @ residual).sum() - np.square(share * squares).sum()
        )
        weights.append(share.sum() ** 2 - share @ share)
    overall = max(sum(sums) / max(sum(weights), 1), 1e-12)
    prior = _FACES_PER_GROUP**2 / 4  # A small group leans on the others.
    return np.sqrt((np.array(sums) + prior * overall) / (np.array(weights) + prior))
