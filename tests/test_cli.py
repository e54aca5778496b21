import csv
import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import kinlearn
from kinlearn._cli import main
from kinlearn.datasets import make_kin_faces
from kinlearn.evaluation import evaluate

from .helpers import needs_plot, photo_of, write_faces


@pytest.fixture
def run(capsys):
    def run(*args, status=0):
        assert main([str(arg) for arg in args]) == status
        out, err = capsys.readouterr()
        if status:
            assert err.splitlines()[-1].startswith("kinlearn: error: ")
            assert all(line.startswith("kinlearn: ") for line in err.splitlines())
        return err if status else out

    return run


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder, data = tmp_path_factory.mktemp("album"), make_kin_faces(60, heritability=0.9)
    names = write_faces(data, folder / "사진")
    rows = [f"사진\\{names[a]};사진\\{names[b]}" for a, b in data.X.index[data.y == 1]]
    (folder / "list.csv").write_text("\r\n".join(["Our album", "Parent;Child", *rows]), "utf-8-sig")
    assert (
        main(["train", str(folder / "list.csv"), "-o", str(folder / "m"), "--recipe", "ssml-hog"])
        == 0
    )
    return folder


@pytest.fixture
def album(trained):
    shutil.copytree(trained, ".", dirs_exist_ok=True)


def test_benchmark_is_a_thin_layer_on_evaluate(run):
    expected = evaluate(kinlearn.make_verifier(), make_kin_faces()).accuracy
    assert json.loads(run("benchmark", "--json"))["accuracy"] == pytest.approx(expected)
    text = run("benchmark")
    assert all(part in text for part in ("synthetic", "Colour alone", f"{100 * expected:.1f}"))


@needs_plot
def test_a_report_is_self_contained_and_escapes_users_text(run, album):
    text = Path("list.csv").read_text("utf-8-sig").replace("Child", "Child;Relation")
    Path("a&b.csv").write_text(text.replace(".png\n", ".png;<b>\n"), "utf-8")
    pages = []
    for flags in ([], ["--report-faces"]):
        run("benchmark", "--dataset", "a&b.csv", "--report", "page.html", *flags)
        pages.append(Path("page.html").read_text("utf-8"))
    assert [page.count('src="data:image/png') for page in pages] == [4, 5]
    assert "a&amp;b.csv" in pages[0]
    assert "&lt;b&gt;" in pages[0]
    assert "http:" not in pages[0]


def test_a_model_verifies_in_a_new_process_as_in_the_library(album):
    pair = ["사진/face 0.png", "사진/face 1.png"]
    command = [sys.executable, "-m", "kinlearn", "verify", "m", *pair, "--json"]
    found = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    assert found["probability"] == pytest.approx(
        kinlearn.load("m").predict_proba([pair])[0, 1], abs=1e-6
    )


def test_trained_probabilities_hold_on_new_families(album):
    new = make_kin_faces(300, heritability=0.9, random_state=1)
    p = kinlearn.load("m").predict_proba(new.X)[:, 1]
    assert np.maximum(p, 1 - p).mean() == pytest.approx(np.mean((p > 0.5) == new.y), abs=0.06)


def test_a_list_is_scored_in_order_to_csv_or_json(run, album):
    shutil.copy("사진/face 0.png", "=dad.png")
    Path("ask.csv").write_text(
        "child,parent\n사진/face 1.png,=dad.png\n=dad.png,=dad.png\n", "utf-8"
    )
    run("verify", "m", "ask.csv", "-o", "out.csv")
    run("verify", "m", "ask.csv", "-o", "out.json")
    rows = list(csv.DictReader(Path("out.csv").read_text("utf-8-sig").splitlines()))
    records = json.loads(Path("out.json").read_text())
    assert [row["parent"] for row in rows] == ["'=dad.png"] * 2
    assert [float(row["probability"]) for row in rows] == [r["probability"] for r in records]
    assert records[1]["probability"] > records[0]["probability"]


def test_whole_photos_are_cropped_even_for_a_model_fitted_on_crops(run, faces):
    kinlearn.save(kinlearn.make_verifier("ssml-hog").fit(faces.X, faces.y), "m")
    photo_of(faces.X.faces[0]).save("photo.png")
    photo_of(*faces.X.faces[:2]).save("group.png")
    Image.fromarray(faces.X.faces[0]).save("crop.png")
    assert json.loads(run("verify", "m", "photo.png", "crop.png", "--json"))["probability"] > 0.8
    assert "group.png (row 0) shows 2 faces" in run(
        "verify", "m", "group.png", "crop.png", status=1
    )


def test_three_kin_pairs_train_without_claiming_an_accuracy(run, album):
    Path("few.csv").write_text(
        "\n".join(Path("list.csv").read_text("utf-8").splitlines()[:5]), "utf-8"
    )
    assert json.loads(run("train", "few.csv", "-o", "few", "--json")) == {"model": "few"}
    assert "Probability" in run("verify", "few", "사진/face 0.png", "사진/face 1.png")


def test_search_ranks_a_copy_first_and_skips_the_probe(run, album):
    shutil.copy("사진/face 4.png", "사진/twin.PNG")
    Path("사진/Thumbs.db").touch()
    rows = json.loads(run("search", "m", "사진/face 4.png", "사진", "-k", 3, "--json"))
    assert [row["rank"] for row in rows] == [1, 2, 3]
    assert rows[0]["image"].endswith("twin.PNG")


@pytest.mark.parametrize(
    ("args", "message"),
    [
        ("verify m gone.jpg empty.jpg", "2 of 2 images"),
        ("verify m empty.jpg", "two photos"),
        ("verify list.csv a.jpg b.jpg", "not a kinlearn model"),
        ("verify m list.csv -o list.csv", "one of the inputs"),
        ("train list.csv -o list.csv", "one of the inputs"),
        ("train list.csv -o no/model", "not a folder"),
        ("train gone.csv -o model", "gone.csv"),
        ("benchmark --dataset nonsense", "kinfacew-ii"),
        ("benchmark --dataset tskinface --data-home .", "Get it from"),
    ],
)
def test_errors_are_one_line_and_lose_nothing(run, album, args, message):
    Path("empty.jpg").touch()
    before = Path("list.csv").read_bytes()
    assert message in run(*args.split(), status=1)
    assert Path("list.csv").read_bytes() == before
