"""Time every interface, from one pair to three million, and print the tables.

This is for finding the slowest path. Run it on a quiet machine, both as it is and with
``OMP_NUM_THREADS=1``: a job that is faster with that setting has threads that fight.
"""

import tempfile
from functools import cache, partial
from pathlib import Path

import numpy as np
from common import main
from data import LOADERS, present
from inputs import Album
from joblib.externals.loky import get_reusable_executor
from scale import timed_row
from skimage.data import astronaut
from sklearn.base import clone
from sklearn.decomposition import PCA
from sklearn.model_selection import GridSearchCV
from tasks import command, tasks
from timing import duration, peak_memory, seconds

import kinlearn
from kinlearn import (
    datasets,
    evaluation,
    features,
    make_verifier,
    model_selection,
    preprocessing,
)
from kinlearn.datasets import load_fiw, make_kin_faces
from kinlearn.evaluation import evaluate
from kinlearn.features import HOG, LBP, DeepFeatures
from kinlearn.model_selection import KinshipKFold
from kinlearn.preprocessing import FaceCropper

_SIZES = [(2000, 2000, 2), (12_000, 300_000, 60), (12_000, 3_000_000, 500)]
_HEADERS = ["1 pair", *(f"{n_pairs:,}" for _, n_pairs, _ in _SIZES)]
_SCRATCH = tempfile.TemporaryDirectory()


@cache
def _albums():
    return [Album(Path(_SCRATCH.name), *size) for size in _SIZES]


def _time(job):
    if job is None:
        return "n/a"
    # On a virtual machine, the first touch of some gigabytes can take ten times the job's own time.
    first = seconds(job, 1)
    return duration(min(first, seconds(job, 2 if first < 1 else 1)) if first < 10 else first)


def _table(title, rows):
    """Each row is a name, a job for one pair or None, and a function from an album to a job."""
    table = []
    for name, single, make_job in rows:
        jobs = [single, *map(make_job, _albums())]
        table.append([name, *map(_time, jobs), peak_memory(jobs[2]) if jobs[2] else "n/a"])
        print(table[-1], flush=True)
    return [title, *_HEADERS, f"Memory at {_SIZES[1][1]:,}"], table


def _applying(name, method, form, convert=lambda X: X):
    def make_job(album):
        X = getattr(album, form)
        # An array holds a face again for each of its pairs, which for images would be 7 GB.
        too_large = convert is np.asarray and form == "images" and len(X) > 10**4
        return None if too_large else partial(method, convert(X))

    return name, partial(method, convert(getattr(_albums()[0], form)[:1])), make_job


def _fitting(name, method, form="vectors"):
    return name, None, lambda album: partial(method, getattr(album, form), album.y)


def _fit_and_apply(estimator, method):
    name, album = type(estimator).__name__, _albums()[0]
    fitted = clone(estimator).fit(album.vectors, album.y)
    yield _fitting(f"{name}.fit", estimator.fit)
    yield _applying(f"{name}.{method}", getattr(fitted, method), "vectors")


def transformers():
    def rows():
        for step in (
            features.LBP(),
            features.HOG(),
            features.ColorStatistics(),
            features.ColorHistogram(),
            features.DeepFeatures().fit(None),
            preprocessing.FaceCropper(keep_crops=True),
        ):
            yield _applying(type(step).__name__, step.transform, "images")
        for step in (
            preprocessing.IntraClassWhitening(),
            preprocessing.ChannelWhitening(25),
            preprocessing.PerFace(PCA(50)),
            preprocessing.FlattenPairs(),
        ):
            yield from _fit_and_apply(step, "transform")

    return _table("Step", rows())


def classifiers():
    cosine, ssml = kinlearn.CosineClassifier(), kinlearn.SSMLClassifier()
    fusion = kinlearn.FusionClassifier([("cosine", cosine), ("ssml", ssml)])
    models = cosine, kinlearn.NRMLClassifier(), ssml, kinlearn.DSMMClassifier(), fusion
    rows = [row for model in models for row in _fit_and_apply(model, "predict")]
    rows.append(_fitting("SSML, listed negatives", clone(ssml).set_params(negatives="listed").fit))
    return _table("Step", rows)


