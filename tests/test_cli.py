import csv
import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from scipy.special import expit
from skimage.data import astronaut, camera, coffee
from sklearn.pipeline import make_pipeline

import kinlearn
from kinlearn._cli import main
from kinlearn.datasets import make_kin_faces
from kinlearn.evaluation import evaluate
from kinlearn.features import DeepFeatures

from .helpers import needs_plot, needs_torch, photo_of, write_faces


@pytest.fixture
def run(capsys):
    def run(*args, status=0):
        assert main([str(arg) for arg in args]) == status
        out, err = capsys.readouterr()
        if status:
            assert err.splitlines()[-1].startswith("kinlearn: error: ")
            assert all(line.startswith("kinlearn: ") for line in err.splitlines())
        run.notes = err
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
    assert json.loads(run("train", "few.csv", "-o", "few", "--json")).keys() == {"model", "terms"}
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
        ("verify gone.kin list.csv", "gone.kin"),
        ("search empty.jpg", "Give a probe"),
        ("faces empty.jpg", "No face was found"),
        ("faces 사진 -o list.csv", "must be a .png"),
        ("verify empty.kin list.csv", "not a kinlearn model"),
        ("album empty.jpg -o list.csv.png", "must be a"),
        ("album m empty.jpg", "no face that can be judged"),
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
    Path("empty.kin").touch()
    before = Path("list.csv").read_bytes()
    assert message in run(*args.split(), status=1)
    assert Path("list.csv").read_bytes() == before


@pytest.fixture
def photos(faces):
    """A portrait, a group with the same woman on the right, a cup and a stray file."""
    Path("photos").mkdir()
    Image.fromarray(astronaut()).save("her.png")
    group = photo_of(*faces.X.faces[:2])
    group.paste(Image.fromarray(astronaut()).crop((149, 35, 299, 215)), (320, 60))
    group.save("photos/group.png")
    photo_of(faces.X.faces[1]).save("photos/child.avif")
    Image.fromarray(coffee()[::2, ::2]).save("photos/cup.jpg")
    Path("photos/notes.txt").touch()


def test_two_photos_get_an_answer_without_a_model_file(run, photos):
    pair = ["her.png", "photos/child.avif"]
    expected = kinlearn.load_pretrained().predict_proba([pair])[0, 1]
    text = run("verify", *pair)
    assert f"{expected:.3f}" in text
    assert "in 100 pairs of strangers" in text
    assert "one person" not in text
    assert "probably one person" in run("verify", "her.png", "--n-jobs", 1, "photos/group.png#3")


def test_no_face_and_a_poor_face_get_no_probability_unless_vouched_for(run, photos):
    Image.new("RGB", (100, 100), "white").save("blank.png")
    Image.fromarray(astronaut()).crop((149, 35, 299, 215)).resize((25, 30)).save("tiny.png")
    assert "no face" in run("verify", "her.png", "blank.png", status=1)
    assert "pixels wide" in run("verify", "her.png", "tiny.png", status=1)
    assert "Probability" in run("verify", "blank.png", "tiny.png", "--cropped")


def test_a_folder_is_one_person(run, photos):
    found = json.loads(run("verify", "photos", "her.png", "--json"))
    assert all(name in run.notes for name in ("cup.jpg", "group.png", "notes.txt"))
    Image.open("photos/child.avif").transpose(Image.FLIP_LEFT_RIGHT).save("photos/again.png")
    hers = [["photos/child.avif", "photos/again.png"]], [["her.png"]]
    expected = expit(kinlearn.score_persons(kinlearn.load_pretrained(), *hers))[0]
    both = json.loads(run("verify", "photos", "her.png", "--json"))
    assert found["probability"] != both["probability"] == pytest.approx(expected, abs=1e-5)


def test_search_ranks_each_person_once_and_lists_what_it_left_out(run, photos):
    rows = json.loads(run("search", "her.png", "photos", "--json", "-o", "sheet.png"))
    persons = [[row["image"], *(face["image"] for face in row["other_faces"])] for row in rows]
    assert sorted(sorted(Path(face).name for face in faces) for faces in persons) == [
        ["child.avif", "group.png#2"],
        ["group.png#1"],
    ]
    assert all(name in run.notes for name in ("cup.jpg", "notes.txt", "group.png#3"))
    album = kinlearn.read_album(kinlearn.load_pretrained(), ["her.png", "photos"])
    numbers = album.persons[[album.faces.index(row["image"]) for row in rows]]
    expected = expit(album.log_odds[album.persons[0], numbers])
    assert [row["probability"] for row in rows] == pytest.approx(expected, abs=1e-3)
    left, top, right, bottom = next(row["box"] for row in rows if row["image"].endswith("#1"))
    assert left < 115 < right < 200
    assert top < 155 < bottom
    text = run("search", "her.png", "photos", "-k", 1)
    assert f"The probe's own faces: {Path('photos/group.png')}#3" in text
    assert "Faces compared: 4." in text


