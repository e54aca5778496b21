"""Sections of ``speed.py``: large jobs, the real data sets, cores and start-up."""

import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from data import LOADERS, present
from inputs import Album, families
from skimage.data import astronaut
from sklearn.model_selection import GridSearchCV
from timing import duration, peak_memory, seconds

from kinlearn import CosineClassifier, SSMLClassifier, make_verifier, rank_gallery
from kinlearn.datasets import load_fiw, make_kin_faces
from kinlearn.evaluation import evaluate
from kinlearn.features import HOG, LBP, DeepFeatures
from kinlearn.model_selection import KinshipKFold
from kinlearn.preprocessing import FaceCropper


def _row(name, job, repeats=1):
    row = [name, duration(seconds(job, repeats)), peak_memory(job)]
    print(row, flush=True)
    return row


def gallery():
    rows, pipeline = [], make_verifier()[1:]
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
        ("Whitening and SSML, 3,776 features", make_verifier()[1:], (12_000, 150_000, 3776, 60)),
        ("SSML, listed negatives", listed, (12_000, 150_000, 100, 500)),
        ("SSML, listed negatives", listed, (12_000, 1_500_000, 100, 500)),
        ("SSML, listed negatives", listed, (120_000, 1_500_000, 100, 500)),
        ("SSML, all negatives", everything, (40_000, 20_000, 100, 2)),
    ]
    rows = []
    for name, model, shape in jobs:
        _, *figures = _row(
            name, partial(model.fit, *families(*shape)), 1 if model is everything else 2
        )
        rows.append([name, f"{shape[0]:,}", f"{2 * shape[1]:,}", *figures])
    return ["Fit", "Faces", "Pairs", "Time", "Peak memory"], rows


def real_data():
    rows = [_row(f"Load {name}", load, 2) for name, load in LOADERS.items() if present(name)]
    if present("FIW"):
        data = load_fiw(pairs_per_link=None)
        size = f"{len(data.y):,} pairs of {len(data.paths):,} files"
        rows.append(
            _row(f"ssml-lbp, five folds of FIW: {size}", lambda: evaluate(make_verifier(), data))
        )
    for data in present("KinFaceW-II"):
        for recipe in ("dsmm", "fusion"):
            job = partial(evaluate, make_verifier(recipe), data)
            rows.append([f"{recipe}, five folds of {data.name}", duration(seconds(job, 1)), "n/a"])
    return ["Job", "Time", "Peak memory"], rows


def cores():
    data, faces = make_kin_faces(4000), make_kin_faces(12_000, random_state=1).X.faces
    photos = [np.roll(astronaut(), i, axis=1) for i in range(120)]

    def extract(step, X):
        return lambda n: step(n_jobs=n).transform(X)

    def search(n):
        grid = {"ssmlclassifier__gamma": [0.1, 0.3, 0.5, 1]}
        model = GridSearchCV(make_verifier(), grid, cv=KinshipKFold(), refit=False, n_jobs=n)
        return model.fit(small.X, small.y)

    small, rows = make_kin_faces(1000), []
    with tempfile.TemporaryDirectory() as folder:
        thumbnails = extract(LBP, Album(Path(folder), 12_000, 12_000, 2).paths)
        jobs = {
            "FaceCropper, 120 photos": extract(FaceCropper, photos),
            "ResNet-18, 4,000 faces": extract(DeepFeatures, faces[:4000]),
            **{f"LBP, the files of {d.name}": extract(LBP, d.X) for d in present("FIW")},
            "LBP, 12,000 files of 64 x 64": thumbnails,
            "LBP, 24,000 faces in memory": extract(LBP, faces),
            "HOG, 24,000 faces in memory": extract(HOG, faces),
            "GridSearchCV, 20 fits, 2,000 pairs": search,
            "evaluate, six folds, 8,000 pairs": lambda n: evaluate(
                make_verifier(), data, cv=6, n_jobs=n
            ),
            "evaluate, five folds, 2,000 pairs": lambda n: evaluate(
                make_verifier(), small, n_jobs=n
            ),
        }
        for name, job in jobs.items():
            one, two = (seconds(partial(job, n)) for n in (1, 2))
            rows.append([name, duration(one), duration(two), f"{one / two:.2f}x"])
            print(rows[-1], flush=True)
    return ["Job", "n_jobs=1", "n_jobs=2", "Ratio"], rows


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
