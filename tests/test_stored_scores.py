"""What users stored with a released kinlearn opens, and scores as it did."""

from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import kinlearn
from kinlearn._scoring.parts import log_odds
from kinlearn._utils.extras import has_extra
from kinlearn.evaluation import Evaluation

from .stored_scores import MODELS, record

DATA = Path(__file__).parent / "data"
# The networks round otherwise on other processors, which can move a crop by a grey level.
ON_NETWORKS = ("v1-fusion", "v1-train", "v2-face", "pretrained")


def assert_scores_as_stored(model, name, answers_file="v2-expected.npz"):
    with np.load(DATA / "v1-expected.npz") as file:
        found = record(model, file["faces"])
    with np.load(DATA / answers_file) as file:
        expected = {key.split(": ")[1]: file[key] for key in file if key.startswith(f"{name}: ")}
    assert expected.keys() >= {"crops", "degraded", "persons"}
    for question, answers in expected.items():
        atol = 0.02 if name in ON_NETWORKS or question == "photos" else 1e-3
        assert_allclose(found[question], answers, atol=atol, err_msg=question)


@pytest.mark.parametrize("name", MODELS)
def test_a_stored_model_scores_as_it_did_and_again_once_it_is_saved_anew(name):
    if ("dsmm" in name or name == "v1-fusion") and not has_extra("torch"):
        pytest.skip("needs the extra 'torch'")
    model = kinlearn.load(DATA / ("v2-pretrained.kin" if name == "pretrained" else f"{name}.kin"))
    assert_scores_as_stored(model, name)
    kinlearn.save(model, "again.kin", include_pinned=False)
    assert_scores_as_stored(kinlearn.load("again.kin"), name)


@pytest.mark.parametrize("release", ["1.6", "1.9"])
def test_estimators_that_scikit_learn_has_changed_since_score_as_they_did(release):
    """Each file is an ensemble of calibrated, ridge and logistic classifiers, written by 0.2.0."""
    model = kinlearn.load(DATA / f"v2-sklearn-{release}.kin")
    kinlearn.save(model, "again.kin")
    with np.load(DATA / f"v2-sklearn-{release}-expected.npz") as file:
        X, expected = file["X"], file["members"]
    for fusion in (model, kinlearn.load("again.kin")):
        found = [log_odds(member, X) for member in fusion.estimators_]
        assert_allclose(found, expected, atol=1e-6)
        assert all(set(member.predict(X)) == {0, 1} for member in fusion.estimators_)


def test_the_pretrained_model_gives_its_pinned_scores():
    """These are pinned anew only when the model is rebuilt."""
    assert_scores_as_stored(kinlearn.load_pretrained(), "pretrained", "pretrained-expected.npz")


def test_a_stored_evaluation_gives_its_figures():
    result = Evaluation.load(DATA / "v1-evaluation.npz")
    figures = [result.summary()[name] for name in ("pairs", "accuracy", "low", "high", "auc")]
    assert_allclose(figures, [60, 0.666667, 0.527986, 0.781466, 0.736667], atol=1e-6)
    assert result.setting.startswith("5 family-disjoint folds, relations pooled")
