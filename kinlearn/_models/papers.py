"""The recipes that follow the two papers."""

from typing import Any

from sklearn.base import BaseEstimator
from sklearn.pipeline import Pipeline, make_pipeline

import kinlearn

from .._classifiers.ssml_cv import SSMLClassifierCV
from ..features import HOG, LBP
from ..preprocessing import IntraClassWhitening

# The DSMM paper's m and C. It gives no C for TSKinFace and Cornell, which take that of the
# KinFaceW set with the same m.
_PAPER_BATCHES = {
    "kinfacew-i": (8, 4),
    "kinfacew-ii": (16, 2),
    "tskinface": (16, 2),
    "cornell": (8, 4),
}
# The SSML paper's descriptors have none of our additions.
PLAIN: dict[str, Any] = {"smoothing": 0.0, "focus": 0.0, "mirror": False}
# It gives no dimension. Its whitening has no shrinkage, which only a low one survives.
_DIMENSION = 30


def ssml_paper(feature: str) -> Pipeline:
    """Return the SSML paper's pipeline. Its scaling is the one that inner folds prefer."""
    search = SSMLClassifierCV(
        deltas=(10.0, 30.0, 100.0),
        gammas=(0.1, 0.3, 1.0),
        identity_weights=(0.0,),
        cv=3,
        negatives="listed",
        normalize=False,
    )
    descriptor = LBP(**PLAIN) if feature == "lbp" else HOG(**PLAIN)
    return make_pipeline(descriptor, IntraClassWhitening(_DIMENSION, shrinkage=0.0), search)


def dsmm_paper(dataset: str | None) -> BaseEstimator:
    """Return the DSMM paper's network, with the batches that it uses on this data set."""
    batch_size, negative_ratio = _PAPER_BATCHES.get(dataset or "", (16, 2))
    return kinlearn.DSMMClassifier(
        module__last_stage="layer4",
        module__grid=1,
        module__dropout=0.0,
        weighting="meta",
        balance=False,
        batch_size=batch_size,
        negative_ratio=negative_ratio,
        negatives="independent",
        max_epochs=200,
        lr=3e-4,
        lr_steps=(100, 150),
        miner_lr=1e-4,
        symmetric=dataset not in _PAPER_BATCHES,
    )
