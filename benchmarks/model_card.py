"""Regenerate the tables of the model card: the pretrained model's errors, on RFIW's validation.

With ``$KINLEARN_CARD_MODEL`` set to a model file, that model is measured and no table is written.
"""

import os
from collections import defaultdict
from functools import cache
from itertools import combinations, product

import numpy as np
from build_pretrained import Calibrator
from common import main
from conditions import CONDITIONS, degraded
from data import present
from detector import source_photos
from families import subset, validation
from scipy.special import expit
from sklearn.frozen import FrozenEstimator
from sklearn.metrics import roc_auc_score

from kinlearn import (
    CorrectedClassifier,
    Pairs,
    draw_negatives,
    load,
    load_pretrained,
    make_verifier,
    score_persons,
)
from kinlearn._classifiers.calibrated import _embedded
from kinlearn._classifiers.normalization.strangers import against_look_alikes
from kinlearn._pairs.families import find_families
from kinlearn._pairs.pairs import unpaired
from kinlearn._utils.workers import using_workers
from kinlearn.evaluation import evaluate
from kinlearn.evaluation._formats import percent
from kinlearn.evaluation._metrics import calibration_error
from kinlearn.exceptions import UnusableFacesError
from kinlearn.preprocessing import add_cropper

OTHER_MODEL = os.environ.get("KINLEARN_CARD_MODEL")
STRANGERS, N_PARTS, PAIRS_PER_FAMILY_IN_CONDITIONS, SOURCE_PHOTO_STEP = 20_000, 5, 2, 3
# These are shares of all the validation faces, in the order of their age or of their turn.
LIKE_AGE, SMALL_CHILDREN, TURNED = 0.05, 0.07, 0.1


@cache
def pretrained():
    return load(OTHER_MODEL) if OTHER_MODEL else load_pretrained()


def _part_of(families):
    return np.searchsorted(np.unique(validation().families), families) % N_PARTS


@cache
def _calibrations():
    """For each two parts of the validation families, the model as calibrated without them."""
    families, calibrator = np.unique(validation().families), Calibrator(pretrained())
    return {
        parts: calibrator.without(families[np.isin(_part_of(families), parts)])
        for parts in combinations(range(N_PARTS), 2)
    }


def _scores(X):
    """Score each pair of crops by a calibration that has seen neither of its families."""
    model, X = pretrained()[1:], X[:]
    if OTHER_MODEL:
        return model.decision_function(X)
    features = model._described(X, model.normalizer_.traits)
    terms = model.normalizer_.terms(_embedded(model._learners, features))
    scores = np.full(len(X), np.nan)
    for parts, unseen in _calibrations().items():
        rows = np.isin(_part_of(X.families)[X.index], parts).all(axis=1) & np.isnan(scores)
        if rows.any():
            faces = unseen.normalizer_.weighted(terms)
            scores[rows] = unseen.calibration_.log_odds(unseen.compare(faces, faces, X.index[rows]))
    return scores


def _called_kin(*indexes, X=None):
    """Return the log-odds of each list of pairs."""
    X = validation().pairs(indexes[0]) if X is None else X
    scores = _scores(X.with_index(np.vstack(indexes)))
    return np.split(scores, np.cumsum([*map(len, indexes)])[:-1])


def _share(scores):
    return percent(np.mean(scores > 0))


def _auc(relatives, strangers):
    kin = np.arange(len(relatives) + len(strangers)) < len(relatives)
    return roc_auc_score(kin, np.append(relatives, strangers))


def _log_loss(relatives, strangers):
    return (np.logaddexp(0, -relatives).mean() + np.logaddexp(0, strangers).mean()) / 2


def _error(kin, probabilities):
    return calibration_error(kin, probabilities, 0.5 / np.bincount(kin)[1 * kin])


def _strangers(first, second, family, count=STRANGERS):
    rng = np.random.RandomState(0)
    drawn = np.column_stack([rng.choice(first, count), rng.choice(second, count)])
    return drawn[np.not_equal(*family[drawn.T])]


def _row(name, relatives, strangers):
    return [name, _share(strangers), _share(relatives), percent(_auc(relatives, strangers))]


HEADERS = ["Strangers called kin", "Relatives accepted", "AUC"]


def card_groups():
    known, rows = validation(), []
    for name, kin in known.relatives_by_group().items():
        scores = _called_kin(kin, _strangers(*kin.T, known.family))
        rows.append([*_row(name, *scores), len(np.unique(known.family[kin]))])
    return ["Group", *HEADERS, "Families"], rows


