"""Rebuild the model that ships with kinlearn, from RFIW's training and validation sets.

DSMM tunes SFace's last blocks on the training families, in about ten minutes on one core. The
validation families then give the weights of the score's terms, and the threshold.
"""

import argparse
import tempfile
from copy import copy
from pathlib import Path

import numpy as np
from families import aligned, subset, validation
from rounding import write_rounded

from kinlearn import CosineClassifier, Pairs, draw_negatives, load, make_verifier, save
from kinlearn._classifiers.calibrated import _embedded
from kinlearn._classifiers.normalization.copies import DegradedCopies
from kinlearn._classifiers.normalization.normalizer import LinearMap, ScoreNormalizer
from kinlearn._classifiers.normalization.weighing import levelled, trials_of, weighed
from kinlearn._faces.degradation import degrade
from kinlearn._models.pretrained import PRETRAINED_FILE
from kinlearn._networks.files import TunedWeights, pinned_network
from kinlearn._networks.graphs import plain_model
from kinlearn._pairs.families import count_families, find_families
from kinlearn._scoring.calibration import Calibration
from kinlearn._utils.arrays import thinned
from kinlearn._utils.workers import showing_progress, using_workers

N_PAIRS, DEGRADED_SHARE, AVERAGING = 30_000, 0.3, 0.99
# The terms of the score are learned from about this many of the training pairs.
PAIRS_FOR_TERMS = 4000
# Two faces are called one person above the score that this share of relatives stay under.
RELATIVES_BELOW = 0.995


def tuning_pairs():
    """Draw kin pairs, of large families less than in proportion, and degrade some faces."""
    train, rng = subset("train"), np.random.default_rng(0)
    X = aligned(train.X[train.y == 1])
    family = np.unique(X.families, return_inverse=True)[1][X.index[:, 0]]
    chances = np.bincount(family)[family] ** -0.5
    index = X.index[rng.choice(len(X), N_PAIRS, p=chances / chances.sum())]
    index += len(X.faces) * (rng.random(index.shape) < DEGRADED_SHARE)
    degraded = [degrade(face, condition, "arcface") for condition, face in enumerate(X.faces)]
    faces = np.concatenate([X.faces, degraded])
    return draw_negatives(Pairs(faces, index, np.tile(X.families, 2), cropped=True)[:])


def tuned_net():
    import torch
    from skorch.callbacks import Callback

    from kinlearn import DSMMClassifier
    from kinlearn._classifiers.dsmm.losses import Contrastive

    class MovingAverage(Callback):
        """End with a moving average of the weights, which is half a point of AUC better."""

        def on_train_begin(self, net, **_):
            self.weights = [w for w in net.module_.parameters() if w.requires_grad]
            self.means = [weight.detach().clone() for weight in self.weights]

        def on_batch_end(self, net, training=False, **_):
            for mean, weight in zip(self.means, self.weights, strict=True):
                mean.lerp_(weight.detach(), training * (1 - AVERAGING))

        def on_train_end(self, net, **_):
            for mean, weight in zip(self.means, self.weights, strict=True):
                weight.data.copy_(mean)

    def contrastive(logits, kin, embeddings, families):
        """Only the embeddings are used, so the head is not trained."""
        return Contrastive()(torch.zeros_like(logits), kin, embeddings, families)

    net = DSMMClassifier(
        module__backbone="sface",
        module__dropout=0.0,
        criterion=contrastive,
        batch_size=48,
        negative_ratio=1,
        max_epochs=3,
        lr=2e-3,
        optimizer__param_groups=[("projection.*", {"lr": 1e-4})],
        train_split=0.01,
        callbacks=[MovingAverage()],
        verbose=1,
    )
    return net.fit(*tuning_pairs())


def changes_to_sface(net):
    """Return what the net added to each weight, by that weight's name in SFace's graph."""
    from kinlearn._networks.graphs import weights_of
    from kinlearn._networks.sface import state_from

    graph, before = plain_model(pinned_network("sface")), state_from(pinned_network("sface"))
    inputs, weights = {node.name: node.input for node in graph.graph.node}, weights_of(graph)
    changes = {}
    for name, tuned in net.module_.backbone.named_parameters():
        stage, unit, kind = name.split(".")
        layer, change = stage + "_dw" * (unit == "dw"), (tuned.detach() - before[name]).numpy()
        if kind == "bias":
            changes[inputs[f"{layer}_batchnorm"][2]] = change
        else:
            kernel = inputs[f"{layer}_conv2d"][1]
            changes[kernel] = np.ascontiguousarray(change * np.sqrt(np.mean(weights[kernel] ** 2)))
    return changes


