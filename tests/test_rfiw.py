"""RFIW, on a generated tree and, where it is present, on the real set."""

import json
import re
import shutil
import textwrap
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image

import kinlearn
from kinlearn import make_verifier
from kinlearn._cli import main
from kinlearn.datasets import load_pairs, load_rfiw, make_kin_faces
from kinlearn.datasets._rfiw import SUBSETS
from kinlearn.evaluation import evaluate, write_submission
from kinlearn.features import HOG
from kinlearn.preprocessing import add_cropper

from .helpers import assert_families_apart

# Father, mother, son, daughter and the father's mother.
MID = """MID,1,2,3,4,5,Name,Gender
1,0,5,4,4,1,a,m
2,5,0,4,4,0,b,Female
3,1,1,0,2,3,c,m
4,1,1,2,0,3,d,f
5,4,0,6,6,0,e,f
"""
LINKS = [(1, 3, "fs"), (2, 4, "md"), (3, 4, "bb"), (3, 4, "ss"), (3, 4, "sibs"), (5, 3, "gfgd")]


def save(path, pixels):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path)


def listed_pairs(name_of, families):
    rows = [
        f"{name_of(family, 1)} {name_of(other, 3)} {('fs', 'md')[family % 2]} {family == other:d}"
        for family, following in zip(families, np.roll(families, 1), strict=True)
        for other in (family, following)
    ]
    return "\n".join(f"{i} {row}" for i, row in enumerate(rows))


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """Twelve families in each subset. Each person is in a group photo and in one of their own."""
    home = tmp_path_factory.mktemp("home")
    root = home / "RFIW"
    faces = make_kin_faces(36, n_children=9, heritability=0.9).X.faces.reshape(36, 5, 2, 64, 64, 3)

    def name(family, member, own=1):
        photo = f"P{family:03}{member * own:02}_face{member}.jpg"
        if family >= 24:
            return f"Test/test-faces/face{10 * family + 2 * member - own}.jpg"
        folder = "Train/train-faces" if family < 12 else "Validation/val-faces"
        return f"{folder}/F{family:04}/MID{member}/{photo}"

    for family, member, own in np.ndindex(faces.shape[:3]):
        save(root / name(family, member + 1, own), faces[family, member, own])
    links = ["p1,p2,ptype,set"]
    for family in (f"F{i:04}" for i in range(12)):
        (root / "Train/train-faces" / family / "mid.csv").write_text(MID)
        links += [f"{family}/MID{a},{family}/MID{b},{kind},0" for a, b, kind in LINKS]
    triples = [
        f"./{name(family, 1)} ./{name(family, 2)} ./{name(other, 4)} FMD {int(family == other)}"
        for family in range(12, 23)
        for other in (family, family + 1)
    ]
    (root / "lists").mkdir()
    (root / "lists/train-pairs.csv").write_text("\n".join(links))
    (root / "lists/val_choose.txt").write_text(listed_pairs(name, range(12, 24)))
    (root / "lists/test.txt").write_text(listed_pairs(name, range(24, 36)))
    (root / "lists/val_triples.txt").write_text("\n".join(triples))
    return home


def counts(values):
    return dict(
        zip(*(part.tolist() for part in np.unique(values, return_counts=True)), strict=True)
    )


def test_training_links_count_once_and_are_named_by_the_genders(home):
    data = load_rfiw("train", data_home=home)
    assert counts(data.relation[data.y == 1]) == dict.fromkeys(["fs", "md", "sibs", "gmgs"], 36)
    assert all(Path(a).name[:6] != Path(b).name[:6] for a, b in data.paths[data.X.index])
    assert set(data.genders[np.char.endswith(data.persons, "MID2")]) == {"f"}
    assert data.X.families[0] == "F0000"
    assert_families_apart(data.X, data.cv)
    assert load_rfiw("train", data_home=home, different_photos=False).y.sum() == 12 * 4 * 4
    assert load_rfiw("train", data_home=home, pairs_per_link=1).y.sum() == 12 * 4


def test_spouses_are_non_kin_pairs_in_their_familys_fold(home):
    plain, data = (load_rfiw("train", data_home=home, spouses=s) for s in (False, True))
    added = data.relation == "spouses"
    assert (added.sum(), data.y[added].sum()) == (36, 0)
    assert {(a[-1], b[-1]) for a, b in data.persons[data.X.index[added]]} == {("1", "2")}
    assert_array_equal(data.paths[data.X.index[~added]], plain.paths[plain.X.index])
    assert all(len(train) + len(test) == len(data.y) for train, test in data.cv)


