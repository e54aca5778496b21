import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from skimage.data import astronaut
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import StandardScaler

from kinlearn import Pairs
from kinlearn.features import HOG, LBP
from kinlearn.model_selection import KinshipKFold
from kinlearn.preprocessing import (
    ChannelWhitening,
    FaceCropper,
    FlattenPairs,
    IntraClassWhitening,
    PerFace,
)

from .helpers import photo_of, vector_pairs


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
    with pytest.raises(ValueError, match=r"shape|dimensions"):
        make_pipeline(make_union(LBP(), LBP()), IntraClassWhitening()).fit(faces.X, faces.y)


def test_flat_pairs_feed_an_ordinary_classifier():
    model = make_pipeline(FlattenPairs(), LogisticRegression())
    assert cross_val_score(model, *vector_pairs(100), cv=KinshipKFold()).mean() > 0.75


ASTRONAUT_EYES = np.array([203.5, 101, 247, 104])


@pytest.mark.parametrize("degrees", [0, 20, -25])
def test_the_detector_finds_one_face_and_its_eyes(degrees):
    (eyes,) = FaceCropper().find_eyes(Image.fromarray(astronaut()).rotate(degrees))
    x, y = ASTRONAUT_EYES.reshape(2, 2).T - 256
    turned = (x + 1j * y) * np.exp(-1j * np.radians(degrees))
    assert_allclose(eyes, np.column_stack([turned.real, turned.imag]).ravel() + 256, atol=8)


@pytest.mark.parametrize("eyes", [(100, 150, 160, 120), (300, 200, 500, 260), (10, 12, 40, 12)])
def test_given_eyes_land_where_kinfacew_has_them(eyes):
    y, x = np.indices((400, 600)) + 0.5
    radius = np.hypot(eyes[2] - eyes[0], eyes[3] - eyes[1]) / 8
    dots = [np.hypot(x - a, y - b) < radius for a, b in np.reshape(eyes, (2, 2))]
    Image.fromarray(255 * np.uint8(np.dstack([*dots, 0 * x]))).save("dots.png")
    crop = FaceCropper(eyes={"./dots.png": eyes}).transform("dots.png")[0]
    centres = [np.argwhere(crop[..., i] > 127).mean(axis=0) + 0.5 for i in (0, 1)]
    assert_allclose(centres, [[21, 18.25], [21, 45.75]], atol=0.6)


def test_the_cropper_names_photos_that_it_cannot_decide(faces):
    photo_of().save("wall.png")
    photo_of(*faces.X.faces[:2]).save("two.png")
    with pytest.raises(ValueError, match=r"wall.png .* no face.*two.png .* 2 faces of similar"):
        FaceCropper(keep_crops=True).transform([["wall.png", "two.png"]])
    with pytest.raises(ValueError, match=r"wall.png .* cannot have eyes"):
        FaceCropper(eyes={"wall.png": (900, 1, 950, 1)}).transform("wall.png")


def test_a_small_face_in_the_background_is_passed_over(faces):
    photo = photo_of(faces.X.faces[0], width=160)
    alone = FaceCropper().transform(photo)
    photo.paste(Image.fromarray(faces.X.faces[2]), (350, 200))
    assert len(FaceCropper().find_eyes(photo)) == 2
    assert_allclose(FaceCropper().transform(photo), alone, atol=20)


def test_crops_can_be_kept(faces):
    assert_array_equal(FaceCropper(keep_crops=True).transform(faces.X).faces, faces.X.faces)
