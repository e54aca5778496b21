import copy
import pickle

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from safetensors.torch import save_file
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from skorch.callbacks import (
    Callback,
    Checkpoint,
    EarlyStopping,
    EpochScoring,
    GradientNormClipping,
    LRScheduler,
    ProgressBar,
)
from torch import nn
from torch.func import functional_call

import kinlearn
from kinlearn import DSMMClassifier, Pairs, make_verifier
from kinlearn._classifiers.dsmm.kernels import FastKernels
from kinlearn._classifiers.dsmm.losses import Contrastive, cross_entropy, pair_losses
from kinlearn._classifiers.dsmm.mining import Miner, balanced, miner_objective
from kinlearn._classifiers.dsmm.model import RelationNetwork
from kinlearn._classifiers.dsmm.sampling import Batch, LabelledPairs, TrainingSet
from kinlearn._classifiers.dsmm.seeding import seeded
from kinlearn._networks import pretrained
from kinlearn.model_selection import KinshipKFold

from .helpers import vector_pairs

CPU = torch.device("cpu")
X, Y = vector_pairs(80, 8)


def on_images(**params):
    defaults = {"module__weights": None, "module__last_stage": "stem", "max_epochs": 1}
    return DSMMClassifier(**defaults | params)


@pytest.mark.parametrize(
    ("balance", "pair_loss"), [(False, cross_entropy), (True, cross_entropy), (True, Contrastive())]
)
def test_the_fast_miner_gradient_equals_second_order_autograd(balance, pair_loss):
    with seeded(0, CPU):
        model = RelationNetwork((3, 16, 16), weights=None, last_stage="layer2", grid=2).double()
        miner = Miner(16).double()
        for parameter in (*miner.parameters(), model.r[-1].weight):
            nn.init.normal_(parameter, std=0.3)
        index, kin = torch.tensor([[0, 1], [2, 3], [0, 3], [2, 1]]), torch.tensor([1.0, 1, 0, 0])
        batch, meta = (Batch(torch.randn(4, 3, 16, 16).double(), index, kin.double()) for _ in "ab")
    batch.meta, batch.families, meta.families = meta, index // 2, index // 2
    plain, alpha = copy.deepcopy(model), 0.1

    def losses_of(logits, embeddings):
        return pair_losses(pair_loss, logits, batch.kin, embeddings=embeddings, families=index // 2)

    def weigh(logits):
        weights = miner(logits, batch.kin)
        return balanced(weights, batch.kin) if balance else weights

    with seeded(batch.seed, CPU):
        logits, embeddings = plain(batch.faces, index)
        loss = (weigh(logits) * losses_of(logits, embeddings)).mean()
        steps = torch.autograd.grad(loss, list(plain.parameters()), create_graph=True)
        virtual = {
            n: p - alpha * g for (n, p), g in zip(plain.named_parameters(), steps, strict=True)
        }
        meta_loss = losses_of(*functional_call(plain, virtual, (meta.faces, index))).mean()
    expected = torch.autograd.grad(meta_loss, list(miner.parameters()))

    with seeded(batch.seed, CPU), FastKernels():
        logits, embeddings = model(batch.faces, index)
        before = copy.deepcopy(model.state_dict())
        losses = losses_of(logits, embeddings)
        objective, ours = miner_objective(model, pair_loss, weigh(logits), losses, batch, alpha)
    for found, wanted in zip(
        torch.autograd.grad(objective, list(miner.parameters())), expected, strict=True
    ):
        assert wanted.abs().max() > 1e-6
        torch.testing.assert_close(found, wanted, rtol=1e-8, atol=1e-12)
    torch.testing.assert_close(ours, meta_loss.detach())
    torch.testing.assert_close(model.state_dict(), before, rtol=0, atol=0)
    assert before["backbone.bn1.num_batches_tracked"] == 1


@pytest.mark.parametrize("negatives", ["shared", "independent"])
def test_negatives_cover_all_other_families_evenly_and_meta_batches_are_trusted(negatives):
    family = np.arange(6).repeat(3)
    index = np.array([(3 * f, 3 * f + c) for f in range(6) for c in (1, 2)])
    pairs = Pairs(np.arange(18.0)[:, None], index, family)
    data = TrainingSet(
        LabelledPairs(pairs, np.ones(12, bool), np.arange(12) < 6), negatives, 64, False
    )
    counts = np.zeros((18, 18))
    for epoch in range(300):
        for batch in data.epoch(5, 3, True, CPU, (0, epoch)):
            faces = batch.faces[batch.index, 0].long().numpy()
            np.add.at(counts, tuple(faces[batch.kin == 0].T), 1)
            assert batch.kin.mean() == 0.25
            assert batch.meta.kin.mean() == 0.5
            assert batch.meta.faces.max() < 9
    valid = (family[:, None] != family) & np.outer(np.arange(18) % 3 == 0, np.arange(18) % 3 > 0)
    assert not counts[~valid].any()
    assert_allclose(counts[valid], counts[valid].mean(), rtol=0.35)


def test_the_miner_learns_to_doubt_wrong_labels():
    ratios = []
    for seed in range(3):
        X, y = vector_pairs(800, 24, heritable=10, noise=0.6, seed=seed)
        wrong, index = np.arange(0, 800, 5), X.index.copy()
        index[wrong, 1] = np.roll(index[wrong, 1], 1)
        X = Pairs(X.faces, index)
        net = DSMMClassifier(random_state=seed).fit(X, y, np.isin(np.arange(1600), wrong + 1))
        logits = torch.tensor(net.pair_similarity(X[:800])).float()
        weights = net.miner_.cpu()(logits, torch.ones(800)).detach().numpy()
        ratios.append(weights[wrong].mean() / np.delete(weights, wrong).mean())
    assert np.mean(ratios) < 0.8


def test_without_balance_the_kin_share_rises_unless_the_miner_is_frozen():
    data = vector_pairs(600, 8)
    learning, frozen = (
        DSMMClassifier(balance=False, miner_lr=lr).fit(*data).history[:, "kin_weight"]
        for lr in (1e-3, 0)
    )
    assert_allclose(frozen, 0.2, atol=1e-5)
    assert max(learning) > 0.3


@pytest.mark.parametrize(
    "params",
    [
        {"weighting": "constant", "negative_ratio": 1},
        {"weighting": "focal"},
        {"negatives": "listed"},
        {"criterion": "contrastive"},
        {"negatives": "independent", "negative_ratio": 40},
        {"module__fusion": "late", "lr": 0.01},
        {"module__fusion": "early", "lr": 0.01},
        {"module__cosine": False, "lr": 0.01},
        {"module__backbone": nn.Sequential(nn.Linear(4, 16), nn.BatchNorm1d(16))},
    ],
    ids=str,
)
def test_each_of_the_papers_comparisons_learns(params):
    net = DSMMClassifier(**params).fit(*vector_pairs(400, 4, noise=0.3))
    assert net.score(*vector_pairs(200, 4, noise=0.3, seed=1)) > 0.75


@pytest.mark.parametrize("fusion", ["relation", "late", "early"])
def test_images_train_and_survive_a_model_file(fusion, faces):
    net = on_images(module__fusion=fusion).fit(faces.X, faces.y)
    kinlearn.save(net, "net.kin")
    scores = net.decision_function(faces.X)
    assert scores.std() > 0
    assert_array_equal(kinlearn.load("net.kin").decision_function(faces.X), scores)
    assert_allclose(net.decision_function(faces.X[:1]), scores[:1], atol=1e-3)


def test_the_papers_recipe_runs_with_the_papers_settings(faces):
    net = make_verifier("dsmm-paper", dataset="kinfacew-i")
    assert (net.batch_size, net.negative_ratio, net.max_epochs) == (8, 4, 200)
    net.set_params(module__weights=None, max_epochs=2, lr_steps=(1,), train_split=None)
    rows = np.flatnonzero(faces.X.families[faces.X.index].max(axis=1) < 80)[[0, 1, 80, 81]]
    net.fit(faces.X[rows], faces.y[rows])
    assert net.optimizer_.param_groups[0]["lr"] == pytest.approx(net.lr / 10)
    assert net.module_.r[0].in_features == 2 * 512


def test_weights_come_from_a_file_and_frozen_stages_stay(faces):
    state = pretrained.build("resnet18", "layer1", None).state_dict()
    save_file(state, "weights.safetensors")
    params = {"module__last_stage": "layer1", "module__frozen": "stem"}
    net = on_images(module__weights="weights.safetensors", **params).fit(faces.X, faces.y)
    for name, value in net.module_.frozen.state_dict().items():
        assert torch.equal(value.cpu(), state[name])
    trained = net.module_.backbone.layer1[0].conv1.weight.cpu()
    assert 0 < (trained - state["layer1.0.conv1.weight"]).abs().max() < 0.01


def test_offline_there_is_no_silent_fall_back_to_random_weights(faces, monkeypatch):
    def offline(*_, **__):
        raise ConnectionError

    monkeypatch.setattr("huggingface_hub.hf_hub_download", offline)
    monkeypatch.setattr("huggingface_hub.try_to_load_from_cache", lambda *_, **__: None)
    monkeypatch.delenv("KINLEARN_MODELS", raising=False)
    with pytest.raises(OSError, match=r"model\.safetensors could not be downloaded"):
        DSMMClassifier().fit(faces.X, faces.y)


def test_a_users_backbone_and_torchs_generator_are_left_alone():
    backbone = nn.Linear(8, 4)
    weights, generator = backbone.weight.clone(), torch.get_rng_state()
    DSMMClassifier(module__backbone=backbone, max_epochs=1).fit(X, Y)
    assert torch.equal(backbone.weight, weights)
    assert torch.equal(torch.get_rng_state(), generator)


def test_nested_parameters_search_alike_for_any_n_jobs():
    grid = {"module__hidden_units": [4, 8], "optimizer__weight_decay": [0.1], "lr": [0.01]}
    one, two = (
        GridSearchCV(
            DSMMClassifier(max_epochs=2), grid, cv=KinshipKFold(2), scoring="neg_log_loss", n_jobs=n
        ).fit(X, Y)
        for n in (1, 2)
    )
    assert_allclose(*(search.cv_results_["mean_test_score"] for search in (one, two)), rtol=1e-6)
    net = one.best_estimator_
    assert net.module_.r[0].out_features == one.best_params_["module__hidden_units"]
    assert net.optimizer_.param_groups[0]["weight_decay"] == 0.1
    assert not set(net.miner_.parameters()) & set(net.optimizer_.param_groups[0]["params"])


def test_parameters_set_after_a_fit_reach_the_next_one():
    params = {"lr": 0.01, "module__hidden_units": 4, "optimizer__eps": 0.1}
    expected = DSMMClassifier(max_epochs=1, **params).fit(X, Y).decision_function(X)
    net = DSMMClassifier(max_epochs=1).fit(X, Y)
    for name, value in params.items():
        net.set_params(**{name: value})
    assert_array_equal(clone(net).fit(X, Y).decision_function(X), expected)
    assert_array_equal(net.fit(X, Y).decision_function(X), expected)


class Spy(Callback):
    def on_epoch_begin(self, net, dataset_train, dataset_valid, **kwargs):
        self.sides = [{tuple(face) for face in d.faces} for d in (dataset_train, dataset_valid)]


def test_skorchs_callbacks_work_on_a_family_disjoint_split(capsys):
    callbacks = [
        ("spy", Spy()),
        EpochScoring("roc_auc", lower_is_better=False),
        EarlyStopping(patience=2, threshold=0.5, load_best=True),
        LRScheduler("StepLR", step_size=1, gamma=0.5),
        GradientNormClipping(1.0),
        Checkpoint(dirname="best", monitor=None, f_miner="miner.pt"),
        ProgressBar(),
    ]
    net = DSMMClassifier(callbacks=callbacks, verbose=1).fit(X, 2 * Y - 1)
    assert len(net.history) == 3
    assert net.history[-1, "roc_auc"] > 0.7
    assert not set.intersection(*dict(net.callbacks_)["spy"].sides)
    assert "meta_loss" in capsys.readouterr().out
    assert "hidden.weight" in torch.load("best/miner.pt")


def test_partial_fit_continues_a_run():
    whole = DSMMClassifier(max_epochs=4).fit(X, Y)
    parts = DSMMClassifier(max_epochs=2).partial_fit(X, Y)
    parts = pickle.loads(pickle.dumps(parts)).partial_fit(X, Y)
    assert_allclose(parts.decision_function(X), whole.decision_function(X), atol=1e-5)


def test_ctrl_c_is_not_taken_for_early_stopping():
    class Interrupting(torch.optim.SGD):
        def step(self):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        DSMMClassifier(optimizer=Interrupting).fit(X, Y)


def test_a_nan_loss_stops_the_fit():
    net = DSMMClassifier(optimizer=torch.optim.SGD, lr=1e30)
    with pytest.raises(FloatingPointError, match=r"NaN .* epoch 1"):
        net.fit(X, Y)
    with pytest.raises(NotFittedError):
        net.predict(X)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_a_model_fitted_on_a_gpu_predicts_on_a_cpu(faces, monkeypatch):
    net = on_images().fit(faces.X, faces.y)
    kinlearn.save(net, "net.kin")
    expected = net.decision_function(faces.X)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    assert_allclose(kinlearn.load("net.kin").decision_function(faces.X), expected, atol=0.02)


def test_a_large_validation_split_is_thinned_class_by_class():
    X, y = vector_pairs(40, 4)
    rows = np.concatenate([np.tile(np.flatnonzero(y == 1), 800), np.flatnonzero(y == 0)])
    seen = []

    class Watch(Callback):
        def on_epoch_end(self, net, dataset_valid, **kwargs):
            seen.append(np.bincount(dataset_valid.kin))

    DSMMClassifier(max_epochs=1, train_split=0.5, callbacks=[Watch()]).fit(X[rows], y[rows])
    assert seen[0][1] == 10_000
    assert 10 < seen[0][0] < 30


def test_a_fitted_net_moves_to_a_new_device():
    net = DSMMClassifier(max_epochs=1, device="cpu").fit(X, Y).set_params(device="meta")
    moments = [state["exp_avg"] for state in net.optimizer_.state.values()]
    tensors = [*net.module_.parameters(), *net.miner_.parameters(), *moments]
    assert {tensor.device.type for tensor in tensors} == {"meta"}


def test_the_miner_needs_no_forward_mode_which_apples_gpus_lack(faces, monkeypatch):
    monkeypatch.delattr(torch.autograd.forward_ad, "make_dual")
    assert on_images().fit(faces.X, faces.y).history[-1, "meta_loss"] > 0
