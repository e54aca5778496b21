"""Probabilities that hold for new families, look-alike strangers and poor photographs."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image, ImageFilter
from skimage.data import astronaut
from sklearn.base import clone
from sklearn.cluster import KMeans
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.pipeline import Pipeline, make_pipeline
from threadpoolctl import threadpool_info, threadpool_limits

import kinlearn
from kinlearn import (
    CalibratedPipeline,
    CorrectedClassifier,
    CosineClassifier,
    FusionClassifier,
    SSMLClassifier,
    adapt,
    draw_negatives,
    make_verifier,
    score_persons,
)
from kinlearn._classifiers.calibrated import compare_settings
from kinlearn._classifiers.normalization.appearance import _spreads
from kinlearn._classifiers.normalization.quality import _centres
from kinlearn._faces.degradation import _median_filter
from kinlearn._names import RECIPES
from kinlearn.datasets import make_kin_faces
from kinlearn.evaluation import evaluate
from kinlearn.features import HOG
from kinlearn.preprocessing import FlattenPairs, IntraClassWhitening

from .helpers import needs_torch, vector_pairs


def calibrated(*steps, **options):
    return CalibratedPipeline(make_pipeline(*steps).steps, **options)


def on_new_families(model, n_families, seeds=12):
    """Return the mean confidence, accuracy and log loss, over several training sets."""
    X, y = vector_pairs(1000, 100, heritable=12, seed=99)
    figures = []
    for seed in range(seeds):
        p = clone(model).fit(*vector_pairs(n_families, 100, 1, 12, seed)).predict_proba(X)
        figures.append([p.max(axis=1).mean(), np.mean(p.argmax(axis=1) == y), log_loss(y, p)])
    return np.mean(figures, axis=0)


@pytest.mark.parametrize("n_families", [3, 10, 40, 150])
def test_confidence_matches_accuracy_and_errs_towards_even_odds(n_families):
    steps = IntraClassWhitening(), SSMLClassifier(tol=1e-2)
    confidence, accuracy, loss = on_new_families(calibrated(*steps), n_families)
    assert -(0.5 if n_families < 30 else 0.03) < confidence - accuracy < 0.03
    # A constant 0.5 has no gap either, but it has a coin's accuracy and log loss.
    assert accuracy > (0.5 if n_families < 30 else 0.6)
    assert loss < np.log(2) - (0 if n_families < 30 else 0.05)
    confidence, accuracy, _ = on_new_families(make_pipeline(*steps), n_families)
    assert confidence - accuracy > 0.03


def test_the_threshold_recovers_from_an_overfitted_step():
    steps = IntraClassWhitening(60, shrinkage=0.05), CosineClassifier()
    train, test = (vector_pairs(n, 100, heritable=30, seed=n) for n in (100, 1000))
    ours, plain = (m.fit(*train).score(*test) for m in (calibrated(*steps), make_pipeline(*steps)))
    assert ours > plain + 0.03


def test_any_classifier_can_be_calibrated_but_not_judged_by_look_alikes():
    model, (X, y) = calibrated(FlattenPairs(), LogisticRegression()), vector_pairs(100)
    assert model.fit(X, y).score(*vector_pairs(200, seed=1)) > 0.8
    with pytest.raises(ValueError, match="ends in a classifier of kinlearn, not in Logistic"):
        model.set_params(look_alikes=True).fit(X, y)
    assert not hasattr(model, "calibration_")


def test_slices_keep_the_calibration_only_with_the_last_step(faces):
    model = make_verifier("ssml-hog").fit(faces.X, faces.y)
    assert type(model[:-1]) is Pipeline
    assert_allclose(
        model[1:].predict_proba(model[0].transform(faces.X)), model.predict_proba(faces.X)
    )


@needs_torch
def test_fit_parameters_are_cut_to_each_inner_fold():
    X, y = vector_pairs(120)
    model = calibrated(kinlearn.DSMMClassifier(max_epochs=1), look_alikes=True)
    assert model.fit(X, y, dsmmclassifier__trusted=np.arange(len(y)) % 2).score(X, y) > 0.7


def test_rates_are_those_of_new_families():
    model = calibrated(IntraClassWhitening(), SSMLClassifier()).fit(*vector_pairs(600))
    X, y = vector_pairs(2000, seed=1)
    scores = model.decision_function(X)
    for level in (-2, 0, 2):
        expected = [(scores[y == label] > level).mean() for label in (0, 1)]
        assert_allclose(model.rates(level), expected, atol=0.05)
    assert np.isnan(model.fit(*vector_pairs(3)).rates(0)).all()


def population(n_families, minority, seed):
    """Families of two groups, which differ as a whole in ten of sixty features."""
    X, y = vector_pairs(n_families, 60, seed=seed, noise=1.6)
    in_minority = np.arange(2 * n_families) // 2 < minority * n_families
    return X.with_faces(X.faces + 5 * np.outer(in_minority, np.arange(60) < 10)), y


@pytest.mark.parametrize(
    "classifier",
    [SSMLClassifier(tol=1e-2), FusionClassifier([("a", CosineClassifier())], n_splits=2)],
)
def test_a_minoritys_strangers_are_not_taken_for_kin(classifier):
    def rates(look_alikes, minority):
        model = calibrated(IntraClassWhitening(), classifier, look_alikes=look_alikes)
        X, y = population(500, minority, 1)
        accepted = model.fit(*population(700, 0.1, 0)).predict(X)
        return accepted[y == 0].mean(), accepted[y == 1].mean()

    assert rates(False, 1)[0] > 0.8
    (few, few_kin), (many, many_kin) = rates(True, 1), rates(True, 0)
    assert max(few, many) < 0.35
    assert min(few_kin, many_kin) > 0.6


def test_a_groups_spread_is_that_of_its_strangers_cosines():
    own = np.random.default_rng(0).normal(size=(300, 20)) * np.linspace(0.1, 0.4, 20)
    cosines = (own @ own.T)[~np.eye(300, dtype=bool)]
    assert_allclose(_spreads(own, np.ones((300, 1))), np.sqrt(np.mean(cosines**2)))


@pytest.fixture(scope="module")
def lbp_models():
    data = make_kin_faces(200)
    return [make_verifier(look_alikes=on).fit(data.X, data.y) for on in (False, True)]


HARMS = {
    "small": lambda image: image.resize((24, 24), Image.Resampling.BOX),
    "blurred": lambda image: image.filter(ImageFilter.BoxBlur(2)),
    "few colours": lambda image: image.quantize(6).convert("RGB"),
}


def degraded_faces(harm):
    new = make_kin_faces(150, random_state=1)
    return new, new.X.with_faces([HARMS[harm](Image.fromarray(face)) for face in new.X.faces])


@pytest.fixture
def accepted(harm, lbp_models):
    """The shares called kin, by plain or look-alike model, clean or degraded, and label."""
    new, degraded = degraded_faces(harm)
    answers = np.array([[model.predict(X) for X in (new.X, degraded)] for model in lbp_models])
    return np.stack([answers[..., new.y == label].mean(axis=2) for label in (0, 1)], axis=2)


@pytest.mark.parametrize("harm", HARMS)
def test_strangers_in_one_poor_condition_are_not_taken_for_kin(accepted):
    plain, normalized = accepted[:, 1, 0] - accepted[:, 0, 0]
    assert normalized < 0.1 < plain
    assert accepted[1, 0, 1] > 0.5


@pytest.mark.parametrize("harm", HARMS)
def test_poor_pictures_give_even_odds_and_not_a_sure_no(harm, lbp_models, accepted):
    new, degraded = degraded_faces(harm)
    assert log_loss(new.y, lbp_models[1].predict_proba(degraded)) < np.log(2)
    assert accepted[1, 1, 1] > accepted[1, 1, 0] > 0.05


_SHORT = pytest.mark.xfail(
    strict=True, reason="LBP keeps too little of these faces: about 35% are accepted."
)


@pytest.mark.parametrize(
    "harm", ["small", *(pytest.param(harm, marks=_SHORT) for harm in ("blurred", "few colours"))]
)
def test_relatives_in_one_poor_condition_are_still_accepted(accepted):
    assert accepted[1, 1, 1] > 0.4


@pytest.mark.parametrize("n_families", [4, 30, 200])
def test_the_odds_stay_within_what_the_families_bear_out_and_keep_their_order(n_families):
    model = calibrated(CosineClassifier()).fit(*vector_pairs(n_families, noise=0.3))
    calibration, similarity = model.calibration_, np.linspace(-300, 300, 6001)
    log_odds = calibration.log_odds(similarity)
    assert (np.diff(log_odds) > 0).all()
    assert np.exp(log_odds[-1]) == pytest.approx(n_families / 2 + 1, rel=0.01)
    assert_allclose(calibration.similarity(log_odds), similarity, atol=1e-3)
    faces = [[[1.0] * 8]] * 3
    assert kinlearn.score_triples(model, *faces, calibrated=True) < calibration.limit


def test_a_setting_that_look_alikes_leaves_out_is_warned_of():
    with pytest.warns(UserWarning, match="normalize has no part in the score"):
        calibrated(SSMLClassifier(normalize=False), look_alikes=True).fit(*vector_pairs())


@pytest.mark.parametrize("recipe", RECIPES)
def test_no_recipe_with_look_alikes_has_such_a_setting(recipe):
    if "dsmm" in recipe or "fusion" in recipe:
        pytest.importorskip("skorch")
    assert compare_settings(make_verifier(recipe, dataset="cornell", look_alikes=True)[-1]) == {}


@pytest.mark.parametrize("how", ["adapt", "calibrate", "correct and adapt"])
def test_one_person_is_still_told_from_relatives_after(faces, how):
    model, X = kinlearn.load_pretrained(), faces.X[faces.fold < 5]
    if how == "correct and adapt":
        model = CorrectedClassifier(FrozenEstimator(model)).fit(
            faces.X[faces.fold == 5], faces.y[faces.fold == 5]
        )
    model = model.calibrate(X, faces.y[faces.fold < 5]) if how == "calibrate" else adapt(model, X)
    face = X.faces[0] if how == "adapt" else astronaut()
    twice, others = model.decision_function([[face, face[:, ::-1]], [astronaut(), X.faces[0]]])
    assert model.same_person([twice, others]).tolist() == [True, False]


def test_a_model_that_allows_for_condition_needs_the_pictures(lbp_models, faces):
    model = lbp_models[1]
    with pytest.raises(ValueError, match="needs them"):
        model[1:].predict(model[0].transform(faces.X))
    scores = evaluate(FrozenEstimator(model), make_kin_faces(20, random_state=2)).scores
    assert_allclose(scores, model.decision_function(make_kin_faces(20, random_state=2).X))


def shifted(n_families, seed):
    X, y = vector_pairs(n_families, 30, seed=seed, noise=1.3)
    return X.with_faces(X.faces + 1.5), y


@pytest.mark.parametrize(
    "model",
    [
        make_pipeline(IntraClassWhitening(), SSMLClassifier()),
        calibrated(IntraClassWhitening(), SSMLClassifier()),
        calibrated(IntraClassWhitening(), SSMLClassifier(), look_alikes=True),
        FusionClassifier([("a", make_pipeline(IntraClassWhitening(), CosineClassifier()))]),
    ],
)
def test_adapting_restores_the_threshold_without_labels(model):
    train, (X, y) = vector_pairs(300, 30, noise=1.1), shifted(500, 1)
    before = model.fit(*train).decision_function(X)
    result = evaluate(model, (X, y), train=train, adapt=True)
    assert (
        np.mean((before > 0) == y) < 0.6 < result.best_threshold_accuracy - 0.03 < result.accuracy
    )
    kinlearn.save(adapt(model, X.faces), "adapted.kin")
    assert_allclose(kinlearn.load("adapted.kin").decision_function(X), result.scores)
    assert_array_equal(model.decision_function(X), before)
    with pytest.raises(ValueError, match=r"at least 100 faces.* got 99"):
        adapt(model, X.faces[:99])


@pytest.fixture(scope="module")
def base():
    model = calibrated(IntraClassWhitening(), SSMLClassifier(), look_alikes=True)
    return model.fit(*vector_pairs(600, 30, noise=1.3))


@pytest.mark.parametrize("n_families", [2, 5, 20])
def test_a_few_families_do_not_spoil_a_corrected_model(base, n_families):
    test, model = (
        vector_pairs(2000, 30, seed=99, noise=1.3),
        CorrectedClassifier(FrozenEstimator(base)),
    )
    scores = [
        model.fit(*vector_pairs(n_families, 30, seed=s, noise=1.3)).score(*test)
        for s in range(1, 9)
    ]
    assert min(scores) > base.score(*test) - 0.015


def test_many_families_move_a_corrected_model_to_their_collection(base):
    model = CorrectedClassifier(FrozenEstimator(base)).fit(*shifted(200, 1))
    X, y = shifted(500, 2)
    assert model.score(X, y) > base.score(X, y) + 0.1
    kinlearn.save(model, "model.kin")
    assert_allclose(kinlearn.load("model.kin").predict_proba(X), model.predict_proba(X))
    (found,), (scores,) = kinlearn.rank_gallery(model, X.faces[:1], X.faces, k=3)
    everything = model.decision_function(X.with_index([[0, i] for i in range(len(X.faces))]))
    assert_array_equal(found, np.argsort(-everything)[:3])
    assert_allclose(scores, everything[found])


@pytest.mark.parametrize("look_alikes", [False, True])
def test_several_photos_of_each_person_say_more_and_copies_do_not(look_alikes):
    rng = np.random.default_rng(0)
    persons = rng.normal(size=(900, 1, 1, 40)) + 1.2 * rng.normal(size=(900, 2, 1, 40))
    photos = persons + 1.4 * rng.normal(size=(900, 2, 4, 40))
    model = calibrated(CosineClassifier(), look_alikes=look_alikes).fit(
        *draw_negatives(photos[:300, :, 0])
    )
    first, second = photos[300:, 0], np.concatenate([photos[300:600, 1], photos[:300, 1]])
    kin = np.arange(600) < 300
    one, four = (score_persons(model, first[:, :n], second[:, :n]) for n in (1, 4))
    assert_allclose(one, model.decision_function(np.stack([first, second], axis=1)[:, :, 0]))
    assert_allclose(score_persons(model, first[:, [0, 0, 0]], second[:, [0, 0]]), one)
    accuracy = np.mean((four > 0) == kin)
    assert accuracy > np.mean((one > 0) == kin) + 0.08
    assert np.mean(1 / (1 + np.exp(-np.abs(four)))) == pytest.approx(accuracy, abs=0.05)
    with pytest.raises(ValueError, match="list of faces for every pair"):
        score_persons(model, ["a.jpg"], ["b.jpg"])


def test_hoisting_keeps_the_pictures_for_a_model_that_needs_them(faces):
    model = calibrated(HOG(), IntraClassWhitening(), CosineClassifier(), look_alikes=True)
    train, test = faces.cv[0]
    expected = model.fit(faces.X[train], faces.y[train]).decision_function(faces.X[test])
    assert_allclose(evaluate(model, faces, cv=faces.cv[:1]).scores, expected)


@pytest.mark.parametrize("radius", [1, 4, 9])
def test_the_median_filter_is_pillows(faces, radius):
    face = faces.X.faces[0, :, :50]
    expected = Image.fromarray(face).filter(ImageFilter.MedianFilter(2 * radius + 1))
    assert_allclose(_median_filter(face, radius), expected, atol=0)


@pytest.mark.parametrize("seed", range(8))
def test_a_handful_of_faces_gives_a_model_that_claims_little(faces, seed):
    """One to six families of uneven sizes, and strangers who may have no relative."""
    rng, n_families = np.random.default_rng(seed), 1 + seed % 6
    kin = [(3 * f, 3 * f + i) for f in range(n_families) for i in range(1, rng.integers(2, 4))]
    others = [(3 * rng.integers(n_families), 3 * f + 1) for f in range(n_families + 1)]
    others = [(a, b) for a, b in others if a // 3 != b // 3]
    X, y = faces.X.with_index(kin + others), np.arange(len(kin + others)) < len(kin)
    model = make_verifier("ssml-hog", look_alikes=True).fit(X.with_families(None), y)
    assert np.abs(model.predict_proba(faces.X[-20:]) - 0.5).max() < 0.3


def test_no_centre_of_the_quality_offset_is_one_pictures_own():
    points = np.vstack([np.random.default_rng(0).normal(size=(300, 4)), np.full(4, 50)])
    centres = _centres(points)
    assert len(centres) > 10
    assert np.abs(centres[:, None] - points).max(axis=2).min() > 1e-3


def test_faces_are_clustered_on_one_thread(faces, monkeypatch):
    seen, fit = set(), KMeans.fit

    def watched(*args):
        seen.update(pool["num_threads"] for pool in threadpool_info())
        return fit(*args)

    monkeypatch.setattr(KMeans, "fit", watched)
    with threadpool_limits(2):
        make_verifier("ssml-hog", look_alikes=True).fit(faces.X, faces.y)
    assert seen == {1}
