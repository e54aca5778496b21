"""The recipes that follow the two papers."""

from typing import Any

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
_PLAIN: dict[str, Any] = {"smoothing": 0.0, "focus": 0.0, "mirror": False}


def ssml_paper(feature: str) -> Pipeline:
    lbp = feature == "lbp"
    descriptor = LBP(sqrt=False, **_PLAIN) if lbp else HOG(signed=False, norm="l2", **_PLAIN)
    search = SSMLClassifierCV(
        deltas=(1.0, 3.0, 10.0),
        gammas=(0.1, 0.3, 1.0),
        identity_weights=(0.0,),
        cv=3,
        negatives="listed",
        normalize=False,
    )
    # The paper gives no dimension. Its whitening has no shrinkage, which only a low one survives.
    return make_pipeline(descriptor, IntraClassWhitening(30, shrinkage=0.0), search)


def dsmm_paper(dataset: str | None) -> Any:
    batch_size, negative_ratio = _PAPER_BATCHES.get(dataset or "", (16, 2))
    return kinlearn.DSMMClassifier(
        module__last_stage="layer4",
        module__grid=1,
        module__cosine=False,
        module__dropout=0.0,
        balance=False,
        batch_size=batch_size,
        negative_ratio=negative_ratio,
        negatives="independent",
        max_epochs=200,
        lr_steps=(100, 150),
        miner_lr=1e-4,
        symmetric=dataset not in _PAPER_BATCHES,
    )
