"""How much of a score comes from shortcuts."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.pipeline import Pipeline, make_pipeline

from .._classifiers.metric import CosineClassifier
from .._faces.copies import LIKELY, find_copies
from .._faces.crops import read_crops
from .._faces.framing import KINFACEW
from .._pairs.balance import sample_rows
from .._pairs.pairs import Pairs, known_crops
from .._pairs.validation import holds_images
from .._scoring.parts import ModelParts
from .._utils.typing import Array, Split
from .._utils.workers import showing_progress
from ..datasets._data import DataLike, KinshipData
from ..features import ColorStatistics
from ..preprocessing import IntraClassWhitening
from ._evaluate import evaluate
from ._formats import percent
from ._guards import checked_splits, given_sets
from ._result import Evaluation, notes_on
from ._strangers import Strangers, kin_groups, look_alikes, nearest_strangers

# Inherited skin tone alone stays below this; FIW's faces from different photos give under 0.6.
_FLAG_ABOVE = 0.65
# Six numbers need no more training pairs of each class than this.
_COLOUR_TRAINING_PAIRS = 2000


def _colour_model() -> Pipeline:
    return make_pipeline(IntraClassWhitening(), CosineClassifier(normalize=True))


@dataclass(frozen=True, repr=False)
class ShortcutAudit:
    """What :func:`audit_shortcuts` returns. ``print`` gives it in words.

    Attributes
    ----------
    color : Evaluation
        What six colour statistics score alone.
    color_matched : Evaluation or None
        The same against colour-matched non-kin pairs. Near 0.5, the matching has worked. It is
        None if no test fold holds two families of one relation.
    model, model_matched : Evaluation or None
        What the model scores on the listed pairs, and against the matched ones.
    model_look_alike : Evaluation or None
        What the model scores against strangers who look broadly like the real child.
    near_copies : ndarray of shape (n, 2)
        Faces that look like one picture but lie in different folds, as rows of ``X.faces``.
        With ``train``, the rows go on through its faces, and then through ``validation``'s.

    Examples
    --------
    >>> from kinlearn.datasets import make_kin_faces
    >>> from kinlearn.evaluation import audit_shortcuts
    >>> audit_shortcuts(make_kin_faces(100)).near_copies.shape
    (0, 2)
    """

    color: Evaluation
    color_matched: Evaluation | None
    model: Evaluation | None
    model_matched: Evaluation | None
    near_copies: Array
    model_look_alike: Evaluation | None = None

    @property
    def flagged(self) -> bool:
        """Whether colour alone is surely above 65%, which points to shared photographs."""
        return self.color.interval[0] > _FLAG_ABOVE

    def __repr__(self) -> str:
        lines = []
        for name, listed, matched, look_alike in (
            ("Colour alone", self.color, self.color_matched, None),
            ("The model", self.model, self.model_matched, self.model_look_alike),
        ):
            tests = {
                name: listed,
                "against colour-matched non-kin pairs": matched,
                "against look-alike strangers": look_alike,
            }
            if parts := [f"{k}: {percent(v.accuracy)}" for k, v in tests.items() if v is not None]:
                lines.append("; ".join(parts))
        verdict = "points" if self.flagged else "does not point"
        lines += [
            f"Near copies across folds: {len(self.near_copies)}",
            f"Colour {verdict} to shared photographs.",
        ]
        return "\n".join(lines)


def _crops(data: KinshipData, estimator: BaseEstimator, n_jobs: int | None) -> Pairs:
    """Return the faces as small crops. Where they may be whole photos, the model's cropper cuts."""
    images = data.pictures
    if not holds_images(images):
        raise ValueError("The audit needs images. with_embeddings keeps them beside your vectors.")
    if not all(known_crops(images)):
        images = ModelParts(estimator).crop(images)[1]
    crops = read_crops(images, KINFACEW.size, n_jobs)
    return Pairs(crops, images.index, images.families, cropped=True)


def _colours(data: KinshipData, crops: Pairs) -> KinshipData:
    return data.with_vectors(ColorStatistics().transform(crops).faces)


def _colour_training(
    train: KinshipData, estimator: BaseEstimator, n_jobs: int | None
) -> KinshipData:
    kept = sample_rows(train.kin, _COLOUR_TRAINING_PAIRS, np.random.RandomState(0))
    part = KinshipData.checked((train.pictures[kept], train.kin[kept])).replace(
        benchmark=train.benchmark
    )
    return _colours(part, _crops(part, estimator, n_jobs))


def _joined(parts: Iterable[Strangers]) -> Strangers:
    return Strangers(*map(np.concatenate, zip(*parts, strict=True)))


