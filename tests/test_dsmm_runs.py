"""Runs that are killed, fail or share a process, and the rest of skorch's interface."""

import pickle
from pathlib import Path

import numpy as np
import pytest
import sklearn
import torch
from joblib import parallel_config
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import cross_val_predict
from sklearn.pipeline import make_pipeline
from skorch.callbacks import BatchScoring, Callback, EarlyStopping, EpochScoring, LRScheduler
from torch import nn

import kinlearn
from kinlearn import DSMMClassifier, Pairs
from kinlearn._classifiers.dsmm import net as training
from kinlearn.model_selection import KinshipKFold
from kinlearn.preprocessing import IntraClassWhitening

from .helpers import vector_pairs

X, Y = vector_pairs(80, 8)


class Watch(Callback):
    """Counts the epochs that end, and kills the run in the epoch ``fatal``."""

    epochs, fatal = 0, None

    def on_batch_end(self, net, **kwargs):
        if len(net.history) == self.fatal:
            raise RuntimeError("killed")

    def on_epoch_end(self, net, **kwargs):
        self.epochs += 1


def stopping():
    return EarlyStopping(patience=3, threshold=0.5, load_best=True)


@pytest.mark.parametrize(
    ("callbacks", "n_epochs"),
    [(list, 6), (lambda: [stopping(), LRScheduler("StepLR", step_size=1, gamma=0.5)], 4)],
)
def test_a_killed_run_resumes_exactly_and_other_data_does_not(callbacks, n_epochs):
    params = {"max_epochs": 6, "lr_steps": (1, 3)}
    whole = DSMMClassifier(callbacks=callbacks(), **params).fit(X, Y)
    killer, counter = Watch(), Watch()
    killer.fatal = 3
    with pytest.raises(RuntimeError, match="killed"):
        DSMMClassifier(checkpoint="run", callbacks=[killer, *callbacks()], **params).fit(X, Y)
    resumed = DSMMClassifier(checkpoint="run", callbacks=[counter, *callbacks()], **params).fit(
        X, Y
    )
    assert len(resumed.history) == len(whole.history) == n_epochs
    assert counter.epochs == len(resumed.history) - 2
    assert_array_equal(resumed.decision_function(X), whole.decision_function(X))
    torch.testing.assert_close(resumed.miner_.state_dict(), whole.miner_.state_dict())
    counter.epochs = 0
    assert len(resumed.fit(X[1:], Y[1:]).history) == counter.epochs


def test_repeating_a_fit_that_stopped_early_changes_nothing():
    net = DSMMClassifier(checkpoint="run", callbacks=[stopping()])
    first = net.fit(X, Y).decision_function(X)
    assert_array_equal(clone(net).fit(X, Y).decision_function(X), first)
    assert_array_equal(net.fit(X, Y).decision_function(X), first)
    assert len(net.history) == 4
    assert len(DSMMClassifier(checkpoint="run").fit(X, Y).history) == 10


@pytest.mark.parametrize(
    "damage",
    [lambda data: data[:-200], lambda data: data[:20_000] + 999 * b"x" + data[20_999:]],
)
def test_a_damaged_checkpoint_is_named_and_leaves_no_model(damage):
    net = DSMMClassifier(max_epochs=1, checkpoint="run").fit(X, Y)
    (file,) = Path("run").iterdir()
    file.write_bytes(damage(file.read_bytes()))
    with pytest.raises(ValueError, match=f"{file.name} is damaged. Delete it"):
        net.fit(X, Y)
    with pytest.raises(NotFittedError):
        net.predict(X)


@pytest.mark.parametrize("params", [{"train_split": 1.5}, {"lr": -1}, {"module__fusion": "none"}])
def test_a_failed_fit_leaves_no_model(params):
    net = DSMMClassifier(max_epochs=1).fit(X, Y)
    with pytest.raises(ValueError, match=min(params)):
        net.set_params(**params).fit(X, Y)
    with pytest.raises(NotFittedError):
        net.predict(X)


