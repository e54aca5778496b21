import json
import pickle
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import FunctionTransformer, StandardScaler

import kinlearn
from kinlearn import CosineClassifier
from kinlearn.features import HOG, ColorStatistics
from kinlearn.preprocessing import PerFace

from .helpers import needs_torch, vector_pairs

DATA = Path(__file__).parent / "data"


@pytest.fixture
def file():
    kinlearn.save(CosineClassifier(normalize=True).fit(*vector_pairs()), "model.kin")
    return Path("model.kin")


def rewrite(file, old, new):
    with np.load(file) as archive:
        arrays = dict(archive)
    assert old in arrays["manifest"].tobytes()
    arrays["manifest"] = np.frombuffer(arrays["manifest"].tobytes().replace(old, new), np.uint8)
    with file.open("wb") as stream:
        np.savez(stream, **arrays)


@pytest.mark.parametrize("name", ["ssml", pytest.param("fusion", marks=needs_torch)])
def test_version_1_files_score_as_when_they_were_written(name):
    """The models were trained on synthetic faces, of which ``faces`` holds six pairs more."""
    with np.load(DATA / "v1-expected.npz") as expected:
        scores = kinlearn.load(DATA / f"v1-{name}.kin").decision_function(expected["faces"])
        assert_allclose(scores, expected[name], atol=1e-3)


def test_plain_scikit_learn_steps_are_stored_too(faces):
    steps = PerFace(make_pipeline(make_union(HOG(), ColorStatistics()), StandardScaler()))
    model = make_pipeline(steps, CosineClassifier()).fit(faces.X, faces.y)
    kinlearn.save(model, "model.kin")
    assert_allclose(kinlearn.load("model.kin").predict_proba(faces.X), model.predict_proba(faces.X))


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"",
        lambda data: data[:-100],
        lambda data: data[:-600] + bytes([data[-600] ^ 1]) + data[-599:],
        lambda data: pickle.dumps(CosineClassifier()),
    ],
)
def test_a_damaged_file_is_refused(file, damage):
    file.write_bytes(damage(file.read_bytes()))
    with pytest.raises(ValueError, match="damaged or not a kinlearn model"):
        kinlearn.load(file)


def test_a_newer_file_asks_for_an_upgrade(file):
    rewrite(file, b'"format": 1', b'"format": 2')
    with pytest.raises(ValueError, match=r"version 2, newer .* Upgrade"):
        kinlearn.load(file)


@pytest.mark.parametrize("name", ["pathlib.Path", "save", "datasets"])
def test_a_file_can_name_estimators_only(file, name):
    rewrite(file, b'"CosineClassifier"', json.dumps(name).encode())
    with pytest.raises(ValueError, match="not a known estimator"):
        kinlearn.load(file)


def test_a_failed_save_keeps_the_old_file(file, monkeypatch):
    before, data = file.read_bytes(), vector_pairs()
    with pytest.raises(NotFittedError):
        kinlearn.save(CosineClassifier(), file)
    with pytest.raises(TypeError, match="cannot be stored without code"):
        kinlearn.save(PerFace(FunctionTransformer(lambda x: x)).fit(*data), file)

    def fill_the_disk(stream, **_):
        stream.write(b"half")
        raise OSError("No space left")

    monkeypatch.setattr(np, "savez", fill_the_disk)
    with pytest.raises(OSError, match="No space"):
        kinlearn.save(CosineClassifier().fit(*data), file)
    assert file.read_bytes() == before
    assert list(Path().iterdir()) == [file]