def card_look_alikes():
    """Pairs of each kind within the largest group."""
    known = validation()
    kin, (is_male, age) = known.relatives_by_group()["Caucasian"], known.sex_and_age()
    turn = known.turns()
    is_turned = np.abs(turn) > np.quantile(np.abs(turn), 1 - TURNED)
    kinds = {
        "Two men or boys": lambda a, b: is_male[a] & is_male[b],
        "Two women or girls": lambda a, b: ~is_male[a] & ~is_male[b],
        "One of each sex": lambda a, b: is_male[a] != is_male[b],
        "Like sex and age": lambda a, b: (
            (is_male[a] == is_male[b]) & (abs(age[a] - age[b]) < LIKE_AGE)
        ),
        "Two small children": lambda a, b: np.maximum(age[a], age[b]) < SMALL_CHILDREN,
        "Heads turned the same way": lambda a, b: (
            is_turned[a] & is_turned[b] & (turn[a] * turn[b] > 0)
        ),
    }
    drawn = _strangers(kin.ravel(), kin.ravel(), known.family, 100 * STRANGERS)
    rows = [
        _row(name, *_called_kin(kin[is_kind(*kin.T)], drawn[is_kind(*drawn.T)][:STRANGERS]))
        for name, is_kind in kinds.items()
    ]
    return ["Pairs", *HEADERS], rows


def _parents_and_couples(photos):
    """Score the annotated faces of each photo under names like photo.jpg#2, as a user would."""
    cropper, relatives, couples = pretrained()[0], [], []
    for photo, eyes in photos:
        faces = [(f.name, cut.box) for f, cut in cropper._all_cuts([photo], False) if not f.fault]
        named = {
            role: name
            for role, (x1, y1, x2, y2) in eyes.items()
            for name, (left, top, right, bottom) in faces
            if left < (x1 + x2) / 2 < right and top < (y1 + y2) / 2 < bottom
        }
        if {"F", "M"} < named.keys():
            couples.append(parents := [named.pop("F"), named.pop("M")])
            relatives += product(parents, named.values())
    return np.split(pretrained().decision_function(relatives + couples), [len(relatives)])


def card_photos():
    known, rows = validation(), []
    X = known.pairs(known.listed).with_photos(known.photos)
    relatives, spouses = known.listed[known.data.y == 1], known.spouses()
    for name, pairs in (("different photos", known.apart), ("one photo", known.in_one_photo)):
        rows.append(_row(f"RFIW, {name}", *_called_kin(pairs(relatives), pairs(spouses), X=X)))
    if photos := sorted(source_photos().items())[::SOURCE_PHOTO_STEP]:
        rows.append(_row("TSKinFace, whole photos", *_parents_and_couples(photos)))
    return ["Pairs", "Spouses called kin", *HEADERS[1:]], rows


def card_relations():
    known = validation()
    (scores,), kin, relation = _called_kin(known.listed), known.data.y == 1, known.data.relation
    rows = [
        [f"Relatives: {name}", np.sum(mask), _share(scores[mask])]
        for name in np.unique(relation)
        if (mask := kin & (relation == name)).any()
    ]
    rows.append(["Strangers, as listed", np.sum(~kin), _share(scores[~kin])])
    return ["Pairs", "Number", "Called kin"], rows


def _faces_by_person(persons):
    faces = defaultdict(list)
    for face, person in enumerate(persons):
        faces[person].append(face)
    return faces


def card_facts():
    model, known = pretrained(), validation()
    own_faces = _faces_by_person(known.persons).values()
    twice = np.array([pair for own in own_faces for pair in combinations(own[:5], 2)])
    kin = known.data.y == 1
    one = [
        model.same_person(model[1:].decision_function(known.pairs(index))).mean()
        for index in (twice, known.listed[kin])
    ]
    rows = {
        "AUC": roc_auc_score(kin, *_called_kin(known.listed)),
        "Two photos of one person that are called one person": one[0],
        "Relatives who are called one person": one[1],
    }
    return ["On the validation list", "Percent"], [[k, percent(v)] for k, v in rows.items()]


def card_test():
    model, test = pretrained(), subset("test")
    result = evaluate(FrozenEstimator(model), test).summary()
    family = find_families(test.X, test.y == 1)
    index, kin = against_look_alikes(model.encode(test.X), test.X.index[test.y == 1], family)
    sample = [
        str(path) for path in np.random.RandomState(0).choice(test.paths, 2000, replace=False)
    ]
    rows = {
        "AUC": result["auc"],
        "Accuracy at the model's own threshold": result["accuracy"],
        "Calibration error against look-alike strangers": _error(
            kin, model.predict_proba(test.X.with_index(index))[:, 1]
        ),
        "Faces that are refused without ``cropped=True``": len(_refused(model, sample))
        / len(sample),
    }
    return ["On the test list", "Percent"], [[k, percent(v)] for k, v in rows.items()]