def _colour_matches(colours: KinshipData, model: BaseEstimator, groups: list[Array]) -> Strangers:
    """Choose the strangers' children who are as close to each parent in colour as its own."""
    parts = ModelParts(model)
    faces = parts.encode(colours.X)

    def gaps(parents: Array, children: Array) -> Array:
        scores = parts.compare(faces[parents], faces[children])
        return np.abs(scores - scores.diagonal()[:, None])

    return nearest_strangers(colours, groups, gaps)


def _against(
    estimator: BaseEstimator,
    data: KinshipData,
    kinds: list[Strangers],
    splits: list[Split],
    **options: Any,
) -> tuple[Evaluation, list[Evaluation | None]]:
    """Return the result on the listed pairs, and that against each kind of stranger."""
    # The strangers' pairs join the test folds, so that one fit serves every kind of test.
    strangers, start, results = _joined(kinds), len(data.kin), []
    added = start + np.arange(len(strangers.rows))
    cv = [(train, np.append(test, added[np.isin(strangers.rows, test)])) for train, test in splits]
    result = evaluate(estimator, data.with_strangers(*strangers).replace(cv=cv), **options)
    listed = result.subset(result.rows < start)
    for kind in kinds:
        added = start + np.arange(len(kind.rows))
        start += len(added)
        part = result.subset(np.isin(result.rows, np.append(kind.rows, added)))
        results.append(replace(part, benchmark=None, notes=()) if len(added) else None)
    return replace(listed, notes=notes_on(data, listed.rows)), results


def _copies_across(data: KinshipData, others: dict[str, KinshipData], splits: list[Split]) -> Array:
    side = np.full(len(data.X.faces), -1)
    for number, (_, test) in enumerate(splits):
        side[data.X.index[test]] = number
    for number, other in enumerate(others.values(), len(splits)):
        side = np.append(side, np.full(len(other.X.faces), number))
    copies = find_copies(
        data.pictures, *(other.pictures for other in others.values()), sureness=LIKELY
    )
    first, second = side[copies.T]
    return copies[first != second]


def measure_shortcuts(
    estimator: BaseEstimator, sets: dict[str, KinshipData], *, copies: bool, **options: Any
) -> ShortcutAudit:
    """Run the audit, with or without its search for ``copies``. The options are ``evaluate``'s.

    Beside "data", ``sets`` may hold "train" and "validation".
    """
    data, others = sets["data"], {role: sets[role] for role in sets if role != "data"}
    everything, n_jobs = np.arange(len(data.kin)), options.get("n_jobs")
    splits = [(everything[:0], everything)] if "train" in others else checked_splits(data, None)
    groups = [kin_groups(data, test) for _, test in splits]
    crops = _crops(data, estimator, n_jobs)
    colours = _colours(data, crops)
    train = _colour_training(others["train"], estimator, n_jobs) if "train" in others else None
    if train is None:
        models = [_colour_model().fit(colours.X[rows], colours.kin[rows]) for rows, _ in splits]
    else:
        models = [_colour_model().fit(train.X, train.kin)]
    matched = _joined(map(partial(_colour_matches, colours), models, groups, strict=True))
    color, (color_matched,) = _against(_colour_model(), colours, [matched], splits, train=train)
    near = _copies_across(data, others, splits) if copies else np.empty((0, 2), dtype=np.intp)
    if estimator is None:
        return ShortcutAudit(color, color_matched, None, None, near)
    alike = look_alikes(data, crops, [rows for fold in groups for rows in fold])
    listed, against = _against(estimator, data, [matched, alike], splits, **others, **options)
    return ShortcutAudit(color, color_matched, listed, against[0], near, against[1])


def audit_shortcuts(
    data: DataLike,
    estimator: BaseEstimator | None = None,
    *,
    per_relation: bool = False,
    train: DataLike | None = None,
    validation: DataLike | None = None,
    n_jobs: int | None = None,
    progress: bool = False,
) -> ShortcutAudit:
    """Measure what a data set gives away, and how much a model leans on it.

    Faces cut from one photograph share its lighting and colour (Dawson, Zisserman and Nellåker,
    2018). Matching non-kin pairs in colour removes that cue, and inherited skin tone with it.
    Look-alike strangers show how much of a score is broad likeness rather than kinship.

    Parameters
    ----------
    data : Bunch or (X, y)
        Pairs of images and their labels.
    estimator : pair classifier or pipeline, default=None
        A model to audit as well. If it starts with a ``FaceCropper``, that also cuts the faces
        out of whole photos for the audit.
    per_relation, train, validation, n_jobs, progress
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
    sets = given_sets(data=data, train=train, validation=validation)
    with showing_progress(progress):
        return measure_shortcuts(
            estimator, sets, copies=True, per_relation=per_relation, n_jobs=n_jobs
        )
