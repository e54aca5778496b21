"""The benchmark loaders, on generated trees and, where they are present, on the real sets."""

import shutil
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image
from scipy.io import savemat

from kinlearn import make_verifier
from kinlearn.datasets import (
    _kinfacew,
    fetch_kinfacew,
    load_cornell,
    load_fiw,
    load_tskinface,
    make_kin_faces,
)
from kinlearn.evaluation import audit_shortcuts, evaluate
from kinlearn.model_selection import KinshipKFold

from .helpers import assert_families_apart

RNG = np.random.default_rng(0)


def write_image(path, pixels=None):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(
        RNG.integers(256, size=(64, 64, 3), dtype=np.uint8) if pixels is None else pixels
    ).save(path)


@pytest.fixture
def kinfacew_zip(tmp_path):
    root = tmp_path / "source" / "KinFaceW-I"
    (root / "meta_data").mkdir(parents=True)
    for relation, folder in _kinfacew._FOLDERS.items():
        rows = []
        for i in range(10):
            parent, child, other = (
                f"{relation}_{n:03}_{r}.jpg" for n, r in [(i, 1), (i, 2), (i ^ 1, 2)]
            )
            rows += [(i // 2 + 1, 1, parent, child), (i // 2 + 1, 0, parent, other)]
            for name in (parent, child):
                write_image(root / "images" / folder / name)
        savemat(
            root / "meta_data" / f"{relation}_pairs.mat", {"pairs": np.array(rows, dtype=object)}
        )
    return Path(shutil.make_archive(root, "zip", root.parent, root.name))


@pytest.fixture
def site(kinfacew_zip, monkeypatch):
    class Handler(BaseHTTPRequestHandler):
        body, status, missing = kinfacew_zip.read_bytes(), 200, 0

        def do_GET(self):
            self.send_response(self.status if self.path == "/dataset/KinFaceW-I.zip" else 404)
            self.send_header("Content-Length", len(self.body))
            self.end_headers()
            self.wfile.write(self.body[: len(self.body) - self.missing])

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        monkeypatch.setattr(_kinfacew, "PAGE", f"http://127.0.0.1:{server.server_port}")
        yield Handler
        server.shutdown()


def test_kinfacew_downloads_once_and_shows_the_terms(site, capsys):
    data = fetch_kinfacew("I", data_home="home")
    assert "non-commercial" in capsys.readouterr().err
    assert data.X.shape == (80, 2, 64, 64, 3)
    assert_families_apart(data.X, data.cv)
    site.status = 500
    sons = fetch_kinfacew("I", "fs", data_home="home")
    assert_array_equal(np.asarray(sons.X), np.asarray(data.X[data.relation == "fs"]))
    assert [Path(p).name for p in sons.paths[sons.X.index[1]]] == ["fs_000_1.jpg", "fs_001_2.jpg"]


@pytest.mark.parametrize(
    ("name", "value"), [("status", 500), ("missing", 999), ("body", b"<html>")]
)
def test_a_failed_download_leaves_nothing_and_says_what_to_do(site, name, value):
    setattr(site, name, value)
    with pytest.raises(OSError, match=r"Get KinFaceW-I\.zip from .* as .*home"):
        fetch_kinfacew("I", data_home="home")
    assert not list(Path("home").iterdir())


def test_a_zip_in_the_data_home_is_used_and_checked(kinfacew_zip, monkeypatch):
    home = Path("home").absolute()
    monkeypatch.setenv("KINLEARN_DATA", str(home))
    with pytest.raises(FileNotFoundError, match="not found"):
        fetch_kinfacew("I", download_if_missing=False)
    home.mkdir()
    shutil.copy(kinfacew_zip, home)
    assert len(fetch_kinfacew("I", download_if_missing=False).y) == 80
    next(kinfacew_zip.parent.rglob("*.jpg")).unlink()
    shutil.make_archive(home / "KinFaceW-II", "zip", kinfacew_zip.with_suffix(""))
    with pytest.raises(OSError, match="1 of 80 images"):
        fetch_kinfacew("II", download_if_missing=False)
    assert not (home / "KinFaceW-II").exists()


def test_tskinface_keeps_a_family_with_two_children_out_of_training():
    root = Path("TSKinFace_Data/TSKinFace_cropped")
    for kind, count in {"FMD": 10, "FMS": 16, "FMSD": 12}.items():
        for i in range(count):
            for role in kind:
                write_image(root / kind / f"{kind}-{i + 1}-{role}.jpg")
    shutil.copy(root / "FMD/FMD-1-F.jpg", root / "FMD/FMD-2-F.jpg")
    data = load_tskinface(data_home=".")
    assert len(set(data.X.families)) == 37
    assert np.bincount(data.fold[(data.relation == "fd") & (data.y == 1)]).tolist() == [
        0,
        4,
        4,
        4,
        4,
        6,
    ]
    assert_families_apart(data.X, data.cv)
    assert any(len(train) + len(test) < len(data.y) for train, test in data.cv)

    data = load_tskinface("fms", triples=True, data_home=".")
    (father, child), (mother, same) = data.X.index[data.triples].transpose(1, 2, 0)
    assert_array_equal(child, same)
    assert {path[-5] for path in data.paths[mother]} == {"M"}
    assert_array_equal(data.X.families[father], data.X.families[mother])
    assert_array_equal(
        data.X.families[father] == data.X.families[child], data.y[data.triples[:, 0]]
    )


def test_cornell_reads_x_as_the_row():
    root, pixels = Path("KinshipVerification"), np.zeros((100, 100, 3), np.uint8)
    pixels[28:33, 38:43] = pixels[28:33, 68:73] = 255
    for i in range(1, 11):
        write_image(root / f"Parents/Parent_{i:03}.jpg", pixels if i == 1 else None)
        write_image(root / f"Children/Child_{i:03}.jpg")
    (root / "groundtruth.txt").write_text("1\nParent_001.jpg\t30\t40\t30\t70\n")
    data = load_cornell(data_home=".")
    assert (len(data.y), len(data.cv)) == (20, 5)
    assert data.X.faces[0][21, [18, 46]].min() > 200


@pytest.fixture
def fiw():
    rows = ["p1,p2", "F0001/MID1,F0001/MID9"]
    for family in range(1, 11):
        rows.append(rf"F{family:04}\MID1,F{family:04}\MID2")
        for member, photo in [(1, 1), (1, 2), (2, 2), (2, 3)]:
            write_image(
                Path(f"FIW/train/F{family:04}/MID{member}/P{family:03}{photo:02}_face{member}.jpg")
            )
    Path("FIW/train/F0001/MID1/Thumbs.db").touch()
    Path("FIW/train_relationships.csv").write_text("\n".join(rows))


def test_fiw_expands_members_and_can_drop_shared_photos(fiw):
    assert load_fiw(data_home=".").y.sum() == 40
    assert load_fiw(data_home=".", pairs_per_link=2).y.sum() == 20
    data = load_fiw(data_home=".", different_photos=True)
    assert (data.y.sum(), len(data.cv)) == (30, 5)
    assert all(Path(a).name[:6] != Path(b).name[:6] for a, b in data.paths[data.X.index])
    assert_families_apart(data.X, data.cv)


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("p1,p2,ptype,label\n", "{a},{b},fs,{y}"),
        ("parent_image,child_image,pair_type,kin\n", "{a},{b},fs,{y}"),
        ("", "TRAIN,{y},{a},{b}"),
    ],
)
def test_rfiw_lists_load_with_and_without_a_header(fiw, header, row):
    a, b = "F0001/MID1//P00101_face1.jpg", "F000{0}/MID2/P00{0}03_face2.jpg".format
    Path("list.csv").write_text(
        header + "\n".join(row.format(a=a, b=b(2 - y), y=y) for y in (1, 0))
    )
    data = load_fiw("list.csv", data_home=".")
    assert data.y.tolist() == [1, 0]
    assert data.X.families.tolist() == ["F0001", "F0001", "F0002"]
    assert all(Path(path).exists() for path in data.paths)


