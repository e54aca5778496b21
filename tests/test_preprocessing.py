import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import StandardScaler

from kinlearn import Pairs
from kinlearn._solvers.pca import principal_axes
from kinlearn.features import HOG, LBP
from kinlearn.model_selection import KinshipKFold
from kinlearn.preprocessing import (
    ChannelWhitening,
    FlattenPairs,
    IntraClassWhitening,
    PerFace,
)

from .helpers import vector_pairs


def kin_differences(X, y):
    return np.subtract(*np.asarray(X)[y == 1].transpose(1, 0, 2))


@pytest.mark.parametrize("n_features", [30, 700])
def test_whitening_spans_the_pca_and_whitens_kin_differences(n_features):
    X, y = vector_pairs(100, n_features, n_children=2)
    X = X.with_faces(X.faces * np.where(np.arange(n_features) < 10, 20, 1))
    whitening = IntraClassWhitening(10, shrinkage=0)
    whitened = whitening.fit_transform(X, y)
    differences = kin_differences(whitened, y)
    assert_allclose(differences.T @ differences / len(differences), np.eye(10), atol=1e-8)
    assert_allclose(whitening.transform(X).faces, whitened.faces, atol=1e-10)
    axes = PCA(10, svd_solver="full").fit(X.faces).components_
    assert_allclose(whitening.components_ @ axes.T @ axes, whitening.components_, atol=1e-4)


def test_whitening_follows_the_amount_of_data():
    few, many = (IntraClassWhitening().fit(*vector_pairs(n, 200)) for n in (45, 900))
    assert (few.n_components_, many.n_components_) == (15, 100)
    assert few.shrinkage_ > many.shrinkage_ > 0
    assert IntraClassWhitening(50).fit(*vector_pairs(4, 200)).n_components_ == 7


def test_channel_whitening_whitens_each_cell_alike():
    X, y = vector_pairs(50, 12)
    mixed = np.random.default_rng(0).normal(size=(3, 3)) @ X.faces.reshape(-1, 3, 4)
    whitened = ChannelWhitening(3, shrinkage=0).fit_transform(
        X.with_faces(mixed.reshape(-1, 12)), y
    )
    cells = kin_differences(whitened, y).reshape(-1, 3, 4).transpose(0, 2, 1).reshape(-1, 3)
    assert_allclose(cells.T @ cells / len(cells), np.eye(3), atol=1e-8)
    with pytest.raises(ValueError, match="12 features are not 5"):
        ChannelWhitening(5).fit(X, y)


def test_per_face_counts_each_face_once_and_leaves_the_input_alone():
    X = Pairs(np.array([[0.0], [3.0], [6.0]]), [[0, 1], [0, 2], [0, 1]])
    assert PerFace(StandardScaler(copy=False)).fit(X).transformer_.mean_ == 3
    assert X.faces.ravel().tolist() == [0, 3, 6]


def test_descriptors_join_per_face_and_a_bare_union_is_refused(faces):
    joined = PerFace(make_union(LBP(), HOG())).fit_transform(faces.X)
    assert_array_equal(joined.faces[:, 3776:], HOG().transform(faces.X.faces))
    with pytest.raises(ValueError, match=r"PerFace\(make_union"):
        make_pipeline(make_union(LBP(), LBP()), IntraClassWhitening()).fit(faces.X, faces.y)


def test_flat_pairs_feed_an_ordinary_classifier():
    model = make_pipeline(FlattenPairs(), LogisticRegression())
    assert cross_val_score(model, *vector_pairs(100), cv=KinshipKFold()).mean() > 0.75


@pytest.mark.parametrize("n_faces", [600, 3000])
def test_randomised_axes_hold_nearly_all_that_exact_ones_do_in_any_order_of_the_faces(n_faces):
    rng = np.random.default_rng(0)
    faces = 1000 + rng.normal(size=(n_faces, 600)) / np.arange(1, 601) ** 0.75
    mean = faces.mean(axis=0)
    ours, shuffled = (principal_axes(rows, mean, 20) for rows in (faces, rng.permutation(faces)))
    exact = PCA(20, svd_solver="full").fit(faces).explained_variance_.sum()
    assert 0.99 * exact < np.var(faces @ ours.T, axis=0, ddof=1).sum() < 1.0001 * exact
    assert_allclose(ours.T @ ours, shuffled.T @ shuffled, atol=1e-3)
