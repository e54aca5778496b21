"""The model that ships with kinlearn."""

import runpy
import subprocess
import sys
import warnings
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from PIL import Image, ImageOps
from skimage.data import astronaut

import kinlearn
from kinlearn._models.pretrained import PRETRAINED_FILE
from kinlearn._networks.files import TunedWeights, pinned_network, pinned_path
from kinlearn.datasets import load_rfiw
from kinlearn.exceptions import LeakageWarning
from kinlearn.features import DeepFeatures
from kinlearn.preprocessing import FaceCropper, IntraClassWhitening

from .helpers import vector_pairs


@pytest.fixture(scope="module")
def model():
    return kinlearn.load_pretrained()


def test_the_file_is_small_and_holds_no_network_and_no_cohort(model):
    assert PRETRAINED_FILE.stat().st_size < 7 * 10**6
    assert not hasattr(model[-1], "cohort_")
    assert model[1].graph_.pinned_name == "sface"


def test_rounding_a_large_matrix_to_8_bits_hardly_moves_the_features():
    X, y = vector_pairs(300, 4096)
    step = IntraClassWhitening(256).fit(X, y)
    script = runpy.run_path(str(Path(__file__).parents[1] / "benchmarks" / "rounding.py"))
    script["write_rounded"](step, "step.kin")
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


def test_drawings_get_no_more_than_the_odds_that_its_families_bear_out(model, faces):
    assert 0.9 < model.predict_proba(faces.X[:8])[:, 1].max() < 0.99


@pytest.mark.parametrize("by", ["label", "folder"])
def test_a_family_that_it_was_tuned_on_is_not_scored_in_silence(model, faces, by):
    def pair(family):
        if by == "label":
            return kinlearn.Pairs(faces.X.faces[:2], [[0, 1]], [family] * 2, cropped=True)
        (folder := Path(family, "MID1")).mkdir(parents=True)
        for i in range(2):
            Image.fromarray(faces.X.faces[i]).save(folder / f"{i}.png")
        return [sorted(folder.iterdir())]

    with pytest.warns(LeakageWarning, match="learned on 1 of these families, such as F0001"):
        model.predict(pair("F0001"))
    with warnings.catch_warnings():
        warnings.simplefilter("error", LeakageWarning)
        model.predict(pair("F0007"))  # One of the validation families.


def test_tuned_weights_change_the_map_as_they_do_in_torch_and_spare_the_outputs(faces):
    torch = pytest.importorskip("torch")
    from kinlearn._networks import sface
    from kinlearn._networks.graphs import plain_model

    file, network = pinned_network("sface"), sface.sface()
    network.load_state_dict(sface.state_from(file))
    change = np.random.default_rng(0).normal(0, 0.3, 1024).astype(np.float32)
    network.conv_13.pw.bias.data += torch.tensor(change)
    (norm,) = (node for node in plain_model(file).graph.node if node.name == "conv_13_batchnorm")
    crops = FaceCropper(framing="arcface").transform(faces.X[:1])
    step = DeepFeatures("sface", mirror=False, channels=None, identity=True)
    before = step.transform(crops)
    after = step.set_params(weights=TunedWeights({norm.input[2]: change})).transform(crops)
    pixels = (torch.tensor(crops.faces).permute(0, 3, 1, 2) - 127.5) / 128
    assert_allclose(after.faces, network(pixels).detach().flatten(1), atol=2e-3)
    assert np.abs(after.faces - before.faces).max() > 0.05
    assert_allclose(after._extras["untuned"], before.faces, atol=1e-4)
    assert_allclose(after._extras["outputs"], before._extras["outputs"], atol=1e-4)


def test_it_scores_without_torch():
    code = (
        "import sys, kinlearn; from skimage.data import astronaut, camera; "
        "kinlearn.load_pretrained().predict([[astronaut(), camera()]]); "
        "sys.exit('torch' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_the_recipe_takes_another_network(faces):
    step = kinlearn.make_verifier("ssml-face").set_params(
        deepfeatures__network=pinned_path("sface")
    )
    assert step[:2].transform(faces.X[:1]).shape == (1, 2, 128)
