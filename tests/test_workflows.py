"""Whole models, through scikit-learn's tools."""

import subprocess
import sys

import joblib
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import config_context
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import StackingClassifier
from sklearn.model_selection import (
    GridSearchCV,
    TunedThresholdClassifierCV,
    cross_val_predict,
    cross_validate,
)
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import kinlearn
from kinlearn import CosineClassifier, FusionClassifier, Pairs, SSMLClassifier, make_verifier
from kinlearn._faces.cache import cache
from kinlearn._names import RECIPES
from kinlearn.datasets import make_kin_faces
from kinlearn.evaluation import evaluate
from kinlearn.features import HOG, LBP
from kinlearn.model_selection import KinshipKFold
from kinlearn.preprocessing import IntraClassWhitening, PerFace

from .helpers import local_dask, vector_pairs, write_faces


@pytest.fixture(params=["Pairs", "array", "paths"])
def X(request, faces, tmp_path):
    if request.param == "paths":
        return faces.X.with_faces([tmp_path / name for name in write_faces(faces, tmp_path)])
    return faces.X if request.param == "Pairs" else np.asarray(faces.X)


def test_scikit_learns_tools_take_every_form(X, faces):
    model, cv, y = make_verifier("ssml-hog"), KinshipKFold(3), faces.y
    with config_context(transform_output="pandas"):
        assert np.mean(cross_val_predict(model, X, y, cv=cv) == y) > 0.6
    for wrapper in (
        GridSearchCV(model, {"ssmlclassifier__gamma": [0.1, 0.5]}, cv=cv, n_jobs=2),
        TunedThresholdClassifierCV(model, cv=cv),
        CalibratedClassifierCV(model, cv=cv),
        StackingClassifier([("hog", model), ("lbp", make_verifier("ssml-lbp"))], cv=cv),
    ):
        assert wrapper.fit(X, y).score(X, y) > 0.7


def test_a_pipelines_memory_notices_an_edited_file(faces, tmp_path):
    paths = [tmp_path / name for name in write_faces(faces, tmp_path)]
    X = faces.X.with_faces(paths)
    model = make_verifier("ssml-hog").set_params(memory=str(tmp_path / "cache"))
    before = model.fit(X, faces.y)[1].mean_
    paths[0].write_bytes(paths[5].read_bytes())
    after = model.fit(X, faces.y)[1].mean_
    assert not np.array_equal(before, after)
    assert_array_equal(after, make_verifier("ssml-hog").fit(X, faces.y)[1].mean_)


def test_a_grid_search_describes_each_face_once(faces, monkeypatch):
    counts, describe = [], LBP._describe
    monkeypatch.setattr(LBP, "_describe", lambda s, x: counts.append(len(x)) or describe(s, x))
    cache.clear()
    grid = {"ssmlclassifier__gamma": [0.1, 0.5]}
    GridSearchCV(make_verifier(), grid, cv=KinshipKFold(3)).fit(faces.X, faces.y)
    assert sum(counts) == len(faces.X.faces)


@pytest.mark.parametrize("recipe", ["ssml-lbp", "ssml-paper-hog"])
def test_a_test_folds_images_change_nothing_that_is_fitted(recipe, faces):
    changed = faces.X.faces.copy()
    changed[faces.X.index[faces.cv[0][1]]] //= 2
    fitted = [
        cross_validate(make_verifier(recipe), X, faces.y, cv=faces.cv[:2], return_estimator=True)
        for X in (faces.X, faces.X.with_faces(changed))
    ]
    (first, second), (same, other) = (map(joblib.hash, run["estimator"]) for run in fitted)
    assert first == same
    assert second != other


def test_unrelated_faces_score_at_chance():
    result = evaluate(make_verifier(), make_kin_faces(400, heritability=0))
    assert result.accuracy == pytest.approx(0.5, abs=0.05)


@pytest.mark.parametrize("recipe", [name for name in RECIPES if name != "dsmm-paper"])
def test_each_recipe_learns_and_survives_a_model_file(recipe, request):
    if not recipe.startswith("ssml"):
        request.getfixturevalue("pretrained")
    train, test = (make_kin_faces(n, heritability=0.9, random_state=n) for n in (100, 90))
    model = make_verifier(recipe).fit(train.X, train.y)
    assert model.score(test.X, test.y) > 0.62
    kinlearn.save(model, "model.kin")
    assert_array_equal(
        kinlearn.load("model.kin").predict_proba(test.X), model.predict_proba(test.X)
    )


def columns(start, stop, classifier):
    return make_pipeline(PerFace(FunctionTransformer(lambda x: x[:, start:stop])), classifier)


