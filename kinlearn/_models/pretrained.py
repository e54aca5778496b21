"""The model that ships with kinlearn."""

from pathlib import Path

from sklearn.base import BaseEstimator

from .file import load

PRETRAINED_FILE = Path(__file__).with_name("pretrained.kin")
PRETRAINED_TERMS = (
    "The pretrained model was learned from Families in the Wild, and so is for non-commercial "
    "research and education only."
)


def load_pretrained() -> BaseEstimator:
    """Return the recipe "ssml-face", fitted on RFIW's training families.

    It takes photos or crops, and downloads YuNet and SFace (11 MB) on first use. It carries the
    terms of its data: non-commercial research and education only. :doc:`/model_card` gives its
    errors by group, relation and condition.

    Returns
    -------
    CalibratedPipeline
        The fitted model, calibrated against look-alike strangers.

    Examples
    --------
    >>> from skimage.data import astronaut, camera
    >>> from kinlearn import load_pretrained
    >>> load_pretrained().predict_proba([[astronaut(), camera()]]).shape
    (1, 2)
    """
    return load(PRETRAINED_FILE)
