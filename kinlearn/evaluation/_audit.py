"""How much of a score comes from shortcuts."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.pipeline import Pipeline, make_pipeline

from .._classifiers.base import unit_length
from .._classifiers.matrix import scorer_for
from .._classifiers.metric import CosineClassifier
from .._faces.crops import read_crops
from .._faces.images import to_grey
from .._pairs.pairs import Pairs
from .._utils.typing import Array, Split
from ..features import ColorStatistics
from ..preprocessing import FaceCropper, IntraClassWhitening
from ._evaluate import Dataset, checked_splits, evaluate
from ._result import Evaluation, percent

# Inherited skin tone alone stays below this; FIW's faces from different photos give under 0.6.
_FLAG_ABOVE = 0.65
_NEAR_COPY = 0.95
_MAX_MATCHED = 1000


def colour_baseline() -> Pipeline:
    return make_pipeline(ColorStatistics(), IntraClassWhitening(), CosineClassifier(normalize=True))


def crop_first(estimator: Any, X: Pairs) -> tuple[Any, Pairs]:
    """If the model starts by cropping, do that, and return the rest with the crops."""
    if isinstance(estimator, Pipeline) and isinstance(estimator[0], FaceCropper):
        return estimator[1:], estimator[0].transform(X)
    return estimator, X


@dataclass(frozen=True, repr=False)
class ShortcutAudit:
    """What :func:`audit_shortcuts` returns. ``print`` gives it in words.

    Attributes
    ----------
    color : Evaluation
        What six colour statistics score alone.
    color_matched : Evaluation
        The same against colour-matched non-kin pairs. Near 0.5, the matching has worked.
    model, model_matched : Evaluation or None
        What the model scores on the listed pairs, and against the matched ones.
    near_copies : ndarray of shape (n, 2)
        Faces that look like one picture but lie in different folds, as rows of ``X.faces``.

    Examples
    --------
    >>> from kinlearn.datasets import make_kin_faces
    >>> from kinlearn.evaluation import audit_shortcuts
    >>> audit_shortcuts(make_kin_faces(100)).near_copies.shape
    (0, 2)
    """

    color: Evaluation
    color_matched: Evaluation
    model: Evaluation | None
    model_matched: Evaluation | None
    near_copies: Array

    @property
    def flagged(self) -> bool:
        """Whether colour alone is surely above 65%, which points to shared photographs."""
        return self.color.interval[0] > _FLAG_ABOVE

    def __repr__(self) -> str:
        lines = [
            f"{name}: {percent(listed.accuracy)}; against colour-matched non-kin pairs: "
            f"{percent(matched.accuracy)}"
            for name, listed, matched in (
                ("Colour alone", self.color, self.color_matched),
                ("The model", self.model, self.model_matched),
            )
            if listed is not None and matched is not None
        ]
        verdict = "points" if self.flagged else "does not point"
        lines += [
            f"Near copies across folds: {len(self.near_copies)}",
            f"Colour {verdict} to shared photographs.",
        ]
        return "\n".join(lines)


def _matched_pairs(data: Dataset, colours: Pairs, split: Split) -> tuple[Array, Array]:
    """Return test kin rows, and for each a stranger's child as close in colour as its own."""
    train, test = split
    model = clone(colour_baseline()[1:]).fit(colours[train], data.kin[train])
    kept, strangers = [], []
    for name in np.unique(data.relation[test]):
        rows = test[data.kin[test] & (data.relation[test] == name)]
        if not len(rows):
            continue
        rows = rows[:: -(-len(rows) // _MAX_MATCHED)]
        parents, children = data.X.index[rows].T
        scores = scorer_for(model, colours.faces[parents])(colours.faces[children])
        gap = np.abs(scores - scores.diagonal()[:, None])
        gap[data.family[parents, None] == data.family[children]] = np.inf
        found = np.isfinite(gap.min(axis=1))
        kept += rows[found].tolist()
        strangers += children[gap.argmin(axis=1)[found]].tolist()
    return np.array(kept, dtype=np.intp), np.array(strangers, dtype=np.intp)


def _near_copies(images: Array, fold: Array) -> Array:
    small = to_grey(images).reshape(-1, 16, 4, 16, 4).mean(axis=(2, 4))
    small = small.reshape(len(images), -1)
    small = unit_length(small - small.mean(axis=1, keepdims=True), np.float32)
    # All aligned faces correlate; what is left without the mean face tells pictures apart.
    small = unit_length(small - small.mean(axis=0), np.float32)
    blocks = range(0, len(small), 1024)
    found = np.vstack(
        [np.argwhere(small[i : i + 1024] @ small.T > _NEAR_COPY) + np.array([i, 0]) for i in blocks]
    )
    a, b = found.T
    return found[(a < b) & (fold[a] != fold[b])]


def audit_shortcuts(
    data: Any,
    estimator: Any = None,
    *,
    per_relation: bool = False,
    n_jobs: int | None = None,
    progress: bool = False,
) -> ShortcutAudit:
    """Measure what a data set gives away, and how much a model leans on it.

    Faces cut from one photograph share its lighting and colour (Dawson, Zisserman and Nellåker,
    2018). Matching non-kin pairs in colour removes that cue, and inherited skin tone with it.

    Parameters
    ----------
    data : Bunch or (X, y)
        Pairs of images and their labels.
    estimator : pair classifier or pipeline, default=None
        A model to audit as well. If it starts with a ``FaceCropper``, all of the audit does.
    per_relation, n_jobs, progress
        As in :func:`evaluate`.

    Returns
    -------
    ShortcutAudit
        The findings.

    Examples
    --------
    >>> from kinlearn.datasets import make_kin_faces
    >>> from kinlearn.evaluation import audit_shortcuts
    >>> [audit_shortcuts(make_kin_faces(100, same_photo=s)).flagged for s in (0, 1)]
    [False, True]
    """
    dataset = Dataset.of(data)
    splits, X = checked_splits(dataset, None), dataset.X
    estimator, X = crop_first(estimator, X)
    crops = X.with_faces(read_crops(X, 64, n_jobs))
    colours = ColorStatistics().transform(crops)

    # The matched pairs join the test folds, so that one fit serves both kinds of test.
    matches = [_matched_pairs(dataset, colours, split) for split in splits]
    kept, strangers = map(np.concatenate, zip(*matches, strict=True))
    if not len(kept):
        raise ValueError("No test fold holds two families of one relation, so none can be matched.")
    index = np.vstack([X.index, np.column_stack([X.index[kept, 0], strangers])])
    added = np.split(len(X) + np.arange(len(kept)), np.cumsum([len(m[0]) for m in matches])[:-1])
    extended = {
        "y": np.append(dataset.kin, np.zeros(len(kept), dtype=bool)),
        "relation": np.append(dataset.relation, dataset.relation[kept]),
        "cv": [(a, np.append(b, more)) for (a, b), more in zip(splits, added, strict=True)],
    }

    def both_ways(model: Any, faces: Array, **options: Any) -> tuple[Evaluation, Evaluation]:
        result = evaluate(model, {**extended, "X": Pairs(faces, index, dataset.family)}, **options)
        is_added = result.rows >= len(X)
        return result.subset(~is_added), result.subset(is_added | np.isin(result.rows, kept))

    of_model: tuple[Evaluation | None, Evaluation | None] = (None, None)
    if estimator is not None:
        options = {"per_relation": per_relation, "n_jobs": n_jobs, "progress": progress}
        of_model = both_ways(estimator, X.faces, **options)
    fold = np.full(len(X.faces), -1)
    for number, (_, test) in enumerate(splits):
        fold[X.index[test]] = number
    of_colour = both_ways(colour_baseline(), crops.faces)
    return ShortcutAudit(*of_colour, *of_model, _near_copies(crops.faces, fold))
