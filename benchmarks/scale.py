"""Sections of ``speed.py``: large jobs and start-up."""

import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

from inputs import Album, families
from sklearn.pipeline import Pipeline
from timing import default_environment, duration, peak_memory, seconds

from kinlearn import SSMLClassifier, make_verifier
from kinlearn.datasets import make_kin_faces
from kinlearn.evaluation import evaluate
from kinlearn.preprocessing import FlattenPairs


def timed_row(name, job, repeats=1):
    row = [name, duration(seconds(job, repeats)), peak_memory(job)]
    print(row, flush=True)
    return row


def scale():
    listed, everything = (SSMLClassifier(negatives=kind) for kind in ("listed", "all"))
    jobs = [
        (
            "Whitening and SSML, 3,776 features",
            Pipeline(make_verifier().steps[1:]),
            (12_000, 150_000, 3776, 60),
        ),
        ("SSML, listed negatives", listed, (12_000, 150_000, 100, 500)),
        ("SSML, listed negatives", listed, (12_000, 1_500_000, 100, 500)),
        ("SSML, listed negatives", listed, (120_000, 1_500_000, 100, 500)),
        ("SSML, all negatives", everything, (40_000, 20_000, 100, 2)),
        ("SSML, 512 features", SSMLClassifier(), (15_000, 37_500, 512, 30)),
        ("FlattenPairs", FlattenPairs(), (12_000, 150_000, 100, 500)),
        ("FlattenPairs", FlattenPairs(), (12_000, 1_500_000, 100, 500)),
    ]
    rows = []
    for name, model, shape in jobs:
        method = model.fit_transform if isinstance(model, FlattenPairs) else model.fit
        repeats = 1 if model is everything else 3
        _, *figures = timed_row(name, partial(method, *families(*shape)), repeats)
        rows.append([name, f"{shape[0]:,}", f"{2 * shape[1]:,}", *figures])
    return ["Job", "Faces", "Pairs", "Time", "Peak memory"], rows


def start_up():
    def run(*args):
        options = {"check": True, "capture_output": True, "env": default_environment()}
        job = partial(subprocess.run, [sys.executable, *args], **options)
        return duration(seconds(job, 3))

    with tempfile.TemporaryDirectory() as folder:
        album, model = Album(Path(folder), 400, 400, 2), Path(folder, "model")
        commands = {
            "--help": [],
            "benchmark": [],
            "train": [album.listing, "-o", model, "--cropped", "--recipe", "ssml-lbp"],
        }
        rows = [["``import sklearn``, for comparison", run("-c", "import sklearn")]]
        rows += [
            [f"``kinlearn {c}``", run("-m", "kinlearn", c, *args)] for c, args in commands.items()
        ]
        listing = Album(Path(folder), 12_000, 100_000, 20).listing
        taken = run("-m", "kinlearn", "benchmark", "--dataset", listing, "--cropped")
        rows.append(["``kinlearn benchmark``, a list of 100,000 pairs of 12,000 crops", taken])
    data = make_kin_faces(4000)
    job = partial(evaluate, make_verifier("ssml-lbp"), data, cv=6)
    rows.append(
        ["``evaluate`` of ``ssml-lbp``, 8,000 pairs in six folds", duration(seconds(job, 1))]
    )
    return ["Job", "Time"], rows
