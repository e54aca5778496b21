"""Ready-made models, built of public steps."""

from typing import Any

from sklearn.base import BaseEstimator
from sklearn.pipeline import Pipeline, make_pipeline

import kinlearn

from .._classifiers.calibrated import CalibratedPipeline, compare_settings
from .._classifiers.fusion import FusionClassifier
from .._classifiers.metric import CosineClassifier
from .._classifiers.ssml import SSMLClassifier
from .._classifiers.ssml_cv import SSMLClassifierCV
from .._names import DATASETS, RECIPES, dataset_name
from .._networks.face_network import SFACE_OUTPUT
from .._scoring.parts import ModelParts
from .._utils.parameters import check_option
from ..features import HOG, LBP, ColorHistogram, DeepFeatures
from ..preprocessing import ChannelWhitening, IntraClassWhitening, add_cropper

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
# These set their probabilities on held-out families without help.
_SELF_CALIBRATING = ("fusion", "fusion-face", "dsmm-paper")
# Tuning SFace takes minutes for each inner fold, and only data this large needs but one of those.
_FACES_TO_TUNE = 5000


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


def _mid_level() -> list[BaseEstimator]:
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
    # The ensemble calibrates on held-out families itself, so its members train on all pairs.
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


def _on_map(*steps: BaseEstimator) -> Pipeline:
    classifier = SSMLClassifier(normalize="nearest", tol=1e-2)
    return make_pipeline(*steps, IntraClassWhitening("wide"), classifier)


def _fusion_face() -> Pipeline:
    tuned = kinlearn.DSMMClassifier(
        module__backbone="sface",
        module__dropout=0.0,
        criterion="contrastive",
        batch_size=48,
        max_epochs=3,
        lr=2e-3,
        lr_steps=(2,),
        optimizer__param_groups=[("projection.*", {"lr": 1e-4})],
        train_split=None,
    )
    members = {
        "face": _on_map(DeepFeatures("sface", focus=0.5, channels=256)),
        "tuned": tuned,
        "outputs": make_pipeline(
            DeepFeatures("sface", SFACE_OUTPUT, mirror=False), CosineClassifier(normalize="nearest")
        ),
        "layer2": _on_map(
            DeepFeatures(stages="layer2", size=112, focus=0.75), ChannelWhitening(128)
        ),
        "colour": make_pipeline(
            ColorHistogram(), IntraClassWhitening(100), SSMLClassifier(tol=1e-2)
        ),
    }
    return add_cropper(
        make_pipeline(FusionClassifier([*members.items()], min_faces={"tuned": _FACES_TO_TUNE}))
    )


def _plain(recipe: str, dataset: str | None, look_alikes: bool) -> BaseEstimator:
    if recipe == "fusion":
        return _fusion()
    if recipe == "fusion-face":
        return _fusion_face()
    if recipe == "dsmm-paper":
        return dsmm_paper(dataset)
    if recipe == "dsmm":
        return make_pipeline(*_mid_level(), IntraClassWhitening(), kinlearn.DSMMClassifier())
    if recipe.startswith("ssml-paper-"):
        return ssml_paper(recipe.removeprefix("ssml-paper-"))
    if recipe == "ssml-face":
        # The outputs, which only look_alikes uses, add as much as a pass on the mirror image.
        network = DeepFeatures("sface", focus=0.5, mirror=not look_alikes, identity=look_alikes)
        return add_cropper(_on_map(network))
    descriptor = LBP() if recipe == "ssml-lbp" else HOG()
    return make_pipeline(descriptor, IntraClassWhitening(), SSMLClassifier())


def make_verifier(
    recipe: str = "ssml-lbp", *, dataset: str | None = None, look_alikes: bool | None = None
) -> BaseEstimator:
    """Return an unfitted model that takes pairs of faces.

    Parameters
    ----------
    recipe : str, default="ssml-lbp"
        "ssml-face" and "fusion-face", the most accurate, take photos or crops, and download
        pretrained networks. The others take crops. "ssml-lbp" and "ssml-hog" are fast and need no
        download. "dsmm" and "fusion" use general image networks. "ssml-paper-lbp",
        "ssml-paper-hog" and "dsmm-paper" follow the papers. Those with "dsmm" or "fusion" in their
        names need the extra ``torch``.
    dataset : str, default=None
        For "dsmm-paper", whose batches differ by data set: "kinfacew-i", "kinfacew-ii",
        "tskinface" or "cornell", or the data set's ``name``. The other recipes are the same for
        all data.
    look_alikes : bool, default=None
        Whether to judge pairs against look-alike strangers, as in :class:`CalibratedPipeline`.
        None means to do so in "ssml-face" alone; the other recipes are set up for benchmarks,
        which reward a model for recognising ancestry and shared photographs.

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
    dataset = dataset and dataset_name(dataset)
    check_option("dataset", dataset, (None, *DATASETS))
    look_alikes = recipe == "ssml-face" if look_alikes is None else look_alikes
    model = _plain(recipe, dataset, look_alikes)
    if recipe in _SELF_CALIBRATING and not look_alikes:
        return model
    parts = ModelParts(model)
    if look_alikes:
        parts.final_step.set_params(**compare_settings(parts.final_step))
    return CalibratedPipeline(parts.named_steps, look_alikes=look_alikes)
