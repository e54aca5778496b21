"""Regenerate the tables that compare kinlearn with the two papers."""

from common import main
from data import KINFACEW, present
from mining import ablation, corrupted_labels, sharing
from sklearn.pipeline import make_pipeline

from kinlearn import DSMMClassifier, NRMLClassifier, SSMLClassifierCV, make_verifier
from kinlearn.evaluation import evaluate, published_results
from kinlearn.evaluation._formats import percent
from kinlearn.features import HOG, LBP
from kinlearn.preprocessing import IntraClassWhitening


def restricted():
    """The SSML paper's setting: one model for each relation, on the listed pairs alone."""
    rows = []
    for data in present(*KINFACEW):
        papers = {row.method: row.accuracy for row in published_results(data.name)}
        for step in (LBP(), HOG()):
            feature = type(step).__name__
            recipe, ssml = feature.lower(), papers[f"SSML, {feature}"]
            tuned = SSMLClassifierCV(negatives="listed")
            ours = make_verifier(f"ssml-{recipe}").set_params(ssmlclassifier=tuned)
            nrml = make_pipeline(step, IntraClassWhitening(), NRMLClassifier())
            for name, model, published in (
                (f"ssml-paper-{recipe}", make_verifier(f"ssml-paper-{recipe}"), ssml),
                (f"ssml-{recipe}", ours, ssml),
                (f"NRML, {feature}", nrml, papers[f"NRML, {feature}"]),
            ):
                result = evaluate(model, data, per_relation=True)
                figures = (result.accuracy, result.best_threshold_accuracy)
                rows.append([data.name, name, *map(percent, figures), f"{published:.2f}"])
    return ["Data set", "Model", "Accuracy", "Best threshold", "Published"], rows


def dsmm_inputs():
    """``DSMMClassifier()`` at its defaults, on whitened LBP and on the images themselves."""
    on_lbp = make_pipeline(LBP(), IntraClassWhitening(), DSMMClassifier())
    rows = [
        [data.name, *(percent(evaluate(m, data).accuracy) for m in (on_lbp, DSMMClassifier()))]
        for data in present(*KINFACEW)
    ]
    return ["Data set", "Whitened LBP", "Images"], rows


if __name__ == "__main__":
    main(__doc__, [restricted, dsmm_inputs, ablation, sharing, corrupted_labels])
