"""
What the miner learns
=====================

A fifth of the "kin" pairs get a stranger's child, and another fifth is trusted for the meta
batches. Wrong pairs tend to score low, so the miner gains by weighing low-scoring kin pairs down.
With ``balance=False``, as in the paper, it mostly learns the share of the two classes.
"""

import matplotlib.pyplot as plt
import numpy as np
import torch
from sklearn.pipeline import make_pipeline

from kinlearn import DSMMClassifier, Pairs
from kinlearn.datasets import make_kin_faces
from kinlearn.evaluation import MinerWeightsDisplay
from kinlearn.features import HOG
from kinlearn.preprocessing import IntraClassWhitening

data = make_kin_faces(800, heritability=0.85)
wrong, index = np.arange(0, 800, 5), data.X.index.copy()
index[wrong, 1] = np.roll(index[wrong, 1], 1)
trusted = np.isin(np.arange(len(index)), wrong + 1)
X = make_pipeline(HOG(), IntraClassWhitening(30)).fit_transform(Pairs(data.X.faces, index), data.y)
net = DSMMClassifier(device="cpu").fit(X, data.y, trusted=trusted)

logits = torch.tensor(net.pair_similarity(X[:800]), dtype=torch.float32)
weights = net.miner_(logits, torch.ones(800)).detach().numpy()
figure, axes = plt.subplots(1, 3, figsize=(12, 3.5), layout="constrained")
bins = np.histogram_bin_edges(weights, 20)
axes[0].hist(np.delete(weights, wrong), bins, density=True, alpha=0.6, label="true kin")
axes[0].hist(weights[wrong], bins, density=True, alpha=0.6, label="wrong label")
axes[0].set(xlabel="The miner's weight", ylabel="Density")
axes[0].legend()
MinerWeightsDisplay.from_estimator(net, ax=axes[1]).ax_.set_title("balance=True")
net.set_params(balance=False).fit(X, data.y, trusted=trusted)
MinerWeightsDisplay.from_estimator(net, ax=axes[2]).ax_.set_title("balance=False")
plt.show()
