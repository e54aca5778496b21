from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy.io import savemat

from kinlearn import CosineClassifier
from kinlearn.datasets import load_pairs, with_embeddings
from kinlearn.evaluation import audit_shortcuts, evaluate

from .helpers import write_faces

NAMES = ["lee/son.jpg", "kim/mum.jpg", "unused.jpg", "kim/son.jpg"]
VECTORS = np.arange(12.0).reshape(4, 3)


@pytest.fixture
def data():
    Path("list.csv").write_text("kim/mum.jpg,kim/son.jpg,1\nkim/mum.jpg,lee/son.jpg,0")
    return load_pairs("list.csv")


def saved(name, **arrays):
    savemat(name, arrays) if name.endswith(".mat") else np.savez(name, **arrays)
    return name


@pytest.mark.parametrize(
    "source",
    [
        lambda: saved("e.npz", **dict(zip(NAMES, VECTORS, strict=True))),
        lambda: saved("e.npz", features=VECTORS, files=NAMES),
        lambda: saved("e.mat", names=np.array(NAMES, dtype=object), X=VECTORS.T),
        lambda: saved("e.mat", names=NAMES, X=VECTORS),
        lambda: pd.DataFrame(VECTORS, NAMES),
        lambda: pd.DataFrame(VECTORS).assign(file=NAMES),
        lambda: pd.DataFrame({"file": NAMES, "embedding": list(VECTORS)}),
        lambda: {"names": ["D:\\run\\" + n.replace("/", "\\") for n in NAMES], "X": VECTORS},
        lambda: {Path(name[:-4]): vector for name, vector in zip(NAMES, VECTORS, strict=True)},
    ],
)
def test_vectors_meet_their_files_in_every_form(data, source):
    assert_array_equal(np.asarray(with_embeddings(data, source()).X), VECTORS[[[1, 3], [1, 0]]])


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (["park/son.jpg", *NAMES[1:]], r"1 of 3 faces have no embedding: .*lee.son\.jpg"),
        (["son.jpg", "mum.jpg", "a", "b"], r"'son\.jpg' fits .*kim.son\.jpg, .*lee.son\.jpg"),
        (["kim/son.jpg", *NAMES[1:]], "twice"),
    ],
)
def test_missing_and_ambiguous_names_are_listed(data, names, message):
    with pytest.raises(ValueError, match=message):
        with_embeddings(data, pd.DataFrame(VECTORS, names))


def test_the_folds_and_the_audit_stay(faces):
    names = write_faces(faces, Path("."))
    rows = (f"{names[a]},{names[b]},{y}" for (a, b), y in zip(faces.X.index, faces.y, strict=True))
    Path("list.csv").write_text("\n".join(rows))
    images = load_pairs("list.csv")
    data = with_embeddings(images, dict(zip(names, faces.X.faces[:, 32, :, 0], strict=True)))
    audit = audit_shortcuts(data, CosineClassifier())
    assert_array_equal(audit.color.scores, audit_shortcuts(images).color.scores)
    assert_array_equal(audit.model.scores, evaluate(CosineClassifier(), data).scores)
    assert_array_equal(audit.model.fold, images.fold)
