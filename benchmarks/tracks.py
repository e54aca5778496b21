"""Measure RFIW's second and third tracks, triples and search, on its validation set."""

import numpy as np
from common import main
from sklearn.frozen import FrozenEstimator

from kinlearn import make_verifier
from kinlearn.datasets import load_rfiw
from kinlearn.evaluation import evaluate, evaluate_search
from kinlearn.evaluation._formats import percent
from kinlearn.preprocessing import add_cropper

RECIPES = ("ssml-lbp", "ssml-face")


def _search(model, data):
    """The first person of each family is a probe, if the family has another."""
    faces, families, persons = data.X.faces, data.X.families, data.persons
    first = [min(persons[families == family]) for family in np.unique(families)]
    gallery = ~np.isin(persons, first)
    probes = ~gallery & np.isin(families, families[gallery])
    return evaluate_search(
        model,
        faces[probes],
        faces[gallery],
        families[probes],
        families[gallery],
        probe_persons=persons[probes],
    )


def tracks():
    headers = ["Recipe", "Triples", "Rank 1", "Rank 5", "Rank 10", "mAP"]
    try:
        train, validation = load_rfiw("train"), load_rfiw("validation")
        triples = load_rfiw("validation", triples=True)
    except FileNotFoundError as error:
        print(f"Skipping RFIW: {error}")
        return headers, []
    rows = []
    for recipe in RECIPES:
        model = add_cropper(make_verifier(recipe)).fit(train.X, train.y)
        result = evaluate(FrozenEstimator(model), triples, train=train).for_triples(triples.triples)
        rows.append(
            [recipe, *map(percent, [result.accuracy, *_search(model, validation).values()])]
        )
    return headers, rows


if __name__ == "__main__":
    main(__doc__, [tracks])
