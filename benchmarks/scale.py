"""Sections of ``speed.py``: every interface at several sizes, large jobs, cores and start-up."""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image
from skimage.data import astronaut
from timing import duration, peak_memory, seconds

import kinlearn
from kinlearn import (
    CosineClassifier,
    Pairs,
    SSMLClassifier,
    draw_negatives,
    make_verifier,
    rank_gallery,
)
from kinlearn.datasets import load_pairs, make_kin_faces
from kinlearn.evaluation import evaluate
from kinlearn.features import HOG, LBP, DeepFeatures
from kinlearn.model_selection import KinshipKFold
from kinlearn.preprocessing import FaceCropper, IntraClassWhitening


def families(n_faces, n_kin, n_features, size=24):
    """Random vectors in families of ``size`` that share a low-rank part, with random kin pairs."""
    rng, family = np.random.default_rng(0), np.arange(n_faces) // size
    traits = 0.5 * rng.standard_normal((family[-1] + 1, 60))[family] + rng.standard_normal(
        (n_faces, 60)
    )
    faces = rng.standard_normal((n_faces, n_features), dtype=np.float32)
    faces += np.float32(traits) @ rng.standard_normal((60, n_features), dtype=np.float32) / 8
    parent = 2 * (np.arange(n_kin) % (n_faces // 2))
    child = family[parent] * size + 2 * rng.integers(size // 2, size=n_kin) + 1
    return draw_negatives(Pairs(faces, np.column_stack([parent, child]), family))


def interfaces():
    """Each step on 100 features a face, from KinFaceW's size to ten times FIW's."""
    sizes = [
        families(2000, 1000, 100, 2),
        families(12_000, 150_000, 100),
        families(12_000, 1_500_000, 100),
    ]
    ssml = SSMLClassifier().fit(*sizes[0])
    jobs = {
        "draw_negatives": lambda X, y: draw_negatives(X[y == 1]),
        "KinshipKFold": lambda X, y: list(KinshipKFold().split(X, y)),
        "IntraClassWhitening.fit": IntraClassWhitening().fit,
        "CosineClassifier.fit": CosineClassifier().fit,
        "NRMLClassifier.fit": kinlearn.NRMLClassifier().fit,
        "SSMLClassifier.fit": SSMLClassifier().fit,
        "the same, listed negatives": SSMLClassifier(negatives="listed").fit,
        "SSMLClassifier.predict": lambda X, y: ssml.predict(X),
        "DSMMClassifier.fit": kinlearn.DSMMClassifier().fit,
        "evaluate, cosine": lambda X, y: evaluate(CosineClassifier(), (X, y)).summary(),
    }
    rows = []
    for name, job in jobs.items():
        times = [duration(seconds(lambda: job(X, y), 2 if len(y) < 10**4 else 1)) for X, y in sizes]
        rows.append([name, *times])
        print(rows[-1], flush=True)
    return ["Step", "2,000 pairs", "300,000 pairs", "3,000,000 pairs"], rows


def _write_album(folder, data):
    for i, face in enumerate(data.X.faces):
        Image.fromarray(face).save(folder / f"{i}.jpg")
    rows = (f"{a}.jpg,{b}.jpg,{y}" for (a, b), y in zip(data.X.index, data.y, strict=True))
    (folder / "pairs.csv").write_text("\n".join(["parent,child,label", *rows]))
    return data.X.with_faces([folder / f"{i}.jpg" for i in range(len(data.X.faces))])


def scale():
    rows = []

    def add(name, job, repeats=1):
        rows.append([name, duration(seconds(job, repeats)), peak_memory(job)])
        print(rows[-1], flush=True)

    data, model = make_kin_faces(1000), make_verifier()
    with tempfile.TemporaryDirectory() as folder:
        forms = {
            "Pairs": data.X,
            "an array": np.asarray(data.X),
            "paths": _write_album(Path(folder), data),
        }
        for form, X in forms.items():
            add(f"ssml-lbp: fit 2,000 pairs, as {form}", lambda: model.fit(X, data.y), 3)
        add("ssml-lbp: score one pair of paths", lambda: model.predict(X[:1]), 3)
        X, y = families(12_000, 150_000, 3776)
        file = Path(folder, "large.csv")
        lines = (f"f/{a}.jpg,f/{b}.jpg,{kin}" for (a, b), kin in zip(X.index, y, strict=True))
        file.write_text("\n".join(["parent,child,label", *lines]))
        add("load_pairs: 300,000 rows", lambda: load_pairs(file))
    add(
        "Whitening and SSML: 300,000 pairs, 12,000 faces, 3,776 features",
        lambda: model[1:].fit(X, y),
    )
    for n in (150_000, 1_500_000):
        X, y = families(12_000, n, 100)
        add(
            f"SSML, listed negatives: {2 * n:,} pairs",
            lambda: SSMLClassifier(negatives="listed").fit(X, y),
        )
    X, y = families(40_000, 20_000, 100, 2)
    add(
        "SSML, all negatives of 20,000 kin pairs", lambda: SSMLClassifier(negatives="all").fit(X, y)
    )

    gallery = np.random.default_rng(0).standard_normal((1_000_000, 100), dtype=np.float32)
    add("100 probes, 1,000,000 faces: the bare product", lambda: gallery[:100] @ gallery.T, 3)
    for fitted in (CosineClassifier().fit(X, y), SSMLClassifier().fit(X, y)):
        name = f"the same: top 10 by {type(fitted).__name__}"
        add(name, lambda: rank_gallery(fitted, gallery[:100], gallery), 3)
    return ["Job", "Time", "Peak memory"], rows


def cores():
    data = make_kin_faces(4000)
    features = data.X.with_faces(LBP().transform(data.X.faces))
    photos = [np.roll(astronaut(), i, axis=1) for i in range(8)]
    jobs = {
        "LBP, 8,000 faces": lambda n: LBP(n_jobs=n).transform(data.X),
        "HOG, 8,000 faces": lambda n: HOG(n_jobs=n).transform(data.X),
        "ResNet-18, 1,000 faces": lambda n: DeepFeatures(n_jobs=n).transform(data.X.faces[:1000]),
        "FaceCropper, 8 photos": lambda n: FaceCropper(n_jobs=n).transform(photos),
        "evaluate, six folds of 8,000 pairs": lambda n: evaluate(
            make_verifier()[1:], (features, data.y), cv=6, n_jobs=n
        ),
    }
    rows = []
    for name, job in jobs.items():
        one, two = (seconds(lambda: job(n), 2) for n in (1, 2))
        rows.append([name, duration(one), duration(two), f"{one / two:.2f}x"])
    return ["Job", "n_jobs=1", "n_jobs=2", "Ratio"], rows


def start_up():
    def run(*args):
        return duration(
            seconds(
                lambda: subprocess.run([sys.executable, *args], check=True, capture_output=True), 5
            )
        )

    with tempfile.TemporaryDirectory() as folder:
        paths, model = _write_album(Path(folder), make_kin_faces(200)).faces, Path(folder, "model")
        commands = {
            "--help": [],
            "benchmark": [],
            "train": [Path(folder, "pairs.csv"), "-o", model],
            "verify": [model, *paths[:2]],
            "search": [model, paths[0], folder],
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
