import tracemalloc

import cvxpy as cp
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GridSearchCV

from kinlearn import CosineClassifier, NRMLClassifier, Pairs, SSMLClassifier, SSMLClassifierCV
from kinlearn._solvers.losses import LogisticLoss
from kinlearn.model_selection import KinshipKFold

from .helpers import vector_pairs


def unit(vectors):
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


def reference(X, y, delta, gamma, identity_weight):
    """Return the problem in cvxpy, solved, and its variable."""
    a, b = unit(np.asarray(X)).transpose(1, 0, 2)
    weights = np.where(y == 1, 1, y.sum() / (1 - y).sum())
    mu = np.average((a * b).sum(axis=1), weights=weights)
    M = cp.Variable((a.shape[1],) * 2, PSD=True)
    margins = cp.multiply(delta * (2 * y - 1), mu - cp.sum(cp.multiply(a @ M, b), axis=1))
    objective = weights @ cp.logistic(margins) / delta + gamma * cp.sum(cp.norm(M, axis=1))
    objective += identity_weight / 2 * cp.sum_squares(M - np.eye(a.shape[1]))
    problem = cp.Problem(cp.Minimize(objective))
    problem.solve(cp.SCS, eps=1e-8)
    return problem, M


def assert_optimal(model, X, y):
    problem, M = reference(X, y, model.delta, model.gamma, model.identity_weight)
    optimum, rows = problem.value, np.linalg.norm(M.value, axis=1)
    assert np.linalg.eigvalsh(model.metric_).min() > -1e-10
    M.value = model.metric_
    assert problem.objective.value == pytest.approx(optimum, rel=1e-4)
    assert not model.metric_[rows < 1e-6].any()
    assert model.support_[rows > 1e-2].all()
    return rows


