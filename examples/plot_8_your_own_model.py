"""
Your own torch model
====================

Train a network in plain torch on the data set's folds, and set its held-out scores beside one of
ours, with a significance test. The faces are synthetic, so the scores say nothing about real ones.
"""

import matplotlib.pyplot as plt
import numpy as np
import torch
from torch import nn

from kinlearn import make_verifier
from kinlearn.datasets import make_kin_faces
from kinlearn.evaluation import Evaluation, ResultsTable, RocDisplay, compare, evaluate

data = make_kin_faces(300)
images = torch.tensor(data.X.faces).permute(0, 3, 1, 2) / 127.5 - 1
faces = nn.functional.avg_pool2d(images, 4)
pairs, labels = torch.tensor(data.X.index), torch.tensor(data.y, dtype=torch.float32)


class Siamese(nn.Module):
    def __init__(self):
        super().__init__()
        layers = [nn.Conv2d(3, 8, 3, stride=2), nn.ReLU(), nn.Flatten(), nn.Linear(392, 16)]
        self.embed = nn.Sequential(*layers)
        self.offset = nn.Parameter(torch.ones(()))

    def forward(self, rows):
        parent, child = (self.embed(faces[side]) for side in pairs[rows].T)
        return self.offset - (parent - child).square().sum(dim=1)


def held_out_log_odds(seed):
    torch.manual_seed(seed)
    log_odds = np.empty(len(labels))
    for train, test in data.cv:
        net = Siamese()
        optimizer = torch.optim.Adam(net.parameters(), lr=0.01)
        for _ in range(25):
            optimizer.zero_grad()
            nn.functional.binary_cross_entropy_with_logits(net(train), labels[train]).backward()
            optimizer.step()
        log_odds[test] = net(test).detach().numpy()
    return log_odds


# %%
# Each pair was scored by a network that never saw its families. Three seeds give the spread.
setting = "5 family-disjoint folds, listed pairs only, no outside weights"
mine = [Evaluation.from_scores(data, held_out_log_odds(s), setting=setting) for s in range(3)]
ssml = evaluate(make_verifier("ssml-hog"), data)
table = ResultsTable({"Siamese": mine, "SSML, HOG": ssml})
print(table)

# %%
# The test pairs the two models' decisions, and allows for the families and for the seeds.
difference, low, high, p_value = compare(mine, ssml)
print(f"Siamese minus SSML: {difference:+.3f} ({low:+.3f} to {high:+.3f}), p = {p_value:.2g}")
print(table.to_latex())

RocDisplay.from_evaluations({"Siamese": mine, "SSML, HOG": ssml})
plt.show()
