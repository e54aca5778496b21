import os
import pickle
import sqlite3
from contextlib import closing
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

from .helpers import on_posix


@pytest.fixture
def described(monkeypatch):
    """Turn the cache on, and count the faces that HOG computes."""
    counts, describe = [], HOG._describe
    monkeypatch.setenv("KINLEARN_CACHE_DIR", "kept")
    monkeypatch.setattr(HOG, "_describe", lambda s, x: counts.append(len(x)) or describe(s, x))
    cache.clear()
    return counts


def database():
    (file,) = filter(Path.is_file, Path("kept").rglob("*"))
    return file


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
    images[0] //= 2
    assert computed(HOG())[1] == 1
    assert computed(HOG(signed=False))[1] == 10
    monkeypatch.setattr(disk, "ALGORITHMS", disk.ALGORITHMS + 1)
    assert computed(HOG())[1] == 10


def test_the_folder_is_bounded(faces, described, monkeypatch):
    monkeypatch.setenv("KINLEARN_CACHE_DIR_MB", "1")
    for focus in range(6):
        HOG(focus=focus).transform(faces.X)  # 11 MB in all.
    assert 2**19 < database().stat().st_size <= 2**20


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


@on_posix
def test_faces_are_private_in_a_folder_that_others_can_read(faces, described):
    Path("kept").mkdir(0o755)
    HOG().transform(faces.X.faces[:2])
    database().parent.chmod(0o755)
    HOG().transform(faces.X.faces[2:4])
    assert [path.stat().st_mode & 0o077 for path in (database(), database().parent)] == [0, 0]


def test_a_row_that_was_changed_is_computed_again_and_never_unpickled(faces, described):
    expected = HOG().transform(faces.X.faces[:3])
    with closing(sqlite3.connect(database())) as store, store:
        store.execute("UPDATE rows SET content = ?", [pickle.dumps(expected[0] + 1)])
    cache.clear()
    assert_array_equal(HOG().transform(faces.X.faces[:3]), expected)
    assert sum(described) == 6


@pytest.mark.parametrize("harm", ["corrupt", "not a folder", "full"])
def test_a_broken_cache_costs_one_note_and_never_the_answer(faces, described, monkeypatch, harm):
    expected = HOG().transform(faces.X.faces[:3])
    if harm == "corrupt":
        database().write_bytes(b"junk" * 999)
    elif harm == "full":
        monkeypatch.setattr(disk, "_SETTING_UP", "PRAGMA max_page_count = 1")
    else:
        monkeypatch.setenv("KINLEARN_CACHE_DIR", str(database()))
    cache.clear()
    with pytest.warns(UserWarning, match="without the cache") as notes:
        found = [HOG().transform(faces.X.faces[:n]) for n in (10, 20)]
    assert len(notes) == 1
    assert_array_equal(found[1][:3], expected)