@pytest.mark.parametrize("seed", range(24))
def test_the_optimum_is_cvxpys(seed):
    rng = np.random.default_rng(seed)
    d = int(rng.integers(3, 16))
    X, y = vector_pairs(int(rng.integers(8, 80)), d, 1 + seed % 2, heritable=d // 2, seed=seed)
    rows = rng.permutation(len(y))[: int(0.9 * len(y))]
    model = SSMLClassifier(
        delta=rng.choice([1, 5, 20]),
        gamma=rng.choice([0.05, 0.3, 1, 3]),
        identity_weight=rng.choice([0, 0, 0.3, 3]),
        negatives="listed",
    )
    assert_optimal(model.fit(X[rows], y[rows]), X[rows], y[rows])


def test_useless_features_are_dropped_exactly():
    X, y = vector_pairs(150, 12, heritable=4)
    model = SSMLClassifier(5, 3, identity_weight=0, negatives="listed").fit(X, y)
    assert (assert_optimal(model, X, y) < 1e-6).sum() >= 6
    assert model.support_[:4].all()


def test_many_pairs_for_each_face_reach_the_same_optimum():
    X, y = vector_pairs(10, 5)
    rows = np.tile(np.arange(len(y)), 4)
    model = SSMLClassifier(identity_weight=1, negatives="listed").fit(X[rows], y[rows])
    assert assert_optimal(model, X[rows], y[rows]).min() > 0


@pytest.mark.parametrize("identity_weight", [0, 1])
def test_all_negatives_are_every_unrelated_combination(identity_weight):
    X, y = vector_pairs(12, 6, n_children=2)
    others = [(a, b) for a in range(0, 36, 3) for b in range(36) if b % 3 and a // 3 != b // 3]
    listed = Pairs(X.faces, np.vstack([X.index[y == 1], others]))
    model = SSMLClassifier(5, 0.3, identity_weight=identity_weight, negatives="all").fit(X, y)
    assert assert_optimal(model, listed, np.repeat([1, 0], [24, len(others)])).max() > 0


def test_all_negatives_need_no_square_array():
    X, y = vector_pairs(3000, 4)
    tracemalloc.start()
    everything = SSMLClassifier(negatives="all", tol=0.01).fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 3000**2
    blocks = SSMLClassifier(tol=0.01).fit(X, y).metric_
    assert_allclose(blocks, everything.metric_, atol=0.05 * blocks.max())


def test_a_huge_gamma_gives_the_zero_matrix_and_even_odds():
    X, y = vector_pairs()
    model = SSMLClassifier(gamma=1e4).fit(X, y)
    assert not model.metric_.any()
    assert_allclose(model.predict_proba(X), 0.5)


def test_running_out_of_iterations_warns():
    with pytest.warns(ConvergenceWarning, match="after 2 iterations with a residual"):
        model = SSMLClassifier(max_iter=2).fit(*vector_pairs())
    assert len(model.history_["objective"]) == model.n_iter_ == 2


def test_a_warm_start_is_shorter_and_ends_alike():
    X, y = vector_pairs()
    cold = SSMLClassifier(gamma=0.21).fit(X, y)
    warm = SSMLClassifier(gamma=0.2, warm_start=True).fit(X, y).set_params(gamma=0.21).fit(X, y)
    assert warm.n_iter_ < cold.n_iter_
    assert_allclose(warm.metric_, cold.metric_, atol=0.02)


def test_scores_follow_their_definition():
    X, y = vector_pairs()
    plain, normalized = (SSMLClassifier(normalize=flag).fit(X, y) for flag in (False, True))
    a, b = unit(np.asarray(X)).transpose(1, 0, 2)
    similarity = np.einsum("ij,jk,ik->i", a, plain.metric_, b)
    assert_allclose(plain.pair_similarity(X), similarity)
    assert_allclose(np.asarray(plain.transform(X)).prod(axis=1).sum(axis=1), similarity)
    cohorts = [side @ plain.metric_ @ unit(X.faces).T for side in (a, b)]
    expected = np.mean([(similarity - c.mean(axis=1)) / c.std(axis=1) for c in cohorts], axis=0)
    assert_allclose(normalized.pair_similarity(X), expected, rtol=1e-4)


@pytest.mark.parametrize("model", [SSMLClassifier(), NRMLClassifier(6)])
def test_learning_beats_the_cosine_where_few_features_matter(model):
    train, (X, y) = (vector_pairs(400, 40, heritable=5, seed=seed) for seed in (0, 1))
    ours, cosine = (m.fit(*train).decision_function(X) for m in (model, CosineClassifier()))
    assert roc_auc_score(y, ours) > roc_auc_score(y, cosine) + 0.05


def test_the_threshold_allows_for_overfitting():
    train, (X, _) = (vector_pairs(n, 80, heritable=20, seed=n) for n in (200, 2000))
    assert SSMLClassifier().fit(*train).predict(X).mean() == pytest.approx(0.5, abs=0.05)


def test_a_job_that_cannot_fit_is_refused():
    with pytest.raises(ValueError, match=r"50,000 features needs .* IntraClassWhitening"):
        SSMLClassifier().fit(*vector_pairs(3, 50_000))


@pytest.mark.parametrize(
    "params",
    [{"delta": 0}, {"gamma": -1}, {"gamma": np.nan}, {"identity_weight": "x"}, {"negatives": "x"}],
)
def test_bad_parameters_are_named(params):
    with pytest.raises(ValueError, match=next(iter(params))):
        SSMLClassifier(**params).fit(*vector_pairs())


def test_the_path_agrees_with_a_grid_search():
    X, y = vector_pairs(100, 12, heritable=4)
    grid = {"delta": [1, 8], "gamma": [0.1, 3, 100]}
    search = GridSearchCV(SSMLClassifier(), grid, cv=KinshipKFold(3), scoring="roc_auc").fit(X, y)
    path = SSMLClassifierCV(*grid.values(), cv=3).fit(X, y)
    scores = [model.cv_results_["mean_test_score"] for model in (path, search)]
    assert_allclose(*scores, atol=0.005)
    assert_array_equal(path.metric_, SSMLClassifier(**path.best_params_).fit(X, y).metric_)
    assert path.best_params_["gamma"] < 100


@pytest.mark.parametrize(("n_families", "k"), [(25, 3), (3, 7)])
def test_a_round_of_nrml_equals_a_plain_loop(n_families, k):
    X, y = vector_pairs(n_families, 5, n_children=2)
    faces, family, kin = X.faces, np.arange(len(X.faces)) // 3, X.index[y == 1]

    def scatter(pairs):
        return np.mean([np.outer(faces[a] - faces[b], faces[a] - faces[b]) for a, b in pairs], 0)

    def repelled(pairs):
        for anchor, partner in pairs:
            strangers = [f for f in set(pairs[:, 1]) if family[f] != family[partner]]
            strangers.sort(key=lambda f: np.linalg.norm(faces[f] - faces[partner]))
            yield from ((anchor, stranger) for stranger in strangers[:k])

    gain = scatter(repelled(kin)) + scatter(repelled(kin[:, ::-1])) - scatter(kin)
    expected = np.linalg.eigh(gain)[1][:, -2:]
    ours = NRMLClassifier(2, n_neighbors=k, max_iter=1).fit(X, y).components_
    assert_allclose(ours.T @ ours, expected @ expected.T, atol=1e-9)


def test_more_pairs_take_hardly_more_evaluations_of_the_loss(monkeypatch):
    calls, evaluate = [], LogisticLoss.__call__
    monkeypatch.setattr(LogisticLoss, "__call__", lambda *a: calls.append(1) or evaluate(*a))

    def count(n_families):
        X, y = vector_pairs(n_families, 20, heritable=10)
        calls.clear()
        SSMLClassifier(negatives="listed").fit(X.with_faces(X.faces * np.linspace(1, 3, 20)), y)
        return len(calls)

    assert count(20_000) <= 2 * count(200)


@pytest.mark.filterwarnings("error::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("seed", range(12))
def test_a_sharp_loss_on_lopsided_features_converges(seed):
    rng = np.random.default_rng(seed)
    X, y = vector_pairs(150, 2, heritable=1, seed=seed, noise=rng.choice([0.05, 0.7]))
    X = X.with_faces(X.faces * np.exp(rng.normal(size=2)) + rng.choice([0, 3]))
    objective = SSMLClassifier(50, 0.3, identity_weight=0.1).fit(X, y).history_["objective"]
    assert objective[-1] < 1.01 * objective[0]


@pytest.mark.parametrize("negatives", ["listed", "all"])
def test_a_weight_counts_a_pair_that_many_times(negatives):
    X, y = vector_pairs(40)
    counts = np.random.default_rng(0).integers(4, size=len(y))
    rows, model = np.arange(len(y)).repeat(counts), SSMLClassifier(negatives=negatives, tol=1e-7)
    weighted, repeated, plain = (
        clone(model).fit(*data) for data in ((X, y, counts), (X[rows], y[rows]), (X, y))
    )
    assert_allclose(weighted.metric_, repeated.metric_, atol=1e-4)
    assert_allclose(weighted.decision_function(X), repeated.decision_function(X), atol=1e-3)
    assert np.abs(weighted.metric_ - plain.metric_).max() > 0.05
