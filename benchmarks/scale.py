"""Sections of ``speed.py``: large jobs and start-up."""

import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from inputs import Album, families
from sklearn.pipeline import Pipeline
from timing import duration, peak_memory, seconds

from kinlearn import CosineClassifier, SSMLClassifier, make_verifier, rank_gallery
from kinlearn.preprocessing import FlattenPairs


def timed_row(name, job, repeats=1):
    row = [name, duration(seconds(job, repeats)), peak_memory(job)]
    print(row, flush=True)
    return row


def gallery():
    rows, pipeline = [], Pipeline(make_verifier().steps[1:])
    for name, model, n_features in (
        ("Cosine", CosineClassifier(), 100),
        ("SSML", SSMLClassifier(), 100),
        ("Whitening and SSML", pipeline, 100),
        ("Whitening and SSML", pipeline, 512),
    ):
        model.fit(*families(4000, 2000, n_features, 2))
        faces = np.random.default_rng(0).standard_normal((10**6, n_features), dtype=np.float32)
        search = partial(rank_gallery, model, faces[:100], faces)
        ours, bare = seconds(search, 5), seconds(lambda: faces[:100] @ faces.T, 5)
        cells = duration(ours), peak_memory(search), duration(bare), f"{ours / bare:.2f}x"
        rows.append([f"{name}, {n_features} features", *cells])
    return ["Model", "Top 10", "Peak memory", "Bare product", "Cost"], rows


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
        job = partial(subprocess.run, [sys.executable, *args], check=True, capture_output=True)
        return duration(seconds(job, 5))

    with tempfile.TemporaryDirectory() as folder:
        album, model = Album(Path(folder), 400, 400, 2), Path(folder, "model")
        commands = {
            "--help": [],
            "benchmark": [],
            "train": [album.listing, "-o", model, "--cropped", "--recipe", "ssml-lbp"],
        }
        imports = [
            "import sklearn",
            "import sklearn, kinlearn",
            "from kinlearn import make_verifier",
        ]
        rows = [[f"``{code}``", run("-c", code)] for code in imports]
        rows += [
            [f"``kinlearn {c}``", run("-m", "kinlearn", c, *args)] for c, args in commands.items()
        ]
    return ["In a new process", "Time"], rows