@pytest.mark.parametrize("loader", [load_tskinface, load_cornell, load_fiw])
def test_a_missing_set_names_its_page_and_place(loader):
    with pytest.raises(FileNotFoundError, match=r"Get it from http.* so that .*nowhere"):
        loader(data_home="nowhere")


def test_synthetic_faces_follow_their_seed():
    first, same, other = (make_kin_faces(10, n_children=2, random_state=s) for s in (1, 1, 2))
    assert_array_equal(np.asarray(first.X), np.asarray(same.X))
    assert not np.array_equal(first.X.faces, other.X.faces)
    assert_families_apart(first.X, first.cv)


def real(loader, *args, **kwargs):
    try:
        return loader(*args, **kwargs)
    except FileNotFoundError as error:
        pytest.skip(str(error))


@pytest.mark.parametrize(
    ("version", "counts", "floor", "copies"),
    [
        ("I", [134, 156, 127, 116], 0.75, ["fd_054_2.jpg", "fd_086_2.jpg"]),
        ("II", [250] * 4, 0.80, ["ms_021_2.jpg", "ms_142_2.jpg"]),
    ],
)
def test_the_real_kinfacew(version, counts, floor, copies):
    data = real(fetch_kinfacew, version, download_if_missing=False)
    assert np.unique(data.relation[data.y == 1], return_counts=True)[1].tolist() == counts
    assert_families_apart(data.X, data.cv)
    X, y = data.X[data.cv[0][0]], data.y[data.cv[0][0]]
    for train, test in KinshipKFold(5).split(X, y):
        assert len(train) + len(test) > 0.98 * len(y)
    assert evaluate(make_verifier("ssml-lbp"), data).accuracy >= floor
    found = data.paths[audit_shortcuts(data).near_copies]
    assert copies in [sorted(Path(path).name for path in pair) for pair in found]


def test_the_real_tskinface():
    data = real(load_tskinface)
    assert len(data.X.faces) == 2589
    for relation, ends in [("fd", [100, 200, 300, 400, 502]), ("ms", [102, 204, 306, 408, 513])]:
        sizes = np.bincount(data.fold[(data.relation == relation) & (data.y == 1)])
        assert np.cumsum(sizes)[1:].tolist() == ends
    assert_families_apart(data.X, data.cv)


def test_the_real_fiw():
    data = real(load_fiw, pairs_per_link=None)
    members = np.array([Path(path).parent.as_posix() for path in data.paths])
    assert len(set(map(tuple, members[data.X.index[data.y == 1]]))) == 3598 - 236
    assert len(data.cv) == 5
    assert_families_apart(data.X, data.cv)