def test_bad_input_to_partial_fit_spares_the_model():
    net = DSMMClassifier(max_epochs=1).fit(X, Y)
    before = net.decision_function(X)
    with pytest.raises(ValueError, match="labels"):
        net.partial_fit(X, Y[1:])
    assert_array_equal(net.decision_function(X), before)


def test_ctrl_c_during_validation_leaves_no_model(monkeypatch):
    def interrupt(*_, **__):
        raise KeyboardInterrupt

    monkeypatch.setattr(training, "embed_faces", interrupt)
    net = DSMMClassifier()
    with pytest.raises(KeyboardInterrupt):
        net.fit(X, Y)
    with pytest.raises(NotFittedError):
        net.predict(X)


def test_fits_in_threads_give_the_serial_result():
    def scores(n_jobs):
        options = {"cv": KinshipKFold(4), "method": "decision_function", "n_jobs": n_jobs}
        with parallel_config("threading"):
            return cross_val_predict(DSMMClassifier(max_epochs=3), X, Y, **options)

    assert_array_equal(scores(4), scores(1))


def test_metadata_routing_brings_the_trusted_pairs():
    trusted = np.arange(len(Y)) % 2 == 0
    model = make_pipeline(IntraClassWhitening(), DSMMClassifier(max_epochs=2))
    expected = clone(model).fit(X, Y, dsmmclassifier__trusted=trusted).decision_function(X)
    with sklearn.config_context(enable_metadata_routing=True):
        assert not np.array_equal(model.fit(X, Y).decision_function(X), expected)
        model[-1].set_fit_request(trusted=True)
        assert_array_equal(clone(model).fit(X, Y, trusted=trusted).decision_function(X), expected)


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"iterator_train": list}, "takes no iterator_train"),
        ({"iterator_train__shuffle": True}, "takes no iterator_train__shuffle"),
        ({"dataset": list}, "takes no dataset"),
        ({"predict_nonlinearity": None}, "takes no predict_nonlinearity"),
        ({"compile": True}, "takes no compile"),
        ({"module": nn.Linear(8, 2)}, "goes in module__backbone"),
        ({"callbacks": [BatchScoring("accuracy")]}, "cannot score"),
        ({"callbacks": [EpochScoring("accuracy", on_train=True)]}, "cannot score"),
        ({"criterion__hidden_units": 4}, "needs 'contrastive' or a class"),
        ({"criterion": lambda logits, kin: logits.mean()}, "one loss for each"),
        ({"criterion": "hinge"}, "must be one of"),
        ({"module__backbone": "sface"}, "takes images"),
    ],
)
def test_what_cannot_work_is_refused(params, message):
    with pytest.raises(ValueError, match=message):
        DSMMClassifier(max_epochs=1, **params).fit(X, Y)


def test_skorchs_methods_work_or_are_refused():
    net = DSMMClassifier(max_epochs=1, miner__hidden_units=4)
    with pytest.raises(NotFittedError):
        net.initialize()
    logits = net.fit(X, Y).pair_similarity(X)
    assert net.miner_.hidden.out_features == 4
    assert_allclose(net.forward(X), logits, atol=1e-6)
    for method in (net.infer, net.evaluation_step, net.get_dataset, net.get_iterator):
        with pytest.raises(NotImplementedError, match="works on pairs"):
            method(X)
    assert net.set_params(miner_lr=0.1).fit(X, Y).miner_optimizer_.param_groups[0]["lr"] == 0.1
    logits = net.pair_similarity(X)
    net.trim_for_prediction()
    assert not net.optimizer_.state
    assert_array_equal(pickle.loads(pickle.dumps(net)).pair_similarity(X), logits)


def squared_hinge(logits, kin):
    return (1 - (2 * kin - 1) * logits).relu() ** 2


