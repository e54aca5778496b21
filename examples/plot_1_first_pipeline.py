"""
A first pipeline
================

Describe each face, whiten by the differences between relatives, and learn a similarity. The faces
are synthetic, so the score says nothing about real ones.
"""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.pipeline import make_pipeline

from kinlearn import SSMLClassifier
from kinlearn.datasets import make_kin_faces
from kinlearn.evaluation import FaceRegionsDisplay, ScoreDistributionDisplay
from kinlearn.features import HOG
from kinlearn.model_selection import kinship_train_test_split
from kinlearn.preprocessing import IntraClassWhitening

data = make_kin_faces(400)
X_train, X_test, y_train, y_test = kinship_train_test_split(data.X, data.y, random_state=0)
model = make_pipeline(HOG(), IntraClassWhitening(), SSMLClassifier()).fit(X_train, y_train)
print(f"Accuracy on unseen families: {model.score(X_test, y_test):.2f}")

# %%
# Some test pairs, with the parent above the child.
rows = [0, 1, 2, 3, -4, -3, -2, -1]
figure, axes = plt.subplots(1, len(rows), figsize=(9, 2.8), layout="constrained")
for ax, row, p in zip(axes, rows, model.predict_proba(X_test[rows])[:, 1], strict=True):
    ax.imshow(np.vstack(X_test[row]))
    ax.set_title(f"{'kin' if y_test[row] else 'non-kin'}\nP(kin) = {p:.2f}", fontsize=10)
    ax.axis("off")

# %%
# The scores of all test pairs, and the regions that drive the first pair's.
figure, (left, right) = plt.subplots(1, 2, figsize=(9, 3.5), layout="constrained")
ScoreDistributionDisplay.from_estimator(model, X_test, y_test, ax=left)
FaceRegionsDisplay.from_estimator(model, *X_test[0], ax=right)
plt.show()
