"""Regenerate the tables of the model card: the pretrained model's errors, on RFIW's validation."""

from collections import defaultdict
from functools import cache
from itertools import combinations
from pathlib import Path

import numpy as np
from common import main
from conditions import CONDITIONS, degraded
from data import present
from scipy.special import expit
from sklearn.frozen import FrozenEstimator
from sklearn.metrics import roc_auc_score

from kinlearn import (
    CorrectedClassifier,
    Pairs,
    draw_negatives,
    load_pretrained,
    make_verifier,
    score_persons,
)
from kinlearn._classifiers.normalization.appearance import look_alike_strangers
from kinlearn._faces.face_map import UnusableFacesError
from kinlearn._pairs.balance import sample_rows
from kinlearn._pairs.families import find_families
from kinlearn._pairs.pairs import unpaired
from kinlearn._utils.workers import using_workers
from kinlearn.datasets import load_rfiw
from kinlearn.evaluation import evaluate
from kinlearn.evaluation._formats import percent
from kinlearn.evaluation._metrics import calibration_error
from kinlearn.preprocessing import add_cropper

GROUPS = {"C": "Caucasian", "AA": "African", "A": "Asian"}
PAIRS_PER_FAMILY, STRANGERS, CONDITION_PAIRS = 150, 20_000, 200
pretrained, subset = cache(load_pretrained), cache(load_rfiw)


def _random():
    return np.random.RandomState(0)


def _auc(relatives, strangers):
    kin = np.arange(len(relatives) + len(strangers)) < len(relatives)
    return roc_auc_score(kin, np.append(relatives, strangers))


def _error(kin, probabilities):
    return calibration_error(kin, probabilities, 0.5 / np.bincount(kin)[1 * kin])


def _strangers(kin_pairs, family):
    drawn = np.transpose(
        [
            _random().choice(kin_pairs[:, 0], STRANGERS),
            np.random.RandomState(1).choice(kin_pairs[:, 1], STRANGERS),
        ]
    )
    return drawn[family[drawn[:, 0]] != family[drawn[:, 1]]]


def _labelled_kin():
    """Return KFC's kin pairs from different photographs, and each one's group."""
    root = Path(subset("validation").paths[0]).parents[2]
    (file,) = root.parents[1].rglob("val_kin_race.txt")
    rows = [line.split() for line in file.read_text().splitlines()]
    rows = [r for r in rows if Path(r[0]).name.split("_")[0] != Path(r[1]).name.split("_")[0]]
    names, index = np.unique([name for row in rows for name in row[:2]], return_inverse=True)
    paths = [str(root.joinpath(*name.split("/")[-3:])) for name in names]
    families = np.unique([name.split("/")[-3] for name in names], return_inverse=True)[1]
    X = Pairs(paths, index.reshape(-1, 2), families, cropped=True)
    kept = sample_rows(families[X.index[:, 0]], PAIRS_PER_FAMILY, _random())
    return X[kept], np.array([row[-1] for row in rows])[kept]


def card_groups():
    model, (X, group), validation = pretrained(), _labelled_kin(), subset("validation")
    plain = make_verifier("ssml-face", look_alikes=False).set_params(steps=model.steps)
    plain.calibration_ = model.calibration_
    plain.calibrate(validation.X, validation.y)
    rows = []
    for key, name in GROUPS.items():
        kin = X.index[group == key]
        pairs = X.with_index(np.vstack([kin, _strangers(kin, X.families)]))
        relatives, strangers = np.split(model.decision_function(pairs), [len(kin)])
        shares = (strangers > 0, relatives > 0, plain.predict(pairs)[len(kin) :])
        figures = [percent(np.mean(share)) for share in shares]
        n_families = len(np.unique(X.families[kin]))
        rows.append(
            [name, n_families, *figures[:2], percent(_auc(relatives, strangers)), figures[2]]
        )
    headers = [
        "Strangers called kin",
        "Relatives accepted",
        "AUC",
        "Strangers, without look-alikes",
    ]
    return ["Group", "Families", *headers], rows


def card_relations():
    model, data = pretrained(), subset("validation")
    accepted, kin = model.predict(data.X) == 1, data.y == 1
    rows = [
        [f"Relatives: {name}", np.sum(mask), percent(accepted[mask].mean())]
        for name in np.unique(data.relation)
        if (mask := kin & (data.relation == name)).any()
    ]
    rows.append(["Strangers, as listed", np.sum(~kin), percent(accepted[~kin].mean())])
    triples = load_rfiw("validation", triples=True)
    real = triples.triples[triples.y[triples.triples[:, 0]] == 1]
    couples = np.unique(triples.X.index[real, 0], axis=0)
    photos = np.array([Path(path).name.split("_")[0] for path in triples.paths])[couples]
    couples = triples.X.with_index(couples[photos[:, 0] != photos[:, 1]])
    rows.append(["Spouses", len(couples), percent(model.predict(couples).mean())])
    return ["Pairs", "Number", "Called kin"], rows


