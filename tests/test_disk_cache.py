import os
from pathlib import Path

import numpy as np
import pytest
from joblib import parallel_config
from numpy.testing import assert_array_equal
from PIL import Image
from skimage.data import astronaut

from kinlearn._faces import disk
from kinlearn._faces.cache import cache
from kinlearn._faces.cropping import Cropping
from kinlearn.features import HOG
from kinlearn.preprocessing import FaceCropper


@pytest.fixture
def described(monkeypatch):
    """Turn the cache on, and count the faces that HOG computes."""
    counts, describe = [], HOG._describe
    monkeypatch.setenv("KINLEARN_CACHE_DIR", "kept")
    monkeypatch.setattr(HOG, "_describe", lambda s, x: counts.append(len(x)) or describe(s, x))
    cache.clear()
    return counts


def test_nothing_is_written_until_a_folder_is_named(faces, monkeypatch):
    monkeypatch.delenv("KINLEARN_CACHE_DIR", raising=False)
    HOG(focus=0.123).transform(faces.X)
    assert not os.listdir()
    assert not list(disk.read_rows(["anything"]))


def test_a_later_run_computes_only_what_has_changed(faces, described, monkeypatch):
    images = faces.X.faces[:10].copy()
    expected = HOG().transform(images)

    def computed(step):
        cache.clear()
        described.clear()
        return step.transform(images), sum(described)

    again, count = computed(HOG())
    assert_array_equal(again, expected)
    assert count == 0
    assert os.stat("kept").st_mode & 0o077 == 0
    images[0] //= 2
    assert computed(HOG())[1] == 1
    assert computed(HOG(signed=False))[1] == 10
    monkeypatch.setattr(disk, "ALGORITHMS", disk.ALGORITHMS + 1)
    assert computed(HOG())[1] == 10


def test_the_folder_is_bounded(faces, described, monkeypatch):
    monkeypatch.setenv("KINLEARN_CACHE_DIR_MB", "1")
    for focus in range(6):
        HOG(focus=focus).transform(faces.X)  # 11 MB in all.
    disk._store().close()  # This folds the database's journal into it.
    assert 2**19 < sum(file.stat().st_size for file in Path("kept").iterdir()) <= 2**20


def test_an_album_is_not_searched_for_faces_twice(described, monkeypatch):
    Image.fromarray(astronaut()).save("a.png")
    with parallel_config("threading"):
        (first,) = FaceCropper().all_faces(["a.png"])
        with monkeypatch.context() as patch:
            patch.delattr(Cropping, "every_face")
            (second,) = FaceCropper().all_faces(["a.png"])
    assert_array_equal(first.crop, second.crop)
    Image.fromarray(np.zeros_like(astronaut())).save("a.png")
    assert next(FaceCropper().all_faces(["a.png"])).crop is None
