"""Sections of ``speed.py``: every interface, from one pair to ten times FIW's number of pairs."""

import io
import tempfile
from contextlib import redirect_stdout
from functools import cache, partial
from pathlib import Path

import numpy as np
from inputs import Album
from sklearn.base import clone
from sklearn.decomposition import PCA
from sklearn.model_selection import GridSearchCV
from timing import duration, peak_memory, seconds

import kinlearn
from kinlearn import _cli, datasets, evaluation, features, model_selection, preprocessing

_SIZES = [(2000, 2000, 2), (12_000, 300_000, 60), (12_000, 3_000_000, 500)]
_HEADERS = ["1 pair", *(f"{n_pairs:,}" for _, n_pairs, _ in _SIZES)]
_SCRATCH = tempfile.TemporaryDirectory()


@cache
def _albums():
    return [Album(Path(_SCRATCH.name), *size) for size in _SIZES]


def _time(job):
    if job is None:
        return "n/a"
    first = seconds(job, 1)
    return duration(min(first, seconds(job, 2)) if first < 1 else first)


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


def _command(*args):
    with redirect_stdout(io.StringIO()):
        if _cli.main([str(arg) for arg in args]):
            raise RuntimeError(f"kinlearn {args[0]} failed.")


def files():
    model, small = Path(_SCRATCH.name, "model.kin"), _albums()[0]
    options = ["--recipe", "ssml-lbp", "--detector", "cascade"]
    _command("train", small.listing, "-o", model, "--cropped", *options)
    parent, child = small.paths[0]

    def run(*args):
        return partial(_command, *args, "--cropped", "--n-jobs", 1)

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
