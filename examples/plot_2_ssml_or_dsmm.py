"""
Choosing between SSML and DSMM
==============================

Both classifiers take the same whitened features, so one search can choose between them. Each face
is described once, however many folds and candidates there are.
"""

import matplotlib.pyplot as plt
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline

from kinlearn import CosineClassifier, DSMMClassifier, SSMLClassifier
from kinlearn.datasets import make_kin_faces
from kinlearn.features import LBP
from kinlearn.model_selection import KinshipKFold
from kinlearn.preprocessing import IntraClassWhitening

data = make_kin_faces(300)
model = Pipeline([("lbp", LBP()), ("whiten", IntraClassWhitening()), ("pair", CosineClassifier())])
grid = [
    {"pair": [CosineClassifier()]},
    {"pair": [SSMLClassifier()], "pair__delta": [2, 10]},
    {"pair": [DSMMClassifier()], "pair__module__dropout": [0.0, 0.2]},
]
search = GridSearchCV(model, grid, cv=KinshipKFold(3), scoring="roc_auc").fit(data.X, data.y)
print(search.best_estimator_[-1])

# %%
# The winner's score was chosen on these folds. To report one, pass the search to ``evaluate``.
results = search.cv_results_
names = [
    " ".join(type(v).__name__ if k == "pair" else f"{k.split('__')[-1]}={v}" for k, v in p.items())
    for p in results["params"]
]
figure, ax = plt.subplots(figsize=(7, 3), layout="constrained")
ax.errorbar(results["mean_test_score"], names, xerr=results["std_test_score"], fmt="o")
ax.set_xlabel("ROC AUC, with its spread over folds")
plt.show()