def test_the_parts_are_found_in_another_layout_and_without_mid_files(home):
    shutil.copytree(home / "RFIW/Train", "RFIW/a/b", ignore=shutil.ignore_patterns("mid.csv"))
    shutil.copy(home / "RFIW/lists/train-pairs.csv", "RFIW")
    data = load_rfiw("train", data_home=".")
    assert set(data.relation) == {"fs", "md", "sibs", "gfgd"}
    assert set(data.genders) == {""}
    with pytest.raises(ValueError, match=r"No mid\.csv"):
        load_rfiw("train", data_home=".", spouses=True)
    with pytest.raises(FileNotFoundError, match=r"test-faces was not found\. Get it from http"):
        load_rfiw("test", data_home=".")


@pytest.mark.parametrize(("subset", "person"), [("validation", "F0012/MID1"), ("test", "")])
def test_the_fixed_lists_keep_their_rows(home, subset, person):
    data = load_rfiw(subset, data_home=home)
    assert data.y.tolist() == [1, 0] * 12
    assert data.relation[:4].tolist() == ["fs", "fs", "md", "md"]
    assert (data.persons[0], len(set(data.X.families))) == (person, 12)
    assert all(Path(path).is_file() for path in data.paths)


def test_a_triple_is_two_pairs_with_one_child(home):
    data = load_rfiw("validation", triples=True, data_home=home)
    assert data.persons[data.X.index[data.triples[1]]].tolist() == [
        ["F0012/MID1", "F0013/MID4"],
        ["F0012/MID2", "F0013/MID4"],
    ]
    assert data.y[data.triples[:2]].tolist() == [[1, 1], [0, 0]]
    assert data.relation[data.triples[0]].tolist() == ["fd", "md"]


def test_the_real_rfiw():
    try:
        train, validation, test = map(load_rfiw, ("train", "validation", "test"))
    except FileNotFoundError as error:
        pytest.skip(str(error))
    assert (len(validation.y), len(test.y), len(test.paths)) == (4988, 39743, 5226)
    assert len(set(train.relation)) == len(set(test.relation)) == 11
    assert not set(train.X.families) & set(validation.X.families)
    assert len(load_rfiw("validation", triples=True).triples) == 3568


def test_the_benchmark_command_follows_the_protocol(home, capsys):
    command = ["benchmark", "--dataset", "rfiw", "--data-home", str(home), "--recipe", "ssml-hog"]
    assert main([*command, "--json"]) == 0
    found = json.loads(capsys.readouterr().out)
    train, validation, test = (load_rfiw(subset, data_home=home) for subset in SUBSETS)
    expected = evaluate(
        add_cropper(make_verifier("ssml-hog")), test, train=train, validation=validation
    )
    assert found["accuracy"] == pytest.approx(np.mean(expected.accepted == test.y))
    assert [row["relation"] for row in found["by_relation"]] == ["fs", "md"]
    assert "trained on RFIW train, threshold from RFIW validation" in found["setting"]
    assert all(row["source"] for row in found["published"])
    assert 0 < found["look_alike_accuracy"] < 1
    assert main([*command, "--per-relation"]) == 1
    assert "could read the label" in capsys.readouterr().err


def test_fiws_families_are_recognised_in_any_list_or_folder(home):
    validation, root = load_rfiw("validation", data_home=home), home / "RFIW"
    listed = load_pairs(root / "lists/val_choose.txt", root=root)
    with pytest.warns(UserWarning, match="kin pairs only"):
        folders = load_pairs(root / "Validation/val-faces")
    for train in (listed, folders):
        with pytest.raises(ValueError, match=r"12 families are in both train and data \(F0012"):
            evaluate(make_verifier(), validation, train=train)


def test_the_manuals_way_from_embeddings_to_latex_runs(home, monkeypatch):
    page = (Path(__file__).parents[1] / "docs/your_method.rst").read_text("utf-8")
    code = textwrap.dedent(re.search(r"code-block:: python\n\n(.*?)\n\n\S", page, re.DOTALL)[1])
    assert len(code.splitlines()) < 25
    files = sorted(home.rglob("*.jpg"))
    names = [file.relative_to(home).as_posix() for file in files]
    np.savez("embeddings.npz", names=names, vectors=HOG().transform(files)[:, ::50])
    monkeypatch.setenv("KINLEARN_DATA", str(home))
    monkeypatch.setattr("kinlearn.datasets.fetch_kinfacew", lambda _: load_rfiw("train"))
    exec(code, {})
    table = Path("RFIW test.tex").read_text("utf-8")
    assert all(part in table for part in ("FS & MD & Pooled", "TeamCNU", "Mine$^{3}$ &"))


