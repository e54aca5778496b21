from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import average_precision_score, roc_auc_score
from sklearn.model_selection import KFold, TunedThresholdClassifierCV, cross_val_predict
from sklearn.pipeline import make_pipeline

from kinlearn import CosineClassifier, SSMLClassifier, make_verifier, rank_gallery
from kinlearn.datasets import make_kin_faces
from kinlearn.evaluation import audit_shortcuts, compare, evaluate, evaluate_search
from kinlearn.features import ColorStatistics
from kinlearn.model_selection import KinshipKFold
from kinlearn.preprocessing import FlattenPairs, IntraClassWhitening

from .helpers import result_of, vector_pairs


@pytest.mark.parametrize("n_jobs", [None, 2])
def test_scores_are_those_of_cross_val_predict(faces, n_jobs):
    model = make_verifier("ssml-hog")
    result = evaluate(model, faces, n_jobs=n_jobs)
    expected = cross_val_predict(model, faces.X, faces.y, cv=faces.cv, method="decision_function")
    assert_allclose(result.scores, expected, atol=1e-3)
    assert result.accuracy == pytest.approx(np.mean((expected > 0) == faces.y))
    assert result.summary()["auc"] == pytest.approx(roc_auc_score(faces.y, result.scores))
    assert result.best_threshold_accuracy > result.accuracy


def test_per_relation_fits_on_that_relation_alone(faces):
    model, sons = make_verifier("ssml-hog"), faces.relation == "fs"
    train, test = (rows[sons[rows]] for rows in faces.cv[0])
    expected = model.fit(faces.X[train], faces.y[train]).decision_function(faces.X[test])
    assert_allclose(evaluate(model, faces, per_relation=True).scores[test], expected)


@pytest.mark.parametrize(
    "model",
    [
        make_pipeline(FlattenPairs(), RandomForestClassifier(10, random_state=0)),
        TunedThresholdClassifierCV(CosineClassifier(), scoring="f1", cv=KinshipKFold(2)),
    ],
)
def test_other_classifiers_keep_their_own_decisions(model):
    X, y = vector_pairs()
    assert_array_equal(
        evaluate(model, (X, y)).accepted, cross_val_predict(model, X, y, cv=KinshipKFold())
    )


def test_leaks_are_refused():
    data, other = vector_pairs(), vector_pairs(seed=1)
    with pytest.raises(ValueError, match="families on both sides"):
        evaluate(CosineClassifier(), data, cv=KFold(3))
    with pytest.raises(ValueError, match="120 faces are in both"):
        evaluate(CosineClassifier(), data, train=data)
    expected = CosineClassifier().fit(*other).score(*data)
    assert evaluate(CosineClassifier(), data, train=other).accuracy == pytest.approx(expected)


def test_metrics_match_the_theory_of_two_gaussians():
    kin = np.arange(60_000) % 3 == 0
    log_odds = 2 * np.random.default_rng(0).normal(2 * kin - 1)
    found = result_of(kin, log_odds).summary(far=0.1)
    expected = {"accuracy": 0.841, "auc": 0.921, "eer": 0.159, "tar": 0.764, "ece": 0}
    assert {name: found[name] for name in expected} == pytest.approx(expected, abs=0.008)
    assert result_of(kin, 4 * log_odds).summary()["ece"] > 0.1


def test_intervals_cover_the_truth_although_relatives_score_alike():
    rng, family = np.random.default_rng(0), np.arange(30).repeat(20)
    kin = np.arange(600) % 2 == 0
    families = np.column_stack([family, np.where(kin, family, (family + 1) % 30)])
    covered = np.zeros(2)
    for _ in range(200):
        margin = 1 + 0.7 * rng.normal(size=30)[family] + np.sqrt(0.51) * rng.normal(size=600)
        for i, labels in enumerate([families, None]):
            low, high = result_of(kin, margin * (2 * kin - 1), labels).interval
            covered[i] += (low < 0.8413 < high) / 200
    assert covered[0] > 0.9
    assert covered[1] < 0.75


def test_a_comparison_tells_a_real_gain_from_none():
    rng, kin = np.random.default_rng(0), np.arange(2000) % 2 == 0
    good, alike, poor = (result_of(kin, rng.normal(gap * (2 * kin - 1))) for gap in (1, 1, 0.5))
    assert compare(good, poor).p_value < 1e-6 < 0.05 < compare(good, alike).p_value
    assert compare(good, poor).difference == pytest.approx(good.accuracy - poor.accuracy)
    with pytest.raises(ValueError, match="cannot be paired"):
        compare(good, poor.subset(slice(10)))


