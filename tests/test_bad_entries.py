"""One bad entry costs only itself, and any name is printed harmlessly."""

import csv
import io
import json
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import openpyxl
import pytest
from PIL import Image
from skimage.data import coffee

import kinlearn
from kinlearn._cli import main
from kinlearn._faces import images
from kinlearn.datasets import load_pairs, save_pairs

from .helpers import link, on_posix, photo_of


@pytest.fixture(autouse=True)
def photos(faces):
    Path("album").mkdir()
    for face, name in zip(faces.X.faces, ("a.jpg", "b.jpg", "album/good.jpg"), strict=False):
        Image.fromarray(face).save(name)
    Image.fromarray(coffee()[::2, ::2]).save("cup.jpg")


def search(capsys):
    assert main(["search", "a.jpg", "album", "--n-jobs=1"]) == 0
    out, err = capsys.readouterr()
    assert "good.jpg" in out
    return out + err


def test_a_loop_of_links_is_named(capsys):
    link("album/loop.jpg", "loop.jpg")
    assert "loop.jpg cannot be read" in search(capsys)


def test_a_locked_folder_is_named(capsys, monkeypatch):
    def iterdir(folder, listed=Path.iterdir):
        if folder.name == "locked":
            raise PermissionError(13, "Permission denied")
        return listed(folder)

    Path("album/locked").mkdir()
    monkeypatch.setattr(Path, "iterdir", iterdir)
    assert "locked cannot be opened: Permission denied" in search(capsys)


@pytest.mark.parametrize(("error", "said"), [(MemoryError, "too large"), (KeyError, "be read")])
def test_any_failure_of_a_decoder_is_named(capsys, monkeypatch, error, said):
    def decode(source, shrinkage, decode=images.decode):
        if "bad" in Path(source).name:
            raise error
        return decode(source, shrinkage)

    shutil.copy("cup.jpg", "album/bad.jpg")
    monkeypatch.setattr(images, "decode", decode)
    assert any("bad.jpg" in line and said in line for line in search(capsys).splitlines())


@pytest.mark.parametrize(
    ("name", "shown"),
    [
        ("семья", r"\u0441\u0435"),
        ("café", "café"),
        pytest.param("\x1b[2J\n", r"\x1b[2J\n", marks=on_posix),
        pytest.param(
            "caf\udce9",
            r"caf\udce9",
            marks=pytest.mark.skipif(sys.platform != "linux", reason="bytes"),
        ),
    ],
    ids=["cyrillic", "latin", "escape codes", "not utf-8"],
)
@pytest.mark.parametrize("command", [["search", "a.jpg"], ["faces"]])
def test_any_name_is_printed_on_a_windows_pipe(monkeypatch, command, name, shown):
    shutil.copy("b.jpg", f"album/{name}.jpg")
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(io.BytesIO(), "cp1252"))
    assert main([*command, "album", "-o", "sheet.png", "--n-jobs=1"]) == 0
    sys.stdout.seek(0)
    assert shown in sys.stdout.read()


def test_an_unusable_photo_costs_only_its_rows(capsys):
    Path("cut.jpg").write_bytes(Path("a.jpg").read_bytes()[:900])
    Path("list.csv").write_text("a.jpg,cup.jpg\na.jpg,b.jpg\ncut.jpg,b.jpg")
    assert main(["verify", "list.csv"]) == main(["verify", "list.csv", "-o", "out.json"]) == 0
    cup, good, cut = csv.DictReader(capsys.readouterr().out.splitlines())
    expected = kinlearn.load_pretrained().predict_proba([["a.jpg", "b.jpg"]])[0, 1]
    assert float(good["probability"]) == pytest.approx(expected, abs=1e-5)
    assert cup["probability"] == cup["kin"] == good["problem"] == ""
    assert cup["problem"].startswith("cup.jpg shows no face")
    assert "truncated" in cut["problem"]
    assert json.loads(Path("out.json").read_text())[0]["kin"] is None


def test_a_submission_is_never_written_with_gaps(capsys):
    Path("list.csv").write_text("index,p1,p2,ptype\n0,a.jpg,cup.jpg,fs\n1,a.jpg,b.jpg,fs")
    for output in ("out.csv", "out.txt"):
        assert main(["verify", "list.csv", "-o", output]) == 1
        assert "every row" in capsys.readouterr().err
        assert not Path(output).exists()


@pytest.mark.parametrize(
    "command",
    [
        "verify a.jpg cup.jpg -o out.xlsx",
        "verify a.jpg cup.jpg --json -o out.csv",
        "search cup.jpg album -o out.pdf",
        "train gone.csv -o out.onnx",
        "benchmark --dataset gone.csv --report out.pdf",
    ],
)
def test_a_format_that_cannot_be_written_is_refused_before_the_work(capsys, command):
    if "--report" in command:
        pytest.importorskip("matplotlib")
    assert main(command.split()) == 1
    assert f"{command.split()[-1]} must be a " in capsys.readouterr().err


def test_a_list_is_not_saved_under_a_workbooks_name():
    Path("list.csv").write_text("a.jpg,b.jpg,1\na.jpg,cup.jpg,0")
    with pytest.raises(ValueError, match=r"must be a \.csv"):
        save_pairs(load_pairs("list.csv"), "list.xlsx")


def test_a_far_away_cell_is_refused_in_little_memory():
    book = openpyxl.Workbook()
    book.active.append(["a.jpg", "b.jpg"])
    book.active["ZZ140000"] = "a note"
    book.save("list.xlsx")
    with pytest.raises(ValueError, match=r"list\.xlsx could not be read in 2\d\d MB"):
        load_pairs("list.xlsx")


def test_the_other_faces_of_the_probes_dim_photo_are_searched(faces):
    group = photo_of(*faces.X.faces[:6:2], size=(640, 360), width=150)
    group.point(lambda level: level // 4).save("dim.png")
    found = kinlearn.search_album(kinlearn.load_pretrained(), "dim.png#1", ["dim.png"])
    assert {match.name for match in found.matches} == {"dim.png#2", "dim.png#3"}


@on_posix
def test_after_ctrl_c_the_program_waits_for_the_jobs_that_are_running():
    script = (
        "import os, signal, time; from kinlearn._utils.workers import run_jobs\n"
        "signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        "def job(n):\n"
        "    if n == 0: time.sleep(0.3); os.kill(os.getpid(), signal.SIGINT)\n"
        "    time.sleep(0.6); print('ended', n, flush=True)\n"
        "list(run_jobs(job, ([n] for n in range(50)), 2, prefer='threads'))"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.returncode == -signal.SIGINT
    assert "ended 0" in done.stdout
    assert "ended 49" not in done.stdout