def test_fusion_trusts_held_out_scores_and_not_an_overfitted_member():
    members = [
        ("left", columns(0, 4, CosineClassifier())),
        ("right", columns(4, 8, CosineClassifier())),
        (
            "noise",
            columns(
                8, 108, make_pipeline(IntraClassWhitening(100, shrinkage=0), CosineClassifier())
            ),
        ),
    ]
    train, test = (vector_pairs(n, 108, heritable=8, seed=n) for n in (150, 1000))
    fusion = FusionClassifier(members).fit(*train)
    assert fusion.estimators_[2].score(*train) > 0.8
    assert fusion.coef_[2] < 0.2 * fusion.coef_[:2].min()
    assert fusion.score(*test) > max(m.score(*test) for m in fusion.estimators_) + 0.03


def test_fusion_takes_nested_parameters_and_densely_linked_families():
    X, y = vector_pairs(40)
    others = [(2 * a, 2 * b + 1) for a in range(40) for b in range(40) if a != b]
    dense = Pairs(X.faces, np.vstack([X.index[y == 1], others]))
    fusion = FusionClassifier([("a", SSMLClassifier()), ("b", SSMLClassifier())])
    fusion = clone(fusion).set_params(a__gamma=0.3, b=CosineClassifier())
    fusion.fit(dense, np.arange(len(dense)) < 40)
    assert fusion.estimators_[0].gamma == 0.3
    assert isinstance(fusion.estimators_[1], CosineClassifier)
    assert fusion.predict(X).mean() == pytest.approx(0.5, abs=0.15)


@pytest.mark.parametrize("k", [1, 10, 9000])
def test_a_large_gallery_is_ranked_as_by_a_full_sort(k):
    model = SSMLClassifier().fit(*vector_pairs())
    probes, gallery = (np.random.default_rng(n).normal(size=(n, 8)) for n in (3, 20_000))
    index, scores = kinlearn.rank_gallery(model, probes, gallery, k)
    for probe, found, best in zip(probes, index, scores, strict=True):
        everything = model.decision_function(np.stack(np.broadcast_arrays(probe, gallery), axis=1))
        assert_array_equal(found, np.argsort(-everything)[:k])
        assert_allclose(best, everything[found], atol=1e-9)


def test_a_single_precision_gallery_gets_the_pipelines_own_scores():
    model = make_pipeline(IntraClassWhitening(50), SSMLClassifier()).fit(*vector_pairs(300, 60))
    faces = np.random.default_rng(0).standard_normal((10_002, 60), dtype=np.float32)
    index, scores = kinlearn.rank_gallery(model, faces[:2], faces[2:], 5)
    everything = np.indices((2, 10_000)).reshape(2, -1).T + np.array([0, 2])
    expected = model.decision_function(kinlearn.Pairs(faces, everything)).reshape(2, -1)
    assert_array_equal(index, np.argsort(-expected)[:, :5])
    assert_allclose(scores, np.take_along_axis(expected, index, 1), atol=1e-9)


def test_dask_gives_the_results_of_a_local_run(faces):
    def run(n_jobs):
        cache.clear()
        model, grid = make_verifier("ssml-hog"), {"ssmlclassifier__gamma": [0.1, 0.5]}
        search = GridSearchCV(model, grid, cv=KinshipKFold(2), scoring="roc_auc", n_jobs=n_jobs)
        return (
            HOG(n_jobs=n_jobs).transform(faces.X.faces),
            evaluate(model, faces, n_jobs=n_jobs).scores,
            search.fit(faces.X, faces.y).cv_results_["mean_test_score"],
        )

    with local_dask():
        remote = run(-1)
    for ours, theirs in zip(run(None), remote, strict=True):
        assert_allclose(ours, theirs, atol=1e-3)


def python(code):
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)


def test_torch_and_matplotlib_load_only_when_used():
    code = (
        "import sys, kinlearn._cli; assert 'numpy' not in sys.modules;"
        "kinlearn._cli.main(['benchmark']); assert not {'torch', 'matplotlib'} & set(sys.modules)"
    )
    result = python(code)
    assert result.returncode == 0, result.stderr


def test_without_torch_the_error_says_what_to_install():
    result = python("import sys; sys.modules['skorch'] = None; from kinlearn import DSMMClassifier")
    assert 'pip install ".[torch]"' in result.stderr


def test_a_member_of_a_fusion_takes_part_only_with_enough_faces():
    members = [("a", kinlearn.CosineClassifier()), ("b", kinlearn.SSMLClassifier())]
    fusion = kinlearn.FusionClassifier(members, min_faces={"b": 100})
    assert [len(fusion.fit(*vector_pairs(n)).coef_) for n in (49, 50)] == [1, 2]
    with pytest.raises(ValueError, match="min_faces must name some of"):
        fusion.set_params(min_faces={"c": 1}).fit(*vector_pairs())