@pytest.fixture
def folders(faces):
    """Three photos each of the astronaut, the cameraman and a drawn child."""
    pictures = astronaut(), camera(), np.asarray(photo_of(faces.X.faces[1]))
    for name, picture in zip(("mother", "father", "child"), pictures, strict=True):
        Path(name).mkdir()
        for i, view in enumerate((picture, picture[:, ::-1], picture // 4 * 3)):
            Image.fromarray(view).save(f"{name}/{i}.png")


def test_a_stray_photo_in_a_folder_is_named_and_changes_nothing(run, folders):
    clean = json.loads(run("verify", "mother", "father", "--json"))
    shutil.copy("father/0.png", "mother/stray.png")
    assert json.loads(run("verify", "mother", "father", "--json")) == clean
    assert "stray.png seems to show someone other than mother" in run.notes


def test_a_triple_gets_one_answer_alone_and_in_a_list(run, folders):
    trio = [f"{name}/0.png" for name in ("father", "mother", "child")]
    alone = json.loads(run("verify", *trio, "--json"))
    model = kinlearn.load_pretrained()
    expected = kinlearn.score_triples(model, *([photo] for photo in trio), calibrated=True)
    assert alone["probability"] == pytest.approx(expit(expected[0]), abs=1e-5)
    assert alone["resembles_more"] is None
    Path("triples.csv").write_text("father,mother,child\n" + ",".join(trio))
    (row,) = json.loads(run("verify", "triples.csv", "--json"))
    assert row["probability"] == pytest.approx(alone["probability"], abs=1e-5)
    assert "resembles the mother more" in run("verify", "father", "mother", "mother")


def test_album_writes_its_page_and_takes_its_own_list_back(run, folders):
    assert "3 persons in 9 faces" in run("album", "father", "mother", "child")
    assert "no evidence of parentage" in Path("album.html").read_text("utf-8")
    run("album", "father", "mother", "child", "-o", "people.csv")
    Path("people.csv").write_bytes(Path("people.csv").read_bytes().replace(b"Person 1", b"Tom"))
    found = json.loads(run("album", "father", "mother", "child", "--names", "people.csv", "--json"))
    assert found["names"] == ["Tom", "Person 2", "Person 3"]


def test_faces_numbers_them_and_replaces_only_its_own_sheet(run, photos):
    for _ in range(2):
        names = run("faces", "photos/group.png", "-o", "sheet.png").split()
    assert names == [f"photos/group.png#{number}" for number in (1, 2, 3)]
    with Image.open("sheet.png") as sheet:
        assert 2 < sheet.width / sheet.height < 3
    assert "holds an image" in run("faces", "photos/group.png", "-o", "her.png", status=1)


def test_train_corrects_the_pretrained_model_and_goes_on_without_bad_photos(run, album, photos):
    lines = Path("list.csv").read_text("utf-8").splitlines()[:14]
    Path("few.csv").write_text(
        "\n".join([*lines, "her.png;photos/cup.jpg", "a.png;b.png"]), "utf-8"
    )
    assert "non-commercial" in run("train", "few.csv", "-o", "few.kin")
    assert all(name in run.notes for name in ("cup.jpg", "a.png", "b.png"))
    model = kinlearn.load("few.kin")
    assert 0 < model[-1].trust_ < 0.3
    pair = ["her.png", "photos/child.avif"]
    found = json.loads(run("verify", "few.kin", *pair, "--json"))["probability"]
    assert found == pytest.approx(model.predict_proba([pair])[0, 1], abs=1e-6)


def test_training_with_the_cascade_fetches_no_network(run, album, monkeypatch):
    monkeypatch.setattr("kinlearn._networks.files.pinned_path", None)
    options = ["--recipe", "ssml-lbp", "--detector", "cascade", "--cropped"]
    run("train", "list.csv", "-o", "offline", *options)
    assert kinlearn.load("offline").look_alikes
    assert "Probability" in run("verify", "offline", "사진/face 0.png", "사진/face 1.png")


@needs_torch
def test_the_command_and_python_agree_on_crops_of_any_size(run, faces, pretrained):
    model = make_pipeline(DeepFeatures(stages="stem", size=128), kinlearn.CosineClassifier())
    kinlearn.save(model.fit(faces.X, faces.y), "m")
    for name, face in zip(("a.png", "b.png"), faces.X.faces, strict=False):
        Image.fromarray(face).resize((128, 128), Image.Resampling.NEAREST).save(name)
    for flags, used in ((["--cropped"], model), ([], kinlearn.preprocessing.add_cropper(model))):
        found = json.loads(run("verify", "m", "a.png", "b.png", "--json", *flags))["probability"]
        assert found == pytest.approx(used.predict_proba([["a.png", "b.png"]])[0, 1], abs=1e-6)


@pytest.mark.parametrize(
    ("questions", "answers"),
    [
        ("img_pair,is_related\na.png-a.png,0\n", "img_pair,is_related\na.png-a.png,0.9"),
        ("index,p1,p2,ptype\n7,a.png,a.png,fs\n", "index,label\n7,1\n"),
    ],
)
def test_the_challenges_questions_get_their_own_answer_forms(run, questions, answers):
    Image.fromarray(astronaut()).save("a.png")
    Path("questions.csv").write_text(questions)
    run("verify", "questions.csv", "-o", "answers.csv")
    assert Path("answers.csv").read_bytes().decode().startswith(answers)
