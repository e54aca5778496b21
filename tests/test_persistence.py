import json
import pickle
import zipfile
from pathlib import Path

import numpy as np
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import loguniform
from sklearn.calibration import CalibratedClassifierCV
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import GridSearchCV, RandomizedSearchCV, TunedThresholdClassifierCV
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import FunctionTransformer, StandardScaler

import kinlearn
from kinlearn import CosineClassifier, SSMLClassifier
from kinlearn._models.classes import known_class
from kinlearn._models.file import is_model_file
from kinlearn._networks import files
from kinlearn._utils.stored import Stored
from kinlearn.features import HOG, ColorStatistics
from kinlearn.model_selection import KinshipKFold
from kinlearn.preprocessing import ChannelWhitening, FaceCropper, IntraClassWhitening, PerFace

from .helpers import fixture_photos, needs_torch, vector_pairs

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


def test_a_version_1_file_from_the_command_scores_whole_photos_as_it_did():
    """``kinlearn train`` wrote it, from photos of synthetic faces."""
    with np.load(DATA / "v1-expected.npz") as expected:
        photos = fixture_photos(expected["faces"])
    scores = kinlearn.load(DATA / "v1-train.kin").decision_function(photos)
    assert_allclose(scores, [0.0857655, -1.98690136, 1.538814, 3.75498276], atol=1e-3)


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
    rewrite(file, b'"format": 4', b'"format": 5')
    with pytest.raises(ValueError, match=r"version 5, newer .* Upgrade"):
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


def manifest_of(file):
    with np.load(file) as archive:
        return json.loads(archive["manifest"].tobytes())


def reloaded(model, **kwargs):
    kinlearn.save(model, "model.kin")
    return kinlearn.load("model.kin", **kwargs)


def test_the_manifest_has_library_versions(file):
    versions = manifest_of(file)["libraries"]
    assert versions["kinlearn"] == kinlearn.__version__
    assert versions["sklearn"] == sklearn.__version__


def test_a_model_file_is_known_by_its_content(file):
    with zipfile.ZipFile("list.kin", "w") as workbook:
        workbook.writestr("[Content_Types].xml", "<Types/>")
    np.savez("arrays.npz", manifest=np.arange(3))
    Path("cut short.jpg").write_bytes(file.read_bytes()[:600])
    assert all(map(is_model_file, [file, DATA / "v1-ssml.kin", "cut short.jpg"]))
    assert not any(map(is_model_file, ["list.kin", "arrays.npz", ".", "absent.kin"]))


def test_a_missing_parameter_does_not_get_todays_default(file):
    rewrite(file, b'["normalize", true], ', b"")
    with pytest.raises(ValueError, match="CosineClassifier lacks normalize"):
        kinlearn.load(file)


@pytest.mark.parametrize(
    "model",
    [
        CosineClassifier(normalize=True),
        kinlearn.NRMLClassifier(4),
        kinlearn.SSMLClassifierCV(cv=2),
        kinlearn.FusionClassifier([("cosine", CosineClassifier())]),
        IntraClassWhitening(),
        ChannelWhitening(2),
        PerFace(StandardScaler()),
    ],
    ids=lambda model: type(model).__name__,
)
def test_an_estimator_declares_all_that_it_fits(model):
    model.fit(*vector_pairs())
    assert isinstance(model, Stored)
    assert vars(reloaded(model)).keys() == vars(model).keys()


FOLDS = KinshipKFold(2, shuffle=True, random_state=np.random.RandomState(0))
GRID = [{"gamma": [0.1, 1.0]}, {"identity_weight": ["auto", 2.0]}]


@pytest.mark.parametrize(
    "model",
    [
        CalibratedClassifierCV(SSMLClassifier(), cv=FOLDS, ensemble=False),
        CalibratedClassifierCV(SSMLClassifier(), cv=FOLDS, method="isotonic"),
        CalibratedClassifierCV(FrozenEstimator(SSMLClassifier().fit(*vector_pairs(seed=2)))),
        TunedThresholdClassifierCV(SSMLClassifier(), cv=FOLDS),
        GridSearchCV(SSMLClassifier(), GRID, cv=FOLDS),
        GridSearchCV(SSMLClassifier(), GRID, cv=FOLDS, scoring=["roc_auc", "f1"], refit="f1"),
        RandomizedSearchCV(
            SSMLClassifier(), {"gamma": loguniform(0.1, 1)}, n_iter=2, cv=FOLDS, random_state=0
        ),
    ],
    ids=lambda model: type(model).__name__,
)
def test_scikit_learns_wrappers_are_stored_whole(model):
    X, y = vector_pairs(seed=1)
    copy = reloaded(model.fit(*vector_pairs()))
    assert_array_equal(copy.predict_proba(X), model.predict_proba(X))
    assert_array_equal(copy.predict(X), model.predict(X))
    assert copy.score(X, y) == model.score(X, y)
    for name, column in getattr(model, "cv_results_", {}).items():
        assert np.ma.array(copy.cv_results_[name]).tolist() == np.ma.array(column).tolist()
    assert_array_equal(copy.fit(X, y).predict_proba(X), model.fit(X, y).predict_proba(X))


