"""Every kind of model, in every task. Each cell works, or is refused with its reason."""

from functools import cache

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

import kinlearn
from kinlearn import CalibratedPipeline, CosineClassifier, FusionClassifier, Pairs, SSMLClassifier
from kinlearn.base import PairClassifier, Templates, as_pairs
from kinlearn.datasets import make_kin_faces
from kinlearn.evaluation import evaluate, evaluate_search
from kinlearn.features import HOG
from kinlearn.model_selection import KinshipKFold
from kinlearn.preprocessing import FaceCropper, FlattenPairs, IntraClassWhitening

from .helpers import needs_torch

TRAIN, NEW = make_kin_faces(60), make_kin_faces(50, random_state=1)
FACES = NEW.X.faces[:8]


class ByPairs(PairClassifier):
    def __init__(self, power=1):
        self.power = power

    def pair_similarity(self, X):
        pairs = as_pairs(X)
        first, second = pairs.faces[pairs.index.T]
        return -(np.abs(first - second) ** self.power).sum(axis=1)


class ByTemplates(PairClassifier):
    def encode(self, pairs):
        return Templates(embedding=pairs.faces)

    def compare(self, first, second, index=None):
        if index is None:
            return super().compare(first, second)
        return np.vecdot(first.embedding[index[:, 0]], second.embedding[index[:, 1]])


def ending_in(*steps):
    cropper = FaceCropper(keep_crops=True)
    return make_pipeline(cropper, HOG(), IntraClassWhitening(), *steps)


def calibrated(classifier, **options):
    return CalibratedPipeline(ending_in(classifier).steps, n_splits=2, **options)


UNFITTED = {
    "plain": lambda: ending_in(SSMLClassifier()),
    "calibrated": lambda: calibrated(CosineClassifier(normalize="nearest")),
    "look-alike": lambda: calibrated(SSMLClassifier(), look_alikes=True),
    "corrected": lambda: kinlearn.CorrectedClassifier(FrozenEstimator(fitted("look-alike"))),
    "fused": lambda: FusionClassifier(
        [(k, UNFITTED[k]()) for k in ("plain", "foreign")], n_splits=2
    ),
    "search": lambda: GridSearchCV(
        ending_in(SSMLClassifier()), {"ssmlclassifier__gamma": [0.1, 1]}, cv=KinshipKFold(2)
    ),
    "foreign": lambda: ending_in(FlattenPairs(), LogisticRegression()),
    "own, by pairs": lambda: GridSearchCV(
        ending_in(ByPairs()), {"bypairs__power": [1, 2]}, cv=KinshipKFold(2)
    ),
    "own, by templates": lambda: calibrated(ByTemplates(), look_alikes=True),
    "dsmm": lambda: ending_in(kinlearn.DSMMClassifier(max_epochs=1)),
}


@cache
def fitted(kind):
    if kind == "adapted":
        return kinlearn.adapt(fitted("corrected"), NEW.X.faces)
    return UNFITTED[kind]().fit(TRAIN.X, TRAIN.y)


@pytest.fixture(
    params=[pytest.param(k, marks=[needs_torch] * (k == "dsmm")) for k in (*UNFITTED, "adapted")]
)
def kind(request):
    return request.param


@pytest.fixture
def model(kind):
    return fitted(kind)


@pytest.fixture
def scores(model):
    """The log-odds of all of ``FACES`` against all, which every task must agree with."""
    index = np.indices((8, 8)).reshape(2, -1).T
    return model.decision_function(Pairs(FACES, index)).reshape(8, 8)


def test_evaluation(model):
    result = evaluate(FrozenEstimator(model), NEW)
    assert_allclose(result.scores, model.decision_function(NEW.X), atol=1e-6)
    assert result.summary()["auc"] > 0.55
    assert len(evaluate(clone(model), NEW, cv=NEW.cv[:1]).rows) == 20


def test_persons(model, scores):
    single = kinlearn.score_persons(model, [FACES[:1]], [FACES[[1, 1]]])
    assert_allclose(single, scores[0, 1], atol=1e-4)
    several = kinlearn.score_persons(model, [FACES[:2], FACES[2:5]], [FACES[2:5], FACES[:2]])
    assert_allclose(several[0], several[1], atol=1e-4)


def test_triples(model, scores):
    found = kinlearn.score_triples(model, FACES[:2], FACES[2:4], FACES[4:6], cropped=True)
    assert_allclose(found, (scores[[0, 1], [4, 5]] + scores[[2, 3], [4, 5]]) / 2, atol=1e-4)


def test_galleries(model, scores):
    index, found = kinlearn.rank_gallery(model, FACES[:2], FACES[2:], k=3, cropped=True)
    assert_array_equal(index, np.argsort(-scores[:2, 2:])[:, :3])
    assert_allclose(found, -np.sort(-scores[:2, 2:])[:, :3], atol=1e-4)
    hits = scores[::2, 1::2].argmax(axis=1) == np.arange(4)
    search = evaluate_search(model, FACES[::2], FACES[1::2], range(4), range(4))
    assert search["rank_1"] == hits.mean()


def test_albums(model, scores):
    found = kinlearn.search_album(model, FACES[0], FACES[1:], k=2, cropped=True)
    assert_allclose([m.log_odds for m in found.matches], -np.sort(-scores[0, 1:])[:2], atol=1e-4)
    apart = ~np.eye(8, dtype=bool)
    album = kinlearn.read_album(model, FACES, cropped=True)
    assert_allclose(album.log_odds[apart], scores[apart], atol=1e-4)


def test_adapting(model):
    before = model.decision_function(NEW.X)
    assert 0.2 < kinlearn.adapt(model, NEW.X.faces).predict(NEW.X).mean() < 0.8
    assert_array_equal(model.decision_function(NEW.X), before)


def test_saving(kind, model):
    if kind.startswith("own"):
        with pytest.raises(TypeError, match="cannot be stored without code"):
            kinlearn.save(model, "model.kin")
        return
    kinlearn.save(model, "model.kin")
    loaded = kinlearn.load("model.kin")
    assert_array_equal(loaded.decision_function(NEW.X), model.decision_function(NEW.X))


def test_an_album_needs_one_cropper_for_all_parts_of_a_model():
    other = ending_in(CosineClassifier()).set_params(facecropper__size=32)
    model = FusionClassifier([("a", UNFITTED["plain"]()), ("b", other)], n_splits=2)
    with pytest.raises(ValueError, match="must share one cropper"):
        kinlearn.search_album(model.fit(TRAIN.X, TRAIN.y), FACES[0], FACES[1:])


def test_a_classifier_that_supplies_nothing_is_told_what_to_supply():
    with pytest.raises(NotImplementedError, match="needs compare or pair_similarity"):
        PairClassifier().fit(HOG().transform(TRAIN.X), TRAIN.y)
