"""Ready-made models, built of public steps."""

from typing import Any

from sklearn.pipeline import Pipeline, make_pipeline

import kinlearn

from .._classifiers.fusion import FusionClassifier
from .._classifiers.ssml import SSMLClassifier
from .._classifiers.ssml_cv import SSMLClassifierCV
from .._names import DATASETS, RECIPES
from .._utils.parameters import check_option
from ..features import HOG, LBP, ColorHistogram, DeepFeatures
from ..preprocessing import ChannelWhitening, IntraClassWhitening

# The DSMM paper's m and C. It gives no C for TSKinFace and Cornell, which take that of the
# KinFaceW set with the same m.
_PAPER_BATCHES = {
    "kinfacew-i": (8, 4),
    "kinfacew-ii": (16, 2),
    "tskinface": (16, 2),
    "cornell": (8, 4),
}
_PLAIN: dict[str, Any] = {"smoothing": 0.0, "focus": 0.0, "mirror": False}


def _ssml_paper(descriptor: Any) -> Pipeline:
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


def _dsmm_paper(dataset: str | None) -> Any:
    batch_size, negative_ratio = _PAPER_BATCHES.get(dataset or "", (16, 2))
    net = kinlearn.DSMMClassifier(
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
    import torch

    return net.set_params(miner_optimizer=torch.optim.SGD)


def _mid_level() -> list[Any]:
    return [DeepFeatures(stages="layer2", size=128, focus=0.75), ChannelWhitening(128)]


def _fusion() -> FusionClassifier:
    blocks = ("block3", "block7", "block12")
    networks = {
        "layer1": [DeepFeatures(grid=8, focus=0.75), ChannelWhitening(64)],
        "layer2": _mid_level(),
        "dinov2": [DeepFeatures("dinov2-small", blocks, size=112, grid=3, sqrt=False, focus=0.75)],
    }
    statistics = {
        "texture": DeepFeatures(size=128, pooling="covariance"),
        "colour": ColorHistogram(),
    }
    # The fusion calibrates on held-out families itself, so its members train on all pairs.
    relation: dict[str, Any] = {"weighting": "constant", "train_split": None}
    members = [
        (name, make_pipeline(*steps, IntraClassWhitening(200), kinlearn.DSMMClassifier(**relation)))
        for name, steps in networks.items()
    ]
    members += [
        (name, make_pipeline(step, IntraClassWhitening(), SSMLClassifier(tol=1e-2)))
        for name, step in statistics.items()
    ]
    return FusionClassifier(members)


def make_verifier(recipe: str = "ssml-lbp", *, dataset: str | None = None) -> Any:
    """Return an unfitted model that takes pairs of face crops.

    Parameters
    ----------
    recipe : str, default="ssml-lbp"
        "ssml-lbp" and "ssml-hog" are fast and need no extra. "dsmm" and "fusion", the most
        accurate, need the extra ``torch`` and download pretrained weights. "ssml-paper-lbp",
        "ssml-paper-hog" and "dsmm-paper" follow the papers.
    dataset : str, default=None
        For "dsmm-paper", whose batches differ by data set: "kinfacew-i", "kinfacew-ii",
        "tskinface" or "cornell". The other recipes are the same for all data.

    Returns
    -------
    estimator
        A pipeline or classifier of public steps, to inspect and tune like any other.

    Examples
    --------
    >>> from kinlearn import make_verifier
    >>> list(make_verifier("ssml-lbp").named_steps)
    ['lbp', 'intraclasswhitening', 'ssmlclassifier']
    """
    check_option("recipe", recipe, RECIPES)
    check_option("dataset", dataset, (None, *DATASETS))
    if recipe == "fusion":
        return _fusion()
    if recipe == "dsmm":
        return make_pipeline(*_mid_level(), IntraClassWhitening(), kinlearn.DSMMClassifier())
    if recipe == "dsmm-paper":
        return _dsmm_paper(dataset)
    if recipe == "ssml-paper-lbp":
        return _ssml_paper(LBP(sqrt=False, **_PLAIN))
    if recipe == "ssml-paper-hog":
        return _ssml_paper(HOG(signed=False, norm="l2", **_PLAIN))
    return make_pipeline(
        LBP() if recipe == "ssml-lbp" else HOG(), IntraClassWhitening(), SSMLClassifier()
    )