def test_a_file_holds_no_path_or_name(faces):
    cropper = FaceCropper(eyes={"Ann Smith.jpg": (1, 2, 3, 4)})
    steps = make_pipeline(HOG(), IntraClassWhitening(), CosineClassifier(), memory="Smith's cache")
    model = make_pipeline(cropper, steps.fit(faces.X, faces.y))
    search = GridSearchCV(model, {"facecropper__eyes": [cropper.eyes]})
    kinlearn.save(make_pipeline(search, steps), "model.kin")
    assert b"Smith" not in Path("model.kin").read_bytes()
    assert cropper.eyes


def test_a_pipeline_of_ours_keeps_its_class(monkeypatch):
    class Verifier(sklearn.pipeline.Pipeline):
        pass

    monkeypatch.setattr(kinlearn.features, "Verifier", Verifier, raising=False)
    monkeypatch.setattr("kinlearn._models.tree.known_class", known_class.__wrapped__)
    model = Verifier([("cosine", CosineClassifier())]).fit(*vector_pairs())
    assert type(reloaded(model)) is Verifier


def test_a_network_is_held_once_or_named_by_its_hash(monkeypatch):
    content = np.random.default_rng(0).bytes(50_000)
    network = files.NetworkFile.of(content)
    pin = files.PINS["sface"]._replace(sha256=network.sha256, local_name="network.onnx")
    monkeypatch.setitem(files.PINS, "sface", pin)
    monkeypatch.setenv(files.FOLDER_VARIABLE, ".")
    model = CosineClassifier(normalize=[network, files.NetworkFile.of(content)])
    model.classes_ = np.arange(2)

    assert [held.content for held in reloaded(model).normalize] == [content, content]
    assert Path("model.kin").read_bytes().count(content) == 1
    kinlearn.save(model, "model.kin", include_pinned=False)
    assert content not in Path("model.kin").read_bytes()
    Path("network.onnx").write_bytes(content)
    assert kinlearn.load("model.kin").normalize[0].content == content
    Path("network.onnx").write_bytes(b"another")
    with pytest.raises(OSError, match=r"network\.onnx is damaged, or is another version"):
        kinlearn.load("model.kin")


@needs_torch
@pytest.mark.parametrize("seed", [None, np.int64(3), np.random.RandomState(3)], ids=type)
def test_dsmm_is_stored_with_any_random_state_and_without_its_folder(seed):
    X, y = vector_pairs()
    net = kinlearn.DSMMClassifier(max_epochs=1, random_state=seed, checkpoint="Smith", device="cpu")
    copy = reloaded(FrozenEstimator(net.fit(X, y))).estimator
    assert_array_equal(copy.decision_function(X), net.decision_function(X))
    assert (copy.checkpoint, copy.device) == (None, "auto")
    assert b"Smith" not in Path("model.kin").read_bytes()


@needs_torch
def test_a_users_torch_modules_are_stored_as_weights(faces):
    from torch import nn

    def modules(activation=nn.ReLU):
        return [
            nn.Conv2d(3, 4, 3),
            nn.Conv2d(3, 4, 3, 2),
            nn.Sequential(nn.Linear(64, 8), activation()),
        ]

    _, network, backbone = modules()
    net = kinlearn.DSMMClassifier(module__backbone=backbone, max_epochs=1)
    model = make_pipeline(kinlearn.features.DeepFeatures(network), net).fit(faces.X, faces.y)
    copy = reloaded(model, modules=modules())
    assert_array_equal(copy.decision_function(faces.X), model.decision_function(faces.X))
    with pytest.raises(ValueError, match=r"^This model .* a Conv2d, .* modules=module"):
        kinlearn.load("model.kin")
    with pytest.raises(ValueError, match=r"a Sequential, .* other layers or shapes"):
        kinlearn.load("model.kin", modules=modules(nn.Tanh))
