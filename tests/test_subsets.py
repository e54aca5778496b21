"""Parts of a data set, and the spellings of its name."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from kinlearn import make_verifier
from kinlearn.evaluation import evaluate, published_results

from .helpers import assert_families_apart


def test_one_relation_keeps_its_pairs_and_their_folds(faces):
    part, rows = faces.subset(relation="fs"), faces.relation == "fs"
    assert_array_equal(np.asarray(part.X), np.asarray(faces.X[rows]))
    assert_array_equal(part.fold, faces.fold[rows])
    assert [set(part.fold[test]) for _, test in part.cv] == [{k} for k in range(1, 6)]
    assert_families_apart(part.X, part.cv)
    assert len(evaluate(make_verifier("ssml-hog"), part).rows) == rows.sum()


def test_some_families_keep_their_folds_and_get_strangers_among_themselves(faces):
    part = faces.subset(families=range(0, 80, 3))
    assert set(part.X.families) == set(range(0, 80, 3))
    assert part.y.sum() == 27 == (part.y == 0).sum()
    first, second = part.X.families[part.X.index.T]
    assert_array_equal(first == second, part.y == 1)
    assert_array_equal(part.fold[:27], faces.fold[:80:3])
    assert_families_apart(part.X, part.cv)
    with pytest.raises(ValueError, match="faces are in both"):
        evaluate(make_verifier("ssml-hog"), faces, train=part)


def test_a_part_of_a_benchmark_is_not_set_beside_the_wholes_figures(faces):
    whole = faces.replace(name="KinFaceW-I", benchmark="KinFaceW-I", headline="relations")
    assert whole.subset(relation=["fs", "md"]).name == "KinFaceW-I"
    part = whole.subset(whole.fold < 3)
    assert (part.name, part.benchmark, len(part.cv)) == ("part of KinFaceW-I", "KinFaceW-I", 2)
    with pytest.raises(ValueError, match="no relation 'son', but has fd, fs"):
        whole.subset(relation="son")


@pytest.mark.parametrize(
    ("short", "full"),
    [("kinfacew-ii", "KinFaceW-II"), ("cornell", "Cornell KinFace"), ("rfiw", "RFIW test")],
)
def test_either_spelling_of_a_data_set_is_accepted(short, full):
    assert published_results(short) == published_results(full)
    assert len(make_verifier("ssml-hog", dataset=full)) == 3