@pytest.fixture
def official(home):
    """The same faces, with the lists as the organisers ship them."""
    shutil.copytree(home / "RFIW", "RFIW", ignore=shutil.ignore_patterns("*.txt"))
    links = (f"F{i:04}/MID1,F{i:04}/MID3,fs,F{i:04},F{i:04}" for i in range(12, 24))
    Path("RFIW/val-pairs.csv").write_text("\n".join(["p1,p2,ptype,fid1,fid2", *links]))
    rows = [
        row.replace("Test/test-faces/", "").split()
        for row in (home / "RFIW/lists/test.txt").read_text().splitlines()
    ]
    questions = ["index,p1,p2,ptype", *(",".join(row[:4]) for row in rows)]
    Path("RFIW/Test/test_competition.csv").write_text("\n".join(questions))
    return rows


@pytest.mark.parametrize(
    ("name", "header", "columns"),
    [
        ("test_reference.csv", "index,p1,p2,ptype,labels", range(5)),
        ("ref.csv", "index,label", [0, 4]),
        ("ref.csv", "label", [4]),
    ],
)
def test_the_organisers_lists_are_read_and_results_name_them(home, official, name, header, columns):
    rows = [",".join(row[i] for i in columns) for row in official]
    Path("RFIW/Test", name).write_text("\n".join([header, *rows]))
    train, validation, test = (load_rfiw(subset, data_home=".") for subset in SUBSETS)
    winners = load_rfiw("test", data_home=home)
    assert_array_equal(test.y, winners.y)
    assert [Path(p).name for p in test.paths] == [Path(p).name for p in winners.paths]
    assert validation.y.sum() == 12 * 3
    setting = evaluate(make_verifier("ssml-hog"), test, train=train, validation=validation).setting
    assert all(part in setting for part in ("train-pairs.csv", "val-pairs.csv", name))


@pytest.mark.parametrize("header", ["If,Im,Ic", "father_img,mother_img,child_img"])
def test_the_organisers_triples_take_the_faces_of_their_own_track(official, header):
    shutil.copytree("RFIW/Test/test-faces", "RFIW/track2/test-faces")
    rows = "face241.jpg,face243.jpg,face245.jpg,1", "face241.jpg,face243.jpg,face255.jpg,0"
    Path("RFIW/track2/test_triples_reference.csv").write_text("\n".join([f"{header},label", *rows]))
    data = load_rfiw("test", triples=True, data_home=".")
    assert data.y[data.triples].tolist() == [[1, 1], [0, 0]]
    assert all("track2" in path for path in data.paths)


def test_submissions_for_all_three_tracks_agree_with_the_command(home, official):
    train, faces = load_rfiw("train", data_home=home), Path("RFIW/Test/test-faces")
    model = make_verifier("ssml-hog").fit(train.X, train.y)
    kinlearn.save(model, "model.kin")
    Path("triples.csv").write_text("index,If,Im,Ic\n7,face241.jpg,face243.jpg,face245.jpg")
    for number in (10, 2):
        Path(f"probes/s{number}").mkdir(parents=True)
        shutil.copy(faces / f"face{241 + 10 * number}.jpg", f"probes/s{number}")
    shared = ["--cropped", "-o", "command.csv"]

    def submitted(command, questions, **options):
        write_submission(model, questions, "python.csv", **options)
        assert main([*command, *shared]) == 0
        assert Path("python.csv").read_bytes() == Path("command.csv").read_bytes()
        return [row.split(",") for row in Path("python.csv").read_text().splitlines()]

    pairs, triples = (
        submitted(["verify", "model.kin", name, "--root", str(faces)], name, root=faces)
        for name in ("RFIW/Test/test_competition.csv", "triples.csv")
    )
    expected = model.predict(load_rfiw("test", data_home=home).X)
    assert pairs == [["index", "label"], *([str(i), str(y)] for i, y in enumerate(expected))]
    assert triples == [["index", "label"], ["7", "1"]]
    ranks = submitted(["search", "model.kin", "probes", str(faces)], "probes", gallery=faces)
    assert [(row[0], len(set(row))) for row in ranks] == [("261", 120), ("341", 120)]
