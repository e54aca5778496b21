"""The one path from what users pass to ``Pairs`` and boolean labels."""

from collections.abc import Hashable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.utils import column_or_1d

from .._utils.arrays import paired_dot, unit_length
from .._utils.typing import Array
from .digests import digests
from .leakage import remember_training, warn_if_scored_on_training
from .pairs import Pairs, as_faces, is_encoded, unpaired

_FORMS = "an array (n_pairs, 2, ...), a table (n_pairs, 2 * n_features) or kinlearn.Pairs"
_TWO_LISTS = (
    "X looks like (parents, children), but must hold one pair in each row. "
    "Pass list(zip(parents, children))."
)
# Labels look swapped if, with enough pairs of each class, the non-kin pairs are more alike by this
# many standard errors, and by this many standard deviations.
_FEWEST_PAIRS, _ENOUGH_PAIRS, _SURE_ERRORS, _CLEAR_GAP = 10, 20_000, 4, 0.25


def _all_faces(X: Any) -> Array:
    """List the faces of ``X`` in the order first, second, first, second."""
    if sparse.issparse(X):
        raise TypeError("Sparse input is not supported; convert it with X.toarray().")
    if isinstance(X, list | tuple) and X and all(_is_pair(row) for row in X):
        return as_faces([face for row in X for face in row])
    if _is_two_lists(X):
        raise ValueError(_TWO_LISTS)
    X = np.asarray(X)
    if X.ndim >= 2 and len(X) == 0:
        raise ValueError(f"X holds no pairs: its shape is {X.shape}.")
    if X.dtype.kind in "OU" and X.shape[1:] in {(2,), (2, 1)} and _is_face(X.flat[0]):
        return as_faces(X.ravel())
    if X.ndim == 2 and X.shape[1] % 2 == 0:
        X = X.reshape(len(X), 2, X.shape[1] // 2)
    if X.ndim < 3 or X.shape[1] != 2:
        raise ValueError(f"X has the shape {X.shape}. Reshape your data to {_FORMS}.")
    X = X.reshape(2 * len(X), *X.shape[2:])
    return X.astype(float) if X.dtype.kind in "OUS" else X


def _is_face(item: object) -> bool:
    return is_encoded(item) or _is_sequence(item)


def _is_sequence(item: object) -> bool:
    return isinstance(item, list | tuple) or getattr(item, "ndim", 0) > 0


def _first(items: Any) -> Any:
    return next(iter(items), None)


def _is_two_lists(X: Any, item_ndim: int = 1) -> bool:
    """Tell ``(parents, children)``, whose faces are files or have at least ``item_ndim`` axes."""
    if not (isinstance(X, list | tuple) and len(X) == 2 and all(map(_is_sequence, X))):
        return False
    face = _first(X[0])
    return len(X[0]) != 2 and (is_encoded(face) or np.ndim(face) >= item_ndim)


def _is_pair(row: Any) -> bool:
    return _is_sequence(row) and len(row) == 2 and _is_face(_first(row))


def as_pairs(X: Any) -> Pairs:
    """Turn any accepted form of ``X`` into ``Pairs``, with each distinct face once.

    Parameters
    ----------
    X : Pairs or array-like
        Pairs of faces, in any of :doc:`the forms </pairs>`. NaN and infinity are refused.

    Examples
    --------
    >>> from kinlearn.base import as_pairs
    >>> as_pairs([["mum.jpg", "son.jpg"], ["dad.jpg", "son.jpg"]]).index.tolist()
    [[0, 1], [2, 1]]
    """
    if isinstance(X, Pairs):
        pairs: Pairs = X[:]
    else:
        faces = _all_faces(X)
        first_seen: dict[Hashable, int] = {}
        index = [first_seen.setdefault(digest, i) for i, digest in enumerate(digests(faces))]
        pairs = Pairs(faces, np.reshape(index, (-1, 2)))[:]
    if len(pairs) == 0:
        raise ValueError("X holds no pairs.")
    faces = pairs.faces
    if faces.dtype.kind == "c":
        raise ValueError("Complex data not supported.")
    if faces.size == 0:
        raise ValueError(
            f"The faces have 0 feature(s) (shape={faces.shape}) while a minimum of 1 is required."
        )
    if faces.dtype.kind == "f" and not np.isfinite(faces).all():
        finite: Any = np.isfinite(faces).reshape(len(faces), -1).all(axis=1)
        rows = np.flatnonzero(~finite[pairs.index].all(axis=1))
        raise ValueError(
            f"X holds NaN or infinity in {len(rows)} pair(s), first in pair {rows[0]}."
        )
    return pairs


def single_faces(X: Any) -> Array | None:
    """Return the images in ``X`` if they stand alone, and None if they come in pairs."""
    if is_encoded(X):
        return as_faces([X])
    if isinstance(X, Pairs) or sparse.issparse(X):
        return None
    if isinstance(X, list | tuple):
        return None if X and (_is_pair(X[0]) or _is_two_lists(X, item_ndim=3)) else as_faces(X)
    X = np.asarray(X)
    if X.ndim == 3 and X.shape[1] != 2 and X.shape[2] in {3, 4}:
        return X[None]
    return as_faces(X) if X.ndim == 1 or (X.ndim > 2 and X.shape[1] != 2) else None


def as_image_pairs(X: Any) -> tuple[Pairs, bool]:
    """Return ``X`` as pairs, and whether it held single faces."""
    faces = single_faces(X)
    return as_pairs(X if faces is None else unpaired(faces)), faces is not None


def holds_images(pairs: Pairs) -> bool:
    return pairs.faces.dtype == object or pairs.faces.ndim > 2


def as_vector_pairs(X: Any, estimator: BaseEstimator, *, reset: bool) -> Pairs:
    """Like ``as_pairs`` for feature vectors, whose length the estimator records or checks."""
    pairs, name = as_pairs(X), type(estimator).__name__
    if holds_images(pairs) or pairs.faces.ndim != 2:
        raise ValueError(
            f"{name} needs one feature vector for each face, but X has the shape {pairs.shape}. "
            "For images, put a step such as kinlearn.features.LBP() before it."
        )
    n_features = pairs.faces.shape[1]
    if reset:
        estimator.n_features_in_ = n_features
        remember_training(estimator, pairs)
    elif n_features != estimator.n_features_in_:
        raise ValueError(
            f"X has {n_features} features, but {name} is expecting {estimator.n_features_in_} "
            f"features as input for each face. X has the shape {pairs.shape}."
        )
    else:
        warn_if_scored_on_training(estimator, pairs)
    return pairs


def as_labels(y: ArrayLike | None, n_pairs: int, *, need_both: bool = True) -> tuple[Array, Array]:
    """Return which pairs are kin, and the labels as ``y`` spells them, non-kin first."""
    if y is None:
        raise ValueError("This step requires y to be passed, but the target y is None.")
    y = np.asarray(column_or_1d(np.asarray(y), warn=True))
    if y.dtype == object:
        y = np.array(y.tolist())
    if y.dtype.kind not in "biuf":
        raise ValueError(
            f"Unknown label type: y holds values such as {y[0]!r}. Use 1 for kin and 0 for "
            "non-kin, for example y = (labels == 'kin'); sorted strings could swap the classes."
        )
    if len(y) != n_pairs:
        raise ValueError(f"X holds {n_pairs} pairs, but y holds {len(y)} labels.")
    if not np.isfinite(y).all():
        raise ValueError(f"y holds NaN or infinity, first at pair {np.isfinite(y).argmin()}.")
    classes = np.unique(y)
    if len(classes) > 2 or (classes % 1).any():
        kind = "continuous" if (classes % 1).any() else "multiclass"
        raise ValueError(
            f"Only binary classification is supported, but y is {kind}, with values such as "
            f"{classes[:4].tolist()}. Use 1 for kin and 0 for non-kin."
        )
    if len(classes) == 2:
        return y == classes[1], classes
    if need_both:
        raise ValueError(
            f"y holds one class only ({classes[0]}), but both kin and non-kin pairs are needed. "
            "kinlearn.draw_negatives adds non-kin pairs to a list of kin pairs."
        )
    return y > 0, classes


def as_weights(sample_weight: ArrayLike | None, n_pairs: int) -> Array:
    weight = np.ones(n_pairs) if sample_weight is None else np.asarray(sample_weight, dtype=float)
    if weight.shape != (n_pairs,) or not (np.isfinite(weight) & (weight >= 0)).all():
        raise ValueError(
            f"sample_weight must hold a number of 0 or more for each of {n_pairs} pairs."
        )
    if not weight.any():
        raise ValueError("sample_weight must hold at least one non-zero number.")
    return weight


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
