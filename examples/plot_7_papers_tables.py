"""
The SSML paper's tables
=======================

One model for each relation, on the listed pairs of the official folds. It needs KinFaceW in the
data home, and otherwise shows the published figures alone. For the DSMM paper's tables, run
``benchmarks/dsmm_paper.py`` on a GPU.
"""

import matplotlib.pyplot as plt
import numpy as np

from kinlearn import SSMLClassifierCV, make_verifier
from kinlearn.datasets import fetch_kinfacew
from kinlearn.evaluation import evaluate, published_results

published = {
    (version, row.method.removeprefix("SSML, ").lower()): row.accuracy
    for version in ("I", "II")
    for row in published_results(f"KinFaceW-{version}")
    if row.method.startswith("SSML")
}

figure, ax = plt.subplots(figsize=(7, 3.5), layout="constrained")
names = [f"KinFaceW-{version}, {feature.upper()}" for version, feature in published]
ax.plot(list(published.values()), names, "k|", markersize=18, label="published")
try:
    sets = {version: fetch_kinfacew(version, download_if_missing=False) for version in ("I", "II")}
except FileNotFoundError:
    ax.set_title("KinFaceW is not in the data home")
else:
    for colour, recipe in (("C0", "ssml-paper"), ("C1", "ssml")):
        figures = []
        for version, feature in published:
            model = make_verifier(f"{recipe}-{feature}")
            if recipe == "ssml":
                model.set_params(ssmlclassifier=SSMLClassifierCV(negatives="listed"))
            result = evaluate(model, sets[version], per_relation=True)
            print(f"{recipe}-{feature} on KinFaceW-{version}: {result}\n")
            figures.append((result.accuracy, result.best_threshold_accuracy))
        honest, flattering = 100 * np.transpose(figures)
        ax.plot(honest, names, f"{colour}o", label=recipe)
        ax.plot(flattering, names, f"{colour}x", label=f"{recipe}, best threshold")
ax.set_xlabel("Accuracy, %")
figure.legend(loc="outside lower center", ncols=3)
plt.show()
