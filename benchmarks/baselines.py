"""The SSML paper's baselines LDML and GSML, which learn a distance ``(a - b)' M (a - b)``."""

import numpy as np
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from kinlearn._pairs.families import find_families
from kinlearn._pairs.validation import as_labels, as_pairs
from kinlearn._solvers import admm
from kinlearn._utils.arrays import unit_length
from kinlearn.base import PairClassifier
from kinlearn.model_selection import KinshipKFold

N_STRANGERS = 5


def differences(X):
    pairs = as_pairs(X)
    first, second = unit_length(pairs.faces)[pairs.index.T]
    return first - second


def products(X):
    """Return the terms that a distance is linear in, one for each entry of a symmetric ``M``."""
    gaps = differences(X)
    rows, columns = np.triu_indices(gaps.shape[1])
    return gaps[:, rows] * gaps[:, columns] * np.where(rows == columns, 1, np.sqrt(2))


def _tuned(model, grid):
    return GridSearchCV(model, grid, cv=KinshipKFold(3), scoring="roc_auc")


def ldml():
    """Logistic discriminant metric learning: kin has the probability ``expit(b - distance)``.

    ``M`` need not be positive semidefinite. A ridge stands in for stopping early.
    """
    model = make_pipeline(FunctionTransformer(products), LogisticRegression())
    return _tuned(model, {"logisticregression__C": [0.1, 1, 10, 100]})


def triplets(pairs, kin):
    """Return each parent's gap to its child, and beside it the gap to a random stranger's."""
    faces, family = unit_length(pairs.faces), find_families(pairs, kin)
    parents, children = pairs.index[kin].T
    lots = np.random.default_rng(0).random((len(parents), len(children)))
    lots[family[parents, None] == family[children]] = np.inf
    strangers = children[np.argsort(lots, axis=1)[:, :N_STRANGERS]].ravel()
    anchors = faces[parents.repeat(N_STRANGERS)]
    return anchors - faces[children.repeat(N_STRANGERS)], anchors - faces[strangers]


def distances(gaps, metric):
    return np.vecdot(gaps @ metric, gaps)


class GSML(PairClassifier):
    """Generalised sparse metric learning with a trace penalty, and a softplus as its hinge.

    Over positive semidefinite ``M``, it minimises ``gamma * trace(M)`` plus the mean over triplets
    of ``softplus(1 + distance to the child - distance to a stranger)``.
    """

    def __init__(self, gamma=0.003, tol=1e-2):
        self.gamma = gamma
        self.tol = tol

    def fit(self, X, y):
        pairs = as_pairs(X)
        kin, _ = as_labels(y, len(pairs))
        near, far = triplets(pairs, kin)
        identity = np.eye(near.shape[1])

        def loss(metric):
            margin = 1 + distances(near, metric) - distances(far, metric)
            slope = expit(margin) / len(margin)
            value = np.logaddexp(0, margin).mean() + self.gamma * metric.trace()
            return value, (near.T * slope) @ near - (far.T * slope) @ far + self.gamma * identity

        unused = {"curvature": None, "gamma": 0, "identity_weight": 0}
        duals = np.zeros((2, *identity.shape))
        solution = admm.solve(
            loss, identity, duals, rho=1e-3, tol=self.tol, max_iter=1000, **unused
        )
        self.metric_ = solution.metric
        return self.calibrate(pairs, y)

    def pair_similarity(self, X):
        return -distances(differences(X), self.metric_)


def gsml():
    return _tuned(GSML(), {"gamma": [0.001, 0.003, 0.01]})
