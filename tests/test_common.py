"""What holds for every estimator."""

import pickle
import re
from functools import partial

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit
from sklearn import config_context
from sklearn.base import clone
from sklearn.pipeline import make_pipeline
from sklearn.utils import estimator_html_repr

import kinlearn
from kinlearn import (
    CosineClassifier,
    FusionClassifier,
    NRMLClassifier,
    Pairs,
    SSMLClassifier,
    SSMLClassifierCV,
)
from kinlearn.preprocessing import IntraClassWhitening

from .helpers import needs_torch, vector_pairs

X, Y = vector_pairs(40, 6, n_children=2)
ARRAY = np.asarray(X)


def fusion(**params):
    return FusionClassifier([("a", CosineClassifier()), ("b", SSMLClassifier())], **params)


@pytest.fixture(
    params=[
        pytest.param(CosineClassifier, id="cosine"),
        pytest.param(SSMLClassifier, id="ssml"),
        pytest.param(partial(SSMLClassifierCV, (2,), cv=2), id="ssml-cv"),
        pytest.param(partial(NRMLClassifier, 4), id="nrml"),
        pytest.param(fusion, id="fusion"),
        pytest.param(lambda: kinlearn.DSMMClassifier(max_epochs=2), id="dsmm", marks=needs_torch),
    ]
)
def classifier(request):
    return request.param()


@pytest.fixture(params=["alone", "whitened", "calibrated"])
def model(request, classifier):
    whitened = make_pipeline(IntraClassWhitening(), classifier)
    if request.param == "calibrated":
        return kinlearn.CalibratedPipeline(whitened.steps, look_alikes=True, n_splits=2)
    return classifier if request.param == "alone" else whitened


def scores(model, X, y):
    return clone(model).fit(X, y).decision_function(X)


def test_every_form_of_x_gives_the_same_model(model):
    np.save("x.npy", ARRAY)
    table, order = ARRAY.reshape(len(X), -1), np.random.default_rng(0).permutation(len(X.faces))
    forms = [
        *(ARRAY, np.float32(ARRAY), np.load("x.npy", mmap_mode="r"), ARRAY.tolist()),
        *(table, table.tolist(), pd.DataFrame(table).add_prefix("x")),
        pd.DataFrame({"parent": list(ARRAY[:, 0]), "child": list(ARRAY[:, 1])}),
        Pairs(X.faces[order], np.argsort(order)[X.index]),
    ]
    expected = scores(model, X, Y)
    assert (expected > 0).mean() == pytest.approx(0.5, abs=0.25)
    for form in forms:
        assert_allclose(scores(model, form, Y), expected, atol=2e-3)
    assert_array_equal(ARRAY, np.asarray(vector_pairs(40, 6, n_children=2)[0]))


def test_every_spelling_of_y_gives_the_same_model(classifier):
    expected = scores(classifier, X, Y)
    shuffled = pd.Series(Y, index=np.arange(len(Y))[::-1])
    for y in (np.int32(Y), Y * 1.0, Y == 1, 2 * Y - 1, Y.tolist(), shuffled):
        assert_array_equal(classifier.fit(X, y).decision_function(X), expected)
        spelled = np.asarray(y)
        assert classifier.predict(X).dtype == spelled.dtype
        assert_array_equal(classifier.predict(X), np.where(expected > 0, spelled[0], spelled[-1]))


@pytest.mark.parametrize(
    ("y", "message"),
    [
        (np.where(Y, "kin", "non-kin"), "Use 1 for kin"),
        (np.ones(len(Y)), "one class"),
        (1 - Y, "look swapped"),
        (Y[1:], "159 labels"),
        (np.where(np.arange(len(Y)) == 3, np.nan, Y), "NaN"),
    ],
)
def test_bad_labels_are_explained(model, y, message):
    with pytest.raises(ValueError, match=message):
        model.fit(X, y)


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_a_value_that_is_not_finite_names_its_pair(model, value):
    broken = ARRAY.copy()
    broken[7, 1, 2] = value
    with pytest.raises(ValueError, match="first in pair 7"):
        model.fit(broken, Y)
    with pytest.raises(ValueError, match="first in pair 7"):
        model.fit(X, Y).predict(broken)


def test_degenerate_data_gives_finite_scores(model):
    faces = np.hstack([X.faces, X.faces[:, :1], np.ones((len(X.faces), 1))])
    faces[0] = 0
    index = np.vstack([X.index, [[5, 5]]])
    for data in [(Pairs(faces, index), np.append(Y, 1)), vector_pairs(24, 100)]:
        assert np.isfinite(scores(model, *data)).all()


@pytest.mark.filterwarnings("ignore:3 families are too few")
def test_three_kin_pairs_are_enough(model, classifier):
    if isinstance(classifier, SSMLClassifierCV):
        with pytest.raises(ValueError, match="cannot separate these 3 families"):
            model.fit(*vector_pairs(3))
        return
    assert np.isfinite(scores(model, *vector_pairs(3))).all()


def test_a_score_depends_on_neither_the_batch_nor_the_order(model):
    batch = model.fit(X, Y).decision_function(X)
    alone = [model.decision_function(ARRAY[[i]])[0] for i in range(5)]
    assert_allclose(alone, batch[:5], atol=1e-5)
    assert_allclose(model.decision_function(ARRAY[:, ::-1]), batch, atol=1e-5)
    assert_allclose(model.predict_proba(X), np.column_stack([expit(-batch), expit(batch)]))
    assert model.score(X, Y) == np.mean((batch > 0) == Y)


def test_fits_repeat_and_leave_global_state_alone(model):
    before = pickle.dumps(np.random.get_state())  # noqa: NPY002
    with config_context(transform_output="pandas"):
        first = scores(model, X, Y)
    assert_array_equal(scores(model, X, Y), first)
    assert pickle.dumps(np.random.get_state()) == before  # noqa: NPY002


def test_a_model_survives_pickle_and_a_model_file(model):
    expected = model.fit(X, Y).decision_function(X)
    kinlearn.save(model, "model.kin")
    for copy in (pickle.loads(pickle.dumps(model)), kinlearn.load("model.kin")):
        assert_array_equal(copy.decision_function(X), expected)
        assert_array_equal(scores(copy, X, Y), expected)


def test_another_number_of_features_is_refused(model):
    with pytest.raises(ValueError, match=r"expecting 6 .* shape \(160, 2, 5\)"):
        model.fit(X, Y).predict(ARRAY[:, :, :5])


def test_search_and_triples_agree_with_pair_scores(model):
    model.fit(X, Y)
    probes, gallery = X.faces[:3], np.random.default_rng(0).normal(size=(50, 6))
    expected = np.array([model.decision_function([[p, g] for g in gallery]) for p in probes])
    index, found = kinlearn.rank_gallery(model, probes, gallery, k=4)
    assert_array_equal(index, np.argsort(-expected)[:, :4])
    assert_allclose(found, -np.sort(-expected)[:, :4], atol=1e-5)
    triple = kinlearn.score_triples(model, probes[:1], probes[1:2], gallery[:1])
    assert triple[0] == pytest.approx(expected[:2, 0].mean(), abs=1e-5)


def test_an_html_view_links_only_to_pages_that_exist(model):
    for view in map(estimator_html_repr, (clone(model), model.fit(X, Y))):
        for link in re.findall(r'href="([^"]*)"', view):
            assert re.match(r"https://scikit-learn.org/.*/sklearn\.", link)
