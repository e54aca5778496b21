"""Regenerate the tables of the manual's results page, on every data set that is present."""

import numpy as np
from common import main
from data import KINFACEW, present
from detector import detector
from sklearn.frozen import FrozenEstimator
from sklearn.metrics import roc_curve
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline, make_pipeline

from kinlearn import (
    CosineClassifier,
    draw_negatives,
    make_verifier,
)
from kinlearn._scoring.parts import ModelParts
from kinlearn.evaluation import audit_shortcuts, compare, evaluate
from kinlearn.evaluation._formats import percent
from kinlearn.model_selection import KinshipKFold, KinshipShuffleSplit
from kinlearn.preprocessing import IntraClassWhitening

RECIPES = ("ssml-lbp", "ssml-hog", "dsmm", "ssml-face", "fusion-face")


def _recipes(dataset):
    headers = [
        "Recipe",
        "Accuracy",
        "95% interval",
        "AUC",
        "ECE",
        "Colour-matched",
        "Look-alikes",
        "Best threshold",
    ]
    rows = []

    def add(name, result, matched=None, look_alike=None):
        found = result.summary()
        interval = f"{percent(found['low'])} to {percent(found['high'])}"
        figures = [
            percent(found["accuracy"]),
            interval,
            percent(found["auc"]),
            percent(found["ece"]),
        ]
        against = ["n/a" if r is None else percent(r.accuracy) for r in (matched, look_alike)]
        rows.append([name, *figures, *against, percent(result.best_threshold_accuracy)])
        print(dataset, rows[-1], flush=True)

    for data in present(dataset):
        audit = audit_shortcuts(data)
        add("colour alone", audit.color, audit.color_matched)
        for name in RECIPES:
            audit = audit_shortcuts(data, make_verifier(name, dataset=dataset.lower()))
            add(name, audit.model, audit.model_matched, audit.model_look_alike)
            if name == "fusion-face" and "triples" in data:
                add("fusion-face, triples", audit.model.for_triples(data.triples))
    return headers, rows


def kinfacew_i():
    return _recipes("KinFaceW-I")


def kinfacew_ii():
    return _recipes("KinFaceW-II")


def tskinface():
    return _recipes("TSKinFace")


def cornell():
    return _recipes("Cornell")


def fusion():
    """The fusion of general image networks, which takes crops as they are."""
    sets = present(*KINFACEW)
    figures = [percent(evaluate(make_verifier("fusion"), data).accuracy) for data in sets]
    return ["Recipe", *(data.name for data in sets)], [["fusion", *figures]]


def learning():
    """Default SSML against a cosine whose whitening and normalisation are tuned for it."""
    grid = {
        "intraclasswhitening__n_components": [40, 70, 100, 150],
        "intraclasswhitening__shrinkage": [0.1, 0.3, 0.6],
        "cosineclassifier__normalize": [False, True],
    }
    cosine = make_pipeline(IntraClassWhitening(), CosineClassifier())
    rows = []
    for data in present(*KINFACEW):
        for name in ("ssml-lbp", "ssml-hog"):
            ssml = Pipeline(make_verifier(name).steps)
            tuned = make_pipeline(ssml[0], GridSearchCV(cosine, grid, cv=KinshipKFold(4)))
            results = [evaluate(model, data) for model in (ssml, tuned)]
            gain, low, high, _ = (f"{100 * value:+.1f}" for value in compare(*results))
            figures = (percent(result.accuracy) for result in results)
            rows.append([data.name, name, *figures, gain, f"{low} to {high}"])
    return ["Data set", "Recipe", "SSML", "Tuned cosine", "Gain", "95% interval"], rows


def transfer():
    """Trained on all of one set, and tested on all of another."""
    sets, rows = present(*KINFACEW, "TSKinFace"), []
    for source in sets:
        model = make_verifier("ssml-lbp").fit(source.X, source.y)
        for target in (data for data in sets if data is not source):
            results = [evaluate(FrozenEstimator(model), target, adapt=on) for on in (False, True)]
            best = max(
                (1 + (t - f).max()) / 2 for f, t, _ in (roc_curve(r.kin, r.scores) for r in results)
            )
            figures = map(percent, [*(result.accuracy for result in results), best])
            rows.append([source.name, target.name, *figures])
            print(rows[-1], flush=True)
    return ["Trained on", "Tested on", "As it is", "Adapted", "Best threshold"], rows


def confidence():
    """Mean confidence and accuracy on new families, for training sets of some sizes."""
    rows = []
    for data in present("KinFaceW-II"):
        _, model, X = ModelParts(make_verifier("ssml-lbp")).hoist(data.X)
        for n_families, n_draws in ((10, 12), (30, 12), (100, 6), (300, 3)):
            figures = []
            for seed in range(n_draws):
                splitter = KinshipShuffleSplit(1, test_size=2 * n_families, random_state=seed)
                test, train = next(splitter.split(X, data.y))
                pairs = draw_negatives(X[train[data.y[train] == 1]])
                plain = Pipeline(model.fit(*pairs).steps)
                ours, before = (m.predict_proba(X[test]) for m in (model, plain))
                correct = ours.argmax(axis=1) == data.y[test]
                figures.append([correct.mean(), ours.max(axis=1).mean(), before.max(axis=1).mean()])
            rows.append([n_families, *map(percent, np.mean(figures, axis=0))])
    return ["Families", "Accuracy", "Confidence", "Confidence of a plain pipeline"], rows


if __name__ == "__main__":
    recipes = [kinfacew_i, kinfacew_ii, tskinface, cornell, fusion]
    studies = [learning, transfer, confidence]
    main(__doc__, [*recipes, *studies, detector])