def without_torch(net, X, y):
    """Return the recipe's steps with the net's weights, and a plain cosine after them."""
    model, projection = make_verifier("ssml-face"), net.module_.projection
    families = sorted(set(subset("train").X.families.tolist()))
    weights = TunedWeights(changes_to_sface(net), families)
    network = model[1].set_params(weights=weights, focus=0.0).fit(X)
    network.mixtures_ = projection.channels.numpy().T.copy()

    def by_channel(values):
        """Go from the net's order of cells and channels to ours."""
        maps = values.reshape(len(values), -1, len(network.mixtures_)).swapaxes(1, 2)
        return maps.reshape(len(values), -1)

    features = network.transform(X)
    whitening = model[2].fit(features[:100], np.ones(100))
    whitening.mean_ = by_channel(projection.mean.numpy()[None])[0]
    whitening.components_ = by_channel(projection.changed(projection.components).detach().numpy().T)
    whitening.n_components_ = len(whitening.components_)
    model.steps[-1] = ("cosineclassifier", CosineClassifier().fit(whitening.transform(features), y))
    return model


def embedded(model, X, kin):
    """Return the embeddings of some crops and of degraded copies, as the normaliser reads them."""

    def embed(crops):
        return _embedded(model._learners, model._described(crops, model.normalizer_.traits))

    family = find_families(X, kin)
    copies = DegradedCopies.of(X, kin, family, model._framing).mapped(embed)
    return embed(X).with_families(family), copies


def some_training_pairs():
    train = subset("train")
    X, y = draw_negatives(thinned(train.X[train.y == 1], PAIRS_FOR_TERMS))
    return aligned(X), y


def validation_pairs():
    """Return the list's relatives, and the relatives and the spouses who share a photo."""
    known = validation()
    relatives = known.listed[known.data.y == 1]
    kin = np.vstack([known.apart(relatives), known.in_one_photo(relatives)])
    index = np.vstack([kin, known.in_one_photo(known.spouses())])
    return known.pairs(index).with_photos(known.photos)[:], np.arange(len(index)) < len(kin)


class Calibrator:
    """Sets a model's weights and threshold on some or all of the validation families."""

    def __init__(self, model):
        X, y = some_training_pairs()
        self.model, self.training = model, embedded(model, X, y == 1)
        self.X, self.kin = validation_pairs()
        self.faces, self.copies = embedded(model, self.X, self.kin)

    def without(self, families=()):
        rows = np.flatnonzero(~np.isin(self.X.families[self.X.index[:, 0]], families))
        terms = self.model.normalizer_._replace(quality=None)
        trials = trials_of(terms, self.faces, self.kin, rows, self.copies)
        n_families = count_families(self.X.families, self.X.index[rows])
        model = copy(self.model)
        model.normalizer_ = levelled(weighed(terms, trials, n_families), *self.training)
        apart = ~trials[0].together
        scores, kin = trials[0].scores(model.normalizer_)[apart], trials[0].kin[apart]
        same_person = float(np.quantile(scores[kin], RELATIVES_BELOW))
        found = Calibration.held_out(scores, kin, n_families)
        model.calibration_ = found._replace(same_person=same_person)
        return model


def build(folder):
    if not (folder / "net.kin").exists():
        save(tuned_net(), folder / "net.kin")
    X, y = some_training_pairs()
    model = without_torch(load(folder / "net.kin"), X, y)
    traits = LinearMap.of_traits(model[1].transform(X)._extras["untuned"])
    model.normalizer_, model.calibration_ = ScoreNormalizer(None, traits=traits), Calibration()
    # The rest is fitted to the weights as they are once the file has rounded them.
    write_rounded(model, PRETRAINED_FILE)
    model = load(PRETRAINED_FILE)
    faces, copies = embedded(model, X, y == 1)
    terms = ScoreNormalizer.fit(faces, np.arange(len(faces.faces)), copies)
    model.normalizer_ = terms._replace(traits=model.normalizer_.traits)
    write_rounded(Calibrator(model).without(), PRETRAINED_FILE)
    print(f"Wrote {PRETRAINED_FILE.name}: {PRETRAINED_FILE.stat().st_size:,} bytes")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--keep", type=Path, help="a folder for the tuned net, to tune it only once"
    )
    with tempfile.TemporaryDirectory() as scratch, showing_progress(), using_workers(-1):
        build(parser.parse_args().keep or Path(scratch))
