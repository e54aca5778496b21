"""
Searching a gallery
===================

A model fitted on pairs also ranks a gallery. Each parent here has two children among 100 faces.
"""

import matplotlib.pyplot as plt
import numpy as np

from kinlearn import make_verifier, rank_gallery
from kinlearn.datasets import make_kin_faces
from kinlearn.evaluation import CmcDisplay, evaluate_search

train = make_kin_faces(400, heritability=0.85)
model = make_verifier("ssml-hog").fit(train.X, train.y)

new = make_kin_faces(50, n_children=2, heritability=0.85, random_state=1).X
parents, children = np.unique(new.index[:, 0]), np.unique(new.index[:, 1])
probes, gallery = new.faces[parents], new.faces[children]
families = new.families[parents], new.families[children]
result = evaluate_search(model, probes, gallery, *families, ranks=range(1, 31))
CmcDisplay.from_results({"ssml-hog": result})

# %%
# The first three parents, each with the six best matches.
found, _ = rank_gallery(model, probes[:3], gallery, k=6)
figure, axes = plt.subplots(3, 7, figsize=(8, 4.2), layout="constrained")
for row, parent, best in zip(axes, parents, children[found], strict=False):
    for rank, (ax, face) in enumerate(zip(row, [parent, *best], strict=True)):
        related = new.families[face] == new.families[parent]
        ax.imshow(new.faces[face])
        ax.set_title(f"{rank}{': kin' if related else ''}" if rank else "probe", fontsize=10)
        ax.axis("off")
plt.show()
