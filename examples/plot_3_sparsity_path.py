"""
The sparsity path
=================

As ``gamma`` grows, SSML drops the whitened features in which relatives are least alike. Each fit
starts from the last.
"""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.pipeline import make_pipeline

from kinlearn import SSMLClassifier
from kinlearn.datasets import make_kin_faces
from kinlearn.evaluation import ConvergenceDisplay, MetricDisplay
from kinlearn.features import HOG
from kinlearn.preprocessing import IntraClassWhitening

train, test = make_kin_faces(300), make_kin_faces(300, random_state=1)
steps = make_pipeline(HOG(), IntraClassWhitening(50))
X_train, X_test = steps.fit_transform(train.X, train.y), steps.transform(test.X)

gammas, kept, accuracy = np.linspace(0.2, 7, 18), [], []
model = SSMLClassifier(warm_start=True)
for gamma in gammas:
    model.set_params(gamma=gamma).fit(X_train, train.y)
    kept.append(model.support_.mean())
    accuracy.append(model.score(X_test, test.y))

figure, axes = plt.subplots(1, 3, figsize=(12, 3.5), layout="constrained")
axes[0].plot(gammas, kept, ".-", label="share of features kept")
axes[0].plot(gammas, accuracy, ".-", label="test accuracy")
axes[0].set(xlabel="gamma", title="The path")
axes[0].legend()
sparse = SSMLClassifier(gamma=3).fit(X_train, train.y)
MetricDisplay.from_estimator(sparse, ax=axes[1])
ConvergenceDisplay.from_estimator(sparse, ax=axes[2])
plt.show()
