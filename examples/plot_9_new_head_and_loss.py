"""
A new head and a new loss
=========================

Try an idea against SSML and DSMM over three seeds, and get a table for a paper, with a test that
allows for both families and seeds. The faces are synthetic, so the scores say nothing about real
ones.
"""

import matplotlib.pyplot as plt
import torch
from sklearn.pipeline import make_pipeline
from torch import nn

from kinlearn import DSMMClassifier, SSMLClassifier
from kinlearn.datasets import make_kin_faces
from kinlearn.evaluation import ResultsTable, RocDisplay, compare, evaluate
from kinlearn.features import HOG
from kinlearn.preprocessing import IntraClassWhitening


class GatedProduct(nn.Module):
    """The head sums the products of two embeddings, each as far as a gate lets it."""

    def __init__(self, n_features, width=16):
        super().__init__()
        layers = nn.Linear(n_features, width), nn.ReLU(), nn.Linear(width, n_features)
        self.gate = nn.Sequential(*layers, nn.Sigmoid())

    def forward(self, a, b):
        return 16 * (self.gate(a + b) * a * b).mean(dim=1) - 1


def pulling_loss(logits, kin, embeddings):
    """The loss adds a pull between the embeddings of relatives to the cross-entropy."""
    cosine = torch.cosine_similarity(embeddings[:, 0], embeddings[:, 1])
    return nn.functional.softplus((1 - 2 * kin) * logits) + kin * (1 - cosine)


data = make_kin_faces(200)


def run(classifier):
    return evaluate(make_pipeline(HOG(), IntraClassWhitening(), classifier), data)


idea = {"module__head": GatedProduct, "module__head__width": 32, "criterion": pulling_loss}
results = {
    "SSML": run(SSMLClassifier()),
    "DSMM": [run(DSMMClassifier(random_state=seed)) for seed in range(3)],
    "Ours": [run(DSMMClassifier(**idea, random_state=seed)) for seed in range(3)],
}
print(ResultsTable(results).to_latex())

# %%
# SSML draws nothing at random, so one run of it is enough.
for baseline in ("SSML", "DSMM"):
    difference, low, high, p_value = compare(results["Ours"], results[baseline], metric="auc")
    print(
        f"AUC against {baseline}: {difference:+.3f} ({low:+.3f} to {high:+.3f}), p = {p_value:.2g}"
    )

RocDisplay.from_evaluations(results)
plt.show()
