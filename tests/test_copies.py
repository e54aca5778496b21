"""One picture under two names is one family."""

import io
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from kinlearn import Pairs
from kinlearn._faces import copies
from kinlearn._pairs.pairs import unpaired
from kinlearn.datasets import load_pairs
from kinlearn.model_selection import KinshipKFold

from .helpers import assert_families_apart, link, photo_of


def saved_again(face, size=64):
    file = io.BytesIO()
    Image.fromarray(face).resize((size, size)).save(file, "JPEG", quality=85)
    return Image.open(file)


def test_copied_linked_and_saved_photos_join_their_families(faces):
    for i, face in enumerate(faces.X.faces[:60]):
        Path(f"all/{i // 2:02}").mkdir(parents=True, exist_ok=True)
        Image.fromarray(face).save(f"all/{i // 2:02}/{i % 2}.png")
    shutil.copy("all/00/0.png", "all/01/copy.png")
    link("all/03/link.png", "../02/0.png")
    saved_again(faces.X.faces[8], size=100).save("all/05/again.jpg")
    with pytest.warns(UserWarning, match="3 families share a picture"):
        data = load_pairs("all")
    family = {Path(p).parent.name: f for p, f in zip(data.paths, data.X.families, strict=True)}
    assert [family[f"0{i}"] == family[f"0{i + 1}"] for i in (0, 2, 4, 6)] == [True] * 3 + [False]
    assert_families_apart(data.X, data.cv)


@pytest.mark.parametrize("as_vectors", [False, True])
def test_a_splitter_keeps_copies_on_one_side(faces, as_vectors):
    first = faces.X.faces[:40]
    second = first if as_vectors else [np.asarray(saved_again(face)) for face in first]
    both = np.concatenate([first, second])
    X = Pairs(both[:, 32, :, 0] if as_vectors else both, np.arange(80).reshape(-1, 2))
    for train, test in KinshipKFold(shuffle=True, random_state=0).split(X):
        assert not set(train % 20) & set(test % 20)


def test_the_search_in_cells_finds_what_comparing_all_does(faces, monkeypatch):
    both = unpaired([*faces.X.faces, *map(saved_again, faces.X.faces[:50])])
    expected = [[i, 160 + i] for i in range(50)]
    assert copies.find_copies(both).tolist() == expected
    monkeypatch.setattr(copies, "_ALL_AT_ONCE", 0)
    monkeypatch.setattr(copies, "_CELL", 16)
    assert copies.find_copies(both).tolist() == expected


def test_a_shared_backdrop_or_a_blank_is_no_copy(faces):
    studio = [photo_of(face) for face in faces.X.faces[:12]]
    blanks = [Image.new("RGB", (64, 64), "white")] * 2
    assert not len(copies.find_copies(unpaired([*studio, *blanks, *faces.X.faces[12:60]])))
