"""A researcher's own head and loss in DSMM."""

from pathlib import Path

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import GridSearchCV
from torch import nn
from torch.nn import functional

import kinlearn
from kinlearn import DSMMClassifier
from kinlearn._classifiers.dsmm.losses import Contrastive, cross_entropy
from kinlearn.exceptions import MissingModuleError
from kinlearn.model_selection import KinshipKFold

from .helpers import vector_pairs

X, Y = vector_pairs(120)
NEW = vector_pairs(200, seed=1)


class Head(nn.Module):
    def __init__(self, n_features, width=4):
        super().__init__()
        self.layers = nn.Sequential(nn.Linear(n_features, width), nn.ReLU(), nn.Linear(width, 1))

    def forward(self, a, b):
        return self.layers(a * b)


def test_a_head_is_tuned_trained_under_the_miner_and_restored():
    net = DSMMClassifier(module__head=Head, max_epochs=8, lr=0.02)
    search = GridSearchCV(net, {"module__head__width": [6, 16]}, cv=KinshipKFold(2)).fit(X, Y)
    best, width = search.best_estimator_, search.best_params_["module__head__width"]
    assert best.module_.head.layers[0].weight.shape == (width, 8)
    assert best.miner_.output.weight.abs().max() > 0
    assert search.score(*NEW) > 0.75
    kinlearn.save(search, "net.kin")
    for given in (Head, [Head(8, width)]):
        loaded = kinlearn.load("net.kin", modules=given)
        assert_array_equal(loaded.decision_function(X), search.decision_function(X))
    with pytest.raises(MissingModuleError, match="modules=Head"):
        kinlearn.load("net.kin")
    other = type(
        "Head", (nn.Linear,), {"__init__": lambda s, n, width: nn.Linear.__init__(s, n, 1)}
    )
    with pytest.raises(MissingModuleError, match="other layers"):
        kinlearn.load("net.kin", modules=other)


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"module__head": Head(8)}, "must be a class"),
        ({"module__head__width": 3}, "module__head__width is no parameter"),
        ({"module__head": Head, "module__fusion": "late"}, "set only one"),
        ({"criterion__temperature": 0.1}, "needs 'contrastive' or a class"),
        ({"criterion": "contrastive", "criterion__temperature": 0}, "above 0"),
    ],
)
def test_a_wrong_head_or_loss_is_explained(params, message):
    with pytest.raises(ValueError, match=message):
        DSMMClassifier(max_epochs=1, **params).fit(X, Y)


def test_runs_with_different_heads_of_one_name_share_no_checkpoint():
    for sign in (1, -1, -1):
        head = type("Head", (Head,), {"forward": lambda self, a, b: self.layers(sign * a * b)})  # noqa: B023
        DSMMClassifier(max_epochs=1, module__head=head, checkpoint="run").fit(X, Y)
    assert len(list(Path("run").iterdir())) == 2


def test_a_loss_gets_the_embeddings_and_families_that_it_asks_for():
    seen = []

    def loss(logits, kin, embeddings, families):
        seen.append(embeddings.shape[1:])
        assert_array_equal(families[:, 0] == families[:, 1], kin == 1)
        return (1 - 2 * kin) * functional.cosine_similarity(*embeddings.unbind(1))

    net = DSMMClassifier(max_epochs=2, criterion=loss).fit(X, Y)
    assert set(seen) == {(2, 8)}
    assert net.module_.backbone.change.abs().max() > 0
    assert net.miner_.output.weight.abs().max() > 0


def test_the_contrastive_loss_is_infonce_among_other_families():
    embeddings = torch.randn(5, 2, 6, generator=torch.Generator().manual_seed(0))
    kin, logits = torch.tensor([1.0, 1, 1, 1, 0]), torch.zeros(5)
    families = torch.tensor([[0, 0], [1, 1], [2, 2], [2, 2], [0, 1]])
    unit = functional.normalize(embeddings, dim=2)
    expected = np.zeros(5)
    for pair, side in np.ndindex(4, 2):
        rivals = unit[:4][families[:4, 0] != families[pair, 0]].flatten(0, 1)
        choices = torch.vstack([unit[pair, 1 - side], rivals]) @ unit[pair, side] / 0.2
        expected[pair] += functional.cross_entropy(choices, torch.tensor(0)) / 2
    found = Contrastive(0.2)(logits, kin, embeddings, families) - cross_entropy(logits, kin)
    assert_allclose(found, expected, atol=1e-5)


def test_the_temperature_takes_effect_and_is_stored():
    cold, warm = (
        DSMMClassifier(max_epochs=2, criterion="contrastive", criterion__temperature=t).fit(X, Y)
        for t in (0.05, 1.0)
    )
    assert not np.allclose(cold.decision_function(X), warm.decision_function(X), atol=1e-3)
    kinlearn.save(warm, "net.kin")
    assert kinlearn.load("net.kin").criterion_.temperature == 1.0