def card_persons():
    """The listed pairs whose persons have five photos each, none of them shared."""
    known, rng = validation(), np.random.RandomState(0)
    faces, chosen, labels = _faces_by_person(known.persons), [], []

    def photos_of(face):
        return [face, *(f for f in rng.permutation(faces[known.persons[face]]) if f != face)]

    for (a, b), y in zip(known.listed, known.data.y, strict=True):
        first = photos_of(a)[:5]
        second = [face for face in photos_of(b) if known.photos[face] not in known.photos[first]][
            :5
        ]
        if len(first) == len(second) == 5:
            chosen.append((first, second))
            labels.append(y == 1)
    chosen, kin, rows = np.array(chosen), np.array(labels), []
    for n in (1, 2, 3, 5):
        parts = (known.faces[part[:, :, :n].swapaxes(0, 1)] for part in np.array_split(chosen, 8))
        scores = np.concatenate([score_persons(pretrained()[1:], *part) for part in parts])
        rows.append([*_row(n, scores[kin], scores[~kin]), percent(_error(kin, expit(scores)))])
    return ["Photos of each", *HEADERS, "Calibration error"], rows


def _refused(model, faces):
    try:
        model[0].transform(faces)
    except UnusableFacesError as error:
        return list(error.problems)
    return []


def _in_conditions(model, score):
    """Yield each condition's refused faces, accepted strangers and relatives, and log loss."""
    known = validation()
    kin = known.apart(known.listed[known.data.y == 1])
    kin = known.pairs(known.at_most(PAIRS_PER_FAMILY_IN_CONDITIONS, kin))[:]
    index = np.vstack([kin.index, np.unique(_strangers(*kin.index.T, kin.families), axis=0)])
    for condition in CONDITIONS:
        images = degraded(kin.faces, condition)
        refused = _refused(model, unpaired(images))
        usable, figures = ~np.isin(index, refused).any(axis=1), ["-"] * 3
        if len(refused) < len(images) / 2:
            scores = score(model[0].transform(Pairs(images, index[usable], kin.families)))
            relatives, strangers = np.split(scores, [usable[: len(kin)].sum()])
            figures = _share(strangers), _share(relatives), f"{_log_loss(relatives, strangers):.3f}"
        yield [condition.replace("*", " (new)"), percent(len(refused) / len(images)), *figures]


def card_conditions():
    rows = _in_conditions(pretrained(), _scores)
    return ["Both faces", "Refused", *HEADERS[:2], "Log loss"], list(rows)


def card_conditions_lbp():
    train = subset("train", pairs_per_link=1)
    lbp = add_cropper(make_verifier("ssml-lbp", look_alikes=True)).fit(train.X, train.y)
    rows = _in_conditions(lbp, lbp[1:].decision_function)
    return ["Both faces", *HEADERS[:2], "Log loss"], [[row[0], *row[2:]] for row in rows]


def card_correction():
    """Accuracy on the other families, after a correction by some: the mean and the worst gain."""
    base, rows = pretrained(), []
    for data in (subset("validation"), *present("KinFaceW-I")):
        X, kin = base[0].transform(data.X), data.y == 1
        family = find_families(X, kin)[X.index]
        before = base[1:].predict(X) == data.y
        for n_families in (3, 10, 30, 100):
            accuracies = []
            for seed in range(4):
                chosen = np.random.default_rng(seed).permutation(np.unique(family[kin]))[
                    :n_families
                ]
                is_chosen = np.isin(family, chosen)
                model = CorrectedClassifier(FrozenEstimator(base[1:]))
                model.fit(*draw_negatives(X[kin & is_chosen[:, 0]]))
                rest = ~is_chosen.any(axis=1)
                after = model.predict(X[rest]) == data.y[rest]
                accuracies.append(
                    [
                        (r[kin[rest]].mean() + r[~kin[rest]].mean()) / 2
                        for r in (before[rest], after)
                    ]
                )
            worst = 100 * np.diff(accuracies).min()
            rows.append(
                [data.name, n_families, *map(percent, np.mean(accuracies, axis=0)), f"{worst:+.1f}"]
            )
    return ["Data set", "Families", "Pretrained", "Corrected", "Worst change"], rows


if __name__ == "__main__":
    with using_workers(-1):
        errors = [card_groups, card_look_alikes, card_photos, card_relations, card_persons]
        others = [card_conditions, card_conditions_lbp, card_facts, card_test, card_correction]
        main(__doc__, [*errors, *others], in_manual=not OTHER_MODEL)