def _faces_by_person(data):
    faces = defaultdict(list)
    for face, person in enumerate(data.persons):
        faces[person].append(face)
    return faces


def card_facts():
    model, data, test = pretrained(), subset("validation"), subset("test")
    result = evaluate(FrozenEstimator(model), test).summary()
    faces, kin = model.encode(test.X), test.X.index[test.y == 1]
    alike = look_alike_strangers(faces.appearance, kin, find_families(test.X, test.y == 1))
    p = model.predict_proba(test.X.with_index(np.vstack([kin, alike])))[:, 1]
    error = _error(np.arange(len(p)) < len(kin), p)
    twice = [pair for own in _faces_by_person(data).values() for pair in combinations(own[:5], 2)]
    one = [
        model.same_person(model.decision_function(X)).mean()
        for X in (data.X.with_index(twice), data.X[data.y == 1])
    ]
    one_view = load_pretrained().set_params(deepfeatures__mirror=False).decision_function(data.X)
    sample = [str(path) for path in _random().choice(test.paths, 2000, replace=False)]
    rows = {
        "Test list: accuracy at the model's own threshold": result["accuracy"],
        "Test list: AUC": result["auc"],
        "Test families against look-alike strangers: calibration error": error,
        "Test faces that are refused when nobody vouches for them": len(_refused(model, sample))
        / len(sample),
        "Validation: AUC": roc_auc_score(data.y, model.decision_function(data.X)),
        "Validation: AUC without the mirror image": roc_auc_score(data.y, one_view),
        "Validation: two photos of one person that are called one person": one[0],
        "Validation: relatives who are called one person": one[1],
    }
    return ["Measure", "Percent"], [[name, percent(value)] for name, value in rows.items()]


def card_persons():
    """The listed pairs whose persons have five photos each, none of them shared."""
    model, data, rng = pretrained(), subset("validation"), _random()
    faces, chosen, labels = _faces_by_person(data), [], []
    photo = np.array([Path(path).name.split("_")[0] for path in data.paths])

    def photos_of(face):
        return [face, *(f for f in rng.permutation(faces[data.persons[face]]) if f != face)]

    for (a, b), y in zip(data.X.index, data.y, strict=True):
        first = photos_of(a)[:5]
        second = [face for face in photos_of(b) if photo[face] not in photo[first]][:5]
        if len(first) == len(second) == 5:
            chosen.append((first, second))
            labels.append(y == 1)
    chosen, kin, rows = np.array(chosen), np.array(labels), []
    crops = model[0].transform(data.X).faces
    for n in (1, 2, 3, 5):
        scores = np.concatenate(
            [
                score_persons(model[1:], *crops[part[:, :, :n].swapaxes(0, 1)])
                for part in np.array_split(chosen, 8)
            ]
        )
        accuracy = ((scores[kin] > 0).mean() + (scores[~kin] <= 0).mean()) / 2
        figures = accuracy, roc_auc_score(kin, scores), _error(kin, expit(scores))
        rows.append([n, len(kin), *map(percent, figures)])
    return ["Photos of each", "Pairs", "Accuracy", "AUC", "ECE"], rows


def _refused(model, faces):
    try:
        model[0].transform(faces)
    except UnusableFacesError as error:
        return list(error.problems)
    return []


def _in_conditions(model):
    """Yield each condition's share of refused faces, of strangers called kin, and its AUC."""
    data = subset("validation")
    kin = data.X[data.y == 1]
    kin = kin[
        sample_rows(np.unique(kin.families, return_inverse=True)[1][kin.index[:, 0]], 2, _random())
    ]
    kin = kin[_random().permutation(len(kin))[:CONDITION_PAIRS]]
    strangers = np.unique(_strangers(kin.index, kin.families), axis=0)
    clean = pretrained()[0].transform(kin).faces
    for condition in CONDITIONS:
        images = degraded(clean, condition)
        refused = _refused(model, unpaired(images))
        pairs = [index[~np.isin(index, refused).any(axis=1)] for index in (kin.index, strangers)]
        if not len(pairs[0]):
            yield len(refused) / len(images), np.nan, np.nan
            continue
        scores = [model.decision_function(Pairs(images, index)) for index in pairs]
        yield len(refused) / len(images), (scores[1] > 0).mean(), _auc(*scores)


def card_conditions():
    train = load_rfiw("train", pairs_per_link=1)
    lbp = add_cropper(make_verifier("ssml-lbp", look_alikes=True)).fit(train.X, train.y)
    rows = [
        [condition.replace("*", " (new)"), *map(percent, (*ours, theirs[1]))]
        for condition, ours, theirs in zip(
            CONDITIONS, *map(_in_conditions, (pretrained(), lbp)), strict=True
        )
    ]
    return ["Both faces", "Refused", "Strangers called kin", "AUC", "Strangers, ssml-lbp"], rows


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
        errors = [card_groups, card_relations, card_persons, card_conditions]
        main(__doc__, [*errors, card_facts, card_correction])