def test_tables_keep_users_text_as_text():
    result = result_of(
        np.arange(4) % 2 == 0, np.array([1.0, -1, 1, 1]), relation=["a|b"] * 2 + ["5%_&"] * 2
    )
    assert result.to_frame()["accuracy"].to_dict() == {"5%_&": 0.5, "a|b": 1, "pooled": 0.75}
    assert r"a\|b" in result.to_markdown()
    assert r"5\%\_\&" in result.to_latex()


def test_triples_average_the_two_parents():
    result = result_of(
        np.arange(4) % 2 == 0, np.array([3.0, 1, -1, -2]), relation=["fs", "fs", "ms", "ms"]
    )
    triples = result.for_triples(np.array([[0, 2], [1, 3]]))
    assert (triples.scores.tolist(), triples.accuracy, triples.relation[0]) == ([1, -0.5], 1, "fms")
    partial_result = result.subset(slice(3)).for_triples(np.array([[0, 2], [1, 3]]))
    assert partial_result.notes == ("1 of 2 triples were not tested.",)


def test_search_metrics_match_scikit_learn():
    X, y = vector_pairs(30, n_children=3)
    model, family = CosineClassifier().fit(X, y), np.arange(30)
    probes, gallery = X.faces[::4], np.delete(X.faces, np.s_[::4], axis=0)
    found = evaluate_search(model, probes, gallery, family, family.repeat(3), ranks=[1, 5])
    index, scores = rank_gallery(model, probes, gallery, 90)
    hits = index // 3 == family[:, None]
    assert found["map"] == pytest.approx(average_precision_score(hits, scores, average="samples"))
    assert [found["rank_1"], found["rank_5"]] == [hits[:, :k].any(axis=1).mean() for k in (1, 5)]


def test_the_audit_flags_shared_photos_and_exposes_a_model_that_uses_them():
    model = make_pipeline(ColorStatistics(), IntraClassWhitening(), SSMLClassifier())
    data = make_kin_faces(300, same_photo=1, heritability=0)
    audit = audit_shortcuts(data, model)
    assert audit.flagged
    assert audit.model_matched.accuracy < audit.model.accuracy - 0.1
    assert_allclose(audit.model.scores, evaluate(model, data).scores)
    assert not audit_shortcuts(make_kin_faces(300)).flagged


def test_the_audit_finds_a_retouched_copy_in_another_fold():
    data = make_kin_faces(60)
    a, b = (data.X.index[test[0], 0] for _, test in data.cv[:2])
    data.X.faces[b] = 0.8 * data.X.faces[a] + 20
    assert audit_shortcuts(data).near_copies.tolist() == [sorted([a, b])]


def test_look_alike_strangers_are_harder_and_of_other_families():
    audit = audit_shortcuts(make_kin_faces(300, heritability=0.9), make_verifier("ssml-lbp"))
    hard = audit.model_look_alike
    assert hard.summary()["false_accepts"] > audit.model.summary()["false_accepts"] + 0.15
    assert_array_equal(hard.scores[hard.kin], audit.model.scores[audit.model.kin])
    assert_array_equal(hard.families[:, 0] == hard.families[:, 1], hard.kin)
    assert f"look-alike strangers: {100 * hard.accuracy:.1f}" in str(audit)


def test_a_probes_photos_are_averaged_and_the_gallery_is_transformed_once(monkeypatch):
    X, y = vector_pairs(30, n_children=3)
    model = make_pipeline(IntraClassWhitening(), CosineClassifier()).fit(X, y)
    people, family = X.faces.reshape(30, 4, -1), np.arange(30).repeat(2)
    photos, gallery = people[:, :2].reshape(60, -1), people[:, 2:].reshape(60, -1)
    pairs = np.stack(np.broadcast_arrays(photos[:, None], gallery), axis=2).reshape(3600, 2, -1)
    scores = model.decision_function(pairs).reshape(30, 2, 60).mean(axis=1)
    expected = average_precision_score(np.arange(30)[:, None] == family, scores, average="samples")

    seen, transform = [], model[0].transform
    monkeypatch.setattr(model[0], "transform", lambda P: seen.append(len(P)) or transform(P))
    monkeypatch.setattr("kinlearn._tasks.gallery._FACES_AT_ONCE", 8)
    search = partial(evaluate_search, model, photos, gallery, family, family, probe_persons=family)
    assert search()["map"] == pytest.approx(expected)
    assert sum(seen) == 120
    monkeypatch.setattr("kinlearn._tasks.gallery._SCORES_KEPT", 0)
    assert search()["map"] == pytest.approx(expected)
    with pytest.raises(ValueError, match="another family"):
        search(probe_persons=family // 2)