def test_a_users_loss_is_mined_and_left_out_of_the_model_file():
    ours, torchs, hinge = (
        DSMMClassifier(max_epochs=2, criterion=criterion).fit(X, Y)
        for criterion in ("cross-entropy", nn.BCEWithLogitsLoss, squared_hinge)
    )
    assert_allclose(torchs.decision_function(X), ours.decision_function(X), atol=1e-3)
    assert not np.allclose(hinge.decision_function(X), ours.decision_function(X), atol=1e-3)
    assert hinge.score(X, Y) > 0.75
    kinlearn.save(hinge, "net.kin")
    loaded = kinlearn.load("net.kin")
    assert_array_equal(loaded.decision_function(X), hinge.decision_function(X))
    with pytest.raises(ValueError, match="set criterion again"):
        loaded.partial_fit(X, Y)


def test_one_large_family_does_not_fill_the_batches():
    album = len(X.faces) + np.column_stack(np.triu_indices(40, 1))
    faces = np.vstack([X.faces, 9 + np.random.default_rng(0).normal(size=(40, 8))])
    shares = []

    class Share(Callback):
        def on_batch_begin(self, net, batch, training, **kwargs):
            pairs = batch[0]
            shares.append(
                float((pairs.faces[pairs.index[pairs.kin == 1, 0], 0] > 5).float().mean())
            )

    pairs, y = Pairs(faces, np.vstack([X.index, album])), np.append(Y, np.ones(len(album), int))
    DSMMClassifier(max_epochs=3, train_split=None, callbacks=[Share()]).fit(pairs, y)
    assert 0 < np.mean(shares) < 0.2


def test_runs_with_different_losses_share_no_checkpoint():
    def hinge(margin):
        return lambda logits, kin: (margin - (2 * kin - 1) * logits).relu()

    for margin in (1, 2, 2):
        DSMMClassifier(max_epochs=1, criterion=hinge(margin), checkpoint="run").fit(X, Y)
    assert len(list(Path("run").iterdir())) == 2


@pytest.mark.parametrize("name", ["DSMMClassifier", "FrozenEstimator"])
def test_a_version_1_net_opens_with_its_criterion_as_the_miner(name):
    """Version 1 wrote a frozen net's state under the wrapper's name."""
    folder = Path(__file__).parent / "data"
    with np.load(folder / "v1-fusion.kin") as archive:
        entries = dict(archive)
    manifest = entries["manifest"].tobytes().replace(b"DSMMClassifier", name.encode())
    np.savez("model.npz", **entries | {"manifest": np.frombuffer(manifest, np.uint8)})
    model = kinlearn.load("model.npz")
    net = model.estimators_[0][-1]
    assert net.miner_.hidden.out_features == net.miner__hidden_units == 4
    assert net.miner_.output.weight.abs().max() > 0
    with np.load(folder / "v1-expected.npz") as expected:
        assert_allclose(model.decision_function(expected["faces"]), expected["fusion"], atol=1e-3)


@pytest.mark.parametrize("device", ["cuda", "mps"])
def test_a_gpu_is_seeded_and_takes_a_backbone_that_is_on_it(device):
    if not getattr(torch, device).is_available():
        pytest.skip(f"needs the device {device}")
    net = DSMMClassifier(module__backbone=nn.Linear(8, 8).to(device), device=device, max_epochs=2)
    assert_allclose(*(net.fit(X, Y).decision_function(X) for _ in "ab"), atol=1e-2)


def test_an_unpickled_net_still_loads_weights_and_no_other_objects():
    net = pickle.loads(pickle.dumps(DSMMClassifier(max_epochs=1).fit(X, Y)))
    torch.save({"weights": Path("not a tensor")}, "params.pt")
    with pytest.raises(pickle.UnpicklingError):
        net.load_params(f_params="params.pt")


def test_a_loss_may_be_annotated_with_names_that_are_never_imported():
    def loss(logits: Tensor, kin: Tensor):  # noqa: F821
        return nn.functional.softplus((1 - 2 * kin) * logits)

    ours, usual = (DSMMClassifier(criterion=c, max_epochs=1) for c in (loss, "cross-entropy"))
    assert_array_equal(ours.fit(X, Y).decision_function(X), usual.fit(X, Y).decision_function(X))