def forms():
    album = _albums()[0]
    on_vectors = kinlearn.SSMLClassifier().fit(album.vectors, album.y).predict
    on_images = kinlearn.make_verifier().fit(album.images, album.y).predict
    rows = [
        _applying(f"{form.capitalize()}, {name}", predict, form, convert)
        for form, predict in (("vectors", on_vectors), ("images", on_images), ("paths", on_images))
        for name, convert in (("as Pairs", lambda X: X), ("as an array", np.asarray))
    ]
    return _table("X", rows)


def workflows():
    model, folds = kinlearn.make_verifier(), model_selection.KinshipKFold()
    grid = GridSearchCV(model[-1], {"delta": [1, 2]}, cv=folds)
    shuffles = model_selection.KinshipShuffleSplit(random_state=0)
    fitted = clone(model[-1]).fit(_albums()[0].vectors, _albums()[0].y)
    jobs = {
        "draw_negatives": lambda X, y: kinlearn.draw_negatives(X[y == 1]),
        "KinshipKFold": lambda X, y: list(folds.split(X, y)),
        "KinshipShuffleSplit": lambda X, y: list(shuffles.split(X, y)),
        "evaluate, SSML": lambda X, y: str(evaluation.evaluate(model[-1], (X, y))),
        "GridSearchCV, 2 settings": grid.fit,
        "SSMLClassifierCV, 6 settings": kinlearn.SSMLClassifierCV().fit,
        "evaluate_search, 100 probes": lambda X, _: evaluation.evaluate_search(
            fitted, X.faces[:100], X.faces, X.families[:100], X.families
        ),
    }
    rows = [_fitting(name, job) for name, job in jobs.items()]
    rows.append(
        _fitting("audit_shortcuts", lambda *data: evaluation.audit_shortcuts(data), "images")
    )
    return _table("Job", rows)


def files():
    model, small = Path(_SCRATCH.name, "model.kin"), _albums()[0]
    options = ["--recipe", "ssml-lbp", "--detector", "cascade"]
    command("train", small.listing, "-o", model, "--cropped", *options)
    parent, child = small.paths[0]

    def run(*args):
        return partial(command, *args, "--cropped", "--n-jobs", 1)

    rows = [
        ("load_pairs", None, lambda a: partial(datasets.load_pairs, a.listing)),
        ("load_fiw", None, lambda a: partial(datasets.load_fiw, a.listing, root=a.folder)),
        ("kinlearn benchmark", None, lambda a: run("benchmark", "--dataset", a.listing)),
        (
            "kinlearn train",
            None,
            lambda a: run("train", a.listing, "-o", a.folder / "new.kin", *options),
        ),
        (
            "kinlearn verify",
            run("verify", model, parent, child),
            lambda a: run("verify", model, a.listing),
        ),
        (
            "kinlearn search",
            run("search", model, parent, child),
            lambda a: run("search", model, parent, a.folder),
        ),
    ]
    return _table("Job", rows)


def real_data():
    rows = [timed_row(f"Load {name}", load, 2) for name, load in LOADERS.items() if present(name)]
    if present("FIW"):
        data = load_fiw(pairs_per_link=None)
        size = f"{len(data.y):,} pairs of {len(data.paths):,} files"
        rows.append(
            timed_row(
                f"ssml-lbp, five folds of FIW: {size}", lambda: evaluate(make_verifier(), data)
            )
        )
    for data in present("KinFaceW-II"):
        for recipe in ("dsmm", "fusion"):
            job = partial(evaluate, make_verifier(recipe), data)
            rows.append([f"{recipe}, five folds of {data.name}", duration(seconds(job, 1)), "n/a"])
    return ["Job", "Time", "Peak memory"], rows


def _with_new_workers(job):
    """Worker processes have caches of their own, so each run starts new ones."""
    get_reusable_executor(reuse=True).shutdown()
    return seconds(job, 1)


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
            one, two = (min(_with_new_workers(partial(job, n)) for _ in range(3)) for n in (1, 2))
            rows.append([name, duration(one), duration(two), f"{one / two:.2f}x"])
            print(rows[-1], flush=True)
    return ["Job", "n_jobs=1", "n_jobs=2", "Ratio"], rows


if __name__ == "__main__":
    sections = [transformers, classifiers, forms, workflows, files, tasks, real_data, cores]
    main(__doc__, sections, in_manual=False)
