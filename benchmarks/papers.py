"""Regenerate the tables that compare kinlearn with the two papers."""

from itertools import product

from baselines import gsml, ldml
from common import main
from data import present
from mining import ablation, corrupted_labels
from sklearn.pipeline import make_pipeline

from kinlearn import NRMLClassifier, SSMLClassifierCV, make_verifier
from kinlearn.evaluation import evaluate, published_results
from kinlearn.evaluation._formats import percent
from kinlearn.preprocessing import IntraClassWhitening

RELATIONS = ("fs", "fd", "ms", "md")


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
    for data, feature in product(present(dataset), ("LBP", "HOG")):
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


if __name__ == "__main__":
    main(__doc__, [restricted_i, restricted_ii, ablation, corrupted_labels])
