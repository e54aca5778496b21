"""Training, validation and test sets that are apart, and models that were fitted elsewhere."""

import io

import numpy as np
import pytest
from numpy.testing import assert_allclose
from PIL import Image
from sklearn.base import BaseEstimator
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import make_pipeline

from kinlearn import CosineClassifier, FusionClassifier, SSMLClassifier, make_verifier
from kinlearn.datasets import make_kin_faces
from kinlearn.evaluation import Evaluation, compare, evaluate
from kinlearn.evaluation._setting import uses_outside_weights

from .helpers import needs_torch, vector_pairs

TRAIN, VALIDATION, TEST = (vector_pairs(300, seed=seed) for seed in range(3))


def named(data, start):
    X, y = data
    return X.with_families([f"F{start + face // 2:04}" for face in range(len(X.faces))]), y


def test_the_threshold_comes_from_validation_and_never_from_the_test_labels():
    model = CosineClassifier().fit(*TRAIN)
    honest = model.score(*TEST)
    model.threshold_ += 5
    frozen = FrozenEstimator(model)
    assert evaluate(frozen, TEST).accuracy == pytest.approx(0.5)
    result = evaluate(frozen, TEST, validation=VALIDATION)
    assert result.accuracy == pytest.approx(honest, abs=0.02)
    assert result.summary()["ece"] < 0.06
    relabelled = TEST[0], np.where(np.arange(600) < 200, 0, TEST[1])
    assert_allclose(evaluate(frozen, relabelled, validation=VALIDATION).scores, result.scores)

    refitted = evaluate(model, TEST, train=TRAIN, validation=VALIDATION)
    assert_allclose(refitted.scores, result.scores, atol=1e-5)
    assert evaluate(model, TEST, train=TRAIN).accuracy == pytest.approx(honest)
    with pytest.raises(ValueError, match="needs train, or a fitted model"):
        evaluate(model, TEST, validation=VALIDATION)


def test_each_relations_model_gets_its_own_threshold():
    relation = np.tile(np.repeat(["a", "b"], 150), 2)
    sets = [{"X": X, "y": y, "relation": relation} for X, y in (TEST, TRAIN, VALIDATION)]
    test, train, validation = ((s["X"][relation == "b"], s["y"][relation == "b"]) for s in sets)
    model = CosineClassifier()
    both = evaluate(model, sets[0], train=sets[1], validation=sets[2], per_relation=True)
    alone = evaluate(model, test, train=train, validation=validation)
    assert_allclose(both.groups()["b"].scores, alone.scores)


@pytest.mark.parametrize(
    ("starts", "sides"),
    [((0, 299, 900), "train and validation"), ((0, 300, 599), "validation and data")],
)
def test_a_name_identifies_a_family_across_sets_and_a_number_does_not(starts, sides):
    train, validation, test = map(named, (TRAIN, VALIDATION, TEST), starts, strict=True)
    with pytest.raises(ValueError, match=f"1 families are in both {sides}"):
        evaluate(CosineClassifier(), test, train=train, validation=validation)
    numbers = np.arange(600) // 2
    for labels in (numbers, numbers.astype(str)):
        train, test = ((X.with_families(labels), y) for X, y in (TRAIN, TEST))
        assert evaluate(CosineClassifier(), test, train=train).accuracy > 0.8


def test_a_photo_that_was_saved_again_is_refused_across_sets(faces):
    other, model, file = make_kin_faces(40, random_state=1), make_verifier("ssml-hog"), io.BytesIO()
    assert evaluate(model, other, train=faces).accuracy > 0.6
    Image.fromarray(faces.X.faces[7]).save(file, "JPEG", quality=85)
    other.X.faces[3] = np.asarray(Image.open(file))
    with pytest.raises(ValueError, match="1 faces are in both train and data"):
        evaluate(model, other, train=faces)


def test_outside_scores_give_the_result_of_the_model_itself(faces):
    ours = evaluate(make_verifier("ssml-hog"), faces)
    theirs = Evaluation.from_scores(faces, list(ours.scores))
    assert theirs.table("fold") == ours.table("fold")
    assert compare(ours, theirs).difference == 0
    for scores, message in [
        (ours.probabilities, "between 0 and 1"),
        (ours.scores[1:], "160 pairs, but got 159"),
        (np.append(ours.scores[1:], np.nan), "first that of pair 159"),
    ]:
        with pytest.raises(ValueError, match=message):
            Evaluation.from_scores(faces, scores)


def test_outside_scores_can_take_their_threshold_from_validation():
    model = CosineClassifier().fit(*TRAIN)
    test, held_out = (7 + model.pair_similarity(X) for X, _ in (TEST, VALIDATION))
    found = Evaluation.from_scores(TEST, test, validation=(VALIDATION, held_out))
    expected = evaluate(model, TEST, train=TRAIN, validation=VALIDATION)
    assert_allclose(found.scores, expected.scores, atol=1e-4)


def test_the_setting_is_read_from_the_estimators(faces):
    class Pretrained(BaseEstimator):
        outside_weights = True

    fusion = FusionClassifier([("a", make_pipeline(Pretrained(), SSMLClassifier()))])
    assert uses_outside_weights(FrozenEstimator(fusion))
    model = make_verifier("ssml-hog").set_params(ssmlclassifier__negatives="listed")
    result = evaluate(model, faces)
    assert result.setting == (
        "5 family-disjoint folds, relations pooled, restricted (listed pairs only), "
        "no outside weights"
    )
    assert "negatives='listed'" in result.model
    assert result.dataset == "synthetic faces"


@needs_torch
def test_dsmm_has_outside_weights_only_where_it_gets_the_images():
    from kinlearn import DSMMClassifier
    from kinlearn.features import LBP
    from kinlearn.preprocessing import add_cropper

    assert uses_outside_weights(add_cropper(DSMMClassifier()))
    assert not uses_outside_weights(add_cropper(make_pipeline(LBP(), DSMMClassifier())))
