"""Searching albums: on any backend, and in bounded memory."""

import tracemalloc

import joblib
import numpy as np
import pytest
from numpy.testing import assert_allclose
from skimage.data import astronaut

from kinlearn import load_pretrained, make_verifier, score_persons, search_album
from kinlearn._faces.cache import cache
from kinlearn._tasks import scanning

from .helpers import local_dask, photo_of


@pytest.mark.parametrize("backend", ["threading", "loky", "dask"])
def test_every_backend_finds_what_one_core_finds(faces, backend, monkeypatch):
    # Scoring then starts while photos are still to be searched, as it does in a large album.
    monkeypatch.setattr(scanning, "_FACES_AT_ONCE", 6)
    for i in range(6):
        photo_of(*faces.X.faces[2 * i : 2 * i + 2]).save(f"{i}.png")
    photo_of(size=(900, 700)).save("wall.png")
    model, photos = load_pretrained(), [*(f"{i}.png" for i in range(6)), *["wall.png"] * 24]

    def search(n_jobs):
        cache.clear()
        found = search_album(model, astronaut(), photos, 5, n_jobs=n_jobs)
        return found._replace(matches={match.name: match.log_odds for match in found.matches})

    with local_dask() if backend == "dask" else joblib.parallel_config(backend):
        spread = search(2)
    alone = search(1)
    assert (spread.n_faces, list(spread.left_out)) == (alone.n_faces, ["wall.png"])
    assert alone.n_faces == 12
    assert list(spread.matches) == list(alone.matches)
    assert_allclose([*spread.matches.values()], [*alone.matches.values()], atol=1e-4)


@pytest.fixture(scope="module")
def hog_model(faces):
    return make_verifier("ssml-hog").fit(faces.X, faces.y)


def test_memory_does_not_grow_with_the_album(hog_model, monkeypatch):
    monkeypatch.setenv("KINLEARN_CACHE_MB", "0")
    crops = np.random.default_rng(0).integers(256, size=(2401, 64, 64, 3), dtype=np.uint8)

    def peak(n_photos):
        tracemalloc.start()
        found = search_album(hog_model, crops[0], crops[1 : n_photos + 1], cropped=True, n_jobs=1)
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert found.n_faces == n_photos
        return most

    assert peak(2400) - peak(800) < 0.1 * crops[:1600].nbytes


def test_a_probe_of_several_photos_scores_as_one_person(hog_model, faces):
    probe, gallery = faces.X.faces[:3], faces.X.faces[3:20]
    found = search_album(hog_model, probe, gallery, 4, cropped=True).matches
    expected = [score_persons(hog_model, [probe], [[match.crop]])[0] for match in found]
    assert len(found) == 4
    assert_allclose([match.log_odds for match in found], expected)


def test_a_match_has_the_same_crop_whether_it_was_kept_or_cut_out_again(faces, monkeypatch):
    photos, model = [photo_of(*faces.X.faces[:2]), photo_of(faces.X.faces[4])], load_pretrained()
    kept = search_album(model, astronaut(), photos).matches
    monkeypatch.setattr(scanning, "_CROPS_KEPT", 1)
    again = search_album(model, astronaut(), photos).matches
    assert len(kept) > 1
    assert_allclose([match.crop for match in kept], [match.crop for match in again])
