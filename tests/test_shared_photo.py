"""Two faces of one photograph are judged against unrelated people who share one."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.frozen import FrozenEstimator

import kinlearn
from kinlearn import CalibratedPipeline, CosineClassifier, Pairs, draw_negatives
from kinlearn._cli import main
from kinlearn._pairs.photos import labelled_origins, photo_labels, share_photo

from .helpers import photo_of

ONE, TWO = "both.png#1", "both.png#2"


@pytest.fixture(scope="module")
def model():
    """The pretrained model without its bound, so that differences in log-odds can be read."""
    model = kinlearn.load_pretrained()
    model.calibration_ = model.calibration_._replace(limit=np.inf)
    return model


@pytest.fixture(autouse=True)
def photos(faces):
    first, second, third = faces.X.faces[[0, 3, 6]]
    photo_of(first, second).save("both.png")
    photo_of(first, second).resize((720, 540)).save("copy.jpg", quality=70)
    photo_of(third, second, size=(640, 400)).save("other.png")


def allowance(model, pair):
    """Return by how much the photos lower the log-odds of their bare crops."""
    bare = Pairs(model[0].transform(pair), [[0, 1]], cropped=True)
    return (model[1:].decision_function(bare) - model.decision_function([pair]))[0]


@pytest.mark.parametrize(
    ("pair", "is_shared"),
    [
        ([ONE, TWO], 1),
        ([ONE, "copy.jpg#2"], 1),
        ([ONE, "copy.jpg#1"], 0),
        ([ONE, "other.png#2"], 0),
    ],
)
def test_two_faces_of_one_photo_or_of_its_copy_score_lower(model, pair, is_shared):
    gain = model.slope_ * model.normalizer_.photo_gain
    assert gain > 0.3
    assert allowance(model, pair) == pytest.approx(is_shared * gain, abs=1e-4)


def test_portraits_against_one_backdrop_are_not_one_photo(model, faces):
    for name, face in zip("ab", faces.X.faces[[0, 3]], strict=True):
        photo_of(face, size=(1600, 1200)).save(f"{name}.png")
    assert allowance(model, ["a.png", "b.png"]) == pytest.approx(0, abs=1e-4)


def test_every_task_gives_the_same_answer_for_one_photo(model):
    (expected,) = model.decision_function([[ONE, TWO]])
    answers = [
        kinlearn.score_persons(model, [[ONE]], [[TWO]])[0],
        kinlearn.score_triples(model, [ONE], [ONE], [TWO])[0],
        kinlearn.rank_gallery(model, [ONE], [TWO])[1][0, 0],
        kinlearn.read_album(model, ["both.png"]).log_odds[0, 1],
        kinlearn.search_album(model, ONE, ["both.png"]).matches[0].log_odds,
    ]
    assert_allclose(answers, expected, atol=1e-3)


def test_a_corrected_model_allows_for_it_too(model, faces):
    corrected = kinlearn.CorrectedClassifier(FrozenEstimator(model[1:]))
    corrected.fit(*draw_negatives(model[0].transform(faces.X[faces.y == 1][:6])))
    crops = model[0].transform([[ONE, TWO]])
    shared, bare = (corrected.decision_function(X)[0] for X in (crops, np.asarray(crops)))
    assert shared < bare - 0.2


def test_the_command_says_so(capsys):
    for other, is_said in ((TWO, True), ("other.png#2", False)):
        assert main(["verify", ONE, other]) == 0
        assert ("from one photo" in capsys.readouterr().out) == is_said


def families_in_photos(n_families, seed):
    """A father, a mother and a child in one photo, and the father and the child in two others."""
    rng = np.random.default_rng(seed)
    father, mother, own, light = rng.normal(size=(4, n_families, 60))
    child = (father + mother) / 2 + own / 2**0.5
    faces = np.stack([father, mother, child, father, child], axis=1)
    faces[:, :3] += 0.7 * light[:, None]
    faces[:, 3:] += 0.7 * rng.normal(size=(n_families, 2, 60))
    photos = 3 * np.arange(n_families)[:, None] + [0, 0, 0, 1, 2]
    index = 5 * np.arange(n_families)[:, None] + np.array([[3, 4], [0, 2], [0, 1]])[:, None]
    X = Pairs(faces.reshape(-1, 60), index.reshape(-1, 2), np.arange(n_families).repeat(5))
    return X, photos.ravel(), np.repeat([1, 1, 0], n_families)


@pytest.fixture(scope="module")
def learned():
    X, photos, y = families_in_photos(400, 0)
    model = CalibratedPipeline([("cosine", CosineClassifier())], look_alikes=True)
    return model.fit(X.with_photos(photos), y)


def test_the_gain_is_learned_from_spouses_in_one_photo(learned):
    X, photos, _ = families_in_photos(500, 1)
    apart, together, spouses = learned.predict(X.with_photos(photos)).reshape(3, -1).mean(axis=1)
    assert min(apart, together) > 0.7
    assert spouses < 0.2
    assert learned.predict(X).reshape(3, -1)[2].mean() > 0.6


def test_persons_are_scored_by_their_different_photos_where_they_have_any(model, faces):
    """Without the rule, the pair in one photo would be half of the evidence."""
    from kinlearn._pairs.pairs import unpaired
    from kinlearn._scoring.templates import Persons

    names, labels = [ONE, TWO, "other.png#2"], np.array([0, 1, 1])
    persons = Persons(model.encode(unpaired(names)), labels)
    shift = model._to_different_photos(persons, np.array([[0, 1]]), pooled=True)
    bare = Pairs(model[0].transform(names), [[0, 1], [0, 2]], cropped=True)
    together, apart = model[1:].pair_similarity(bare)
    pooled_length = persons.agreement.prod() ** 0.5
    assert_allclose(shift * pooled_length, apart - (together + apart) / 2, atol=1e-4)
    plain = kinlearn.score_persons(model[1:], [bare.faces[:1]], [bare.faces[1:]])
    moved = kinlearn.score_persons(model, [names[:1]], [names[1:]]) - plain
    assert_allclose(moved, model.slope_ * shift, rtol=0.1, atol=1e-3)


def test_labels_tell_photos_apart():
    labels = np.random.default_rng(0).integers(300, size=900)
    origins = labelled_origins(labels)
    same = labels[:, None] == labels
    assert (share_photo(origins, origins, None) == same).all()
    assert (np.equal.outer(*[photo_labels(origins)] * 2) == same).all()
    assert len(set(photo_labels(np.zeros_like(origins)))) == len(labels)
    with pytest.raises(ValueError, match="one label for each of the 2 faces"):
        Pairs([[0.0], [1.0]], [[0, 1]]).with_photos([1])
