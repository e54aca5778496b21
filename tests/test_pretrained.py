"""The model that ships with kinlearn."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from PIL import Image, ImageOps
from skimage.data import astronaut

import kinlearn
from kinlearn._models.file import write
from kinlearn._models.pretrained import PRETRAINED_FILE
from kinlearn._models.tree import Encoder
from kinlearn.datasets import load_rfiw
from kinlearn.preprocessing import IntraClassWhitening

from .helpers import vector_pairs


@pytest.fixture(scope="module")
def model():
    return kinlearn.load_pretrained()


def test_the_file_is_small_and_holds_no_network_and_no_cohort(model):
    assert PRETRAINED_FILE.stat().st_size < 5 * 10**6
    assert not hasattr(model[-1], "cohort_")
    assert model[1].graph_.pinned_name == "sface"


def test_rounding_a_large_matrix_to_8_bits_hardly_moves_the_features():
    X, y = vector_pairs(300, 4096)
    step = IntraClassWhitening(256).fit(X, y)
    write(step, "step.kin", Encoder(rounding=True), include_pinned=False)
    exact, rounded = (s.transform(X).faces for s in (step, kinlearn.load("step.kin")))
    assert 0 < np.linalg.norm(rounded - exact) < 0.02 * np.linalg.norm(exact)


def test_one_face_scores_alike_however_it_is_framed(model, faces):
    whole = Image.fromarray(astronaut())
    forms = [whole, whole.crop((149, 35, 299, 215)).resize((400, 480)), whole.rotate(90)]
    scores = [model.decision_function([[f, other] for other in faces.X.faces[:12]]) for f in forms]
    assert_allclose(scores[1:], [scores[0]] * 2, atol=0.4 * np.std(scores[0]))


def test_validation_faces_are_told_apart_and_sepia_makes_no_relatives(model):
    try:
        data = load_rfiw("validation")
    except FileNotFoundError as error:
        pytest.skip(str(error))
    X, kin = model[0].transform(data.X[:160]), data.y[:160] == 1
    assert np.mean(model[1:].predict(X) == kin) > 0.66
    grey = (Image.fromarray(face).convert("L") for face in X[~kin].faces)
    sepia = X[~kin].with_faces([ImageOps.colorize(face, "#301800", "#ffeecc") for face in grey])
    assert model[1:].predict(sepia).mean() < 0.35
