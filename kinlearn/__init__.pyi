from . import datasets, evaluation, features, model_selection, preprocessing
from ._classifiers.dsmm.classifier import DSMMClassifier
from ._classifiers.fusion import FusionClassifier
from ._classifiers.metric import CosineClassifier
from ._classifiers.nrml import NRMLClassifier
from ._classifiers.ssml import SSMLClassifier
from ._classifiers.ssml_cv import SSMLClassifierCV
from ._classifiers.tasks import rank_gallery, score_triples
from ._core.negatives import draw_negatives
from ._core.pairs import Pairs
from ._persistence import load, save
from ._recipes import make_verifier

__version__: str
__all__ = [
    "CosineClassifier",
    "DSMMClassifier",
    "FusionClassifier",
    "NRMLClassifier",
    "Pairs",
    "SSMLClassifier",
    "SSMLClassifierCV",
    "datasets",
    "draw_negatives",
    "evaluation",
    "features",
    "load",
    "make_verifier",
    "model_selection",
    "preprocessing",
    "rank_gallery",
    "save",
    "score_triples",
]
