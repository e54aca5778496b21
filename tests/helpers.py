import os
from contextlib import contextmanager
from pathlib import Path

import joblib
import numpy as np
import pytest
from PIL import Image
from scipy.special import expit
from skimage.data import astronaut

from kinlearn import Pairs, draw_negatives
from kinlearn._utils.extras import has_extra
from kinlearn.evaluation import Evaluation

needs_torch = pytest.mark.skipif(not has_extra("torch"), reason="needs the extra 'torch'")
needs_plot = pytest.mark.skipif(not has_extra("plot"), reason="needs the extra 'plot'")
on_posix = pytest.mark.skipif(os.name != "posix", reason="needs pipes, signals or permission bits")


def link(path, target):
    """Make a symbolic link, or skip the test where that takes a privilege, as on Windows."""
    try:
        Path(path).symlink_to(target)
    except OSError as error:
        pytest.skip(f"needs symbolic links: {error}")


@contextmanager
def local_dask():
    """Send joblib's work to two Dask workers on this machine, and check that they got some."""
    from distributed import Client

    cluster = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None}
    with Client(host="127.0.0.1", **cluster) as client, joblib.parallel_config("dask"):
        yield
        assert sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values()) > 2


def vector_pairs(n_families=60, n_features=8, n_children=1, heritable=None, seed=0, noise=0.7):
    """Kin share the first ``heritable`` features. Returns Pairs without families, and y."""
    rng = np.random.default_rng(seed)
    size = 1 + n_children
    faces = noise * rng.normal(size=(n_families, size, n_features))
    faces[..., :heritable] += rng.normal(size=(n_families, 1, n_features))[..., :heritable]
    children = np.flatnonzero(np.arange(n_families * size) % size)
    index = np.column_stack([children // size * size, children])
    return draw_negatives(Pairs(faces.reshape(-1, n_features), index), random_state=seed)


def write_faces(data, folder, suffix=".png"):
    """Write a data set's faces, and return their names."""
    folder.mkdir(parents=True, exist_ok=True)
    names = [f"face {i}{suffix}" for i in range(len(data.X.faces))]
    for name, face in zip(names, data.X.faces, strict=True):
        Image.fromarray(face).save(folder / name)
    return names


def photo_of(*faces, size=(480, 360), width=110):
    """Paste drawn faces side by side on a wall."""
    photo = Image.new("RGB", size, (120, 130, 140))
    for i, face in enumerate(faces):
        photo.paste(Image.fromarray(face).resize((width, width)), (60 + i * (width + 40), 100))
    return photo


def assert_families_apart(X, splits):
    assert len(splits) > 0
    for train, test in splits:
        assert len(train) > 0
        assert len(test) > 0
        assert not set(X[train].families) & set(X[test].families)


def result_of(kin, scores, families=None, relation="all"):
    n = len(kin)
    families = np.arange(2 * n).reshape(-1, 2) if families is None else families
    relation = np.broadcast_to(relation, n)
    return Evaluation(
        np.arange(n),
        kin,
        scores > 0,
        scores,
        expit(scores),
        relation,
        np.ones(n, int),
        families,
        "",
    )


def fixture_photos(faces):
    """Pairs of whole photos and crops, on which the stored models' scores were recorded."""
    first, second = (photo_of(face) for face in faces[0])
    return [[first, second], [astronaut(), second], [astronaut(), faces[1, 0]], list(faces[2])]
