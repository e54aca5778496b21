"""The guards against faces that lie on both sides of a split."""

import pickle
import shutil
import warnings
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from sklearn.decomposition import PCA
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, cross_val_predict, cross_val_score, learning_curve
from sklearn.pipeline import make_pipeline

import kinlearn
from kinlearn import CalibratedPipeline, CosineClassifier, Pairs, SSMLClassifier
from kinlearn.datasets import load_pairs
from kinlearn.evaluation import evaluate
from kinlearn.exceptions import LeakageWarning
from kinlearn.model_selection import KinshipKFold
from kinlearn.preprocessing import FlattenPairs, IntraClassWhitening, PerFace

from .helpers import needs_torch, photo_of, vector_pairs, write_faces

X, Y = vector_pairs(40, n_children=3)
WHITENED = make_pipeline(IntraClassWhitening(), SSMLClassifier())


@pytest.fixture(
    params=[
        pytest.param(CosineClassifier, id="alone"),
        pytest.param(lambda: WHITENED, id="pipeline"),
        pytest.param(lambda: CalibratedPipeline(WHITENED.steps, n_splits=2), id="calibrated"),
        pytest.param(
            lambda: make_pipeline(PerFace(PCA()), FlattenPairs(), LogisticRegression()),
            id="foreign",
        ),
        pytest.param(lambda: kinlearn.DSMMClassifier(max_epochs=1), id="dsmm", marks=needs_torch),
    ]
)
def model(request):
    return request.param()


@pytest.mark.parametrize("scoring", [None, "roc_auc", "accuracy"])
def test_default_folds_are_warned_of(model, scoring):
    with pytest.warns(LeakageWarning, match="KinshipKFold"):
        cross_val_score(model, np.asarray(X), Y, scoring=scoring, cv=2)


def test_scoring_the_training_pairs_is_warned_of(model):
    with pytest.warns(LeakageWarning):
        model.fit(X, Y).score(X, Y)
    with pytest.warns(LeakageWarning):
        cross_val_predict(model, X, Y, cv=2)


def test_sound_scores_and_ordinary_predictions_are_quiet(model):
    with warnings.catch_warnings():
        warnings.simplefilter("error", LeakageWarning)
        search = GridSearchCV(
            model, {}, cv=KinshipKFold(2), return_train_score=True, error_score="raise"
        )
        assert search.fit(X, Y).predict_proba(X).shape == (len(Y), 2)
        assert search.score(*vector_pairs(seed=1)) > 0.6


def test_a_learning_curve_is_quiet_and_no_pickle_holds_the_fingerprints():
    with warnings.catch_warnings():
        warnings.simplefilter("error", LeakageWarning)
        options = {"cv": KinshipKFold(2), "shuffle": True, "random_state": 0}
        learning_curve(CosineClassifier(), X, Y, train_sizes=[0.5], error_score="raise", **options)
    assert len(pickle.dumps(CosineClassifier().fit(X, Y))) < 1000


def test_numbered_faces_of_a_copied_photo_stay_in_one_fold(faces):
    for i in range(12):
        photo_of(*faces.X.faces[2 * i : 2 * i + 2], size=(340, 220)).save(f"{i}.png")
        shutil.copy(f"{i}.png", f"{i}é.png")
    names = [f"{i}{copy}.png" for copy in ("", "é") for i in range(12)]
    Path("list.csv").write_text("\n".join(f"{name}#1,{name}#2" for name in names), "utf-8")
    with pytest.warns(UserWarning, match="12 families share a picture"):
        data = load_pairs("list.csv")
    assert (data.fold[:12] == data.fold[12:24]).all()
    assert len(set(data.fold)) == 5


def test_a_training_face_is_refused_in_the_test_set_under_its_number(faces):
    names = write_faces(faces, Path())
    train, test = (Pairs([name + end for name in names], faces.X.index) for end in ("", "#1"))
    with pytest.raises(ValueError, match="faces are in both train and data"):
        evaluate(
            FrozenEstimator(kinlearn.load_pretrained()), (test, faces.y), train=(train, faces.y)
        )


def test_adapt_counts_a_repeated_or_saved_again_face_once(faces):
    model = kinlearn.make_verifier("ssml-hog").fit(faces.X, faces.y)
    with pytest.raises(ValueError, match="but got 5"):
        kinlearn.adapt(model, np.tile(faces.X.faces[:5], (24, 1, 1, 1)))
    for i, face in enumerate(faces.X.faces[:60]):
        for quality in (90, 95):
            Image.fromarray(face).save(f"{i} {quality}.jpg", quality=quality)
    with pytest.raises(ValueError, match="but got 60"):
        kinlearn.adapt(model, sorted(Path().glob("*.jpg")))
