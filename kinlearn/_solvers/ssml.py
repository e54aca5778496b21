"""SSML's problem, assembled from labelled pairs of unit vectors."""

import numpy as np

from .._pairs.families import in_order_of_use
from .._utils.typing import Array
from .losses import ListedPairs, LogisticLoss, UnrelatedPairs, count_unrelated
from .m_step import Curvature

# With negatives="auto", a first face meets about this many second faces at most.
_AUTO_BLOCK = 256
_OPTIMISM_FOLDS = 10
_FACES_PER_FEATURE = 5


def _blocks(index: Array, family: Array, negatives: str) -> list[tuple[Array, Array]]:
    """Return groups of first and second faces whose unrelated combinations are the negatives."""
    if negatives == "listed":
        return []
    # In order of first use, so that the blocks do not depend on how the faces are stored.
    firsts, seconds = (in_order_of_use(side)[0] for side in index.T)
    count = 1 if negatives == "all" else max(1, min(len(firsts), len(seconds)) // _AUTO_BLOCK)
    rng = np.random.default_rng(0)
    parts = (np.array_split(rng.permutation(side), count) for side in (firsts, seconds))
    blocks = [(a, b) for a, b in zip(*parts, strict=True) if count_unrelated(family[a], family[b])]
    if not blocks and negatives == "all":
        raise ValueError("All faces belong to one family, so negatives='all' finds no pairs.")
    return blocks


class Problem:
    """The loss over some pairs, which is called with ``M``."""

    def __init__(
        self,
        faces: Array,
        index: Array,
        kin: Array,
        family: Array,
        delta: float,
        negatives: str,
        weight: Array,
    ) -> None:
        family = family.astype(np.int32)  # Tiles compare these for every pair.
        self._faces, self._index, self._family = faces, index, family
        self._n_kin = n_kin = float(weight[kin].sum())
        blocks = _blocks(index, family, negatives)
        listed = np.flatnonzero(kin) if blocks else np.arange(len(kin))
        self._listed = listed[np.argsort(index[listed, 0], kind="stable")]
        self._counts = weight
        self._sign = np.where(kin, 1.0, -1.0)
        # Kin and non-kin pairs each weigh as much in all.
        self._weight = weight * np.where(kin, 1.0, n_kin / weight[~kin].sum())

        firsts = np.flatnonzero(np.bincount(index[:, 0]))
        terms: list[ListedPairs | UnrelatedPairs] = [self._term(self._listed, firsts)]
        if blocks:
            groups = [(firsts.searchsorted(a), family[a], faces[b], family[b]) for a, b in blocks]
            terms.append(UnrelatedPairs(groups, n_kin))
        first = faces[firsts]
        mu = sum(term.weighted_sum(first) for term in terms) / (2 * n_kin)
        self.loss = LogisticLoss(first, terms, float(mu), delta)

    @property
    def mean_curvature(self) -> float:
        """The loss's curvature if the faces were spread evenly over the sphere."""
        return float(self.loss.delta * self._n_kin / (2 * self._faces.shape[1] ** 2))

    def curvature(self) -> Curvature | None:
        """Guess the Hessian from the faces' second moments, as if pairs were drawn at random.

        That keeps the number of evaluations from growing with the pairs. With few faces for
        their features, it would cost more than it saves.
        """
        n_faces, n_features = self._faces.shape
        if n_faces < _FACES_PER_FEATURE * n_features:
            return None
        moments, basis = np.linalg.eigh((self._faces.T @ self._faces).astype(float) / n_faces)
        shares = np.maximum(moments, 0) * n_features
        return Curvature(
            basis.astype(self._faces.dtype), self.mean_curvature * np.outer(shares, shares)
        )

    def _term(self, rows: Array, firsts: Array) -> ListedPairs:
        """Return some listed pairs, whose first faces are among the ascending ``firsts``."""
        first, second = self._index[rows].T
        index = np.column_stack([firsts.searchsorted(first), second])
        return ListedPairs(len(firsts), self._faces, index, self._sign[rows], self._weight[rows])

    def _part(self, rows: Array) -> tuple[ListedPairs, LogisticLoss]:
        """Return some listed pairs, and the loss over those alone."""
        firsts = np.unique(self._index[rows, 0])
        term = self._term(rows, firsts)
        return term, LogisticLoss(self._faces[firsts], [term], self.loss.mu, self.loss.delta)

    def optimism(self, metric: Array, gamma: float, identity_weight: float) -> Array:
        """Estimate how much higher each pair's ``a' M b`` is than if it had been held out.

        A group of families moves the optimum by about its gradient over the objective's
        curvature. Swapping that gradient for the other groups' mean gives the matrix that
        would have been learned from as many pairs without these, at the cost of no refit.
        """
        optimism = np.zeros(len(self._index))
        fold = self._family[self._index[self._listed, 0]] % _OPTIMISM_FOLDS
        groups = [self._listed[fold == k] for k in np.unique(fold)]
        if len(groups) < 2 or not metric.any():
            return optimism
        row_norms = np.linalg.norm(metric, axis=1)
        curvature = identity_weight + gamma / row_norms[row_norms > 0].mean()
        curvature += self.mean_curvature
        parts = [self._part(rows) for rows in groups]
        gradients = [loss(metric)[1] for _, loss in parts]
        total = sum(gradients)
        for rows, (term, loss), own in zip(groups, parts, gradients, strict=True):
            size = self._counts[rows].sum()
            pull = (total - own) * (size / (self._counts[self._listed].sum() - size)) - own
            optimism[rows] = term.similarities(loss.mapped(pull / curvature))
        return optimism
