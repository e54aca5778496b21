"""Ready-made models, built of public steps."""

from typing import Any

from sklearn.pipeline import make_pipeline

import kinlearn

from .._classifiers.fusion import FusionClassifier
from .._classifiers.ssml import SSMLClassifier
from .._names import DATASETS, RECIPES
from .._utils.parameters import check_option
from ..features import HOG, LBP, ColorHistogram, DeepFeatures
from ..preprocessing import ChannelWhitening, IntraClassWhitening
from .papers import dsmm_paper, ssml_paper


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
        return dsmm_paper(dataset)
    if recipe.startswith("ssml-paper-"):
        return ssml_paper(recipe.removeprefix("ssml-paper-"))
    return make_pipeline(
        LBP() if recipe == "ssml-lbp" else HOG(), IntraClassWhitening(), SSMLClassifier()
    )
