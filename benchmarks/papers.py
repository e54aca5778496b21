"""Regenerate the tables that compare kinlearn with the two papers."""

from itertools import product

import numpy as np
from baselines import gsml, ldml
from common import main
from data import KINFACEW, present
from mining import ablation, corrupted_labels, sharing
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline

from kinlearn import DSMMClassifier, NRMLClassifier, SSMLClassifier, SSMLClassifierCV, make_verifier
from kinlearn._models.papers import PLAIN
from kinlearn.evaluation import evaluate, published_results
from kinlearn.evaluation._formats import percent
from kinlearn.features import HOG, LBP
from kinlearn.preprocessing import IntraClassWhitening

RELATIONS = ("fs", "fd", "ms", "md")
READINGS = {
    "LBP": {"shares": LBP(sqrt=False, **PLAIN), "roots": LBP(**PLAIN)},
    "HOG": {
        f"{sign}, {scaling}": HOG(signed=sign == "signed", norm=norm, **PLAIN)
        for sign in ("unsigned", "signed")
        for scaling, norm in (("unit cells", "l2"), ("roots", "sqrt"))
    },
}


def _inner_auc(model, X, data, train):
    """Cross-validate each relation over the official folds within one training split."""
    splits = []
    for relation, fold in product(RELATIONS, np.unique(data.fold[train])):
        rows = train[data.relation[train] == relation]
        splits.append((rows[data.fold[rows] != fold], rows[data.fold[rows] == fold]))
    return cross_val_score(model, X, data.y, cv=splits, scoring="roc_auc").mean()


def scalings():
    """The readings of the SSML paper's descriptors, inside each training split."""
    ssml = SSMLClassifier(30, 0.1, identity_weight=0, negatives="listed", normalize=False, tol=1e-2)
    model = make_verifier("ssml-paper-lbp")[1:].set_params(ssmlclassifiercv=ssml)
    sets, rows = present(*KINFACEW), []
    for feature, steps in READINGS.items() if sets else ():
        aucs = np.zeros((len(steps), len(sets), len(sets[0].cv)))
        for (i, step), (j, data) in product(enumerate(steps.values()), enumerate(sets)):
            X = step.transform(data.X)
            aucs[i, j] = [_inner_auc(model, X, data, train) for train, _ in data.cv]
        wins = np.bincount(aucs.argmax(axis=0).ravel(), minlength=len(steps))
        for reading, auc, won in zip(steps, aucs.mean(axis=2), wins, strict=True):
            rows.append([f"{feature}, {reading}", *map(percent, auc), str(won)])
    return ["Descriptor", *(data.name for data in sets), "Splits won"], rows


def _models(feature):
    """Return the methods of the SSML paper's tables, each with its name there."""
    recipe = feature.lower()
    ours = make_verifier(f"ssml-{recipe}")
    ours.set_params(ssmlclassifier=SSMLClassifierCV(negatives="listed"))
    baselines = {"NRML": NRMLClassifier(), "GSML": gsml(), "LDML": ldml()}
    return [
        (f"ssml-paper-{recipe}", "SSML", make_verifier(f"ssml-paper-{recipe}")),
        (f"ssml-{recipe}", "SSML", ours),
        *(
            (f"{name}, {feature}", name, make_pipeline(ours[0], IntraClassWhitening(), baseline))
            for name, baseline in baselines.items()
        ),
    ]


def _restricted(dataset):
    """One model for each relation. Each cell has the best-threshold accuracy, and the paper's."""
    rows = []
    for data, feature in product(present(dataset), READINGS):
        papers = {row.method: row for row in published_results(data.name)}
        for name, method, model in _models(feature):
            result, paper = evaluate(model, data, per_relation=True), papers[f"{method}, {feature}"]
            parts = [(result.groups()[r], paper.by_relation[r]) for r in RELATIONS]
            cells = (
                f"{percent(part.best_threshold_accuracy)} ({published:.1f})"
                for part, published in (*parts, (result, paper.accuracy))
            )
            rows.append([name, *cells, percent(result.accuracy)])
    return ["Model", *map(str.upper, RELATIONS), "Mean", "Accuracy"], rows


def restricted_i():
    return _restricted("KinFaceW-I")


def restricted_ii():
    return _restricted("KinFaceW-II")


def dsmm_inputs():
    """``DSMMClassifier()`` at its defaults, on whitened LBP and on the images themselves."""
    on_lbp = make_pipeline(LBP(), IntraClassWhitening(), DSMMClassifier())
    rows = [
        [data.name, *(percent(evaluate(m, data).accuracy) for m in (on_lbp, DSMMClassifier()))]
        for data in present(*KINFACEW)
    ]
    return ["Data set", "Whitened LBP", "Images"], rows


if __name__ == "__main__":
    ssml = [scalings, restricted_i, restricted_ii]
    main(__doc__, [*ssml, dsmm_inputs, ablation, sharing, corrupted_labels])
