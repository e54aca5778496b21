"""Jobs that need metric-learn, which only works with scikit-learn before 1.8.

``with_metric_learn`` runs one of them in an environment of its own, which it makes on first use.
"""

import warnings
from functools import partial

import numpy as np
from elsewhere import run_in, serve
from peers import skimage_lbp
from PIL import Image
from sklearn.decomposition import PCA
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

with_metric_learn = partial(
    run_in, "metric-learn", ["metric-learn", "scikit-learn<1.8", "scikit-image"]
)


def fit_itml(X, y, repeats):
    from metric_learn import ITML

    for _ in range(repeats):
        ITML().fit(X, 2 * y - 1)


class PairPCA(PCA):
    def fit_transform(self, X, y=None):
        return super().fit_transform(X.reshape(2 * len(X), -1)).reshape(len(X), 2, -1)

    def transform(self, X):
        return super().transform(X.reshape(2 * len(X), -1)).reshape(len(X), 2, -1)


def _lbp_of_pairs(paths):
    """Describe each distinct file once."""
    files, index = np.unique(paths, return_inverse=True)
    return np.array([skimage_lbp(Image.open(file)) for file in files])[index.reshape(-1, 2)]


def cross_validate_itml(paths, y, cv):
    from metric_learn import ITML

    X, y, model = _lbp_of_pairs(paths), 2 * y - 1, make_pipeline(PairPCA(100), ITML())
    return np.mean([np.mean(model.fit(X[a], y[a]).predict(X[b]) == y[b]) for a, b in cv])


def search_itml(paths, y, cv):
    from metric_learn import ITML

    model = make_pipeline(FunctionTransformer(_lbp_of_pairs), PairPCA(100), ITML())
    GridSearchCV(model, {"itml__gamma": np.logspace(-2, 1, 20)}, cv=cv).fit(paths, 2 * y - 1)


if __name__ == "__main__":
    import metric_learn  # noqa: F401  Imported before the clock starts.

    warnings.simplefilter("ignore")
    serve(globals())
