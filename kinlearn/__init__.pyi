from . import base, datasets, evaluation, exceptions, features, model_selection, preprocessing
from ._classifiers.adaptation import adapt
from ._classifiers.calibrated import CalibratedPipeline
from ._classifiers.corrected import CorrectedClassifier
from ._classifiers.dsmm.classifier import DSMMClassifier
from ._classifiers.fusion import FusionClassifier
from ._classifiers.metric import CosineClassifier
from ._classifiers.nrml import NRMLClassifier
from ._classifiers.ssml import SSMLClassifier
from ._classifiers.ssml_cv import SSMLClassifierCV
from ._models.file import load, save
from ._models.pretrained import load_pretrained
from ._models.recipes import make_verifier
from ._pairs.negatives import draw_negatives
from ._pairs.pairs import Pairs
from ._tasks.album import Album, read_album
from ._tasks.gallery import rank_gallery
from ._tasks.persons import score_persons
from ._tasks.search import search_album
from ._tasks.triples import score_triples

__version__: str
__all__ = [
    "Album",
    "CalibratedPipeline",
    "CorrectedClassifier",
    "CosineClassifier",
    "DSMMClassifier",
    "FusionClassifier",
    "NRMLClassifier",
    "Pairs",
    "SSMLClassifier",
    "SSMLClassifierCV",
    "adapt",
    "base",
    "datasets",
    "draw_negatives",
    "evaluation",
    "exceptions",
    "features",
    "load",
    "load_pretrained",
    "make_verifier",
    "model_selection",
    "preprocessing",
    "rank_gallery",
    "read_album",
    "save",
    "score_persons",
    "score_triples",
    "search_album",
]
